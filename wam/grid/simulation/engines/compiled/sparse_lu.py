"""Sparse LU factors of the Jacobian, stored as a flat list of updates that a tight loop can apply.

Choosing the pivots and finding the factors' pattern costs many times more than the arithmetic. So that is done
once, and again only when a pivot has grown too small.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from wam.core.arrays import Floats, Ints
from wam.core.jit import jit

Indices = NDArray[np.uint32]

_LEAST_PIVOT = 1e-8
"""Relative to the entries below it. This leaves half of a double's digits, which is ample for Newton's method."""


class LuFactors(NamedTuple):
    """To solve, do r[target] −= weight × r[source] for each in turn. Unknown i is then scale[i] × r[pivot[i]]."""

    targets: Indices
    sources: Indices
    weights: Floats
    pivots: Indices
    """The row permutation. It is empty if every pivot is on the diagonal."""
    scales: Floats


class _Plan(NamedTuple):
    """The pivots, and the pattern of both factors by columns. Rows and columns count in the order of the pivots."""

    row_of: Indices
    column_of: Indices
    """With `row_of`, the matrix's own row and column of each pivot."""
    entry_turns: Indices
    """For each of the matrix's entries, the pivot that is in its row."""
    starts: Ints
    diagonal: Ints
    rows: Indices
    order: Indices
    """The entries off the diagonal, in the order in which a solution applies them."""
    columns: Indices


class Factoriser:
    """Factorises matrices that have one pattern, which is given by columns."""

    def __init__(self, entry_rows: Ints, column_starts: Ints) -> None:
        self._entry_rows, self._column_starts = entry_rows, column_starts
        self._plan: _Plan | None = None

    def factorise(self, entries: Floats) -> LuFactors | None:
        """The factors of the matrix with these entries, or None if it is singular."""
        if not np.isfinite(entries).all():
            return None
        if self._plan and (factors := self._follow(self._plan, entries)):
            return factors
        size = len(self._column_starts) - 1
        pattern = (self._entry_rows.astype(np.intc), self._column_starts.astype(np.intc))
        try:
            matrix = csc_array((entries, *pattern), (size, size))
            lu = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=1e-4, relax=1, panel_size=1)
        except RuntimeError:
            return None
        row_of, column_of = (np.argsort(turns).astype(np.uint32) for turns in (lu.perm_r, lu.perm_c))
        entry_turns = lu.perm_r.astype(np.uint32)[self._entry_rows]
        starts, diagonal, rows = _fill(self._column_starts, entry_turns, column_of)
        columns = np.repeat(np.arange(size, dtype=np.uint32), np.diff(starts))
        self._plan = _Plan(
            row_of, column_of, entry_turns, starts, diagonal, rows, _order(starts, diagonal, rows), columns
        )
        self._pivots = row_of[:0] if np.array_equal(row_of, column_of) else row_of[lu.perm_c]
        return self._follow(self._plan, entries)

    def _follow(self, plan: _Plan, entries: Floats) -> LuFactors | None:
        values = np.empty(len(plan.rows))
        if not _eliminate(plan, self._column_starts, entries, values):
            return None
        targets, sources, weights, scales = _updates(plan, values)
        return LuFactors(targets, sources, weights, self._pivots, scales)


@jit("grid/simulation/engines")
def solve(factors: LuFactors, right_side: Floats) -> Floats:
    """The solution for this right side, which may be overwritten."""
    values = right_side.copy()
    for k in range(len(factors.weights)):
        values[factors.targets[k]] -= factors.weights[k] * values[factors.sources[k]]
    for i in range(len(factors.pivots)):
        right_side[i] = values[factors.pivots[i]]
    return factors.scales * (right_side if len(factors.pivots) else values)


@jit("grid/simulation/engines")
def _fill(column_starts: Ints, entry_turns: Indices, column_of: Indices) -> tuple[Ints, Ints, Indices]:
    """The factors' pattern: each column has its own entries, and those of every column that is taken from it."""
    size = len(column_of)
    starts, diagonal, seen_in = np.zeros(size + 1, np.int64), np.empty(size, np.int64), np.full(size, -1)
    rows = np.empty(size + len(entry_turns), np.uint32)
    for column in range(size):
        first = end = starts[column]
        if first + size > len(rows):
            rows = np.concatenate((rows, rows))
        own = column_of[column]
        # The column's own entries come first, and then those below each pivot that it has met so far.
        found, met = entry_turns[column_starts[own] : column_starts[own + 1]], first - 1
        while met < end:
            if met >= first:
                pivot = rows[met]
                found = rows[diagonal[pivot] + 1 : starts[pivot + 1]] if pivot < column else rows[:0]
            for row in found:
                if seen_in[row] != column:
                    seen_in[row], rows[end] = column, row
                    end += 1
            met += 1
        starts[column + 1], diagonal[column] = end, first
        for entry in range(first, end):  # An insertion sort, since columns are short.
            row, place = rows[entry], entry
            while place > first and rows[place - 1] > row:
                rows[place] = rows[place - 1]
                place -= 1
            rows[place] = row
            diagonal[column] += row < column
    return starts, diagonal, rows[: starts[size]]


@jit("grid/simulation/engines")
def _order(starts: Ints, diagonal: Ints, rows: Indices) -> Indices:
    """The updates of the forward and back substitutions, sorted by the earliest turn at which each can run.

    Consecutive updates then seldom depend on each other, so the processor can overlap them.
    """
    size = len(diagonal)
    written, read = np.zeros(size, np.int64), np.zeros(size, np.int64)
    turns, before = np.zeros(len(rows), np.int64), np.zeros(len(rows) + 2, np.int64)
    for sweep in range(2 * size):
        forward = sweep < size
        column = sweep if forward else 2 * size - 1 - sweep
        first = diagonal[column] + 1 if forward else starts[column]
        end = starts[column + 1] if forward else diagonal[column]
        for entry in range(first, end):
            row = rows[entry]
            turn = turns[entry] = max(written[column], written[row], read[row]) + 1
            written[row], read[column] = turn, max(read[column], turn)
            before[turn + 1] += 1
    places = np.cumsum(before)
    order = np.empty(len(rows) - size, np.uint32)
    for entry in range(len(rows)):
        if turns[entry]:
            order[places[turns[entry]]] = entry
            places[turns[entry]] += 1
    return order


@jit("grid/simulation/engines", fastmath={"contract"})
def _eliminate(plan: _Plan, column_starts: Ints, entries: Floats, values: Floats) -> bool:
    """Fill in the factors' values, a column at a time. False if a pivot is too small."""
    starts, diagonal, rows = plan.starts, plan.diagonal, plan.rows
    work = np.zeros(len(diagonal))
    for column in range(len(diagonal)):
        own = plan.column_of[column]
        for entry in range(column_starts[own], column_starts[own + 1]):
            work[plan.entry_turns[entry]] = entries[entry]
        for entry in range(starts[column], diagonal[column]):
            row = rows[entry]
            value = values[entry] = work[row]
            work[row] = 0.0
            if value:
                for below in range(np.uint64(diagonal[row] + 1), np.uint64(starts[row + 1])):
                    work[rows[below]] -= value * values[below]
        pivot = values[diagonal[column]] = work[column]
        work[column], largest = 0.0, 0.0
        for entry in range(diagonal[column] + 1, starts[column + 1]):
            largest = max(largest, abs(work[rows[entry]]))
            values[entry], work[rows[entry]] = work[rows[entry]] / pivot, 0.0
        if not abs(pivot) > _LEAST_PIVOT * largest:
            return False
    return True


@jit("grid/simulation/engines")
def _updates(plan: _Plan, values: Floats) -> tuple[Indices, Indices, Floats, Floats]:
    most, scales = len(plan.order), np.empty(len(plan.diagonal))
    targets, sources, weights = np.empty(most, np.uint32), np.empty(most, np.uint32), np.empty(most)
    for column in range(len(plan.diagonal)):
        scale = scales[plan.column_of[column]] = 1 / values[plan.diagonal[column]]
        for entry in range(plan.starts[column], plan.diagonal[column]):
            values[entry] *= scale
    count = 0
    for entry in plan.order:
        if values[entry]:
            targets[count], sources[count] = plan.row_of[plan.rows[entry]], plan.row_of[plan.columns[entry]]
            weights[count] = values[entry]
            count += 1
    return targets[:count], sources[:count], weights[:count], scales
