"""The exact polish: solve for the shares on the chosen sites, then try the selections one change away."""

from collections.abc import Iterable, Iterator

import numpy as np

from wam.arrays import Floats, Ints
from wam.budget.problem import Goal, Problem, better
from wam.budget.quadratic import Optimum, best_shares

_STARTS = 3
_SWAPS, _ADDS, _DROPS = 64, 12, 12
"""How many of the most promising changes of each kind are solved. With 15 sites that is all of them."""


def polish(problem: Problem, goal: Goal, plans: Iterable[Floats]) -> Floats:
    """The best plan found from these. It keeps the floor even if none of them does."""
    # The plan of the highest gain keeps any floor that can be kept, so there is always a start.
    best = Optimum(problem.richest, problem.energy(problem.richest, goal), goal.k, 0.0)
    selections = {tuple(np.flatnonzero(shares).tolist()) for shares in (*plans, problem.richest)}
    solved = (best_shares(problem, goal, np.array(selection)) for selection in sorted(selections))
    starts = sorted(filter(None, solved), key=lambda start: float(f"{start.energy:.9e}"))
    for start in starts[:_STARTS] or [best]:
        found = _descend(problem, goal, start)
        if better(found.energy, best.energy):
            best = found
    return best.shares


def _descend(problem: Problem, goal: Goal, plan: Optimum) -> Optimum:
    while True:
        for sites in _neighbours(problem, plan):
            found = best_shares(problem, goal, sites)
            if found and better(found.energy, plan.energy):
                plan = found
                break
        else:
            return plan


def _neighbours(problem: Problem, plan: Optimum) -> Iterator[Ints]:
    funded, others = np.flatnonzero(plan.shares), np.flatnonzero(plan.shares == 0)
    covariance = problem.covariance
    slopes = covariance.times(plan.shares) - plan.k * problem.gain
    others = others[np.argsort(slopes[others], kind="stable")][: 8 * _SWAPS]
    if len(funded) + 1 in problem.counts:
        for site in others[:_ADDS]:
            yield np.append(funded, site)
    moved, variances = plan.shares[funded, None], covariance.diagonal
    curvature = variances[funded, None] + variances[others] - 2 * covariance.block(funded, others)
    change = moved * (slopes[others] - slopes[funded, None] + moved * curvature / 2)
    for swap in np.argsort(change, axis=None, kind="stable")[:_SWAPS]:
        leaving, joining = divmod(swap, len(others))
        sites = funded.copy()
        sites[leaving] = others[joining]
        yield sites
    if len(funded) - 1 in problem.counts and problem.lower.any():
        for leaving in np.lexsort((-slopes[funded], plan.shares[funded]))[:_DROPS]:
            yield np.delete(funded, leaving)
