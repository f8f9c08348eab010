"""A linear model that keeps its algebraic variables, and its reduction to the states alone."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from wam.core.arrays import Complexes, Floats
from wam.core.blocks import StateSpace
from wam.core.linear_grid import Sparse

_COLUMNS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Descriptor:
    """mass × dx/dt = jacobian × x + inputs × u, and y = outputs × x. A variable with no mass is algebraic."""

    mass: Floats
    jacobian: Sparse
    inputs: Sparse
    outputs: Sparse

    def state_space(self) -> tuple[Sparse, Sparse, Sparse, Sparse]:
        """A, B, C and D. Raises `RuntimeError` if the states do not determine the algebraic variables.

        With the algebraic equations and variables z last, [[J, inputs], [outputs, 0]] is [[P, Q], [R, Z]].
        Eliminating z leaves P − Q Z⁻¹ R, which is worked out a few columns at a time to spare memory.
        """
        size, states, others = len(self.mass), np.flatnonzero(self.mass), np.flatnonzero(self.mass == 0)
        whole = scipy.sparse.block_array([[self.jacobian, self.inputs], [self.outputs, None]], format="csr")
        whole.eliminate_zeros()
        rows, columns = (np.concatenate([states, np.arange(size, end)]) for end in whole.shape)
        masses = np.concatenate([self.mass[states], np.ones(self.outputs.shape[0])])
        upper, lower = scipy.sparse.diags_array(1 / masses) @ whole[rows], whole[others].tocsc()
        p, q, r = upper[:, columns].tocsc(), upper[:, others], lower[:, columns]
        factors, blocks = factorise(lower[:, others]), [p[:, :0]]
        for start in range(0, len(columns), _COLUMNS_AT_ONCE):
            some = slice(start, start + _COLUMNS_AT_ONCE)
            blocks.append(p[:, some] - scipy.sparse.csc_array(q @ factors.solve(r[:, some].toarray())))
        reduced, n = scipy.sparse.hstack(blocks, format="csc"), len(states)
        blocks.clear()
        return reduced[:n, :n], reduced[:n, n:], reduced[n:, :n], reduced[n:, n:]

    def with_feedback(self, control: StateSpace, drives: Floats, reads: Floats) -> "Descriptor":
        """Add a controller, whose states come last. It reads `reads` × y, and `drives` × its output adds to u."""
        sparse, states = scipy.sparse.csr_array, len(control[0])
        a, b, c, d = map(sparse, control)
        into, out_of = self.inputs @ sparse(drives), sparse(reads) @ self.outputs
        blocks = [[self.jacobian + into @ d @ out_of, into @ c], [b @ out_of, a]]
        return Descriptor(
            np.concatenate([self.mass, np.ones(states)]),
            scipy.sparse.block_array(blocks, format="csr"),
            scipy.sparse.vstack([self.inputs, sparse((states, len(drives)))], format="csr"),
            scipy.sparse.hstack([self.outputs, sparse((reads.shape[1], states))], format="csr"),
        )

    def response(self, s: complex, columns: list[int]) -> Complexes:
        """The transfer matrix from these inputs, at one complex frequency."""
        factors = factorise(s * scipy.sparse.diags_array(self.mass) - self.jacobian)
        return np.asarray(self.outputs @ factors.solve(self.inputs[:, columns].toarray().astype(complex)))


def factorise(matrix: Sparse) -> Sparse:
    # A grid's factors have no dense blocks, and SuperLU's padding for them doubles the work.
    return scipy.sparse.linalg.splu(matrix.tocsc(), relax=1, panel_size=1)
