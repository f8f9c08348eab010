"""The convex part: exact shares once it is settled which sites may be funded."""

from typing import NamedTuple

import daqp
import numpy as np

from wam.arrays import Floats, Ints
from wam.budget.factored import factored_shares
from wam.budget.problem import TOLERANCE, Goal, Problem

_DIRECT_SITES = 150
"""Past this many sites, one dense solve is slower than the ways round it."""
_EQUALITY = 5  # DAQP's mark for one


class Optimum(NamedTuple):
    shares: Floats
    energy: float
    k: float
    """The worth of a unit of gain: the goal's k plus the price of its floor."""
    price: float
    """Of a unit of money. A site is worth funding where its slope of energy is below minus this."""


def best_shares(problem: Problem, goal: Goal, sites: Ints, lower: Floats | None = None) -> Optimum | None:
    """The best plan on these sites, or None if they allow none. `lower` replaces their least shares."""
    lower = problem.lower[sites] if lower is None else lower
    upper, gain = problem.upper[sites], problem.gain[sites]
    if lower.sum() > 1 + TOLERANCE or upper.sum() < 1 - TOLERANCE:
        return None
    if goal.floor > -1 and _highest_gain(gain, lower, upper) < goal.floor - TOLERANCE:
        return None
    covariance = problem.covariance
    if len(sites) > _DIRECT_SITES and _suits_factors(problem):
        x, k, price = factored_shares(
            covariance.shared[sites], covariance.own[sites], gain, lower, upper, goal
        )
    elif found := _dense_shares(covariance.block(sites, sites), gain, lower, upper, goal):
        x, k, price = found
    else:
        return None
    shares = np.zeros(len(problem))
    shares[sites] = _tidied(x, lower, upper)
    return Optimum(shares, problem.energy(shares, goal), k, price)


def relaxed(problem: Problem, goal: Goal, give_up_at: float = np.inf) -> Optimum | None:
    """The best plan with no limit on sites and no least share; None once it funds over `give_up_at` sites."""
    sites = np.arange(len(problem))
    if len(problem) > _DIRECT_SITES and not _suits_factors(problem):
        sites = np.flatnonzero(problem.richest)
    # Most sites get nothing, so take in only those that would lower the energy.
    while optimum := best_shares(problem, goal, sites, np.zeros(len(sites))):
        slopes = problem.covariance.times(optimum.shares) - optimum.k * problem.gain + optimum.price
        slopes[sites] = 0
        wanted = np.argsort(slopes, kind="stable")[: max(20, len(sites) // 2)]
        wanted = wanted[slopes[wanted] < -1e-13]
        if not len(wanted):
            return optimum
        if np.count_nonzero(optimum.shares) > give_up_at:
            break
        sites = np.union1d(sites, wanted)
    return None


def _suits_factors(problem: Problem) -> bool:
    covariance = problem.covariance
    return covariance.factored and covariance.shared.shape[1] < len(problem) and covariance.own.min() > 1e-4


def _highest_gain(gain: Floats, lower: Floats, upper: Floats) -> float:
    order = np.argsort(-gain)
    spent = np.minimum(np.cumsum((upper - lower)[order]), 1 - lower.sum())
    return float((gain * lower).sum() + (gain[order] * np.diff(spent, prepend=0)).sum())


def _dense_shares(
    hessian: Floats, gain: Floats, lower: Floats, upper: Floats, goal: Goal
) -> tuple[Floats, float, float] | None:
    count = len(gain)
    scale = max(hessian.trace() / count, -1e-3 * goal.k * gain.min()) or 1.0
    rows = np.array([np.ones(count), gain])
    above = np.concatenate([upper, [1.0, 1e30]])
    below = np.concatenate([lower, [1.0, max(goal.floor - TOLERANCE / 100, -2.0)]])
    # Proximal steps cope with a singular covariance, and change nothing in the answer.
    for proximal in (0.0, 1e-4, 1e-1):
        kinds = np.zeros(count + 2, dtype=np.intc)
        kinds[count] = _EQUALITY
        settings = {"eps_prox": proximal, "eta_prox": 1e-12, "primal_tol": 1e-11, "iter_limit": 100_000}
        x, _, status, details = daqp.solve(
            hessian / scale, -goal.k / scale * gain, rows, above, below, kinds, **settings
        )
        if status > 0 and abs(np.clip(x, lower, upper).sum() - 1) < 1e-8:
            return x, goal.k - scale * details["lam"][-1], scale * details["lam"][-2]
    return None


def _tidied(x: Floats, lower: Floats, upper: Floats) -> Floats:
    """Put shares that are at a bound exactly on it, and make the sum 1."""
    x = np.where(x < lower + 10 * TOLERANCE, lower, np.where(x > upper - 10 * TOLERANCE, upper, x))
    excess = x.sum() - 1
    room = x - lower if excess > 0 else (upper - x) * (x > 0)
    if (total := room.sum()) > 0:
        x -= room * np.clip(excess / total, -1, 1)
    return x
