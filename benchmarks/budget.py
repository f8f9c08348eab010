"""How often, and how soon, each solver finds the proven optimum; and a plan's time on large tables."""

import time

import numpy as np
import pandas as pd

from wam import plan_budget
from wam.budget import Solver
from wam.budget.convergence import gap
from wam.budget.machines import machine_plans
from wam.budget.synthetic import random_history, random_problem


def small_problems(count=300):
    random = np.random.default_rng(2)
    problems = [random_problem(random, 15, 3 + index % 3) for index in range(count)]
    optima = None
    for name in ("exact", "two-layer", "single"):
        Solver(name).solve(*problems[0])  # compiles
        start = time.perf_counter()
        plans = [Solver(name).solve(*problem).shares for problem in problems]
        each = (time.perf_counter() - start) / count
        optima = optima or plans
        found = sum(
            np.allclose(plan, optimum, atol=1e-7) for plan, optimum in zip(plans, optima, strict=True)
        )
        print(f"{name}: the optimum in {found} of {count}, {1e3 * each:.1f} ms each")
    worst = max(
        min(gap(*problem, plan, optimum) for plan in machine_plans(*problem, "two-layer", 0))
        for problem, optimum in zip(problems, optima, strict=True)
    )
    print(f"two-layer before the polish: worst gap {worst:.2%} of the risk term")


def large_tables():
    for sites in (200, 2_000, 20_000):
        table = pd.DataFrame(random_history(np.random.default_rng(0), sites), columns=range(2021, 2026))
        table.insert(0, "site", [f"site {index}" for index in range(sites)])
        for limits in ({}, {"max_sites": 10, "min_share": 0.02}):
            start = time.perf_counter()
            plan_budget(table, direction="benefit", k=0.3, **limits)
            print(
                f"{sites:,} sites, {limits or 'no limits'}: {time.perf_counter() - start:.2f} s", flush=True
            )


if __name__ == "__main__":
    small_problems()
    large_tables()
