"""Why each site is in or out. A cause is named only if planning again without it turns the decision."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import cast

import numpy as np

from wam.budget.constraints.rules import Alternatives, Deadline, Item, Rule
from wam.budget.planners.base import Planner
from wam.budget.results.explanation import Accuracy, Cause, Reason
from wam.budget.results.plan import Plan
from wam.budget.sites import FIGURE_NAMES
from wam.core.errors import WamError

_MOST_NAMED = 3
_FEW_SITES = 30
"""For a table this small, every test is a full search."""
_FEW_NAMED = 5
"""Lifting a rule on more sites than this reshuffles the plan, and only a proof shows who gains by it."""
_ENTRY = 0.05
"""The most that a site with no minimum is forced in with. A single cent would cost nothing."""


class Reasons:
    def __init__(self, planner: Planner, plan: Plan, unweighted: Plan | None) -> None:
        self.planner, self.plan, self.rules, self.items = planner, plan, planner.rules, planner.rules.items
        # Two searches that are not proved differ by chance at the margin, which is no cause.
        is_firm = plan.proven_optimal or not plan.outcome
        self.neutral, self.unweighted = planner.risk_neutral(plan) if is_firm else None, unweighted
        self.entry = min(float(np.median([plan.shares[site] for site in plan.funded] or 1.0)), _ENTRY)
        # A site's merit is what it returns for its money or, where nothing breaks even, its rank among the funded.
        self.ratios = planner.ratios(plan)
        self.merit = planner.sites.sign * planner.sites.mean if self.ratios is None else self.ratios
        worst = self.merit.min(initial=np.inf, where=planner.amounts(plan).any(axis=0))
        self.too_little = np.nextafter(worst, -np.inf) if self.ratios is None else 1.0
        self.quick = len(plan.shares) > _FEW_SITES or not plan.outcome
        self.without = cache(self._without)
        self.naming: dict[str, list[Rule]] = defaultdict(list)
        for rule in self.rules.stated:
            # A cost is a fact about a project, and a site's own maximum does not keep it out.
            for site in rule.named if getattr(rule, "kind", "") not in ("cost", "maximum") else ():
                self.naming[site].append(rule)

    def by_interest(self) -> list[int]:
        """The sites that people ask about first: the largest shares and the nearest misses, in turns."""
        shares = np.array(list(self.plan.shares.values()))
        order = np.lexsort((-self.merit, -shares))
        sides = (order[shares[order] > 0].tolist(), order[shares[order] == 0].tolist())
        return [site for _, site in sorted(turn for side in sides for turn in enumerate(side))]

    def of(self, site: int, tested: bool, picked: float | None) -> Reason:
        """The site's reason. Unless it is `tested`, it gives only what needs no new plan."""
        sites, plan = self.planner.sites, self.plan
        name, accuracy = sites.names[site], "unknown"
        funded, forced, rules = bool(plan.shares[name]), None, tuple[Item, ...]()
        with suppress(WamError):  # SCIP ran out of time.
            if tested:
                rules = self._deciding_rules(name)
                other = self.planner.with_site_forced(name, not funded, self.entry)
                forced = other.solve(plan.objective, plan, self.quick)
                accuracy = "solved" if forced else "impossible"
        cause, why = self._why(site, rules, tested)
        fact = f"its expected {FIGURE_NAMES[sites.direction]} is {sites.mean[site]:.4g}"
        if self.ratios is not None:
            fact = f"it returns {self.ratios[site]:,.2f} for each 1 spent"
        text = f"{'In' if funded else 'Out'}: {fact}{why}."
        if sites.history is not None and (gaps := np.count_nonzero(np.isnan(sites.history[site]))):
            text += f" It has figures for {len(sites.periods) - gaps} of {len(sites.periods)} periods."
        if not funded and any(isinstance(r, Deadline) and not r.earliest for r in self.naming[name]):
            text += " Its deadline does not make it mandatory."
        if accuracy == "impossible" and not rules:
            text += f" The rules also {'require' if funded else 'exclude'} it."
        reason = Reason(name, funded, cause, text, picked, None, cast("Accuracy", accuracy))
        return self._with_cost(reason, forced) if forced else reason

    def _with_cost(self, reason: Reason, forced: Plan) -> Reason:
        plan, side = self.plan, 1 if reason.funded else -1
        moved = {site: side * (share - plan.shares[site]) for site, share in forced.shares.items()}
        largest = sorted(moved, key=lambda site: -moved[site])[:_MOST_NAMED]
        displaces = tuple(site for site in largest if moved[site] > 0.05 * abs(moved[reason.site]))
        cost = plan.score - forced.score
        if plan.outcome:
            worth = f"{cost:,.0f}" if cost >= 100 else f"{cost:.3g}"
        elif plan.k:
            worth = f"{cost / plan.k:.3g} of risk-adjusted {FIGURE_NAMES[plan.direction]}"
        else:
            worth = f"{2 * cost:.3g} in variance"
        text = f"Forcing it {'out' if side > 0 else 'in'} would cost {worth if cost > 0 else 'nothing'}"
        if displaces:
            text += f", and move money {'to' if side > 0 else 'from'} {'; '.join(displaces)}"
        return replace(
            reason,
            sentence=f"{reason.sentence} {text}.",
            cost=cost,
            return_change=forced.expected_return - plan.expected_return,
            variance_change=forced.variance - plan.variance,
            displaces=displaces,
        )

    def _turns(self, name: str, other: Plan | None) -> bool:
        return other is not None and bool(other.shares[name]) != bool(self.plan.shares[name])

    def _without(self, lifted: tuple[Item, ...]) -> Plan | None:
        """The plan without these rules, if it is better and breaks one of them."""
        gone = set(map(id, lifted))
        looser = self.planner.with_rules(self.rules.keeping([i for i in self.items if id(i) not in gone]))
        is_wide = bool(self.plan.outcome) and any(
            isinstance(i, str) or len(i.named) > _FEW_NAMED for i in lifted
        )
        if is_wide and not self.plan.proven_optimal:
            return None
        plan = looser.solve(self.plan.objective, self.plan, self.quick and not is_wide)
        return plan if plan and plan.betters(self.plan) and self.planner.breaches(plan) else None

    def _deciding_rules(self, name: str) -> tuple[Item, ...]:
        """A rule on this site without which the decision would turn, or else several that decide it together."""
        bearing: tuple[Item, ...] = (
            *self.naming[name],
            *(item for item in self.items[:3] if isinstance(item, str)),
        )
        for item in bearing:
            if self._turns(name, self.without((item,))):
                return (item,)
        if len(bearing) < 2 or not self._turns(name, self.without(bearing)):
            return ()
        for item in bearing:
            if self._turns(name, self.without(fewer := tuple(i for i in bearing if i is not item))):
                bearing = fewer
        return bearing

    def _why(self, site: int, rules: tuple[Item, ...], tested: bool) -> tuple[Cause, str]:
        name, constraints = self.planner.sites.names[site], self.planner.constraints
        funded = bool(self.plan.shares[name])
        otherwise = f", and it would {'not ' * funded}be funded"
        if len(rules) == 1 and isinstance(rules[0], Alternatives) and not funded:
            chosen = next((site for site in rules[0].sites if self.plan.shares[site]), "another")
            return "rule", f", but '{chosen}' serves the plan better, and there may be {rules[0].label}"
        if rules:
            which = "this rule" if len(rules) == 1 else "these rules"
            return "rule", f"{otherwise} without {which}: {'; '.join(map(self.rules.label, rules))}"
        if not tested and (constraints.required[site] or not constraints.maximum[site]):
            return "rule", f", and it is {'mandatory' if funded else 'barred'}"
        if self._turns(name, self.unweighted):
            return "weight", f"{otherwise} without the weights"
        if self._turns(name, self.neutral):
            return "risk", f"{otherwise} if risk did not matter"
        if self.merit[site] <= self.too_little:
            worse = ", worse than at any funded site" if self.ratios is None else ", which does not pay"
            return ("balance", ", and the plan as a whole needs it") if funded else ("return", worse)
        if funded:
            return "return", ""
        if constraints.least[site] > constraints.totals.max():
            return "displaced", ", but it costs more than a year's money"
        return "displaced", ", but other work does more good with what there is"
