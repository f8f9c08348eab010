"""From sites, rules and aims to a budget."""

from dataclasses import replace
from functools import partial
from types import MappingProxyType

from wam.arrays import Floats
from wam.budget.aims import Aims, make_plans
from wam.budget.planner import Planner
from wam.budget.results import Budget
from wam.budget.rules import Rules
from wam.budget.sites import Sites
from wam.budget.solving import Solver
from wam.progress import Progress, silent


def make_budget(
    sites: Sites,
    aims: Aims,
    rules: Rules,
    solver: Solver,
    weights: Floats | None = None,
    progress: Progress = silent,
) -> Budget:
    """The plans for these aims. With weights, it makes them both with and without."""

    def planned(sites: Sites, for_comparison: bool = False) -> Budget:
        planner = Planner(sites, rules, solver)
        task = "Planning it without weights" if for_comparison else "Planning the budget"
        return Budget(
            make_plans(planner, aims, partial(progress, task), for_comparison), planner, aims.upper_k
        )

    if weights is None:
        return planned(sites)
    return replace(
        planned(sites.weighted(weights)),
        weights=MappingProxyType(dict(zip(sites.names, weights.tolist(), strict=True))),
        unweighted=planned(sites, for_comparison=True),
    )
