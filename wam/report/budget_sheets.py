"""A budget's tables, for the workbook, the page and the terminal alike."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from wam import __version__
from wam.budget import Budget, Plan
from wam.budget.results.explanation import Risk
from wam.report.budget_outcomes import (
    assets_sheet,
    assumptions_sheet,
    curve_sheet,
    outcome_sheet,
    years_sheet,
)
from wam.report.workbook import Column, Sheet, Value

_RISK = (Column("Risk (variance)", "figure"), Column("Risk, low", "figure"), Column("Risk, high", "figure"))
_PLAIN_VARIANCE = Column("Variance as estimated", "figure")


def workbook_sheets(budget: Budget) -> list[Sheet]:
    def stacked(sheet: Callable[[Budget, int], Sheet]) -> Sheet:
        return _stacked(budget, [sheet(budget, at) for at in range(len(budget.plans))])

    sheets = [plan_sheet(budget), stacked(reasons_sheet)]
    if budget.plans[0].outcome:
        sheets = [outcome_sheet(budget), *sheets, assumptions_sheet(budget), years_sheet(budget)]
    sheets += [curve_sheet(budget)] if budget.benefit_curve else []
    sheets += [assets_sheet(budget)] if budget.assets else []
    sheets += [stacked(comparisons_sheet), stacked(checks_sheet), risk_sheet(budget)]
    sheets += [firmness_sheet(budget)] if budget.sites.kind in ("history", "moments") else []
    sheets += [frontier_sheet(budget)] if budget.frontier.plans else []
    if budget.unweighted:
        sheets.append(replace(plan_sheet(budget.unweighted), title="Plan without weights"))
    return [*sheets, settings_sheet(budget)]


def _stacked(budget: Budget, sheets: Sequence[Sheet]) -> Sheet:
    """Join the plans' sheets into one, with a column that names the plan."""
    if len(sheets) == 1:
        return sheets[0]
    rows = [
        (row[0], plan.label, *row[1:])
        for plan, sheet in zip(budget.plans, sheets, strict=True)
        for row in sheet.rows
    ]
    first, *rest = sheets[0].columns
    return replace(sheets[0], columns=(first, Column("Plan"), *rest), rows=rows)


def _expected(budget: Budget) -> Column:
    is_cost = budget.direction == "cost" and not budget.is_of_losses
    return Column("Expected cost" if is_cost else "Expected return", "figure")


def _money(budget: Budget, header: str = "Money") -> Column:
    return Column(f"{header} ({budget.currency})" if budget.currency else header, "money")


def _risk(risk: Risk | None) -> tuple[Value, ...]:
    return (risk.variance, risk.low, risk.high) if risk else (None, None, None)


def direction_sentence(budget: Budget) -> str:
    if budget.is_of_losses:
        return "Direction: loss (money goes where it avoids the most loss)."
    if budget.direction == "cost":
        return "Direction: cost (lower figures are better, and draw the money; for losses give the direction loss)."
    return "Direction: benefit (higher figures are better)."


def plan_sheet(budget: Budget) -> Sheet:
    """The funded sites, the earliest and best funded first, with totals."""
    plans, rules = budget.plans, budget.rules
    years = [year for year, _ in rules.years]
    funded = sorted({s for p in plans for s in p.funded}, key=lambda s: (-sum(p.shares[s] for p in plans), s))
    if len(plans) == 1 and (starts := plans[0].years):
        funded.sort(key=lambda site: years.index(starts[site]))
    totals = [Decimal(cents).scaleb(-2) for cents in rules.totals]
    labels = [*funded, "Total", *(["Unspent", "Budget"] if any(plan.unspent for plan in plans) else [])]
    columns: dict[Column, Sequence[Value]] = {Column("Site"): labels}
    if weights := budget.weights:
        columns[Column("Weight", "figure")] = [weights.get(site) for site in labels]
    for plan in plans:
        lead = f"{plan.label}: " if len(plans) > 1 else ""
        if (money := plan.money) is not None:
            parts: list[tuple[str | None, Decimal]] = [
                *zip(years, totals, strict=False),
                (None, sum(totals, Decimal())),
            ]
            for year, total in parts:
                schedule = plan.schedule or {}
                own = [schedule.get(s, {}).get(year, Decimal()) if year else money[s] for s in funded]
                spent = sum(own, Decimal())
                header = year or ("All years" if years else "Money")
                amounts = [*(m or None for m in own), spent, total - spent, total]
                columns[_money(budget, lead + header)] = amounts[: len(labels)]
        used = math.fsum(plan.shares.values())
        shares = [*(plan.shares[site] or None for site in funded), used, max(0.0, 1 - used), 1.0]
        columns[Column(f"{lead}Share" if totals or not lead else plan.label, "share")] = shares[: len(labels)]
    rows = list(zip(*columns.values(), strict=True))
    which = (
        f"The plan for {'the ' * bool(plans[0].outcome)}{plans[0].label}."
        if len(plans) == 1
        else f"{len(plans)} plans."
    )
    caption = f"{which} {direction_sentence(budget)} Sites that get nothing are left out."
    return Sheet("Plan", caption, list(columns), rows[: len(funded)], rows[len(funded) :])


def found_by(plan: Plan) -> str:
    proof = ", proved best" if plan.proven_optimal else "" if plan.gap is None else f", gap {plan.gap:.3%}"
    return plan.solver + proof


def risk_sheet(budget: Budget) -> Sheet:
    columns = [Column("Plan"), _expected(budget), *_RISK, _PLAIN_VARIANCE, Column("Sites funded", "count")]
    most, in_money = budget.rules.max_sites, bool(budget.rules.totals)
    columns += [_money(budget, "Net benefit")] * in_money
    columns += [Column(f"Limit of {most} binds", "plain")] * bool(most) + [Column("Found by", "plain")]
    rows: list[Sequence[Value]] = []
    for plan, risk in zip(budget.plans, budget.risks, strict=True):
        binds = ["yes" if plan.site_limit_binds else "no"] * bool(most)
        figures = (plan.expected_return, *_risk(risk), plan.variance, len(plan.funded))
        rows.append((plan.label, *figures, *[plan.net_benefit] * in_money, *binds, found_by(plan)))
    caption = "The figures are per unit of money. " + (
        "The risk allows for the errors of estimates from a short history; low to high is a 90% range. The"
        " variance as estimated is what the solver worked with, and may flatter the plan."
        if budget.risks[0].allows_for_error
        else "The risk is the plan's own variance, with no allowance for errors in the estimates."
    )
    return Sheet("Risk", caption, columns, rows)


def reasons_sheet(budget: Budget, at: int, brief: bool = False) -> Sheet:
    """Why each site is funded or not. The funded sites come first, and then those that came closest."""
    plan, explanation = budget.plans[at], budget.explain()[at]
    reasons = sorted(
        explanation.reasons, key=lambda r: (-plan.shares[r.site], math.inf if r.cost is None else r.cost)
    )
    columns = [
        Column("Site"),
        Column("Funded"),
        Column("Why", "prose"),
        Column("Picked when resampled", "rate"),
    ]
    columns += [Column("Cost of forcing", "figure"), Column("That cost is")]
    rows = [(r.site, "yes" if r.funded else "no", r.sentence, r.picked, r.cost, r.accuracy) for r in reasons]
    caption = "Why each site is in or out, and what forcing it the other way would cost."
    kept = [i for i in range(4 if brief else 6) if i != 3 or explanation.resamples]
    return Sheet("Reasons", caption, [columns[i] for i in kept], [[row[i] for i in kept] for row in rows])


def firmness_sheet(budget: Budget) -> Sheet:
    sites, explanations = budget.sites, budget.explain()
    columns: dict[Column, Sequence[Value]] = {Column("Site"): sites.names}
    if sites.periods_known:
        columns[Column("Periods with a figure", "count")] = sites.periods_known
    columns[Column("Plain average", "figure")] = [
        None if math.isnan(a) else a for a in sites.average.tolist()
    ]
    columns[Column("Shrunk mean" if budget.plans[0].outcome else "Mean planned with", "figure")] = (
        sites.mean.tolist()
    )
    columns[Column("Standard deviation", "figure")] = (sites.covariance.diagonal**0.5).tolist()
    for plan, explanation in zip(budget.plans, explanations, strict=True):
        lead = f"{plan.label}: " if len(budget.plans) > 1 else ""
        columns[Column(f"{lead}Funded", "plain")] = ["yes" if r.funded else "no" for r in explanation.reasons]
        columns[Column(f"{lead}Picked", "rate")] = [reason.picked for reason in explanation.reasons]
    resamples = explanations[0].resamples
    caption = "Each site's estimates" + (
        f", and how often it is picked in {resamples} resampled histories." if resamples else "."
    )
    return Sheet("Firmness", caption, list(columns), list(zip(*columns.values(), strict=True)))


def comparisons_sheet(budget: Budget, at: int, brief: bool = False) -> Sheet:
    plan, explanation = budget.plans[at], budget.explain()[at]
    total = budget.rules.money
    rows: list[Sequence[Value]] = [
        ("The plan", "", total or None, plan.expected_return, *_risk(explanation.risk), len(plan.funded))
    ]
    rows += [
        (c.label, c.sentence, c.scale * total or None, c.expected_return, *_risk(c.risk), len(c.shares))
        for c in explanation.comparisons
    ]
    columns = [Column("Way to spend"), Column("What it means", "prose"), _money(budget, "Total")]
    columns += [_expected(budget), *_RISK, Column("Sites funded", "count")]
    kept = [i for i in range(len(columns)) if (total or i != 2) and not (brief and i in (5, 6))]
    caption = "The plan beside other ways to spend. Return and risk are for each unit of that row's total."
    return Sheet("Comparisons", caption, [columns[i] for i in kept], [[row[i] for i in kept] for row in rows])


def frontier_sheet(budget: Budget) -> Sheet:
    frontier = budget.frontier
    points = [(plan.label, plan, risk) for plan, risk in zip(budget.plans, budget.risks, strict=True)]
    points += [
        (f"Point {n}", *pair) for n, pair in enumerate(zip(frontier.plans, frontier.risks, strict=True), 1)
    ]
    rows = [(name, p.expected_return, p.variance, *_risk(risk), len(p.funded)) for name, p, risk in points]
    columns = [Column("Plan"), _expected(budget), _PLAIN_VARIANCE, *_RISK, Column("Sites funded", "count")]
    caption = "The plans, and then the least variance that the rules allow at each expected figure."
    return Sheet("Frontier", caption, columns, rows, curve=(2, 1, len(budget.plans)))


def checks_sheet(budget: Budget, at: int) -> Sheet:
    rows = [
        (check.label, "yes" if check.holds else "NO", "yes" if check.binds else "", check.limit, check.value)
        for check in budget.checks[at]
    ]
    columns = [Column("Rule", "prose"), Column("Holds"), Column("At its limit")]
    columns += [Column("Limit", "plain"), Column("In the plan", "plain")]
    return Sheet(
        "Rules checked", "Every rule, checked apart from the solver that made the plan.", columns, rows
    )


def settings_sheet(budget: Budget) -> Sheet:
    caption = "What the plans were made from, and what a reader should know."
    return Sheet("Settings", caption, [Column("Setting"), Column("Value", "prose")], list(_settings(budget)))


def _settings(budget: Budget) -> Iterator[tuple[str, str]]:
    sites, rules, solver = budget.sites, budget.rules, budget.solver
    yield from (("File", Path(path).name) for path in budget.inputs)
    yield "Direction", direction_sentence(budget).removeprefix("Direction: ")
    yield "Estimates", estimates_sentence(budget)
    if sites.periods:
        yield "Periods", ", ".join(sites.periods)
    if rules.totals:
        yield "Total", f"{rules.money:,.2f} {budget.currency}".strip()
    yield from ((f"Total in {year}", f"{money:,.2f}") for year, money in rules.years)
    if rules.years:
        yield "Discount rate", f"{rules.discount_rate:.2%} a year"
    yield "Most sites", str(rules.max_sites or "no limit")
    yield "A funded site's share", f"{rules.min_share:.2%} to {rules.max_share:.2%}"
    yield from ((f"Solver, {plan.label}", f"{plan.solver}. {plan.why}") for plan in budget.plans)
    if budget.upper_k is not None:
        yield "Upper layer's K", f"{budget.upper_k:g}"
    yield "Seed", str(solver.seed)
    yield "Made by", f"wam {__version__}"
    explained = (note for explanation in budget.explain() for note in explanation.notes)
    yield from (("Note", note) for note in dict.fromkeys((*budget.notes, *explained)))


def estimates_sentence(budget: Budget) -> str:
    sites = budget.sites
    if budget.assets:
        return f"{len(budget.assets['Asset']):,} assets, with {len(sites.names):,} ways to replace or refurbish them."
    if sites.kind in ("projects", "failures"):
        return (
            f"{len(sites.names):,} {'projects' if sites.kind == 'projects' else 'sites with failure rates'}."
        )
    if sites.periods and budget.plans[0].outcome:
        return f"{len(sites.names):,} sites, with a history from {sites.periods[0]} to {sites.periods[-1]}."
    if sites.shrinkage is None:
        return f"{len(sites.names):,} sites, with the means and covariance as given."
    return (
        f"{len(sites.names):,} sites over {len(sites.periods)} periods. The means are shrunk by"
        f" {sites.mean_shrinkage:.0%}, and the covariance by {sites.shrinkage:.0%}."
    )
