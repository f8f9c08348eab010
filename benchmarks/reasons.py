"""How long it takes to explain one plan, on synthetic five-year tables."""

import sys
import time
from collections import Counter

import numpy as np

from wam.budget.constraints.rules import Rules
from wam.budget.estimation.risk import RiskModel
from wam.budget.objective import Objective
from wam.budget.planners.mean_variance import MeanVariancePlanner
from wam.budget.sensitivity.explain import explain
from wam.budget.sites import Sites
from wam.budget.solvers.dispatch import Solver
from wam.papers.synthetic_budgets import random_history


def main() -> None:
    rules = Rules(max_sites=10, min_share=0.02, total=1e7)
    for count in map(int, sys.argv[1:] or (15, 200, 2_000, 20_000)):
        history = random_history(np.random.default_rng(count), count)
        sites = Sites.from_history([f"{site:05}" for site in range(count)], "benefit", history, list("abcde"))
        planner = MeanVariancePlanner(sites, rules, Solver())
        plan = planner.solve(Objective(0.5))
        assert plan
        start = time.process_time()
        found = explain(planner, plan, RiskModel(sites))
        costs = dict(Counter(reason.accuracy for reason in found.reasons))
        print(
            f"{count:6,} sites: {time.process_time() - start:.2f} s, {found.resamples} resamples, costs {costs}"
        )


if __name__ == "__main__":
    main()
