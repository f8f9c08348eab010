"""The program with fractional choices, for HiGHS. It gives prices and a bound, and is the lower layer."""

from __future__ import annotations

from typing import Any, NamedTuple

import highspy
import numpy as np
from scipy.sparse import csr_array, vstack

from wam.budget.solvers.portfolio.program import Program
from wam.core.arrays import Floats
from wam.core.errors import WamError

ROUNDING = 1e-12
"""The part of its cap by which a row of choices may be over: more than a sum's rounding, less than a cent."""
_TOLERANCE = 1e-9
"""HiGHS's tolerance, and so that of divisible spend. A tighter one is lost in rounding."""


class Point(NamedTuple):
    v: Floats
    bound: float
    prices: Floats
    reduced: Floats


class Relaxation:
    """A last column stands for the norm, and lies above the tangents found so far."""

    def __init__(self, program: Program) -> None:
        self.program, self.choices, size = program, len(program.owner), len(program.value)
        sites = csr_array(
            (np.ones(self.choices), (program.owner, np.arange(self.choices))), (len(program.required), size)
        )
        ruled = program.required | (np.diff(sites.indptr) > 1)
        self.rows = rows = vstack([program.rows, sites[ruled]], format="csr")
        self.caps = np.r_[program.caps, np.ones(ruled.sum())]
        self.floors = np.r_[
            np.full(len(program.caps), -np.inf), np.where(program.required, 1, -np.inf)[ruled]
        ]
        self.pure = abs(rows) @ (np.arange(size) >= self.choices) == 0
        # The solvers' tolerances are absolute, so they see an objective whose largest entry is 1.
        self.unit = (
            max(np.abs(program.value).max(initial=0), np.abs(program.exposure.data).max(initial=0)) or 1
        )
        self.tangents: list[tuple[Floats, float]] = []
        self.highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        options: dict[str, Any] = {"output_flag": False, "presolve": "off", "small_matrix_value": 1e-12}
        options |= {f"{side}_feasibility_tolerance": _TOLERANCE for side in ("primal", "dual")}
        for option in options.items():
            self.highs.setOptionValue(*option)
        self.highs.addVars(size + 1, np.zeros(size + 1), np.r_[np.ones(size), np.inf])
        self.highs.changeColsCost(size + 1, np.arange(size + 1), np.r_[-program.value / self.unit, 1])
        self.highs.addRows(
            len(self.caps), self.floors, self.caps, rows.nnz, rows.indptr, rows.indices, rows.data
        )

    def precision(self, value: float) -> float:
        """The gap that counts as closed: SCIP's tolerance allows no finer proof."""
        return float(1e-7 * max(self.unit, abs(value)))

    def add_tangent(self, v: Floats) -> None:
        swings = self.program.offset + self.program.exposure @ v
        if norm := np.sqrt((swings**2).sum()):
            swings /= norm * self.unit
            slope, height = swings @ self.program.exposure, float((swings * self.program.offset).sum())
            self.tangents.append((slope, height))
            self.highs.addRow(-np.inf, -height, len(v) + 1, np.arange(len(v) + 1), np.r_[slope, -1])

    def solve(self, lower: Floats, upper: Floats) -> Point | None:
        """The optimum with the choices between these limits, or None if the rows then cannot hold."""
        highs, status = self.highs, highspy.HighsModelStatus
        highs.changeColsBounds(self.choices, np.arange(self.choices), lower, upper)
        # A few tangents usually do. Each is a dense row, so their number is limited by memory and time.
        for _ in range(min(300, 10 + 5_000_000 // (len(self.program.value) + 1))):
            highs.run()
            if highs.getModelStatus() not in (status.kOptimal, status.kInfeasible):
                highs.clearSolver()  # Nearly parallel tangents can spoil a warm start.
                highs.run()
            if highs.getModelStatus() == status.kInfeasible:
                return None
            if highs.getModelStatus() != status.kOptimal:
                raise WamError("HiGHS could not solve the plan. Check for figures of very different sizes.")
            found, bound = highs.getSolution(), -highs.getObjectiveValue() * self.unit
            v = np.clip(found.col_value[:-1], 0.0, 1.0)
            if bound - self.program.objective(v) <= 2 * _TOLERANCE * self.unit + ROUNDING * abs(bound):
                break
            self.add_tangent(v)
        prices, reduced = found.row_dual[: len(self.program.caps)], found.col_dual[: self.choices]
        return Point(v, bound, -self.unit * np.array(prices), -self.unit * np.array(reduced))

    def broken(self, chosen: Floats) -> Floats:
        """For each row of choices alone: 1 if these put it over its cap, −1 if under its floor, or else 0."""
        used = self.rows @ np.r_[chosen, np.zeros(len(self.program.value) - self.choices)]
        over = used > self.caps + ROUNDING * np.maximum(np.abs(self.caps), 1)
        return np.asarray(self.pure * (1.0 * over - (used < self.floors)))

    def complete(self, v: Floats) -> Floats | None:
        """The plan with these choices, rounded, and the best divisible spend, or None if there is none."""
        chosen = np.where(v[: self.choices] > 0.5, 1.0, 0.0)
        if self.broken(chosen).any():
            return None
        if self.choices == len(self.program.value):
            return chosen
        point = self.solve(chosen, chosen)
        return np.r_[chosen, point.v[self.choices :]] if point else None
