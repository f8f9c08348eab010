"""Runs the analyses that explain one plan, within a bounded effort."""

from copy import copy
from itertools import count

from wam.budget.estimation.risk import RiskModel
from wam.budget.planners.base import Planner
from wam.budget.results.explanation import Explanation
from wam.budget.results.plan import Plan
from wam.budget.sensitivity import comparisons
from wam.budget.sensitivity.bootstrap import pick_frequencies
from wam.budget.sensitivity.reasons import Reasons
from wam.core.progress import Progress, silent

MONEY_CHANGE = 0.1
_WORK = {True: (60_000, 20_000), False: (2_500, 600)}
"""By whether a solve is quick: the sites times the solves that are spent on reasons, and on resamples."""


def explain(
    planner: Planner,
    plan: Plan,
    risks: RiskModel,
    progress: Progress = silent,
    unweighted: Plan | None = None,
) -> Explanation:
    """Explain a plan that `planner` made. `unweighted` is the same plan made without its weights."""
    sites, done = len(plan.shares), count()
    tested, resamples = (max(work // sites, 4) for work in _WORK[planner.is_quick])
    tested, resamples = min(tested, sites), min(resamples, 100) * (planner.sites.shrinkage is not None)

    def step() -> None:
        progress("Explaining the plan", next(done), tested + resamples + 1)

    step()
    planner = copy(planner)  # It keeps what it has worked out about the rules.
    planner.solver = planner.solver.brief(sites)
    picked, resamples = pick_frequencies(planner, plan, resamples, step)
    reasons, found = Reasons(planner, plan, unweighted), {}
    for place, site in enumerate(reasons.by_interest()):
        found[site] = reasons.of(site, place < tested, None if picked is None else float(picked[site]))
        if place < tested:
            step()
    less, more = (
        comparisons.with_total(planner, plan, risks, 1 + change) if planner.rules.totals else None
        for change in (-MONEY_CHANGE, MONEY_CHANGE)
    )
    notes = []
    if unknown := sum(reason.accuracy == "unknown" for reason in found.values()):
        notes.append(
            f"The largest shares and the nearest misses were tested by planning again. The other {unknown:,} sites"
            " were not. To test one, make it mandatory or barred and plan again."
        )
    if better := sum((reason.cost or 0) < -1e-4 * abs(plan.score) for reason in found.values()):
        notes.append(
            f"Forcing {better:,} of the sites gave a better figure: either that plan spends less, or this one is"
            " not the best. Ask for a proof to check it."
        )
    if 0 < resamples < 50:
        notes.append(
            f"The history was resampled only {resamples} times, so how often a site is picked is uncertain by"
            f" up to {resamples**-0.5:.0%} either way."
        )
    simple = (way(planner, plan, risks) for way in (comparisons.equal_split, comparisons.ranked))
    risk, ordered = comparisons.risk_of(planner, plan, risks), tuple(found[site] for site in range(sites))
    explanation = Explanation(risk, ordered, resamples, next(simple), next(simple), less, more, tuple(notes))
    step()
    return explanation
