"""The modes of a case with its wide-area loops closed, and how they vary with the delay."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.linalg

from wam.core.blocks import delayed_filter, side_by_side
from wam.core.descriptor import Descriptor
from wam.core.errors import InputError, WamError
from wam.core.progress import Progress
from wam.core.wide_area import WideAreaLoop
from wam.grid.case import Case
from wam.grid.inventory import label, line_name, name_key
from wam.grid.records import Records
from wam.grid.simulation.device_names import Devices
from wam.grid.small_signal.eigenvalues import solve_spectrum
from wam.grid.small_signal.equations import LinearEquations
from wam.grid.small_signal.linearise import wired_equations
from wam.grid.small_signal.signals import choose_inputs
from wam.grid.small_signal.spectrum import LoopDamping
from wam.grid.validation.findings import Findings
from wam.grid.wide_area.connection import connect_loop, running_loops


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
    """The equations with the loops' states added."""
    parts = [
        delayed_filter(loop.stages, delay + 0.5 / loop.rate)
        for loop, delay in zip(loops, delays, strict=True)
    ]
    weights = scipy.linalg.block_diag(*(list(loop.signal.values()) for loop in loops))
    closed = descriptor.with_feedback(side_by_side(parts), np.eye(len(loops)), weights)
    names = [
        f"x{n} wide-area loop {loop.unit}"
        for loop, part in zip(loops, parts, strict=True)
        for n in range(1, len(part[0]) + 1)
    ]
    return equations.with_states(closed.jacobian, names)
