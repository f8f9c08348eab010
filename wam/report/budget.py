"""The part of a report that sets out a maintenance budget."""

from wam.budget import WEIGHTS_NOTE, Budget, Plan
from wam.errors import listing
from wam.report.page import Chart, Section, Table


def budget_section(budget: Budget, synthetic: bool) -> Section:
    sites, most = budget.sites, budget.limits.max_sites
    better, gain = ("more", "− K·return") if budget.direction == "benefit" else ("less", "+ K·cost")
    blocks: list[str | Table | Chart] = [
        ("The history is synthetic: it describes no real substation. " if synthetic else "")
        + f"The table gives a {budget.direction} for {len(sites.names)} sites over {len(sites.periods)} periods, "
        f"so {better} is better. Its covariance is shrunk by Ledoit and Wolf's rule (intensity "
        f"{sites.shrinkage:.2f}). A plan minimises ½·variance {gain}, so a higher K accepts more risk. "
        f"The {budget.solver.name} solver chooses the sites"
        + (f", at most {most} of them." if most else "."),
        "A short history flatters a plan: its true variance is likely to be higher than shown. "
        + " ".join(sites.notes),
    ]
    if budget.unweighted:
        blocks += [
            WEIGHTS_NOTE,
            plans_table(budget, "Shares of the budget, with sites weighted by their channels' swings."),
            plans_table(budget.unweighted, "Shares of the budget, without the weights."),
        ]
    else:
        blocks.append(plans_table(budget))
    blocks.append(Chart("budget", "The plans, and the frontier of return against risk.", budget.plot))
    return Section("Maintenance budget", blocks, _findings(budget, synthetic))


def _findings(budget: Budget, synthetic: bool) -> list[str]:
    plans = sorted(budget.plans, key=lambda plan: plan.variance)
    data = "On the synthetic maintenance history, the" if synthetic else "The"
    text = f"{data} {'safest ' if len(plans) > 1 else ''}plan ({plans[0].label}) {_summary(plans[0])}"
    if len(plans) > 1:
        text += f" The boldest ({plans[-1].label}) {_summary(plans[-1])}"
    if not budget.unweighted:
        return [text]
    pairs = list(zip(budget.plans, budget.unweighted.plans, strict=True))
    moved = max(sum(abs(a.shares[site] - b.shares[site]) for site in a.shares) / 2 for a, b in pairs)
    changed = sum(set(a.funded) != set(b.funded) for a, b in pairs)
    return [
        text,
        "These plans weight sites by their recorded swings, which is wam's own modelling choice. That moves up to "
        f"{moved:.0%} of the budget and changes the funded sites in {changed} of {len(pairs)} plans.",
    ]


def _summary(plan: Plan) -> str:
    shares = listing(f"{site} ({plan.shares[site]:.0%})" for site in plan.funded)
    figure = "return" if plan.direction == "benefit" else "cost"
    return f"funds {shares}: expected {figure} {plan.expected_return:.3g}, variance {plan.variance:.3g}."


def plans_table(budget: Budget, caption: str = "Shares of the budget.") -> Table:
    """The plans side by side, for a page or a terminal."""
    plans, weights = budget.plans, budget.weights
    funded = [site for site in budget.sites.names if any(plan.shares[site] for plan in plans)]
    rows = [
        (
            f"{site} (weight {weights[site]:.2f})" if weights else site,
            *(f"{plan.shares[site]:.2%}" if plan.shares[site] else "-" for plan in plans),
        )
        for site in funded
    ]
    expected = "Expected return" if budget.direction == "benefit" else "Expected cost"
    rows += [
        (expected, *(f"{plan.expected_return:.6g}" for plan in plans)),
        ("Risk (variance)", *(f"{plan.variance:.6g}" for plan in plans)),
        ("Sites funded", *(str(len(plan.funded)) for plan in plans)),
    ]
    if most := budget.limits.max_sites:
        rows.append((f"Limit of {most} binds", *("yes" if p.site_limit_binds else "no" for p in plans)))
    rows.append(("Found by", *("exact solve" if p.proven_optimal else budget.solver.name for p in plans)))
    return Table(
        f"{caption} Sites that no plan funds are left out.", ("Site", *(p.label for p in plans)), rows
    )
