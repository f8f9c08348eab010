"""Finds an irreducible set of conflicting rules when a budget is infeasible."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from wam.budget.constraints.matrices import Constraints
from wam.budget.constraints.rules import GroupLimit, Item, Rules, SiteRule
from wam.budget.estimation.covariance import Covariance
from wam.budget.problem import Problem
from wam.budget.solvers.dispatch import Solver


def irreducible_conflict(rules: Rules, names: Sequence[str], solver: Solver) -> tuple[str, ...]:
    """The labels of rules that cannot all hold, though they can once any one of them is left out."""
    riskless = Covariance(np.zeros((len(names), 0)), np.ones(len(names)), factored=True)

    def constraints_of(kept: list[Item], ceiling: float = 1.0) -> Constraints:
        return Constraints.of(rules.keeping(kept), names, ceiling)

    def can_hold(constraints: Constraints, spend_something: bool = True) -> bool:
        problem = Problem(np.zeros(len(names)), riskless, constraints, 0.0, 1.0, 1.0)
        if spend_something and (constraints.only_bounds or not constraints.in_money):
            return solver.feasible_start(problem) is not None
        if spend_something:
            # Whichever site it is that gets money, it must then get enough to be seen.
            constraints = replace(constraints, counted=np.ones(len(names), dtype=np.bool_))
        program = solver.program(replace(problem, constraints=replace(constraints, max_spend=0.0)))
        return program.any_plan(fewest=int(spend_something)) is not None

    core = needed([], rules.items, lambda kept: can_hold(constraints_of(kept)))
    labels = [rules.label(item) for item in core]
    # Those rules were tried within the totals. Whether the totals are part of the conflict is tried last.
    asked = [rule.money for rule in core if isinstance(rule, SiteRule)]
    asked += [rule.amount for rule in core if isinstance(rule, GroupLimit)]
    ceiling = len(core) + len(names) * rules.min_share + 1 + 100 * sum(asked) / (sum(rules.totals) or 100)
    lifted = constraints_of(core, ceiling)
    lifted = replace(lifted, totals=np.full(len(lifted.totals), len(names) * ceiling * lifted.whole))
    if not rules.totals:
        return (*labels, rules.label("total")) if can_hold(lifted, False) else tuple(labels)
    if can_hold(replace(lifted, has_projects=True)):
        labels.append(rules.label("total"))
    if can_hold(constraints_of(core), False):
        labels.append("a plan must fund something")
    return tuple(labels)


def needed(kept: list[Item], items: list[Item], holds: Callable[[list[Item]], bool]) -> list[Item]:
    """Find a minimal subset of `items` that conflicts with `kept`, by bisection (Junker's QuickXplain, 2004)."""
    if not holds(kept):
        return []
    if len(items) <= 1:
        return items
    first, second = items[: len(items) // 2], items[len(items) // 2 :]
    from_second = needed(kept + first, second, holds)
    return needed(kept + from_second, first, holds) + from_second
