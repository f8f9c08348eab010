"""Proofs by SCIP, on a linear model that gains a tangent of the norm at each plan that it proposes."""

import time
from typing import Any

import numpy as np
from pyscipopt import SCIP_PARAMSETTING

from wam.budget.solvers.portfolio.program import Answer
from wam.budget.solvers.portfolio.relaxation import Point, Relaxation
from wam.budget.solvers.scip import new_model, optimise, weighted
from wam.core.arrays import Floats
from wam.core.errors import Advice, WamError


def prove(lp: Relaxation, root: Point, known: Floats | None, seconds: float, nodes: float) -> Answer | None:
    """The best plan, which is `known` itself unless another is better, or None if there is none."""
    program, deadline, bound, added = lp.program, time.monotonic() + seconds, root.bound, 0
    best = -np.inf if known is None else program.objective(known)
    model, columns, norm = _model(lp, root, root.bound - best)
    choices, seen = columns[: lp.choices], set[bytes]()
    while True:
        for slope, height in lp.tangents[added:]:
            model.addCons(weighted(slope, columns) + height <= norm)
        added = len(lp.tangents)
        if known is not None:
            model.setObjlimit(best / lp.unit + 1e-7)
        model.setParam("limits/totalnodes", int(nodes) if np.isfinite(nodes) else -1)
        status = optimise(model, deadline - time.monotonic())
        nodes -= model.getNTotalNodes() + 50  # Starting SCIP again costs about as much as these nodes.
        bound = best if status == "infeasible" else min(bound, model.getDualbound() * lp.unit)
        # The runners-up give tangents that would each cost another round.
        found = [np.array([each[x] > 0.5 for x in choices], float) for each in model.getSols()[:5]]
        model.freeTransform()
        repeated = status == "optimal" and found[0].tobytes() in seen
        for chosen in found:
            if (plan := lp.complete(chosen)) is None:
                model.addCons(_exclusion(lp, chosen, choices))
            elif chosen.tobytes() not in seen:
                seen.add(chosen.tobytes())
                lp.add_tangent(plan)
                if (value := program.objective(plan)) > best + 1e-9 * lp.unit:
                    known, best = plan, value
        proven = status == "infeasible" or repeated or lp.closes(known, bound)
        if proven or status != "optimal" or nodes < 1:
            break
    if known is not None:
        return Answer(known, best if proven else max(bound, best), proven, "exact", status == "timelimit")
    if proven:
        return None
    cause = f"In {seconds:g} s SCIP neither found a plan nor proved that there is none. "
    raise WamError(cause, Advice("Raise {time_limit}, or loosen the rules."))


def _model(lp: Relaxation, root: Point, gap: float) -> tuple[Any, Any, Any]:
    """The model, its columns and its norm. A choice is fixed if to change it would cost more than the gap."""
    model, rows = new_model(), lp.rows
    # On these small, nearly pure knapsacks, branching is cheaper than SCIP's cuts, restarts and heuristics.
    model.setHeuristics(SCIP_PARAMSETTING.FAST)
    model.setSeparating(SCIP_PARAMSETTING.FAST)
    model.setParams({"presolving/maxrestarts": 0, "separating/aggregation/freq": -1})
    columns = [model.addVar(vtype="B", lb=int(gain > gap), ub=int(gain >= -gap)) for gain in root.reduced]
    columns += [model.addVar(ub=1) for _ in root.v[lp.choices :]]
    for begin, end, floor, cap in zip(rows.indptr, rows.indptr[1:], lp.floors, lp.caps, strict=False):
        used = weighted(rows.data[begin:end], [columns[column] for column in rows.indices[begin:end]])
        model.addCons(used == 1 if floor == 1 else used <= cap)
    norm = model.addVar()
    model.setObjective(weighted(lp.program.value / lp.unit, columns) - norm, "maximize")
    return model, columns, norm


def _exclusion(lp: Relaxation, chosen: Floats, choices: Any) -> Any:
    """A cut against choices that fit only within SCIP's tolerance, such as a cent over in millions."""
    signs, broken = 2 * chosen - 1, lp.broken(chosen)
    if broken.max(initial=0) > 0:  # One of the choices that push this row over must change.
        signs *= signs * lp.rows[[broken.argmax()]].toarray()[0, : lp.choices] > 0
    return weighted(signs, choices) <= (signs > 0).sum() - 1
