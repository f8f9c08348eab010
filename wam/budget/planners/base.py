"""What every planner does: plans under other rules or figures, and turns amounts into an audited plan."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np

from wam.budget.constraints.audit import RuleCheck, Schedule, broken_rules, check_rules
from wam.budget.constraints.matrices import Constraints
from wam.budget.constraints.rules import GroupLimit, Rule, Rules, SiteRule, exact
from wam.budget.objective import Objective
from wam.budget.results.plan import Plan
from wam.budget.sites import Sites
from wam.budget.solvers.dispatch import Solver
from wam.core.arrays import Floats
from wam.core.errors import InfeasibleError, WamError
from wam.core.results import ReadOnlyDict

_NO_MONEY = Decimal("0.00")


@dataclass(eq=False)
class Planner(ABC):
    """Plans for one set of sites under one set of rules. Amounts are cents or shares, by year and site."""

    sites: Sites
    rules: Rules
    solver: Solver

    @cached_property
    def constraints(self) -> Constraints:
        return Constraints.of(self.rules, self.sites.names)

    @abstractmethod
    def solve(self, objective: Objective, start: Plan | None = None, quick: bool = False) -> Plan | None:
        """The best plan, or None if the rules cannot all hold. `start` may break the rules."""

    @abstractmethod
    def risk_neutral(self, plan: Plan) -> Plan | None:
        """The plan that would be made if risk did not matter."""

    @abstractmethod
    def conflict(self) -> tuple[str, ...]:
        """The labels of an irreducible set of rules that cannot all hold, or none if they can."""

    @abstractmethod
    def exposure(self, amounts: Floats) -> Floats:
        """By how much the return on each unit of the total moves with each site's figure."""

    @abstractmethod
    def figures(self, objective: Objective, amounts: Floats) -> dict[str, Any]:
        """The fields of a `Plan` that depend on the objective."""

    @property
    @abstractmethod
    def is_quick(self) -> bool:
        """Whether a solve takes about as long as reading the sites. SCIP's take hundreds of times that."""

    def ratios(self, plan: Plan) -> Floats | None:
        """Each site's benefit-cost ratio in the plan or, if it has no money, at first. None if nothing breaks even."""
        return None

    def with_history(self, history: Floats) -> Self:
        other = replace(self, sites=self.sites.with_history(history))
        other.constraints = self.constraints
        return other

    def with_site_forced(self, site: str, funded: bool, least_share: float = 0.0) -> Self:
        """A planner in which the site is barred, or else gets at least `least_share` or its maximum."""
        added: list[Rule] = [SiteRule(site, "mandatory" if funded else "barred", where="forced")]
        constraints = self.constraints.adding(added)
        index = constraints.index[site]
        least = min(least_share * constraints.whole, constraints.maximum[index], constraints.totals.max())
        if funded and least and not constraints.minimum[index]:
            constraints.minimum[index] = least = math.floor(least) if constraints.in_money else least
            floor = (least / 100, "money") if constraints.in_money else (least, "share")
            added.append(GroupLimit(site, (site,), "floor", *floor, where="forced"))  # type: ignore[arg-type]
        other = replace(self, rules=replace(self.rules, stated=(*self.rules.stated, *added)))
        other.constraints = constraints
        return other

    def with_rules(self, rules: Rules) -> Self:
        return replace(self, rules=rules)

    def site_limit_binds(self, plan: Plan) -> bool:
        """Whether the plan funds as many sites as it may, and one more would make it better."""
        most = self.rules.max_sites
        if most is None or len(plan.funded) < most:
            return False
        looser = self.with_rules(replace(self.rules, max_sites=most + 1))
        looser.solver = replace(self.solver, prove=False)
        wider = looser.solve(plan.objective, plan)
        return bool(wider and len(wider.funded) > most and wider.betters(plan))

    def refusal(self) -> InfeasibleError:
        conflict = self.conflict()
        return InfeasibleError(
            "These rules cannot all hold:\n"
            + "".join(f"  - {label}\n" for label in conflict)
            + "Loosen or remove any one of them to end this conflict.",
            rules=conflict,
        )

    def checks(self, plan: Plan) -> list[RuleCheck]:
        return check_rules(self.rules, self._schedule(plan))

    def breaches(self, plan: Plan) -> list[str]:
        return broken_rules(self.rules, self._schedule(plan))

    def amounts(self, plan: Plan) -> Floats:
        constraints = self.constraints
        amounts, years = (
            np.zeros((len(constraints.totals), len(plan.shares))),
            constraints.year_names or ("",),
        )
        for site, own in self._schedule(plan).items():
            for year, amount in own.items():
                amounts[years.index(year), constraints.index[site]] = amount * (100 if plan.money else 1)
        return amounts

    def described(self, objective: Objective, amounts: Floats) -> Plan:
        """These amounts as a plan, whether or not they keep the rules."""
        constraints, names = self.constraints, self.sites.names
        schedule: dict[str, dict[str, Decimal]] = {}
        for site, year in np.argwhere(amounts.T).tolist() if constraints.in_money else ():
            money = Decimal(int(amounts[year, site])).scaleb(-2)
            schedule.setdefault(names[site], {})[(constraints.year_names or [""])[year]] = money
        sums = {site: sum(own.values(), _NO_MONEY) for site, own in schedule.items()}
        fields: dict[str, Any] = {}
        if constraints.in_money:
            fields["money"] = ReadOnlyDict(dict.fromkeys(names, _NO_MONEY) | sums)
            fields["unspent"] = Decimal(int(constraints.whole)).scaleb(-2) - sum(sums.values())
        if constraints.year_names:
            fields["years"] = ReadOnlyDict({site: next(iter(own)) for site, own in schedule.items()})
            fields["schedule"] = ReadOnlyDict({site: ReadOnlyDict(own) for site, own in schedule.items()})
        shares = ReadOnlyDict(zip(names, (amounts.sum(axis=0) / constraints.whole).tolist(), strict=True))
        return Plan(
            direction=self.sites.direction, shares=shares, **fields, **self.figures(objective, amounts)
        )

    def audited(self, objective: Objective, amounts: Floats) -> Plan:
        """These amounts as a plan, which is withheld if it breaks a rule."""
        plan, constraints = self.described(objective, amounts), self.constraints
        if broken := self.breaches(plan):
            raise WamError(
                f"The solver's plan is withheld, since it breaks a rule: {broken[0]}. The rules leave too little"
                " room to round it, or the figures are extreme. Loosen that rule slightly."
            )
        got = amounts.sum(axis=0)
        tokens = np.flatnonzero(
            (constraints.minimum == 0) & (got > 0) & (got <= constraints.least * 1.000001)
        )
        words = "'{}' gets only a token amount: a rule needs it funded, but it has no minimum."
        return replace(plan, notes=tuple(words.format(self.sites.names[site]) for site in tokens))

    @staticmethod
    def _schedule(plan: Plan) -> Schedule:
        if plan.schedule is not None:
            return plan.schedule
        return {
            site: {"": plan.money[site] if plan.money else exact(plan.shares[site])} for site in plan.funded
        }
