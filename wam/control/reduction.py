"""Reduces a plant to the few states that its loops can feel, so that thousands of settings can be tried.

The weak modes are kept exactly. What remains of the response is smooth, and is fitted by balanced truncation from
samples of it (Gosea, Gugercin and Beattie, 2022), which needs only sparse solutions of the network.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
import scipy.sparse

from wam.control.loops import Loop, PlantModes, connections
from wam.core.arrays import Complexes, Floats
from wam.core.blocks import StateSpace

_SAMPLED = np.geomspace(0.02, 400, 48)
"""Rad/s: from below the washouts to above the fastest exciter."""
_LEAST_LOOP_GAIN = 1e-3
"""A part of the response is dropped if it gives less loop gain than this with the greatest gain allowed."""
_LEAST_REACH = 1e-3
"""A weak mode is fixed if the greatest gain would change its damping by less than this."""


@dataclass(frozen=True, eq=False)
class ReducedPlant:
    """A small model from the loops' exciters to their signals, and the weak modes that the loops cannot move."""

    model: StateSpace
    fixed: Complexes


def reduce_plant(modes: PlantModes, loops: Sequence[Loop]) -> ReducedPlant:
    peaks = np.array([loop.limits.peak_gain for loop in loops])
    observed, controlled = modes.of_loops(loops)
    reach = (peaks[:, None] * np.abs(observed * controlled.T)).sum(axis=0) / np.abs(modes.weak).clip(1)
    moving = reach > _LEAST_REACH

    drives, reads = (scipy.sparse.csr_array(matrix) for matrix in connections(modes.plant, loops))
    whole = modes.plant.equations
    equations = replace(whole, inputs=whole.inputs @ drives, outputs=reads @ whole.outputs)
    paired = modes.weak.imag > 0
    rest = np.array(
        [
            equations.response(s, list(range(len(loops))))
            - observed / (s - modes.weak) @ controlled
            - (paired * observed / (s.conjugate() - modes.weak) @ controlled).conj()
            for s in 1j * _SAMPLED
        ]
    )
    a, b, c = _fit(peaks[:, None] * rest)
    parts = [(a, b, c / peaks[:, None])]
    parts += map(_real_form, modes.weak[moving], controlled[moving], observed.T[moving])
    each_a, each_b, each_c = zip(*parts, strict=True)
    model = (
        scipy.linalg.block_diag(*each_a),
        np.vstack(each_b),
        np.hstack(each_c),
        np.zeros((len(loops),) * 2),
    )
    return ReducedPlant(model, modes.weak[~moving])


def _real_form(value: complex, driven: Complexes, seen: Complexes) -> tuple[Floats, Floats, Floats]:
    """A, B and C of one mode and its conjugate."""
    if not value.imag:  # Its vectors may have any phase, but their product is real.
        turn = np.exp(1j * np.angle(driven[np.argmax(np.abs(driven))]))
        return np.array([[value.real]]), (driven / turn).real[None], (seen * turn).real[:, None]
    a = np.array([[value.real, -value.imag], [value.imag, value.real]])
    return a, np.array([driven.real, driven.imag]), 2 * np.column_stack([seen.real, -seen.imag])


def _fit(samples: Complexes) -> tuple[Floats, Floats, Floats]:
    """A stable model of a response that was sampled at `_SAMPLED`. Alternate samples stand for the two Gramians."""
    size = samples.shape[1]
    weights = np.sqrt(np.gradient(_SAMPLED) / np.pi)

    def side(first: int) -> tuple[Complexes, Complexes, Complexes]:
        points, values = 1j * _SAMPLED[first::2], samples[first::2]
        # Each point is followed by its conjugate, and sums and differences of the two make everything real.
        to_real = np.kron(np.kron(np.diag(weights[first::2]), [[1, 1], [-1j, 1j]]), np.eye(size)) / np.sqrt(2)
        both = np.stack([values, values.conj()], axis=1).reshape(-1, size, size)
        return np.column_stack([points, -points]).ravel(), both, to_real

    (mu, at_mu, left), (nu, at_nu, right) = side(0), side(1)

    def loewner(rows: Complexes, columns: Complexes) -> Floats:
        blocks = (rows[:, None] - columns) / (nu - mu[:, None])[..., None, None]
        return np.asarray((left @ np.block([list(row) for row in blocks]) @ right.T).real)

    u, values, vt = np.linalg.svd(loewner(at_mu, at_nu))
    order = int((values > _LEAST_LOOP_GAIN).sum())
    u, v = u[:, :order] / np.sqrt(values[:order]), vt[:order].T / np.sqrt(values[:order])
    a = u.T @ loewner(mu[:, None, None] * at_mu, nu[:, None, None] * at_nu) @ v
    b, c = u.T @ (left @ np.vstack(list(at_mu))).real, (np.hstack(list(at_nu)) @ right.T).real @ v
    # Every unstable mode of the plant was taken out, so one here comes of the fit, and is mirrored.
    poles, vectors = np.linalg.eig(a)
    if (poles.real > 0).any():
        a = (vectors * (1j * poles.imag - np.abs(poles.real)) @ np.linalg.inv(vectors)).real
    return a, b, c
