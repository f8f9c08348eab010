"""The paper's plans, which spend the money and trade its return against its variance."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from wam.budget.constraints.conflicts import irreducible_conflict
from wam.budget.objective import Objective, Objectives
from wam.budget.planners.base import Planner
from wam.budget.problem import TOLERANCE, Goal, Problem, Solution
from wam.budget.results.plan import Plan
from wam.budget.rounding import in_cents
from wam.budget.solvers.dispatch import FeasibleStart
from wam.budget.solvers.quadratic import constrained_shares, relaxed
from wam.core.arrays import Floats
from wam.core.errors import InfeasibleError, Setting, SettingError

_LARGEST_K = 1e12  # Scaled. Above this K, risk is lost in the rounding of the gain.
_FRONTIER_RUNS = 24  # Each point starts from its neighbour, and a drawing needs no last digit.


@dataclass(eq=False)
class MeanVariancePlanner(Planner):
    """Feasibility is worked out once and kept, so that further solves are cheap."""

    def with_history(self, history: Floats) -> Self:
        other = super().with_history(history)
        other._feasible = self._feasible
        return other

    @property
    def is_quick(self) -> bool:
        return self.solver.name != "exact" and not (self._feasible and self._feasible.obstacle)

    def conflict(self) -> tuple[str, ...]:
        return () if self._feasible else irreducible_conflict(self.rules, self.sites.names, self.solver)

    def exposure(self, amounts: Floats) -> Floats:
        exposure: Floats = (amounts * self.constraints.discounts[:, None]).sum(
            axis=0
        ) / self.constraints.whole
        return exposure

    def figures(self, objective: Objective, amounts: Floats) -> dict[str, Any]:
        sites, shares = self.sites, self.exposure(amounts)
        expected, variance = float((sites.mean * shares).sum()), sites.covariance.variance(shares)
        plain = sites.mean if sites.factors is None else sites.mean / sites.factors
        surplus = plain - 1 if sites.sign > 0 else plain.max() - plain
        return {
            "aim": "k" if objective.min_return is None else "min_return",
            "k": objective.k if objective.min_return is None else None,
            "min_return": objective.min_return,
            "expected_return": expected,
            "variance": variance,
            "score": objective.k * sites.sign * expected - variance / 2,
            "net_benefit": float((surplus * shares).sum()) * self.rules.money if self.rules.totals else None,
        }

    def risk_neutral(self, plan: Plan) -> Plan:
        return self._plan(Objective(min_return=self.best_return()), Goal(), self._max_return)

    def solve(
        self,
        objective: Objective,
        start: Plan | None = None,
        quick: bool = False,
        upper_k: float | None = None,
    ) -> Plan | None:
        """Make the plan for one objective.

        If `upper_k` is given, it selects the sites, and the objective sets their shares.
        """
        if not self._feasible:
            return None
        goal = self._goal(objective)
        choosing = goal if upper_k is None else self._goal(Objective(upper_k))
        near = self._solution(start) if start else None
        found = self.solver.solve(self._problem, choosing, self._start, near, quick)
        if found is None and goal.floor <= self._most_gain + TOLERANCE:
            found = self._best_end  # The floor is the very most that can be had, to within rounding.
        if found and choosing != goal and (shared := constrained_shares(self._problem, goal, found.slots)):
            found = shared._replace(solver=found.solver)
        return None if found is None else self._plan(objective, goal, found)

    def plans(
        self, objectives: Objectives, report: Callable[[int, int], None], for_comparison: bool
    ) -> tuple[Plan, ...]:
        """Make a plan for each objective, calling `report` with the number done and the total.

        Conflicting rules raise InfeasibleError. So does a floor that is out of reach, unless the plans are
        `for_comparison`.
        """
        if objectives.upper_k is not None and self.solver.name == "single":
            raise SettingError("upper_k", "the single machine has no upper layer. Leave this out.")
        wanted = [Objective(k) for k in objectives.k]
        if objectives.min_return is not None:
            wanted.append(Objective(min_return=objectives.min_return))
        report(0, len(wanted))
        _ = self._start  # Refuses rules that conflict.
        plans = []
        for objective in wanted:
            plan = self.solve(objective, upper_k=objectives.upper_k)
            if plan is None and for_comparison:
                # A floor that only the weights put within reach is compared with the nearest that can be had.
                plan = self._last_plan()
            if plan is None:
                benefit = self.sites.direction == "benefit"
                raise InfeasibleError(
                    Setting("min_return"),
                    f" {objectives.min_return:g} is out of reach: the"
                    f" {'highest expected return' if benefit else 'lowest expected cost'} within the limits is"
                    f" {self.best_return():.10g}. Ask for no better than that.",
                )
            if plan.gap is None and self.constraints.only_bounds:
                goal = self._goal(plan.objective)
                if bound := relaxed(
                    self._problem, goal
                ):  # No choice of sites does better than no limit on it.
                    found = self._solution(plan)._replace(bound=self._problem.energy(bound.shares, goal))
                    plan = replace(plan, gap=self._gap(goal, found))
            plans.append(replace(plan, site_limit_binds=self.site_limit_binds(plan)))
            report(len(plans), len(wanted))
        return tuple(plans)

    def best_return(self) -> float:
        """The highest expected return, or the lowest expected cost, that the rules allow."""
        return float((self.sites.mean * self._problem.discounted(self._max_return)).sum())

    def frontier(self, points: int = 40) -> list[Plan]:
        """Trace the efficient frontier by minimising the variance at a series of floors on the return.

        Sweeping K would not do: under a limit on sites the frontier is not convex, and no K reaches some of
        its plans.
        """
        unproved = replace(self, solver=replace(self.solver, prove=False))
        unproved._feasible = self._start
        max_return = self._last_plan()
        min_risk = unproved.solve(Objective()) or max_return
        unproved.solver = replace(self.solver.brief(len(self.sites.names)), most_runs=_FRONTIER_RUNS)
        plans = [max_return]
        # Downwards, since each plan then keeps the next floor and is a start for it.
        for floor in np.linspace(max_return.expected_return, min_risk.expected_return, points)[1:-1].tolist():
            plans.append(unproved.solve(Objective(min_return=floor), plans[-1]) or plans[-1])
        # With all-or-nothing projects, one plan can be the best for many floors.
        distinct = {(plan.expected_return, plan.variance): plan for plan in (*plans, min_risk)}
        return sorted(distinct.values(), key=lambda plan: self.sites.sign * plan.expected_return)

    @cached_property
    def _stated(self) -> Problem:
        return Problem.scaled(self.sites.sign * self.sites.mean, self.sites.covariance, self.constraints)

    @cached_property
    def _feasible(self) -> FeasibleStart | None:
        return self.solver.feasible_start(self._stated)

    @property
    def _start(self) -> FeasibleStart:
        if self._feasible is None:
            raise self.refusal()
        return self._feasible

    @cached_property
    def _problem(self) -> Problem:
        return replace(self._stated, constraints=self._start.constraints)

    @cached_property
    def _max_return(self) -> Solution:
        return self.solver.max_return(self._problem, self._start)

    @property
    def _most_gain(self) -> float:
        return self._problem.gain_of(self._problem.discounted(self._max_return))

    @cached_property
    def _best_end(self) -> Solution:
        """The least risky of the plans that tie for the highest gain."""
        problem, best = self._problem, self._max_return
        if len(np.unique(problem.gain)) == len(problem) and problem.constraints.only_bounds:
            return best
        return (
            replace(self.solver, prove=False).solve(problem, Goal(floor=self._most_gain), self._start, best)
            or best
        )

    def _last_plan(self) -> Plan:
        objective = Objective(min_return=self.best_return())
        return self._plan(objective, self._goal(objective), self._best_end)

    def _goal(self, objective: Objective) -> Goal:
        problem = self._problem
        if objective.min_return is None:
            return Goal(k=min(objective.k / problem.k_unit, _LARGEST_K))
        floor = self.sites.sign * objective.min_return - problem.origin * problem.constraints.spend
        return Goal(floor=floor / problem.gain_unit)

    def _solution(self, plan: Plan) -> Solution:
        amounts = self.amounts(plan)
        return Solution(np.array(list(plan.shares.values())), amounts.argmax(axis=0) if plan.years else None)

    def _plan(self, objective: Objective, goal: Goal, found: Solution) -> Plan:
        constraints, count = self._problem.constraints, len(found.shares)
        amounts = np.zeros((len(constraints.totals), count))
        own = in_cents(self._problem, goal, found) if constraints.in_money else found.shares
        amounts[0 if found.years is None else found.years, np.arange(count)] = own
        plan, gap = self.audited(objective, amounts), self._gap(goal, found)
        notes = (*self._notes(found, plan, gap), *plan.notes)
        proven = found.bound == math.inf
        return replace(
            plan, proven_optimal=proven, gap=gap, solver=found.solver, why=self._why(found), notes=notes
        )

    def _gap(self, goal: Goal, found: Solution) -> float | None:
        if math.isinf(found.bound):
            return 0.0 if found.bound > 0 else None
        shares = self._problem.discounted(found)
        risk = self._problem.covariance.variance(shares) / 2
        return max(self._problem.energy(shares, goal) - found.bound, 0.0) / risk if risk else None

    def _why(self, found: Solution) -> str:
        if found.solver == "convex":
            return "The rules left no choice of sites to search, so the plan was solved directly."
        if found.solver != "exact":
            return f"The {found.solver} machine holds all of these rules."
        if self.solver.name == "exact":
            return "SCIP was asked for."
        if obstacle := self._start.obstacle:
            return f"SCIP took over, since the machine cannot hold {obstacle}."
        return "SCIP found a better plan than the machine's."

    def _notes(self, found: Solution, plan: Plan, gap: float | None) -> list[str]:
        constraints, notes, unspent = self._problem.constraints, [], plan.unspent
        limit = f"SCIP reached its time limit of {self.solver.time_limit:g} s"
        if unspent and constraints.max_spend and self._start.plan.timed_out:
            notes.append(f"{unspent:,} is left unspent. {limit} before it found a way to spend more.")
        elif unspent and constraints.has_projects and not constraints.max_spend:
            notes.append(f"{unspent:,} is left unspent. With all-or-nothing projects, up to 5% may be.")
        elif unspent:
            notes.append(f"{unspent:,} is left unspent, since the rules allow no more to be spent.")
        if found.timed_out:
            known = "how far it is from the best is not known"
            if gap is not None:
                known = f"a better one could gain at most {100 * gap:.3g}% of its risk term"
            notes.append(f"{limit}. The plan keeps every rule, but {known}. Allow more time to search on.")
        return notes
