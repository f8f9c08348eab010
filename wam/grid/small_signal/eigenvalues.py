"""The oscillation modes of an operating point, from the linearised equations.

ANDES's own routine is silently wrong where a time constant is zero. Here the problem is J v = λ E v, with the
time constants in E. It is solved as the standard problem (J - σE)⁻¹ E v = v / (λ - σ) on the states that have
a time constant, which is far quicker than QZ and needs no algebraic block to be regular.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
from threadpoolctl import threadpool_limits

from wam.core.arrays import Complexes, Floats
from wam.core.mode import CaseMode, Mode
from wam.core.progress import Progress
from wam.grid.andes_adapter.system import System
from wam.grid.inventory import Branch, Unit
from wam.grid.small_signal.causes import explain_modes
from wam.grid.small_signal.equations import LinearEquations, rotor_addresses
from wam.grid.small_signal.spectrum import Growth, Oscillation, Spectrum

ELECTROMECHANICAL_HZ = (0.1, 2.5)
MOST_DENSE_STATES = 2500
_SHIFT = 1.2345
_INFINITE = 1e5
"""In 1/s. An eigenvalue beyond this is an algebraic constraint, blurred by rounding."""
_NEUTRAL = 1e-4
"""Growth in 1/s that counts as none."""
_ZERO = 2e-3
"""The common angle, and the common speed where nothing governs it, are a double zero, which rounding splits."""
_LEAST_ROTOR_SHARE = 0.2
"""Of the participation in a mode. Strong stabilisers leave the speeds and angles as little as a third of it."""
_POORLY_DAMPED = 0.05
"""The usual planning criterion. A mode below it is listed before any other."""
_WELL_DAMPED, _IN_UNISON = 0.3, 0.8
_SEARCHED_HZ = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 1.8, 2.2)
_PER_SEARCH = 12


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
    pencil = _Pencil(equations)
    if not len(pencil.states):
        return Spectrum((), None, True)
    complete = len(pencil.rows) <= MOST_DENSE_STATES
    try:
        # These are many small products, on which threads spend longer waiting for each other than working.
        with threadpool_limits(1):
            values, left, right = pencil.solve_all() if complete else pencil.search(progress)
    except RuntimeError:
        return None
    participation = np.abs(left * right)
    participation /= np.maximum(participation.sum(axis=0), np.finfo(float).tiny)

    row_of = {int(state): row for row, state in enumerate(pencil.states)}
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

    rates = np.where(np.abs(values) > _ZERO, values.real, 0)
    growth = None
    if (rates > _NEUTRAL).any():
        worst = int(np.argmax(rates))
        state = equations.names()[int(pencil.rows[np.argmax(participation[:, worst])])]
        growth = Growth(float(rates[worst]), round(abs(float(values[worst].imag)) / (2 * np.pi), 6), state)
    return Spectrum(modes, growth, complete, weakest)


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
    for i in np.flatnonzero((values.imag > _ZERO) & (shares > _LEAST_ROTOR_SHARE)):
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


class _Pencil:
    """The eigenvalue problem of the linearised equations."""

    def __init__(self, equations: LinearEquations) -> None:
        self.jacobian, self.mass = equations.jacobian, equations.mass
        self.rows = np.flatnonzero(self.mass)
        self.states = equations.kept[self.rows[self.rows < len(equations.kept)]]

    def whole_vectors(self, left: Complexes, right: Complexes) -> tuple[Complexes, Complexes]:
        """Extend eigenvectors to the algebraic variables, to any scale. The left ones become w, with wᵀJ = λwᵀE."""
        factors = self._factors(_SHIFT)

        def solve(columns: Complexes, trans: str) -> Complexes:
            whole = np.zeros((len(self.mass), 2 * columns.shape[1]), order="F")
            whole[self.rows] = np.ascontiguousarray(columns, dtype=complex).view(float)
            return np.ascontiguousarray(factors.solve(whole, trans)).view(complex)

        return solve(left.conj(), "T"), solve(self.mass[self.rows, None] * right, "N")

    def solve_all(self) -> tuple[Complexes, Complexes, Complexes]:
        """The eigenvalues, and the left and right eigenvectors in columns."""
        operator, size = self._inverse(_SHIFT), len(self.rows)
        blocks = np.array_split(np.eye(size), 1 + size // 100, axis=1)
        inverted, left, right = scipy.linalg.eig(np.hstack([operator @ b for b in blocks]), left=True)
        finite = np.abs(inverted) > 1 / _INFINITE
        return _SHIFT + 1 / inverted[finite], left[:, finite], right[:, finite]

    def search(self, progress: Progress) -> tuple[Complexes, Complexes, Complexes]:
        """The eigenvalues and eigenvectors nearest to a set of points just right of the imaginary axis."""
        found: list[tuple[complex, Complexes, Complexes]] = []
        start = np.random.default_rng(0).standard_normal(len(self.rows)).astype(complex)
        for done, hertz in enumerate(_SEARCHED_HZ):
            progress("Searching for modes", done, len(_SEARCHED_HZ))
            shift = 0.3 + 2j * np.pi * hertz
            try:
                inverted, vectors = scipy.sparse.linalg.eigs(
                    self._inverse(shift), _PER_SEARCH, v0=start, ncv=60, tol=1e-9, maxiter=8
                )
            except scipy.sparse.linalg.ArpackNoConvergence as partial:
                inverted, vectors = partial.eigenvalues, partial.eigenvectors
            for value, right in zip(shift + 1 / inverted, vectors.T, strict=True):
                if all(abs(value - known) > 1e-6 for known, _, _ in found):
                    # One step of inverse iteration, from so near, gives the left eigenvector.
                    found.append((value, self._inverse(value + 1e-7).rmatvec(right), right))
        progress("Searching for modes", len(_SEARCHED_HZ), len(_SEARCHED_HZ))
        if not found:
            raise RuntimeError("no eigenvalue converged")
        values, lefts, rights = zip(*found, strict=True)
        return np.array(values), np.array(lefts).T, np.array(rights).T

    def _factors(self, shift: complex) -> Any:
        shifted = (self.jacobian - shift * scipy.sparse.diags_array(self.mass)).tocsc()
        # A grid's factors have no dense blocks, and SuperLU's padding for them doubles the work.
        return scipy.sparse.linalg.splu(shifted, relax=1, panel_size=1)

    def _inverse(self, shift: complex) -> Any:
        """(J - σE)⁻¹ E on the states."""
        factors, mass = self._factors(shift), self.mass[self.rows, None]

        def solve(columns: Any, trans: str) -> Any:
            whole = np.zeros((len(self.mass), columns.shape[1]), dtype=type(shift))
            whole[self.rows] = columns
            return factors.solve(whole, trans)[self.rows]

        def forward(vectors: Any) -> Any:
            return solve(mass * vectors.reshape(len(mass), -1), "N")

        def adjoint(vectors: Any) -> Any:
            return mass * solve(vectors.reshape(len(mass), -1), "H")

        shape = (len(mass), len(mass))
        return scipy.sparse.linalg.LinearOperator(shape, forward, adjoint, forward, dtype=type(shift))
