"""The order of the search: the relaxation, and then SCIP."""

import numpy as np

from wam.budget.solvers.portfolio.program import Answer, Program
from wam.budget.solvers.portfolio.relaxation import Relaxation
from wam.core.arrays import Floats


def solve(
    program: Program,
    seed: int = 0,
    *,
    exact: bool = False,
    prove: bool = False,
    time_limit: float = 60.0,
    start: Floats | None = None,
    quick: bool = False,
) -> Answer | None:
    """The best plan found, or None if it is proved that there is none."""
    lp = Relaxation(program)
    root = lp.solve(np.zeros(lp.choices), np.ones(lp.choices))
    if root is None:
        return None
    plan = lp.complete(root.v)
    if plan is not None:
        value = program.objective(plan)
        if (closed := root.bound <= value + lp.precision(value)) or not lp.choices:
            return Answer(plan, max(root.bound, value), closed, "convex")
    from wam.budget.solvers.portfolio import proof

    return proof.prove(lp, root, plan, time_limit, np.inf if exact or prove or plan is None else 5000)
