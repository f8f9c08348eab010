"""A grid's network and linearised equations as plain arrays, for the parts that cannot import `wam.grid`.

Everything is in pu on the system base. A vector of phasors is held as real numbers, with each one's real part
followed by its imaginary part.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy

from wam.core.arrays import Bools, Complexes, Floats, Ints

Sparse: TypeAlias = Any
"""A SciPy sparse array."""


@dataclass(frozen=True, eq=False)
class Network:
    """The buses, branches and units of a case, at an operating point."""

    name: str
    mva: float
    buses: tuple[int | float | str, ...]
    kilovolts: Floats
    voltages: Complexes
    loads: Complexes
    """The power that the loads at each bus draw."""
    dc_terminals: Bools
    """Marks the buses at which a load stands for the converter of a DC line."""
    shunts: Complexes
    branches: tuple[str, ...]
    """Each line and transformer, as FROM-TO:CIRCUIT."""
    ends: Ints
    """A row for each branch, with the positions of its two buses."""
    admittances: Complexes
    """For each branch, the 2×2 matrix from its ends' voltages to the currents that enter it."""
    closed: Bools
    units: tuple[str, ...]
    unit_buses: Ints
    outputs: Complexes
    ratings: Floats
    running: Bools

    def branch_currents(self) -> Sparse:
        """The matrix from the bus voltages to the currents that enter the branches, in two rows for each."""
        rows = np.repeat(np.arange(self.ends.size), 2)
        columns = np.repeat(self.ends, 2, axis=0).ravel()
        values = (self.admittances * self.closed[:, None, None]).ravel()
        return scipy.sparse.csr_array((values, (rows, columns)), shape=(self.ends.size, len(self.buses)))

    def site_buses(self) -> Ints:
        """The bus of each site. The sites are all the buses, followed by the two ends of each branch."""
        return np.concatenate([np.arange(len(self.buses)), self.ends.ravel()])

    def bus_currents(self) -> Sparse:
        """The bus admittance matrix."""
        at_buses = selection(self.ends.ravel(), len(self.buses)).T
        return (at_buses @ self.branch_currents() + scipy.sparse.diags_array(self.shunts)).tocsr()


@dataclass(frozen=True, eq=False)
class LinearGrid:
    """mass × dx/dt = jacobian × x + inputs, where x holds the deviations of all states and algebraic variables.

    An input matrix has a column for each input, and an output matrix has a row for each output. Those of the
    units are empty where a unit lacks the part.
    """

    network: Network
    jacobian: Sparse
    mass: Floats
    injections: Sparse
    """Inputs: a current phasor into each bus."""
    shafts: Sparse
    """Inputs: power added to each machine's turbine."""
    fields: Sparse
    """Inputs: voltage added to the output of each exciter."""
    voltages: Sparse
    """Outputs: each bus's voltage phasor."""
    unit_currents: Sparse
    """Outputs: the current phasor that each unit gives."""
    momenta: Sparse
    """Outputs: 2H times each machine's speed, whose rate of change is its accelerating power."""
    turbine_powers: Sparse
    converters: Bools


def selection(positions: Ints, size: int, gains: Any = 1.0) -> Sparse:
    """The matrix that takes these items from a vector, each times its gain. A position of −1 gives an empty row."""
    rows = np.flatnonzero(positions >= 0)
    values = np.broadcast_to(gains, len(positions))[rows]
    return scipy.sparse.csr_array((values, (rows, positions[rows])), shape=(len(positions), size))


def parts(phasors: Ints) -> Ints:
    """The positions of these phasors' real and imaginary parts, along the last axis."""
    return (2 * phasors[..., None] + np.arange(2)).reshape(*phasors.shape[:-1], 2 * phasors.shape[-1])


def real_form(matrix: Sparse) -> Sparse:
    """The real matrix that does to pairs of numbers what this complex one does to phasors."""
    kron = scipy.sparse.kron
    return (kron(matrix.real, np.eye(2)) + kron(matrix.imag, np.array([[0, -1], [1, 0]]))).tocsr()


def scaling(factors: Complexes, conjugating: bool = False) -> Sparse:
    """The real matrix that multiplies each phasor, or its conjugate, by its own factor."""
    signs = np.tile([1, -1 if conjugating else 1], len(factors))
    return real_form(scipy.sparse.diags_array(factors)) @ scipy.sparse.diags_array(signs, dtype=float)
