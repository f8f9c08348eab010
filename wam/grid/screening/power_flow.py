"""Whether the grid has a steady state after an outage, with its loads restored and its plants within their limits.

This is the power flow of `load_case` with `outages`, by Newton's method on arrays. It keeps one sparsity pattern
for every outage, and so takes milliseconds where ANDES takes a second.
"""

from copy import copy

import numpy as np

from wam.core.arrays import Bools, Complexes, Floats, Ints
from wam.grid.screening.network import Arrays
from wam.grid.simulation.engines.compiled.sparse_lu import Factoriser, solve

_TOLERANCE = 1e-5
"""In pu of power or voltage. It is a kilowatt on the usual base."""
_MOST_ITERATIONS = 25
_LONGEST_MOVE = 0.5
"""In radians or pu. Newton's method is not trusted further."""
_COLLAPSED_PU = 0.7
"""Below this, loads give up their power, so a solution does not carry them."""
_MOST_RELEASES = 2
"""Neighbouring plants can push each other on and off their limits for ever, so a plant then stays on its own."""


class OutageFlows:
    """Solves the power flow after each outage, from the intact grid's solution."""

    def __init__(self, arrays: Arrays, islands: Ints) -> None:
        self._arrays, self._islands, size = arrays, islands, len(arrays.voltages)
        buses = np.arange(size)
        rows = np.r_[buses, np.repeat(arrays.ends, 2, axis=1).ravel()]
        columns = np.r_[buses, np.tile(arrays.ends, 2).ravel()]
        places, slots = np.unique(columns * size + rows, return_inverse=True)
        self._columns, self._rows = np.divmod(places, size)
        self._diagonal, self._of_branch = slots[:size], slots[size:].reshape(-1, 4)
        self._admittances = np.zeros(len(places), complex)
        np.add.at(self._admittances, slots, np.r_[arrays.shunts, arrays.admittances.ravel()])
        # The unknowns are the angles and then the voltages. The rows are the P and then the Q balances.
        rows = np.r_[self._rows, self._rows + size, self._rows, self._rows + size]
        columns = np.r_[self._columns, self._columns, self._columns + size, self._columns + size]
        self._by_columns = np.lexsort((rows, columns))
        starts = np.searchsorted(columns[self._by_columns], np.arange(2 * size + 1))
        self._factoriser = Factoriser(rows[self._by_columns], starts)

        self._limits, self._start = arrays.reactive_limits, arrays.voltages
        self._set_points = arrays.set_points
        held = abs(arrays.set_points - abs(arrays.voltages)) > _TOLERANCE
        self._sides = np.sign(arrays.set_points - abs(arrays.voltages)) * held
        self._floor = _COLLAPSED_PU if abs(arrays.voltages).min() > _COLLAPSED_PU else 0.0
        intact = self._solve([], [], self._factoriser)
        self.has_limits = intact is not None
        """False if even the intact grid cannot keep within the reactive limits, which are then ignored."""
        if intact is None:
            self._limits, self._sides = np.tile([-np.inf, np.inf], (len(arrays.outputs), 1)), np.zeros(size)
            self._set_points = np.abs(arrays.voltages)
        else:
            self._start, self._sides = intact

    def voltages(self, branches: list[int], units: list[int]) -> Complexes | None:
        """The bus voltages without these branches and units, or None if there is no power flow."""
        solution = self._solve(branches, units, copy(self._factoriser))
        return solution[0] if solution else None

    def _solve(
        self, branches: list[int], units: list[int], lu: Factoriser
    ) -> tuple[Complexes, Floats] | None:
        arrays, size = self._arrays, len(self._start)
        admittances = self._admittances.copy()
        np.subtract.at(admittances, self._of_branch[branches].ravel(), arrays.admittances[branches].ravel())
        running = ~np.isin(np.arange(len(arrays.outputs)), units)
        outputs, is_slack = self._dispatch(running)
        at = arrays.unit_buses[running]
        generation, is_plant = np.bincount(at, outputs[running], size), np.bincount(at, minlength=size) > 0
        limits = np.column_stack([np.bincount(at, side, size) for side in self._limits[running].T])
        sides, releases, voltages = self._sides * is_plant, np.zeros(size), self._start
        while True:
            reactive = np.select([sides < 0, sides > 0], list(limits.T))
            wanted, holds = generation + 1j * reactive - arrays.loads, is_plant & (sides == 0)
            if not (found := self._newton(admittances, voltages, wanted, holds, is_slack, lu)):
                return None
            voltages, reactive = found[0], (found[1] + arrays.loads).imag
            if abs(voltages).min() < self._floor:
                return None
            beyond = 1.0 * (reactive > limits[:, 1] + _TOLERANCE) - (reactive < limits[:, 0] - _TOLERANCE)
            regained = (sides * (abs(voltages) - self._set_points) > _TOLERANCE) & (releases < _MOST_RELEASES)
            moved = np.where(holds, beyond, sides * ~regained)
            if np.array_equal(moved, sides):
                return voltages, sides
            sides, releases = moved, releases + regained

    def _dispatch(self, running: Bools) -> tuple[Floats, Bools]:
        """Each unit's output, and the slack buses. A lost output is shared by headroom, and beyond that by size."""
        arrays, islands = self._arrays, self._islands[self._arrays.unit_buses]
        outputs, slacks = arrays.outputs.real.copy(), arrays.is_slack & running
        for island in set(islands[~running]):
            left, lost = running & (islands == island), outputs[~running & (islands == island)].sum()
            room = (arrays.capacities - outputs if lost > 0 else outputs).clip(0) * left
            sizes = arrays.capacities.clip(0) * left * ~arrays.is_converter
            covered = min(lost, room.sum())
            outputs += covered * room / (room.sum() or 1) + (lost - covered) * sizes / (sizes.sum() or 1)
            if not (slacks & left).any():
                slacks[np.lexsort((sizes, room, left & ~arrays.is_converter))[-1]] = True
        return outputs, np.isin(np.arange(len(self._start)), arrays.unit_buses[slacks])

    def _newton(
        self,
        admittances: Complexes,
        start: Complexes,
        wanted: Complexes,
        holds: Bools,
        slack: Bools,
        lu: Factoriser,
    ) -> tuple[Complexes, Complexes] | None:
        """The voltages and the powers that enter the network, with the buses in `holds` at their set points."""
        rows, columns, diagonal, size = self._rows, self._columns, self._diagonal, len(start)
        angles, sizes = np.angle(start), abs(start)
        free_p, free_q = ~slack[rows], ~holds[rows]
        for iteration in range(_MOST_ITERATIONS):
            voltages = sizes * np.exp(1j * angles)
            terms = voltages[rows] * (admittances * voltages[columns]).conj()
            powers = np.bincount(rows, terms.real, size) + 1j * np.bincount(rows, terms.imag, size)
            excess = powers - wanted
            mismatch = np.concatenate(
                [excess.real * ~slack, np.where(holds, sizes - self._set_points, excess.imag)]
            )
            # Even the intact grid takes a step, so that every outage inherits its order of pivots.
            if iteration and abs(mismatch).max() < _TOLERANCE:
                return voltages, powers
            by_angle, by_size = -1j * terms, terms / sizes[columns]
            by_angle[diagonal] += 1j * powers
            by_size[diagonal] += powers / sizes
            blocks = np.array(
                [by_angle.real * free_p, by_angle.imag * free_q, by_size.real * free_p, by_size.imag * free_q]
            )
            blocks[0, diagonal[slack]] = blocks[3, diagonal[holds]] = 1.0
            if not (factors := lu.factorise(blocks.ravel()[self._by_columns])):
                return None
            move = solve(factors, mismatch)
            move /= max(1.0, abs(move).max() / _LONGEST_MOVE)
            angles, sizes = angles - move[:size], sizes - move[size:]
            if sizes.min() <= 0:
                return None
        return None
