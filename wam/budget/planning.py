"""From sites, limits and aims in the user's unit to plans."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import Literal

import numpy as np

from wam.arrays import Floats, frozen
from wam.budget.problem import TOLERANCE, Goal, Limits, Problem
from wam.budget.results import Budget, Frontier, Plan
from wam.budget.sites import Sites
from wam.budget.solving import Solver, site_limit_binds
from wam.errors import WamError
from wam.progress import Progress, silent

FRONTIER_POINTS = 40
_LARGEST_K = 1e12  # In a problem's own scale. Past it, risk is lost in the rounding of the gain.


@dataclass(frozen=True)
class Aims:
    """A plan for each K and one for the floor on the return; with neither, the frontier's knee."""

    k: tuple[float, ...] = ()
    min_return: float | None = None
    """Where the direction is cost, the highest expected cost to accept."""
    upper_k: float | None = None
    """The K that chooses the sites, where it is not the K that sets the shares."""

    def __post_init__(self) -> None:
        for k in (*self.k, self.upper_k or 0):
            if not 0 <= k < math.inf:
                raise WamError(f"K must be a number, 0 or more, not {k:g}. K = 0 gives the least risk.")
        if self.min_return is not None and not math.isfinite(self.min_return):
            raise WamError(f"min-return must be a finite number, not {self.min_return:g}.")
        if self.upper_k is not None and (not self.k or self.min_return is not None):
            raise WamError("upper-k goes with -K, which then sets the shares, and not with min-return.")


def make_budget(
    sites: Sites,
    aims: Aims,
    limits: Limits,
    solver: Solver,
    weights: Floats | None = None,
    progress: Progress = silent,
) -> Budget:
    """The plans for these aims. With weights, it makes them both with and without."""
    if aims.upper_k is not None and solver.name == "single":
        raise WamError("upper-k is the upper layer's K, and the single machine has none. Leave one out.")
    if weights is None:
        return _budget(sites, aims, limits, solver, partial(progress, "Planning the budget"))
    weighted = _budget(
        sites.weighted(weights), aims, limits, solver, partial(progress, "Planning the budget")
    )
    report = partial(progress, "Planning it without weights")
    return replace(
        weighted,
        weights=MappingProxyType(dict(zip(sites.names, weights.tolist(), strict=True))),
        unweighted=_budget(sites, aims, limits, solver, report, for_comparison=True),
    )


def _budget(
    sites: Sites,
    aims: Aims,
    limits: Limits,
    solver: Solver,
    report: Callable[[int, int], None],
    for_comparison: bool = False,
) -> Budget:
    problem = Problem.scaled(sites.sign * sites.mean, sites.covariance, limits)
    upper_k = None if aims.upper_k is None else min(aims.upper_k / problem.k_unit, _LARGEST_K)
    wanted: list[tuple[Literal["k", "min_return", "knee"], float]] = [("k", k) for k in aims.k]
    if aims.min_return is not None:
        best = _expected(sites, problem.richest)
        within_reach = sites.sign * (aims.min_return - best) <= TOLERANCE * problem.gain_unit
        if not (within_reach or for_comparison):
            kind = "highest expected return" if sites.direction == "benefit" else "lowest expected cost"
            raise WamError(
                f"min-return {aims.min_return:g} is out of reach: the {kind} within the limits is"
                f" {best:.10g}. Ask for no better than that."
            )
        # A floor that only the weights put within reach is compared with the nearest that can be had.
        wanted.append(("min_return", aims.min_return if within_reach else best))
    report(0, len(wanted) or 1)
    wanted = wanted or [("knee", solver.knee(problem) * problem.k_unit)]

    plans = []
    for aim, value in wanted:
        if aim == "min_return":
            floor = (sites.sign * value - problem.best_gain) / problem.gain_unit
            goal = Goal(floor=min(floor, problem.gain_of(problem.richest)))
        else:
            goal = Goal(k=min(value / problem.k_unit, _LARGEST_K))
        shares, proven = solver.solve(problem, goal, upper_k)
        plans.append(
            Plan(
                aim=aim,
                k=None if aim == "min_return" else value,
                min_return=value if aim == "min_return" else None,
                direction=sites.direction,
                shares=MappingProxyType(dict(zip(sites.names, shares.tolist(), strict=True))),
                expected_return=_expected(sites, shares),
                variance=sites.covariance.variance(shares),
                site_limit_binds=site_limit_binds(problem, goal, shares),
                proven_optimal=proven,
            )
        )
        report(len(plans), len(wanted))
    return Budget(
        tuple(plans), sites, limits, solver, partial(_frontier, sites, problem, solver), aims.upper_k
    )


def _frontier(sites: Sites, problem: Problem, solver: Solver) -> Frontier:
    """Formulation 1 at a series of floors: under a limit on sites, no K reaches some of these plans."""
    safest, richest = solver.ends(problem)
    floors = np.linspace(problem.gain_of(safest), problem.gain_of(richest), FRONTIER_POINTS)[1:-1]
    plans = [safest, *(solver.solve(problem, Goal(floor=floor)).shares for floor in floors), richest]
    plans.sort(key=problem.gain_of)
    return Frontier(
        sites.direction,
        frozen(np.array([_expected(sites, shares) for shares in plans])),
        frozen(np.array([sites.covariance.variance(shares) for shares in plans])),
    )


def _expected(sites: Sites, shares: Floats) -> float:
    return float((sites.mean * shares).sum())
