"""What a plan achieves, as a regulator reads it: money, risk removed and left, and the assumptions behind them."""

from collections.abc import Sequence

from wam.budget import Budget
from wam.budget.results.outcome import Outcome
from wam.report.workbook import Column, Kind, Sheet, Value


def _sum(budget: Budget, header: str) -> Column:
    """A column of expected sums, in which cents would be false precision."""
    kind: Kind = "count" if budget.rules.money >= 1000 else "figure"
    return Column(f"{header} ({budget.currency})" if budget.currency else header, kind)


def _ways(budget: Budget) -> dict[str, Outcome]:
    ways = {"The plan": budget.plans[0].outcome}
    ways |= {"Without weights": budget.unweighted.plans[0].outcome} if budget.unweighted else {}
    ways |= {way.label: way.outcome for way in budget.baselines}
    return {label: outcome for label, outcome in ways.items() if outcome}


def _measures(budget: Budget, outcomes: Sequence[Outcome]) -> dict[Column, list[Value]]:
    gained, left = ("Risk removed", "Risk left") if budget.is_of_losses else ("Benefit", "Benefit not funded")
    measures: dict[Column, list[Value]] = {
        _sum(budget, "Spent"): [own.spent for own in outcomes],
        _sum(budget, gained): [own.risk_removed for own in outcomes],
        _sum(budget, left): [own.risk_left for own in outcomes],
        _sum(budget, "Net present value"): [own.net_benefit for own in outcomes],
        Column("Benefit-cost ratio", "money"): [own.benefit_cost_ratio for own in outcomes],
    }
    return {column: values for column, values in measures.items() if any(v is not None for v in values)}


def summary(budget: Budget) -> str:
    plan, outcome = budget.plans[0], _ways(budget)["The plan"]
    if outcome.benefit_cost_ratio is None:
        return "The plan spends nothing, since no work that the rules allow is worth its cost."

    def money(value: float) -> str:
        return f"{value:{',.0f' if budget.rules.money >= 1000 else '.3g'}} {budget.currency}".strip()

    spent = (
        f"{money(outcome.spent)} of {money(budget.rules.money)}"
        if plan.money
        else f"{sum(plan.shares.values()):.0%} of the budget"
    )
    forgone = _ways(budget).get("Without weights", outcome).net_benefit - outcome.net_benefit
    unpriced = any(made.setting == "loss_value" and made.value != 1 for made in budget.assumptions)
    gain = f"brings a benefit of {money(outcome.risk_removed)}"
    if budget.is_of_losses:
        gain = f"removes {money(outcome.risk_removed)} of risk and leaves {money(outcome.risk_left or 0)}"
    return (
        f"The plan spends {spent} on {len(plan.funded):,} of {len(plan.shares):,} candidates."
        f" {'It' if plan.money else 'For each unit of the budget, it'} {gain}. Its net present value is"
        f" {money(outcome.net_benefit)}, and its benefit-cost ratio is {outcome.benefit_cost_ratio:,.2f}."
        + f" The weights give up {money(forgone)} of that value, to favour the critical sites."
        * (forgone > 0.5)
        + " These values rest on an assumed price, since the figures are not in money." * unpriced
    )


def outcome_sheet(budget: Budget) -> Sheet:
    ways = _ways(budget)
    columns = {Column("Way to spend"): list[Value](ways)} | _measures(budget, list(ways.values()))
    if broken := {way.label: len(way.broken) for way in budget.baselines if way.broken}:
        columns[Column("Rules broken", "count")] = [broken.get(label) for label in ways]
    caption = "The plan beside simpler ways to spend. All but the money spent are expected present values."
    return Sheet("Outcome", caption, list(columns), list(zip(*columns.values(), strict=True)))


def years_sheet(budget: Budget) -> Sheet:
    ways = _ways(budget)
    by_year = zip(*(outcome.by_year for outcome in ways.values()), strict=True)
    rows = [(str(budget.first_year + at), *values) for at, values in enumerate(by_year)]
    caption = (
        "The expected loss in each year." if budget.is_of_losses else "The benefit gained by each year's end."
    )
    return Sheet("By year", caption, [Column("Year"), *(_sum(budget, label) for label in ways)], rows)


def curve_sheet(budget: Budget) -> Sheet:
    totals, outcomes = zip(*budget.benefit_curve, strict=True)
    columns = {_sum(budget, "Budget"): list[Value](totals)} | _measures(budget, outcomes)
    rows = list(zip(*columns.values(), strict=True))
    return Sheet(
        "By budget",
        "What the best plan achieves with other totals, on the same assumptions.",
        list(columns),
        rows,
        curve=(0, 2, 0),
    )


def assets_sheet(budget: Budget) -> Sheet:
    assets = budget.assets or {}
    columns = [Column(name, "text" if isinstance(own[0], str) else "plain") for name, own in assets.items()]
    rows = [
        [float(f"{v:.3g}") if isinstance(v, float) else v for v in row]
        for row in zip(*assets.values(), strict=True)
    ]
    return Sheet("Assets", "Each asset's state at the start of the plan.", columns, rows)


def assumptions_sheet(budget: Budget) -> Sheet:
    rows = [(made.setting.replace("_", " ") or "the register", made.sentence) for made in budget.assumptions]
    caption = "What the plan rests on and was not given."
    return Sheet("Assumptions", caption, [Column("Set by"), Column("Assumption", "prose")], rows)
