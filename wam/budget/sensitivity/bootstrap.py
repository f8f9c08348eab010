"""Bootstraps the history, to find how often each site is funded."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from wam.budget.planners.base import Planner
from wam.budget.results.plan import Plan
from wam.core.arrays import Floats
from wam.core.errors import WamError


def pick_frequencies(
    planner: Planner, plan: Plan, resamples: int, step: Callable[[], None]
) -> tuple[Floats | None, int]:
    """Resample whole periods with replacement, and estimate and plan again with the same objective and rules.

    Returns the fraction of those plans that fund each site, and the number of plans.
    """
    sites = planner.sites
    if sites.history is None or sites.shrinkage is None:
        return None, 0
    random = np.random.default_rng([planner.solver.seed, len(sites.periods)])
    known = np.isfinite(sites.history)
    picks = []
    for _ in range(resamples):
        while True:  # One period, however often it is drawn, shows no risk.
            drawn = np.sort(random.integers(len(sites.periods), size=len(sites.periods)))
            if known[:, np.unique(drawn)].sum(axis=1).max() > 1:
                break
        other = planner.with_history(sites.history[:, drawn])
        with suppress(WamError):  # SCIP ran out of time, so this draw is not counted.
            # These figures may put a floor out of reach. The nearest plan to it has the best return.
            if found := other.solve(plan.objective, plan, quick=True) or other.risk_neutral(plan):
                picks.append([share > 0 for share in found.shares.values()])
        step()
    return (np.mean(picks, axis=0) if picks else None), len(picks)
