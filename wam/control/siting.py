"""Where a loop would do most for the weak modes, and its first settings, from the residues."""

from collections.abc import Sequence

import numpy as np

from wam.control.compensator import MOST_RATIO, SearchSpace, encode
from wam.control.loops import Loop, PlantModes
from wam.control.objective import Criterion, soft_minimum
from wam.core.arrays import Complexes, Floats
from wam.core.plant import Compensator

_LINEAR_REACH = 0.05
"""Residues foretell a change of damping up to about this. Beyond it a mode nears a zero, and slows."""
_MOST_LEAD = 2 * np.arcsin((MOST_RATIO - 1) / (MOST_RATIO + 1))
_FIRST_GAIN = 0.1
"""A new loop starts with this share of the gain allowed, at which the residues still hold."""


def _residues(modes: Sequence[PlantModes], loops: Sequence[Loop]) -> tuple[Complexes, Complexes]:
    """The weak modes of every plant, and their residues in a row for each loop."""
    factors = (each.of_loops(loops) for each in modes)
    return np.concatenate([each.weak for each in modes]), np.hstack(
        [seen * driven.T for seen, driven in factors]
    )


def ranked(
    modes: Sequence[PlantModes], loops: Sequence[Loop], criterion: Criterion, delay: float = 0.0
) -> list[Loop]:
    """The loops, first the one that would raise the worst damping most with the best phase for every mode."""
    values, residues = _residues(modes, loops)
    scores, _ = criterion.scores(values)
    lacking = (np.abs(_lead_wanted(values, residues, delay)) - _MOST_LEAD).clip(0)
    reaches = np.abs(residues) * np.cos(lacking) / np.abs(values).clip(1)

    def promise(number: int) -> float:
        reach = loops[number].limits.gain * reaches[number]
        return soft_minimum(scores + _LINEAR_REACH * np.tanh(reach / _LINEAR_REACH))[0]

    return [loops[number] for number in sorted(range(len(loops)), key=promise, reverse=True)]


def _lead_wanted(values: Complexes, residues: Complexes, delay: float) -> Floats:
    """The phase that turns each residue to 180°, so that the eigenvalue moves straight to the left."""
    return np.asarray(np.angle(-np.exp(1j * values.imag * delay) * residues.conjugate()))


def first_settings(modes: Sequence[PlantModes], loop: Loop, criterion: Criterion, delay: float) -> Floats:
    """The present settings, or else two equal stages that turn the residue of the loop's main mode to 180°."""
    if loop.present and loop.present.gain:
        return _admitted(loop, loop.present)
    values, (residues,) = _residues(modes, [loop])
    centre, ratio = 1 / (2 * np.pi), 1.0
    if len(values):
        main = np.argmax(np.abs(residues) * soft_minimum(criterion.scores(values)[0])[1])
        speed = max(values[main].imag, 1.0)
        lead = np.clip(_lead_wanted(values, residues, delay)[main], -_MOST_LEAD, _MOST_LEAD)
        centre, ratio = 1 / speed, np.tan((np.pi + lead) / 4) ** 2
    stage = (centre * np.sqrt(ratio), centre / np.sqrt(ratio))
    return _admitted(loop, Compensator(_FIRST_GAIN * loop.limits.gain, (stage, stage)))


def _admitted(loop: Loop, compensator: Compensator) -> Floats:
    # Two equal stages have equal sensitivities, and a polish would never part them.
    return SearchSpace([loop.limits]).admit(encode([compensator]) + np.array([0, 0.05, 0, -0.05, 0]))
