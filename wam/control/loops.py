"""Feedback loops from a plant's signals to its exciters, and the modes of the plant with the loops closed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse

from wam.control.compensator import Limits, StateSpace, cascade, state_space
from wam.core.arrays import Complexes, Floats
from wam.core.descriptor import Descriptor
from wam.core.pencil import NEUTRAL, ZERO, Pencil
from wam.core.plant import Compensator, Plant

_DELAY_STAGES = 5
"""A delay is a chain of this many all-pass stages, whose phase is within 1° up to 0.27 / delay Hz."""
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

    def fixed_stages(self, delay: float) -> tuple[Floats, ...]:
        """The washout and the delay, as `cascade` takes them."""
        half = delay / _DELAY_STAGES / 2
        stages = [(0.0, self.washout, self.washout)] * bool(self.washout)
        stages += [(1.0, -half, half)] * _DELAY_STAGES * bool(delay)
        return tuple(np.reshape(stages, (1, -1, 3)).transpose(2, 0, 1))


def fixed_part(loops: Sequence[Loop], delay: float) -> StateSpace:
    """The washouts and delays of the loops, side by side."""
    parts = [cascade(np.ones(1), *loop.fixed_stages(delay)) for loop in loops]
    a, b, c, d = (scipy.linalg.block_diag(*matrices) for matrices in zip(*parts, strict=True))
    return a, b, c, d


def in_series(first: StateSpace, second: StateSpace) -> StateSpace:
    (a1, b1, c1, d1), (a2, b2, c2, d2) = first, second
    a = np.block([[a1, np.zeros((len(a1), len(a2)))], [b2 @ c1, a2]])
    return a, np.vstack([b1, b2 @ d1]), np.hstack([d2 @ c1, c2]), d2 @ d1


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
    old, (drives, reads) = plant.equations, connections(plant, loops)
    a, b, c, d = in_series(fixed_part(loops, delay), state_space(settings))
    sparse = scipy.sparse.csr_array
    into, out_of = old.inputs @ sparse(drives), sparse(reads) @ old.outputs
    blocks = [[old.jacobian + into @ sparse(d) @ out_of, into @ sparse(c)], [sparse(b) @ out_of, sparse(a)]]
    equations = Descriptor(
        np.concatenate([old.mass, np.ones(len(a))]),
        scipy.sparse.block_array(blocks, format="csr"),
        scipy.sparse.vstack([old.inputs, sparse((len(a), len(plant.inputs)))], format="csr"),
        scipy.sparse.hstack([old.outputs, sparse((len(plant.outputs), len(a)))], format="csr"),
    )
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
    """Weak modes by inputs."""

    @classmethod
    def of(cls, plant: Plant) -> "PlantModes":
        equations = plant.equations
        pencil = Pencil(equations.mass, equations.jacobian)
        values, left, right = pencil.solve()
        values = np.where(np.abs(values.imag) < NEUTRAL, values.real + 0j, values)
        weak = (values.imag >= 0) & (damping_ratios(values) < WEAK)
        observed, controlled = pencil.factors(
            values[weak], left[:, weak], right[:, weak], equations.inputs, equations.outputs
        )
        return cls(plant, values[values.imag >= 0], values[weak], observed, controlled)

    def of_loops(self, loops: Sequence[Loop]) -> tuple[Complexes, Complexes]:
        """How each loop's signal sees the weak modes, and how its exciter drives them."""
        drives, reads = connections(self.plant, loops)
        return reads @ self.observed, self.controlled @ drives
