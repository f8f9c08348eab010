"""The default plan: the most net benefit that the rules allow, less a small premium for risk."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wam.budget.appraisal.appraisal import Appraisal
from wam.budget.constraints.conflicts import needed
from wam.budget.constraints.rules import Rules
from wam.budget.objective import Objective
from wam.budget.planners.base import Planner
from wam.budget.results.plan import Plan
from wam.budget.sites import Sites
from wam.core.arrays import Floats
from wam.core.errors import listing

_WHY = {
    "convex": "The linear relaxation left nothing to choose, so the plan was solved directly.",
    "two-layer": "The upper layer chose the sites and years, and the lower layer set the divisible money.",
    "exact": "SCIP found this plan.",
}
_AMPLE = 1000
"""With this many times the money, only the other rules can conflict."""


@dataclass(eq=False)
class NetBenefitPlanner(Planner):
    appraisal: Appraisal
    appraise: Callable[[Sites], Appraisal]
    """Appraises other figures under the same assumptions."""
    weights: Floats | None = None

    @property
    def is_quick(self) -> bool:
        return not self.appraisal.cost.any() and self.constraints.only_bounds and not self.rules.max_sites

    def with_history(self, history: Floats) -> Self:
        other = super().with_history(history)
        other.appraisal = self.appraise(other.sites)
        return other

    def plan(self) -> Plan:
        """The plan, with its notes. Rules that conflict raise InfeasibleError."""
        if (plan := self.solve(Objective())) is None:
            raise self.refusal()
        notes = []
        if (left := 1 - sum(plan.shares.values())) > 1e-7:
            unspent = f"{plan.unspent:,}" if plan.unspent else f"{left:.1%} of the budget"
            notes.append(
                f"{unspent} is left unspent. No more work both fits the rules and is worth its cost."
            )
        too_dear = (self.constraints.least > self.constraints.totals.max()) & (
            self.appraisal.step_values[0, :, 0] > 0
        )
        if too_dear.any():
            names = listing(np.array(self.sites.names)[too_dear])
            notes.append(f"These would pay, but cost more than any one year's money: {names}.")
        return replace(plan, site_limit_binds=self.site_limit_binds(plan), notes=(*notes, *plan.notes))

    def solve(self, objective: Objective, start: Plan | None = None, quick: bool = False) -> Plan | None:
        # SciPy's sparse arrays and HiGHS are slow to load, and the paper's plans do without them.
        from wam.budget.appraisal.formulation import Formulation
        from wam.budget.solvers.portfolio.search import solve

        formulation, solver = Formulation(self.appraisal, self.constraints, self.weights), self.solver
        program = formulation.program()
        answer = solve(
            program,
            solver.seed,
            exact=solver.name == "exact" and not quick,
            prove=solver.prove and not quick,
            time_limit=solver.time_limit,
            start=formulation.point(self.amounts(start)) if start else None,
            quick=quick,
        )
        if answer is None:
            return None
        amounts = formulation.spending(answer.v)
        plan, reached = self.audited(objective, amounts), program.objective(answer.v)
        score = reached - program.objective(np.zeros_like(answer.v))
        room = 0.0 if answer.proven else max(answer.bound - reached, 0.0)
        late = f"SCIP reached its time limit of {solver.time_limit:g} s. Allow more time to search on."
        return replace(
            plan,
            score=score * (self.rules.money or 1.0),
            proven_optimal=answer.proven,
            gap=room and room / max(abs(score), room),
            solver=answer.solver,
            why=_WHY[answer.solver],
            notes=(*plan.notes, *[late] * answer.timed_out),
        )

    def risk_neutral(self, plan: Plan) -> Plan | None:
        return replace(self, appraisal=replace(self.appraisal, premium=0.0)).solve(plan.objective, plan)

    def conflict(self) -> tuple[str, ...]:
        idle = replace(self.appraisal, gain=0 * self.appraisal.gain, is_rate=True, premium=0.0)

        def holds(rules: Rules) -> bool:
            return replace(self, rules=rules, appraisal=idle).solve(Objective(), quick=True) is not None

        rules = self.rules
        if holds(rules):
            return ()
        # A project's cost is part of its appraisal, so it is never left out, and is named with its site.
        costs = [rule for rule in rules.stated if getattr(rule, "kind", "") == "cost"]
        others = [item for item in rules.items if getattr(item, "kind", "") != "cost"]
        core = needed([], others, lambda kept: holds(rules.keeping([*costs, *kept])))
        if rules.totals and not holds(rules.keeping([*costs, *core]).scaled(_AMPLE)):
            return tuple(map(rules.label, core))
        named = {site for item in core for site in getattr(item, "named", ())}
        return tuple(map(rules.label, [*(rule for rule in costs if rule.named[0] in named), *core, "total"]))

    def ratios(self, plan: Plan) -> Floats | None:
        appraisal, money = self.appraisal, self.money(self.amounts(plan))
        if appraisal.is_rate and self.sites.sign < 0:
            return None
        first = 1 + (appraisal.step_values[..., 0] / appraisal.discounts[:, None]).max(axis=0)
        spent = appraisal.discounts @ money
        ratios: Floats = np.where(
            spent > 0, appraisal.benefits(money).sum(axis=0) / spent.clip(1e-300), first
        )
        return ratios

    def money(self, amounts: Floats) -> Floats:
        return amounts / (100 if self.constraints.in_money else 1)

    def exposure(self, amounts: Floats) -> Floats:
        return self.appraisal.exposure(self.money(amounts)) / (self.rules.money or 1.0)

    def figures(self, objective: Objective, amounts: Floats) -> dict[str, Any]:
        outcome, whole = self.appraisal.outcome(self.money(amounts)), self.rules.money or 1.0
        appraisal, money = self.appraisal, self.money(amounts)
        # The return in the table's own terms: from what breaks even, or from the dearest cost.
        cost = float((money.sum(axis=1) * appraisal.discounts).sum())
        expected = (
            appraisal.origin * cost + (1 if appraisal.is_loss else self.sites.sign) * outcome.net_benefit
        )
        return {
            "aim": "net_benefit",
            "expected_return": expected / whole,
            "variance": (outcome.deviation / whole) ** 2,
            "outcome": outcome,
            "net_benefit": outcome.net_benefit if self.rules.totals else None,
        }
