"""The oscillation modes of an operating point, from the linearised equations.

ANDES's own routine is silently wrong where a time constant is zero, so the eigenvalues come from `Pencil`.
"""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from wam.core.arrays import Complexes, Floats
from wam.core.mode import CaseMode, Mode
from wam.core.pencil import NEUTRAL, ZERO, Pencil
from wam.core.progress import Progress
from wam.grid.andes_adapter.system import System
from wam.grid.inventory import Branch, Unit
from wam.grid.small_signal.causes import explain_modes
from wam.grid.small_signal.equations import LinearEquations, rotor_addresses
from wam.grid.small_signal.spectrum import Growth, Oscillation, Spectrum

ELECTROMECHANICAL_HZ = (0.1, 2.5)
_LEAST_ROTOR_SHARE = 0.2
"""Of the participation in a mode. Strong stabilisers leave the speeds and angles as little as a third of it."""
_POORLY_DAMPED = 0.05
"""The usual planning criterion. A mode below it is listed before any other."""
_WELL_DAMPED, _IN_UNISON = 0.3, 0.8


def find_spectrum(
    system: System, units: tuple[Unit, ...], progress: Progress, branches: Sequence[Branch] = ()
) -> Spectrum | None:
    """Find the electromechanical modes and any unstable one. Returns None if the equations are singular.

    The flows on `branches`, which are all the system's lines or none, are among the signals that show a mode.
    """
    return solve_spectrum(LinearEquations(system, units), branches, progress)


def solve_spectrum(
    equations: LinearEquations, branches: Sequence[Branch], progress: Progress
) -> Spectrum | None:
    """The spectrum of equations that are linearised already."""
    system, units = equations.system, equations.units
    rotors = {u.name: rotor_addresses(system, u) for u in units if u.machine is not None and not u.infinite}
    pencil = Pencil(equations.mass, equations.jacobian)
    states = equations.kept[pencil.rows[pencil.rows < len(equations.kept)]]
    if not len(states):
        return Spectrum((), None, True)
    try:
        # These are many small products, on which threads spend longer waiting for each other than working.
        with threadpool_limits(1):
            values, left, right = pencil.solve(progress)
    except RuntimeError:
        return None
    participation = np.abs(left * right)
    participation /= np.maximum(participation.sum(axis=0), np.finfo(float).tiny)

    row_of = {int(state): row for row, state in enumerate(states)}
    moving = {name: [row_of[at] for at in rotor if at in row_of] for name, rotor in rotors.items()}
    speeds = {name: row_of[rotor[0]] for name, rotor in rotors.items() if rotor and rotor[0] in row_of}
    shares = participation[[row for rows in moving.values() for row in rows]].sum(axis=0)
    anchored = any(unit.infinite or (unit.machine is None and unit.converter is None) for unit in units)
    found = (
        _rotor_modes(values, shares, right[list(speeds.values())], list(speeds), anchored) if speeds else {}
    )
    modes: tuple[CaseMode, ...] = ()
    if picked := list(found):
        with threadpool_limits(1):
            vectors = pencil.whole_vectors(left[:, picked], right[:, picked])
            modes = explain_modes(equations, branches, list(found.values()), values[picked], *vectors)
    ringing = map(_oscillation, values[values.imag >= 2 * np.pi * ELECTROMECHANICAL_HZ[0]])
    weakest = min(ringing, key=lambda each: each.damping_ratio, default=None)

    rates = np.where(np.abs(values) > ZERO, values.real, 0)
    growth = None
    if (rates > NEUTRAL).any():
        worst = int(np.argmax(rates))
        state = equations.names()[int(pencil.rows[np.argmax(participation[:, worst])])]
        growth = Growth(float(rates[worst]), round(abs(float(values[worst].imag)) / (2 * np.pi), 6), state)
    return Spectrum(modes, growth, pencil.complete, weakest)


def _oscillation(value: complex) -> Oscillation:
    return Oscillation(float(value.imag / (2 * np.pi)), float(-value.real / abs(value)))


def _rotor_modes(
    values: Complexes, shares: Floats, speeds: Complexes, machines: list[str], anchored: bool
) -> dict[int, Mode]:
    """The electromechanical modes by their eigenvalues' positions, slowest first. `shares` is the rotors' part in each.

    n machines have n - 1 ways to swing against each other, or n if an infinite bus anchors them. Those are the
    oscillations in which the rotors take the largest part. The rest belong to exciters and stabilisers.
    """
    against, together = [], []
    for i in np.flatnonzero((values.imag > ZERO) & (shares > _LEAST_ROTOR_SHARE)):
        swing = speeds[:, i] / speeds[np.argmax(np.abs(speeds[:, i])), i]
        shape = dict(zip(machines, swing.tolist(), strict=True))
        mode = Mode(**vars(_oscillation(values[i])), shape=shape)
        if anchored or (swing.real <= _IN_UNISON).any():
            against.append((mode.damping_ratio < _POORLY_DAMPED, shares[i], (int(i), mode)))
        elif mode.damping_ratio <= _WELL_DAMPED:
            # The governors move the whole grid as one, which is of interest only if it rings.
            together.append((int(i), mode))
    against.sort(key=lambda entry: entry[:2], reverse=True)
    modes = together + [mode for *_, mode in against[: len(machines) - (not anchored)]]
    lowest, highest = ELECTROMECHANICAL_HZ
    in_band = ((i, mode) for i, mode in modes if lowest <= mode.frequency_hz <= highest)
    return dict(sorted(in_band, key=lambda entry: entry[1].frequency_hz))
