"""A maintenance budget as a page of its own, or as one part of a study's report."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from wam import __version__
from wam.budget import Budget
from wam.budget.sites import FIGURE_NAMES
from wam.core.errors import listing
from wam.report import budget_outcomes as outcomes
from wam.report import budget_sheets as sheets
from wam.report.page import Block, Chart, Page, ReportTable, Section
from wam.report.workbook import Sheet

_FRAIL = 0.5
"""A funded site is frail if fewer than this share of the resampled histories pick it."""
_OPEN_ROWS = 20
"""A longer table is folded away."""


def budget_page(budget: Budget) -> Page:
    reasons: list[Block] = [*_plan_tables(budget, partial(sheets.reasons_sheet, brief=True))]
    if budget.explain()[0].resamples:
        caption = "How often each site is picked when the history is resampled."
        reasons.insert(0, Chart("firmness", caption, budget.plot_pick_frequency))
    sections = [
        Section("The plan", _plan_blocks(budget), _findings(budget, synthetic=False) + _cautions(budget)),
        Section("Comparisons", _plan_tables(budget, partial(sheets.comparisons_sheet, brief=True))),
        Section("Reasons", reasons),
        Section("Rules checked", _plan_tables(budget, sheets.checks_sheet)),
        Section("Settings", [sheets.settings_sheet(budget).to_table()]),
    ]
    if budget.plans[0].outcome:
        sections.insert(-1, Section("Variance", [sheets.risk_sheet(budget).to_table()]))
        comparisons = Section("Other totals", [c.sentence for c in budget.explain()[0].comparisons[2:]])
        sections[1:2] = [comparisons] * bool(comparisons.blocks)
    if budget.assets:
        sections.insert(
            1, Section("Assets", [replace(outcomes.assets_sheet(budget).to_table(), folded=True)])
        )
    return Page(
        "Maintenance budget", f"{sheets.direction_sentence(budget)} Made by wam {__version__}.", sections
    )


def budget_section(budget: Budget, synthetic: bool) -> Section:
    blocks = _plan_blocks(budget)
    if synthetic:
        blocks.insert(0, "The history is synthetic: it describes no real substation.")
    first, *others = _plan_tables(budget, partial(sheets.reasons_sheet, brief=True))
    blocks += [first, *(replace(table, folded=True) for table in others)]
    return Section("Maintenance budget", blocks, _findings(budget, synthetic))


def _plan_tables(budget: Budget, sheet: Callable[[Budget, int], Sheet]) -> list[ReportTable]:
    """One table for each plan."""
    tables = []
    for at, plan in enumerate(budget.plans):
        table, lead = sheet(budget, at).to_table(), f"{plan.label}. " if len(budget.plans) > 1 else ""
        tables.append(replace(table, caption=lead + table.caption, folded=len(table.rows) > _OPEN_ROWS))
    return tables


def _plan_blocks(budget: Budget) -> list[Block]:
    if budget.plans[0].outcome:
        plan = sheets.plan_sheet(budget).to_table()
        return [
            outcomes.outcome_sheet(budget).to_table(),
            Chart("budget", "What the plan and other totals achieve, and where its money goes.", budget.plot),
            replace(plan, folded=len(plan.rows) > 2 * _OPEN_ROWS),
            *[outcomes.assumptions_sheet(budget).to_table()] * bool(budget.assumptions),
            *budget.notes,
        ]
    gain = "− K·return" if budget.direction == "benefit" else "+ K·cost"
    blocks: list[Block] = [
        f"{sheets.estimates_sentence(budget)} A plan for some K minimises ½·variance {gain}, so a higher K"
        " accepts more risk.",
        *budget.notes,
        sheets.plan_sheet(budget).to_table(),
        sheets.risk_sheet(budget).to_table(),
    ]
    if budget.unweighted:
        without = sheets.plan_sheet(budget.unweighted).to_table()
        blocks.append(replace(without, caption="The same aims, without the weights."))
    return [*blocks, Chart("budget", "The plans, and the frontier of return against risk.", budget.plot)]


def _findings(budget: Budget, synthetic: bool) -> list[str]:
    plans = budget.plans
    if plans[0].outcome:
        return ["The history is synthetic. " * synthetic + outcomes.summary(budget)]
    order = sorted(range(len(plans)), key=lambda at: plans[at].variance)
    data = "On the synthetic maintenance history, the" if synthetic else "The"
    text = f"{data} {'safest ' if len(plans) > 1 else ''}plan {_summary(budget, order[0])}"
    if len(plans) > 1:
        text += f" The boldest plan {_summary(budget, order[-1])}"
    if not budget.unweighted:
        return [text]
    pairs = list(zip(plans, budget.unweighted.plans, strict=True))
    moved = max(sum(abs(a.shares[site] - b.shares[site]) for site in a.shares) / 2 for a, b in pairs)
    changed = sum(set(a.funded) != set(b.funded) for a, b in pairs)
    return [
        text,
        f"These plans weight sites by their {budget.weighting}, which is wam's own modelling choice. That moves up"
        f" to {moved:.0%} of the budget and changes the funded sites in {changed} of {len(pairs)} plans.",
    ]


def _summary(budget: Budget, at: int) -> str:
    plan, risk = budget.plans[at], budget.risks[at]
    shares = listing(f"{site} ({plan.shares[site]:.0%})" for site in plan.funded)
    figure = FIGURE_NAMES[plan.direction]
    spread = f" (90% range {risk.low:.3g} to {risk.high:.3g})" if risk.allows_for_error else ""
    return (
        f"for {plan.label} funds {shares}: expected {figure} {plan.expected_return:.3g} per unit of money,"
        f" variance {risk.variance:.3g}{spread}."
    )


def _cautions(budget: Budget) -> list[str]:
    found = []
    for plan, explanation in zip(budget.plans, budget.explain(), strict=True):
        lead = f"{plan.label}: " if len(budget.plans) > 1 else ""
        if plan.money is not None and plan.unspent and not plan.outcome:
            spent = f"{sum(plan.money.values()):,.2f} {budget.currency}".strip()
            found.append(
                f"{lead}It spends {spent} on {len(plan.funded)} sites, and leaves {plan.unspent:,.2f}."
            )
        frail = [
            r.site for r in explanation.reasons if r.funded and r.picked is not None and r.picked < _FRAIL
        ]
        if frail:
            found.append(
                f"{lead}These picks are frail, made in under half the resampled histories: {listing(frail)}."
            )
    return found
