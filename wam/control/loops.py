"""Feedback loops from a plant's signals to its exciters, and the modes of the plant with the loops closed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wam.control.compensator import Limits, state_space
from wam.core.arrays import Complexes, Floats
from wam.core.blocks import StateSpace, delayed_filter, in_series, side_by_side
from wam.core.pencil import NEUTRAL, ZERO, Pencil
from wam.core.plant import Compensator, Plant

WEAK = 0.25
"""The damping below which a mode is followed by itself. Those above it are too broad to be told apart."""


@dataclass(frozen=True)
class Loop:
    """A place for a compensator, between a weighted sum of the plant's outputs and a unit's exciter."""

    unit: str
    signal: Mapping[str, float]
    limits: Limits
    washout: float = 0.0
    """Seconds, or 0 if the signal has been through one already."""
    present: Compensator | None = None
    """The settings of a stabiliser that is there today."""
    group: str = ""
    """A name that it shares with the loops that must be set alike."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "group", self.group or self.unit)


def fixed_part(loops: Sequence[Loop], delay: float) -> StateSpace:
    """The washouts and delays of the loops, side by side."""
    washouts = ([(0.0, loop.washout, loop.washout)] * bool(loop.washout) for loop in loops)
    return side_by_side([delayed_filter(stages, delay) for stages in washouts])


def connections(plant: Plant, loops: Sequence[Loop]) -> tuple[Floats, Floats]:
    """The matrices from the loops to the plant's inputs, and from its outputs to the loops.

    A loop that lacks its unit or a part of its signal is idle.
    """
    drives = np.array([[float(unit == loop.unit) for loop in loops] for unit in plant.inputs])
    reads = np.array([[loop.signal.get(name, 0.0) for name in plant.outputs] for loop in loops])
    return drives, reads * [[loop.signal.keys() <= set(plant.outputs)] for loop in loops]


def close_loops(plant: Plant, loops: Sequence[Loop], settings: Floats, delay: float) -> Plant:
    """The plant with these loops acting. It keeps its inputs and outputs."""
    if not loops:
        return plant
    control = in_series(fixed_part(loops, delay), state_space(settings))
    equations = plant.equations.with_feedback(control, *connections(plant, loops))
    return Plant(equations, plant.inputs, plant.outputs)


def damping_ratios(values: Complexes) -> Floats:
    """Each eigenvalue's damping ratio. The zeros of the common angle and speed count as fully damped.

    Growth is measured against at least 1 rad/s, so that a slow drift is not as bad as a fast one.
    """
    size = np.abs(values)
    ratios = -values.real / np.where(values.real > 0, size.clip(1), size.clip(ZERO))
    return np.where((size <= ZERO) | ((values.imag == 0) & (values.real <= NEUTRAL)), 1.0, ratios)


@dataclass(frozen=True, eq=False)
class PlantModes:
    """A plant's eigenvalues, one of each conjugate pair, and the residues of the weak ones."""

    plant: Plant
    values: Complexes
    weak: Complexes
    observed: Complexes
    """Outputs by weak modes."""
    controlled: Complexes
    """Weak modes by inputs. The product of a mode's column in `observed` and its row here is its residue."""

    @classmethod
    def of(cls, plant: Plant) -> "PlantModes":
        equations = plant.equations
        pencil = Pencil(equations.mass, equations.jacobian)
        values, left, right = pencil.solve()
        values = np.where(np.abs(values.imag) < NEUTRAL, values.real + 0j, values)
        weak = (values.imag >= 0) & (damping_ratios(values) < WEAK)
        left, right = pencil.whole_vectors(left[:, weak], right[:, weak])
        # Like units at one bus share an eigenvalue, and their left and right vectors do not come in pairs.
        controlled = np.linalg.solve(left.T * equations.mass @ right, left.T @ equations.inputs)
        return cls(
            plant,
            values[values.imag >= 0],
            values[weak],
            equations.outputs @ right,
            np.asarray(controlled, complex),
        )

    def of_loops(self, loops: Sequence[Loop]) -> tuple[Complexes, Complexes]:
        """How each loop's signal sees the weak modes, and how its exciter drives them."""
        drives, reads = connections(self.plant, loops)
        return reads @ self.observed, self.controlled @ drives
