"""Other ways to spend, to set a plan beside: rules of thumb, and the same aim with other totals."""

from contextlib import suppress
from itertools import product

import numpy as np

from wam.budget.estimation.risk import RiskModel
from wam.budget.planners.base import Planner
from wam.budget.planners.net_benefit import NetBenefitPlanner
from wam.budget.results.explanation import ComparisonPlan, Risk
from wam.budget.results.outcome import Outcome
from wam.budget.results.plan import Plan
from wam.budget.sites import FIGURE_NAMES
from wam.core.arrays import Floats, Ints
from wam.core.errors import WamError, listing
from wam.core.results import ReadOnlyDict

_TOTALS = (0.1, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3)
_ROUNDS = 12
"""After this many tranches, no site has anything left to gain."""


def risk_of(planner: Planner, plan: Plan, risks: RiskModel) -> Risk:
    return risks.of(planner.exposure(planner.amounts(plan)), plan.variance)


def baselines(planner: Planner, plan: Plan, risks: RiskModel) -> tuple[ComparisonPlan, ...]:
    """Doing nothing, taking the worst sites first, and taking the best benefit-cost ratios first."""
    if not isinstance(planner, NetBenefitPlanner):
        return ()
    appraisal, unit = planner.appraisal, planner.constraints.whole / (planner.rules.money or 1.0)
    values = appraisal.step_values[0]
    paying = (np.diff(appraisal.edges) * (values > 0)).sum(axis=1)
    first = appraisal.tranche.clip(max=planner.rules.money or 1.0)
    benefit = appraisal.benefits(np.outer(np.eye(len(appraisal.gain))[0], first))[0]
    worst = np.lexsort((-benefit, -appraisal.yearly[appraisal.asset, 0] * appraisal.is_loss))
    # Worst first does not ask whether a project pays, only whether it does any good.
    limits = np.where(appraisal.cost * benefit > 0, appraisal.cost, paying) * unit
    ways = {
        "Do nothing": np.zeros_like(appraisal.gain),
        "Worst first": _down_the_list(planner, worst, first * unit, limits),
        "Ranked by ratio": _down_the_list(
            planner, np.argsort(-values[:, 0], kind="stable"), first * unit, paying * unit
        ),
    }
    return tuple(_judged(label, planner, plan, amounts, risks) for label, amounts in ways.items())


def ranked(planner: Planner, plan: Plan, risks: RiskModel) -> ComparisonPlan:
    if found := baselines(planner, plan, risks):
        return found[-1]
    order, most = (
        np.argsort(-planner.sites.sign * planner.sites.mean, kind="stable"),
        planner.constraints.maximum,
    )
    return _judged(
        "Ranked by return", planner, plan, _down_the_list(planner, order, most, most, False), risks
    )


def equal_split(planner: Planner, plan: Plan, risks: RiskModel) -> ComparisonPlan:
    constraints = planner.constraints
    allowed = constraints.maximum > 0
    amounts = np.outer(constraints.totals, allowed / (allowed.sum() or 1))
    # A project is done at once if its share covers it, and part of one is worth nothing.
    whole = np.eye(len(amounts), 1) * constraints.maximum * (amounts.sum(axis=0) >= constraints.maximum)
    amounts = np.where(constraints.minimum == constraints.maximum, whole, amounts)
    return _judged(
        "Equal split", planner, plan, np.floor(amounts) if constraints.in_money else amounts, risks
    )


def _down_the_list(
    planner: Planner, order: Ints, tranche: Floats, limit: Floats, recurs: bool = True
) -> Floats:
    """Each year, give each site in turn a tranche, mandatory ones first, as far as `limit` and every cap allow."""
    constraints, count = planner.constraints, len(order)
    per_amount, per_choice, caps = constraints.matrices
    per_amount, per_choice, room = per_amount.tocsc(), per_choice.tocsc(), caps.copy()
    amounts, got = np.zeros((len(constraints.totals), count)), np.zeros(count)
    limit = np.where(constraints.required, np.maximum(limit, constraints.least), limit)
    order = order[np.argsort(~constraints.required[order], kind="stable")]
    for year, _round in product(range(len(amounts)), range(_ROUNDS if recurs else 1)):
        left = constraints.totals[year] - amounts[year].sum()
        wanted = np.minimum(limit - amounts[year], constraints.maximum - got) * (recurs | (got == 0))
        least = constraints.least * (got == 0)
        for site in order[(wanted >= np.maximum(least, 1e-9))[order]].tolist():
            if left < max(least[site], 1e-9):
                continue
            spends, counts = (slice(*m.indptr[year * count + site :][:2]) for m in (per_amount, per_choice))
            trial = room.copy()
            trial[per_choice.indices[counts]] -= per_choice.data[counts] * (not got[site])
            rows, uses = per_amount.indices[spends], per_amount.data[spends]
            amount = min(
                max(tranche[site], least[site]), wanted[site], *(trial[rows][uses > 0] / uses[uses > 0])
            )
            amount = np.floor(amount + 1e-4) if constraints.in_money else amount
            if amount >= max(least[site], 1e-9) and not ((trial < -1e-9) & (trial < room)).any():
                trial[rows] -= uses * amount
                room, left = trial, left - amount
                amounts[year, site] += amount
                got[site] += amount
    return amounts


def _judged(label: str, planner: Planner, plan: Plan, amounts: Floats, risks: RiskModel) -> ComparisonPlan:
    other = planner.described(plan.objective, amounts)
    broken = tuple(planner.breaches(other))
    if other.net_benefit is not None and other.outcome:
        sentence = (
            f"{label}: a net benefit of {other.net_benefit:,.0f}, beside the plan's {plan.net_benefit:,.0f}."
        )
    else:
        sentence = (
            f"{label}: an expected {FIGURE_NAMES[plan.direction]} of {other.expected_return:.4g} and a variance of"
            f" {other.variance:.3g}, beside the plan's {plan.expected_return:.4g} and {plan.variance:.3g}."
        )
    if broken:
        more = f"; and {len(broken) - 3:,} more" if len(broken) > 3 else ""
        sentence += f" It breaks the rules: {'; '.join(broken[:3])}{more}."
    return _comparison(label, other, risk_of(planner, other, risks), broken, 1.0, sentence)


def _comparison(
    label: str, plan: Plan, risk: Risk, broken: tuple[str, ...], scale: float, sentence: str
) -> ComparisonPlan:
    shares = ReadOnlyDict({site: plan.shares[site] for site in sorted(plan.funded)})
    return ComparisonPlan(
        label, shares, plan.expected_return, plan.variance, risk, broken, scale, sentence, plan.outcome
    )


def with_total(planner: Planner, plan: Plan, risks: RiskModel, scale: float) -> ComparisonPlan:
    """Plan again with the same objective and rules, and `scale` times the money."""
    label = f"{abs(scale - 1):.0%} {'more' if scale > 1 else 'less'} money"
    planner, other, broken = planner.with_rules(planner.rules.scaled(scale)), None, tuple[str, ...]()
    with suppress(WamError):  # SCIP ran out of time.
        if (other := planner.solve(plan.objective, start=plan, quick=True)) is None:
            broken = planner.conflict() or ((plan.label,) if plan.min_return is not None else ())
    if other is None:
        why = f"these cannot all hold: {'; '.join(broken)}" if broken else "a short search found none"
        return ComparisonPlan(
            label, {}, None, None, None, broken, scale, f"With {label} there is no plan: {why}."
        )
    parts = [
        f"With {label}, the net benefit changes by {(other.net_benefit or 0) - (plan.net_benefit or 0):+,.2f}"
    ]
    for verb, now, before in (("adds", other, plan), ("drops", plan, other)):
        if changed := [site for site in now.funded if not before.shares[site]]:
            parts.append(f"it {verb} {listing(changed)}")
    if other.unspent:
        parts.append(f"{other.unspent:,.2f} is left unspent")
    return _comparison(label, other, risk_of(planner, other, risks), (), scale, "; ".join(parts) + ".")


def benefit_curve(planner: Planner, plan: Plan) -> tuple[tuple[float, Outcome], ...]:
    """Each total at which the rules can hold, with the outcome of its best plan."""
    points = []
    for scale in _TOTALS if plan.outcome and planner.rules.totals else ():
        with suppress(WamError):
            other = planner.with_rules(planner.rules.scaled(scale))
            if (
                found := plan if scale == 1 else other.solve(plan.objective, plan, quick=True)
            ) and found.outcome:
                points.append((other.rules.money, found.outcome))
    return tuple(points)
