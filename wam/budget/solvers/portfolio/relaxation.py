"""The program with fractional choices, for HiGHS. It gives prices and a bound, and is the lower layer."""

from typing import Any, NamedTuple

import highspy
import numpy as np
from scipy.sparse import csr_array, vstack

from wam.budget.solvers.portfolio.program import Program
from wam.core.arrays import Floats, Ints
from wam.core.errors import WamError

_ROUNDING = 1e-12
"""The part of its cap by which a row of choices may be over: more than a sum's rounding, less than a cent."""
_TOLERANCE = 1e-9
"""HiGHS's tolerance, and so that of divisible spend. A tighter one is lost in rounding."""
_BOUND_TOLERANCE = 1e-6
"""That of a point with fractional choices, which is only a bound. Gaps are shown to ten times this."""
_SMALL_REST = 0.1
"""If the choices leave under this share of the columns open, those alone solve sooner than all from a warm start."""


class Point(NamedTuple):
    v: Floats
    bound: float
    reduced: Floats


def _highs(**options: Any) -> Any:
    highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in {
        "output_flag": False,
        "presolve": "off",
        "small_matrix_value": 1e-12,
        **options,
    }.items():
        highs.setOptionValue(name, value)
    return highs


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
        self.limits = self.caps + _ROUNDING * np.maximum(np.abs(self.caps), 1)
        self.floors = np.where(np.r_[np.zeros(len(program.caps)), program.required[ruled]], 1, -np.inf)
        self.pure = abs(rows) @ (np.arange(size) >= self.choices) == 0
        # The solvers' tolerances are absolute, so they see an objective whose largest entry is 1.
        self.unit = float(np.abs(np.r_[program.value, program.exposure.data]).max(initial=0)) or 1.0
        self.free = np.zeros(self.choices), np.ones(self.choices)
        self.tangents: list[tuple[Floats, float]] = []
        self.highs = _highs(primal_feasibility_tolerance=_TOLERANCE, dual_feasibility_tolerance=_TOLERANCE)
        self.highs.addVars(size + 1, np.zeros(size + 1), np.r_[np.ones(size), np.inf])
        self.highs.changeColsCost(size + 1, np.arange(size + 1), np.r_[-program.value / self.unit, 1])
        entries = rows.indptr, rows.indices, rows.data
        self.highs.addRows(len(self.caps), self.floors, self.caps, rows.nnz, *entries)

    def closes(self, plan: Floats | None, bound: float) -> bool:
        """Whether the plan meets the bound, as nearly as SCIP's tolerance could prove."""
        return plan is not None and bound - self.program.objective(plan) <= 1e-7 * max(self.unit, abs(bound))

    def nears(self, plan: Floats | None, bound: float) -> bool:
        """Whether what is left of the gap may be only the bound's own error, so that no search is worth its time."""
        return self.closes(plan, bound - _BOUND_TOLERANCE * abs(bound))

    def add_tangent(self, v: Floats) -> None:
        if (direction := self.program.direction(v)[0] / self.unit).any():
            slope, height = direction @ self.program.exposure, float((direction * self.program.offset).sum())
            self.tangents.append((slope, height))
            self.highs.addRow(-np.inf, -height, len(v) + 1, np.arange(len(v) + 1), np.r_[slope, -1])

    def solve(self, lower: Floats, upper: Floats, rough: bool = False) -> Point | None:
        """The optimum with the choices between these limits, if any. If `rough`, no tangents are added."""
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
            allowed = 2 * _TOLERANCE * max(self.unit, bound / 10)
            if len(self._fractions(v)):
                allowed = max(allowed, _BOUND_TOLERANCE * bound)
            if rough or bound - self.program.objective(v) <= allowed:
                break
            self.add_tangent(v)
        return Point(v, bound, -self.unit * np.array(found.col_dual[: self.choices]))

    def _fractions(self, v: Floats) -> Ints:
        return np.flatnonzero(np.abs(v[: self.choices] - 0.5) < 0.5 - 1e-7)

    def prices(self, v: Floats) -> Floats:
        """The rows' prices at an interior point. Those of the simplex make blocked choices look marginal.

        The objective's slope at the optimum `v` stands for the tangents, whose dense rows are slow to factorise.
        """
        (other := _highs(solver="ipx", run_crossover="off")).passModel(self.highs.getLp())
        other.changeColsBounds(self.choices, np.arange(self.choices), *self.free)
        other.deleteRows(len(self.tangents), len(self.caps) + np.arange(len(self.tangents)))
        other.changeColsCost(len(v), np.arange(len(v)), -self.program.slope(v) / self.unit)
        other.run()
        duals = other.getSolution().row_dual[: len(self.program.caps)]
        return np.fmax(-self.unit * np.array(duals or 0 * self.program.caps), 0)

    def dive(self) -> Floats | None:
        """A plan that respects the links to divisible spend, by fixing the surest fractions and solving again."""
        (lower, upper), point = self.free, self.solve(*self.free, rough=True)
        while point and len(loose := self._fractions(point.v)):
            # The top quarter goes up or the bottom one down, whichever costs less, or else the top one down.
            loose, some, trials = loose[np.argsort(-point.v[loose])], 1 + len(loose) // 4, list[Any]()
            for fixed, side, anyway in ((loose[:some], 1, 1), (loose[-some:], 0, 1), (loose[:1], 0, 0)):
                low, high = lower.copy(), upper.copy()
                low[fixed] = high[fixed] = side
                if (anyway or not trials) and (trial := self.solve(low, high, rough=True)):
                    trials.append((-trial.bound, trial, low, high))
            _, point, lower, upper = min(trials, key=lambda each: each[0], default=(0, None, lower, upper))
        return self.complete(point.v) if point else None

    def broken(self, chosen: Floats) -> Floats:
        """For each row of choices alone: 1 if these put it over its cap, −1 if under its floor, or else 0."""
        used = self.rows @ np.r_[chosen, np.zeros(len(self.program.value) - self.choices)]
        return np.asarray(self.pure * (1.0 * (used > self.limits) - (used < self.floors)))

    def complete(self, v: Floats) -> Floats | None:
        """The plan with these choices, rounded, and the best divisible spend, or None if there is none."""
        chosen = np.where(v[: self.choices] > 0.5, 1.0, 0.0)
        if self.broken(chosen).any():
            return None
        if self.choices == len(self.program.value):
            return chosen
        rest, columns = self.program.after(chosen)
        if not 0 < len(columns) < len(self.program.value) * _SMALL_REST:
            point = self.solve(chosen, chosen)
            return np.r_[chosen, point.v[self.choices :]] if point else None
        if (point := Relaxation(rest).solve(chosen[:0], chosen[:0])) is None:
            return None
        plan = np.zeros(len(self.program.value))
        plan[: self.choices], plan[columns] = chosen, point.v
        return plan
