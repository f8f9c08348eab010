"""The eigenvalues of linearised equations that keep their algebraic variables.

The problem is J v = λ E v, with the time constants in E. It is solved as the standard problem
(J - σE)⁻¹ E v = v / (λ - σ) on the states that have a time constant, which is far quicker than QZ and needs no
algebraic block to be regular.
"""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

from wam.core.arrays import Complexes, Floats
from wam.core.descriptor import factorise
from wam.core.linear_grid import Sparse
from wam.core.progress import Progress, silent

MOST_DENSE_STATES = 2500
NEUTRAL = 1e-4
"""Growth in 1/s that counts as none."""
ZERO = 2e-3
"""The common angle, and the common speed where nothing governs it, are a double zero, which rounding splits."""
_SHIFT = 1.2345
_INFINITE = 1e5
"""In 1/s. An eigenvalue beyond this is an algebraic constraint, blurred by rounding."""
_SEARCHED_HZ = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 1.8, 2.2)
_PER_SEARCH = 12


class Pencil:
    """The eigenvalue problem of mass × dx/dt = jacobian × x. `rows` are the states, on which its vectors lie."""

    def __init__(self, mass: Floats, jacobian: Sparse) -> None:
        self.jacobian, self.mass = jacobian, mass
        self.rows = np.flatnonzero(self.mass)
        self.complete = len(self.rows) <= MOST_DENSE_STATES

    def solve(self, progress: Progress = silent) -> tuple[Complexes, Complexes, Complexes]:
        """The eigenvalues, and the left and right eigenvectors in columns. A large case gets only the weakest."""
        return self._solve_all() if self.complete else self._search(progress)

    def whole_vectors(self, left: Complexes, right: Complexes) -> tuple[Complexes, Complexes]:
        """Extend eigenvectors to the algebraic variables, to any scale. The left ones become w, with wᵀJ = λwᵀE."""
        factors = factorise(self.jacobian - _SHIFT * scipy.sparse.diags_array(self.mass))

        def solve(columns: Complexes, trans: str) -> Complexes:
            whole = np.zeros((len(self.mass), 2 * columns.shape[1]), order="F")
            whole[self.rows] = np.ascontiguousarray(columns, dtype=complex).view(float)
            return np.ascontiguousarray(factors.solve(whole, trans)).view(complex)

        return solve(left.conj(), "T"), solve(self.mass[self.rows, None] * right, "N")

    def _solve_all(self) -> tuple[Complexes, Complexes, Complexes]:
        operator, size = self._inverse(_SHIFT), len(self.rows)
        blocks = np.array_split(np.eye(size), 1 + size // 100, axis=1)
        inverted, left, right = scipy.linalg.eig(np.hstack([operator @ b for b in blocks]), left=True)
        finite = np.abs(inverted) > 1 / _INFINITE
        return _SHIFT + 1 / inverted[finite], left[:, finite], np.asarray(right[:, finite], complex)

    def _search(self, progress: Progress) -> tuple[Complexes, Complexes, Complexes]:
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

    def _inverse(self, shift: complex) -> Any:
        """(J - σE)⁻¹ E on the states."""
        shifted = (self.jacobian - shift * scipy.sparse.diags_array(self.mass)).tocsc()
        factors, mass = factorise(shifted), self.mass[self.rows, None]

        def solve(columns: Any, trans: str) -> Any:
            whole = np.zeros((len(self.mass), columns.shape[1]), dtype=shifted.dtype)
            whole[self.rows] = columns
            return factors.solve(whole, trans)[self.rows]

        def forward(vectors: Any) -> Any:
            return solve(mass * vectors.reshape(len(mass), -1), "N")

        def adjoint(vectors: Any) -> Any:
            return mass * solve(vectors.reshape(len(mass), -1), "H")

        shape = (len(mass), len(mass))
        return scipy.sparse.linalg.LinearOperator(shape, forward, adjoint, forward, dtype=shifted.dtype)
