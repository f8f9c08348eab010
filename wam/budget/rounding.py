"""Rounds a plan's shares to whole cents without breaking a rule."""

import numpy as np
from numpy.typing import NDArray

from wam.budget.problem import Goal, Problem, Solution
from wam.core.arrays import Floats


def largest_remainders(wanted: Floats, due: float, total: float, priority: Floats | None = None) -> Floats:
    """Round one year's cents so that they keep their sum. Odd cents go to the highest `priority`."""
    cents: Floats = np.floor(wanted)
    odd = np.clip(np.round(wanted.sum()), due, total) - cents.sum()
    takers = np.flatnonzero(cents < wanted)
    order = np.argsort((cents - wanted if priority is None else -priority)[takers], kind="stable")
    cents[takers[order][: max(int(odd), 0)]] += 1
    return cents


def in_cents(problem: Problem, goal: Goal, plan: Solution) -> Floats:
    """Each site's money in cents. Under a floor on the return, odd cents go to the highest gains."""
    constraints, slots = problem.constraints, plan.slots
    years, sites = np.divmod(slots, len(problem))
    least, most = constraints.least[sites], constraints.maximum[sites]
    cents: Floats = np.clip(np.round(plan.shares[sites] * constraints.whole, 4), least, most)
    gain = problem.gain[sites] * constraints.discounts[years]
    for year, (due, total) in enumerate(zip(constraints.due, constraints.totals, strict=True)):
        own = years == year
        cents[own] = largest_remainders(cents[own], due, total, gain[own] if goal.floor > -np.inf else None)

    matrix, caps = constraints.on(slots, [*constraints.rows, *constraints.spending])
    room = caps - matrix @ cents + 1e-14 * np.abs(caps) * (np.abs(matrix) % 1).any(axis=1)
    missing = float((goal.floor - 1e-11) * constraints.whole - gain @ cents)
    if (room < 0).any() or missing > 0:
        is_spend = (np.arange(len(caps)) >= len(constraints.rows)) & (caps < 0)
        cents += repair_cents(matrix, room, is_spend, least - cents, most - cents, gain, missing)
    amounts = np.zeros(len(problem))
    amounts[sites] = cents
    return amounts


def repair_cents(
    matrix: Floats,
    room: Floats,
    is_spend: NDArray[np.bool_],
    down: Floats,
    up: Floats,
    gain: Floats,
    missing: float,
) -> Floats:
    """Find the fewest cents to move so that every constraint holds again after rounding.

    This is needed where groups overlap or crew hours are at their cap. The moves are small, so SCIP's
    tolerance is far below a cent. The spend or the return falls short only if no solution in whole cents
    exists.
    """
    from wam.budget.solvers.scip import new_model, optimise, weighted

    model, reach = new_model(), 10_000
    moves = [
        model.addVar(vtype="I", lb=max(a, -reach), ub=min(b, reach)) for a, b in zip(down, up, strict=True)
    ]
    for move in moves:
        size = model.addVar(obj=1)
        model.addCons(move <= size)
        model.addCons(-move <= size)
    for row, left, soft in zip(matrix, room, is_spend, strict=True):
        if largest := np.abs(row).max():
            used = weighted(row / largest, moves) - (model.addVar(obj=1e5) if soft else 0)
            model.addCons(used <= min(left / largest, reach * len(moves)))
    if missing > -np.inf:
        model.addCons(weighted(gain, moves) + model.addVar(obj=1e3) >= max(missing, -1e9))
    model.setParam("limits/nodes", 2000)
    optimise(model, 60.0)
    # With no way found, the check of the plan names the rule.
    return np.round([model.getVal(move) if model.getNSols() else 0.0 for move in moves])
