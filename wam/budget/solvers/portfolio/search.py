"""The order of the search: the relaxation, the two-layer machine, and then SCIP."""

from itertools import islice

import numpy as np

from wam.budget.solvers.portfolio.program import Answer, Program
from wam.budget.solvers.portfolio.relaxation import Relaxation
from wam.core.arrays import Floats

HEAT = np.tile(np.geomspace(4, 0.08, 1000), 8)
"""A round's temperatures, in regrets near the margin. Several short coolings beat one that is long."""
_SMALL, _NODES = 500, 1000
"""With up to so many choices, SCIP tries for a proof in so many nodes, which take a second or two."""


def solve(
    program: Program, seed: int = 0, *, exact: bool = False, prove: bool = False, time_limit: float = 60.0,
    start: Floats | None = None, quick: bool = False,
) -> Answer | None:  # fmt: skip
    """The best plan found, or None if it is proved that there is none.

    `exact` leaves out the machine. `quick` runs it briefly, and calls SCIP only if it finds no plan.
    """
    lp = Relaxation(program)
    if (root := lp.solve(*lp.free)) is None:
        return None
    plan = rounded = lp.complete(root.v)
    if lp.choices < len(program.value) and not lp.closes(plan, root.bound):
        # A site that takes only part of its curve is chosen only in part, so the rules may allow all such sites.
        plan = rounded = program.better(plan, lp.complete(np.ceil(root.v.round(7))))
        if not lp.nears(plan, root.bound):
            plan = rounded = program.better(plan, lp.dive())
    if lp.choices and not exact and not lp.nears(plan, root.bound):
        from wam.budget.solvers.portfolio.margin import rounds  # numba and SCIP are slow to import.

        plan = program.better(plan, None if start is None else lp.complete(start))
        first = next(v for v in (plan, start, root.v) if v is not None)
        heat = HEAT[: 2000 if quick else 1000 + 100 * lp.choices]
        count = 2 if quick else min(3 + lp.choices // 8, 75)
        for found in islice(rounds(lp, lp.prices(root.v), first, heat, seed), count):
            if lp.nears(plan := program.better(plan, found), root.bound):
                break
    solver, closed = "convex" if plan is rounded else "two-layer", lp.closes(plan, root.bound)
    must = plan is None or exact or prove
    if plan is not None and (closed or not lp.choices or (not must and (quick or lp.choices > _SMALL))):
        return Answer(plan, max(root.bound, program.objective(plan)), closed, solver)
    from wam.budget.solvers.portfolio import proof

    answer = proof.prove(lp, root, plan, time_limit, np.inf if must else _NODES)
    return answer._replace(solver=solver) if answer and answer.v is plan else answer
