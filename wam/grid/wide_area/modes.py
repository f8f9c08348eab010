"""The modes of a case with its wide-area loops closed, and how they vary with the delay."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import scipy.sparse

from wam.core.arrays import Floats
from wam.core.errors import InputError, WamError
from wam.core.progress import Progress
from wam.core.wide_area import WideAreaLoop
from wam.grid.case import Case
from wam.grid.inventory import label, line_name, name_key
from wam.grid.records import Records
from wam.grid.simulation.device_names import Devices
from wam.grid.small_signal.descriptor import Descriptor
from wam.grid.small_signal.eigenvalues import solve_spectrum
from wam.grid.small_signal.equations import LinearEquations
from wam.grid.small_signal.linearise import wired_equations
from wam.grid.small_signal.signals import choose_inputs
from wam.grid.small_signal.spectrum import LoopDamping
from wam.grid.validation.findings import Findings
from wam.grid.wide_area.connection import connect_loop, running_loops

_PADE_POLES = [pole for pole in np.roots([1, 20, 180, 840, 1680]) if pole.imag > 0]
"""Of the fourth-order Padé approximant of a delay of 1 s."""
_LONGEST_SECTION = 0.25
"""In seconds. One approximant of this delay is within 0.3° at 2.5 Hz, and a longer delay takes several."""
_StateSpace = tuple[Floats, Floats, Floats, Floats]


def check_loops(case: Case, as_read: Records, has_outages: bool, findings: Findings) -> None:
    """Refuse a loop that names what the case lacks, and report those that are idle.

    With outages, the names have been checked in the intact case.
    """
    devices, off = Devices(case), _switched_off(case, as_read)
    for loop in case.wide_area:
        names = {name_key(loop.unit), *(name_key(channel.partition("_")[2]) for channel in loop.signal)}
        blame = partial(InputError, case.files[-1], f"the wide-area loop at {loop.unit}: ")
        try:
            connect_loop(loop, devices, blame)
        except WamError:
            if not has_outages and names.isdisjoint(off):
                raise
            what = "Wide-area loops are idle, since their exciter or what they measure is out of service, at"
            findings.add("switched off", what, loop.unit)


def close_loops(case: Case, progress: Progress, findings: Findings) -> Case:
    """The case, whose spectrum is that of the open loop, with the spectrum of the closed one."""
    if not (running := running_loops(Devices(case))) or case.spectrum is None:
        return case
    loops = [loop for loop, _ in running]
    drives = [choose_inputs(case, None)[f"dvref_{connection.units[0].name}"] for _, connection in running]
    meters = [meter for _, connection in running for meter in connection.meters.values()]
    equations, descriptor = wired_equations(case, drives, meters)
    chosen = tuple(loop.delay(case.delay) for loop in loops)
    shortest, longest = zip(*(loop.delays for loop in loops), strict=True)
    spectra = {
        delays: solve_spectrum(_closed(equations, descriptor, loops, delays), case.branches, progress)
        for delays in dict.fromkeys([chosen, shortest, longest])
    }
    table = [
        LoopDamping.of(condition, max(delays), spectra[delays])
        for condition, delays in (
            ("chosen delay", chosen),
            ("shortest delay", shortest),
            ("longest delay", longest),
        )
    ]
    table.append(LoopDamping.of("signal lost", None, case.spectrum))
    for row in table[1:]:
        if not row.stable:
            findings.add(
                "stability", "The grid is unstable with its wide-area loops at", f"the {row.condition}"
            )
    return replace(case, spectrum=spectra[chosen], wide_area_damping=tuple(table))


def _switched_off(case: Case, as_read: Records) -> set[str]:
    """The names of the units, exciters' units and lines that the files hold out of service."""
    names = [row["name"] for row in as_read.get("_idle", ())]
    names += [line_name(b, reverse) for b in case.branches if not b.in_service for reverse in (False, True)]
    idle = [row for rows in as_read.values() for row in rows if not row.get("u", 1)]
    names += [unit.name for unit in case.units if any("syn" in r and r["syn"] == unit.machine for r in idle)]
    names += [row.get("idx") for row in idle if "gen" in row]
    statics = (row for row in as_read.get("PV", ()) if not row.get("u", 1))
    names += [f"{label(row.get('bus'))}_{label(row.get('subidx', 1))}" for row in statics]
    return set(map(name_key, names))


def _closed(
    equations: LinearEquations, descriptor: Descriptor, loops: Sequence[WideAreaLoop], delays: Sequence[float]
) -> LinearEquations:
    """With ż = A z + B y and u = C z + D y for the loops, add z to the equations."""
    parts = [_state_space(loop, delay + 0.5 / loop.rate) for loop, delay in zip(loops, delays, strict=True)]
    a, b, c, d = (scipy.sparse.csr_array(scipy.sparse.block_diag(each)) for each in zip(*parts, strict=True))
    weights = scipy.sparse.block_diag([np.array([list(loop.signal.values())]) for loop in loops])
    signals, drives = scipy.sparse.csr_array(weights) @ descriptor.outputs, descriptor.inputs
    blocks = [[equations.jacobian + drives @ d @ signals, drives @ c], [b @ signals, a]]
    names = [
        f"x{n} wide-area loop {loop.unit}"
        for loop, part in zip(loops, parts, strict=True)
        for n in range(1, len(part[0]) + 1)
    ]
    return equations.with_states(scipy.sparse.block_array(blocks, format="csr"), names)


def _state_space(loop: WideAreaLoop, delay: float) -> _StateSpace:
    """A loop's filters, and then its delay as all-pass sections of second order, which are well conditioned."""
    blocks: list[list[list[list[float]]]] = [
        [[[-1 / lag]], [[1 / lag]], [[level - lead / lag]], [[lead / lag]]]
        for level, lead, lag in loop.stages
    ]
    sections = math.ceil(delay / _LONGEST_SECTION)
    for pole in _PADE_POLES * sections:
        size, decay = abs(pole) * sections / delay, -2 * pole.real * sections / delay
        blocks.append([[[0, size], [-size, -decay]], [[0], [decay]], [[0, -2]], [[1]]])
    return reduce(_in_series, ((np.array(a), np.array(b), np.array(c), np.array(d)) for a, b, c, d in blocks))


def _in_series(first: _StateSpace, second: _StateSpace) -> _StateSpace:
    (a1, b1, c1, d1), (a2, b2, c2, d2) = first, second
    a = np.block([[a1, np.zeros((len(a1), len(a2)))], [b2 @ c1, a2]])
    return a, np.vstack([b1, b2 @ d1]), np.hstack([d2 @ c1, c2]), d2 @ d1
