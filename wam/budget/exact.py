"""Branch and bound: a proven optimum under a limit on sites or a least share, for small tables."""

import numpy as np

from wam.arrays import Floats
from wam.budget.problem import Goal, Problem, better
from wam.budget.quadratic import best_shares
from wam.errors import WamError

MOST_SITES = 100
_MOST_WORK = 60_000_000
"""A few seconds' worth. It is counted and not timed, so that every computer gives the same answer."""


def branch_and_bound(problem: Problem, goal: Goal) -> Floats:
    best, best_energy = problem.richest, problem.energy(problem.richest, goal)
    nodes = [(np.arange(len(problem)), np.zeros(len(problem), dtype=np.bool_))]
    work = 0
    while nodes:
        allowed, required = nodes.pop()
        work += 1000 + len(allowed) ** 2
        if work > _MOST_WORK or len(problem) > MOST_SITES:
            raise WamError(
                f"The exact solver cannot prove the best choice among {len(problem):,} sites under these"
                " limits in reasonable time. Use --solver two-layer."
            )
        if required.sum() == problem.counts[-1]:
            allowed = np.flatnonzero(required)
        bound = best_shares(problem, goal, allowed, (problem.lower * required)[allowed])
        if bound is None or not better(bound.energy, best_energy):
            continue
        if problem.allows(bound.shares):
            best, best_energy = bound.shares, bound.energy
            continue
        site = np.argmax(np.where(required, -1, bound.shares))
        nodes.append((allowed[allowed != site], required))
        nodes.append((allowed, required | (np.arange(len(problem)) == site)))
    return best
