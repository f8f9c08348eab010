"""From a problem and a goal to shares, by the solver asked for."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from wam.arrays import Floats
from wam.budget.exact import branch_and_bound
from wam.budget.polish import polish
from wam.budget.problem import Goal, Problem, better
from wam.budget.quadratic import best_shares, relaxed
from wam.errors import WamError, suggestion

SolverName = Literal["two-layer", "single", "exact"]


class Solution(NamedTuple):
    shares: Floats
    proven: bool


@dataclass(frozen=True)
class Solver:
    name: SolverName = "two-layer"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.name not in get_args(SolverName):
            raise WamError(f"'{self.name}' is not a solver. {suggestion(self.name, get_args(SolverName))}")
        if self.seed < 0:
            raise WamError(f"The seed must be 0 or more, not {self.seed}.")

    def solve(self, problem: Problem, goal: Goal, upper_k: float | None = None) -> Solution:
        """With `upper_k`, that k chooses the sites, and the goal's own sets their shares."""
        choosing = goal if upper_k is None else replace(goal, k=upper_k)
        convex = relaxed(problem, choosing, give_up_at=2 * problem.counts[-1] + 50)
        if convex and problem.allows(convex.shares):
            # The limits leave nothing to choose, and no machine could do better.
            solution = Solution(convex.shares, proven=True)
        elif self.name == "exact":
            solution = Solution(branch_and_bound(problem, choosing), proven=True)
        else:
            from wam.budget.machines import machine_plans  # numba is slow to load

            plans = machine_plans(problem, goal, self.name, self.seed, upper_k)
            solution = Solution(polish(problem, choosing, plans), proven=False)
        if choosing != goal and (shared := best_shares(problem, goal, np.flatnonzero(solution.shares))):
            solution = Solution(shared.shares, proven=False)
        if not problem.allows(solution.shares):
            raise WamError("The solver lost precision on these figures. Check them for extreme values.")
        return solution

    def knee(self, problem: Problem) -> float:
        """The k of the plan that lies farthest from the chord joining the ends of the frontier.

        There the frontier of gain against variance is parallel to the chord, in whatever unit.
        """
        safest, richest = self.ends(problem)
        risk = (problem.covariance.variance(richest) - problem.covariance.variance(safest)) / 2
        gain = problem.gain_of(richest) - problem.gain_of(safest)
        # Where one plan is both, any k above 0 gives it.
        return risk / gain if min(risk, gain) > 1e-9 else 1.0

    def ends(self, problem: Problem) -> tuple[Floats, Floats]:
        """The plans of least risk and of highest gain."""
        richest = problem.richest
        if len(np.unique(problem.gain)) < len(problem):
            # Sites that tie can be mixed, for the same gain at less risk.
            richest = self.solve(problem, Goal(floor=problem.gain_of(richest))).shares
        return self.solve(problem, Goal()).shares, richest


def site_limit_binds(problem: Problem, goal: Goal, shares: Floats) -> bool:
    """Whether the plan funds as many sites as it may, and one more would make it better."""
    most = problem.limits.max_sites
    if most is None or np.count_nonzero(shares) < most:
        return False
    looser = replace(problem, limits=replace(problem.limits, max_sites=most + 1))
    wider = polish(looser, goal, [shares])
    gains = better(problem.energy(wider, goal), problem.energy(shares, goal))
    return bool(gains and np.count_nonzero(wider) > most)
