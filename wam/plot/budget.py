"""Figures of a budget: its shares, its efficient frontier, and how firm its choice of sites is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase, SubFigure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator

from wam.budget import Budget, Frontier, Plan
from wam.budget.sites import FIGURE_NAMES
from wam.core.errors import WamError
from wam.plot.style import BLUE, COLOURS, GREY, INK, MARKERS, WIDTH_INCHES, short_label, styled

_MOST_BARS = 30
_PANELS_ACROSS = 4
_FRONTIER_INCHES = 3.8
_WITH, _WITHOUT = "With weights", "Without weights"


@styled
def plot_budget(budget: Budget) -> Figure:
    """Draw the plans' shares, below what they achieve or else above the efficient frontier."""
    parts = [(_draw_shares, _shares_inches(budget)), (_draw_frontiers, _FRONTIER_INCHES)]
    if budget.plans[0].outcome:
        parts = [(_draw_outcomes, _FRONTIER_INCHES), parts[0]]
    heights = [height for _, height in parts]
    figure = Figure(figsize=(WIDTH_INCHES, sum(heights)))
    for (draw, _), part in zip(
        parts, figure.subfigures(2, height_ratios=heights, squeeze=False).flat, strict=True
    ):
        draw(part, budget)
    return figure


@styled
def plot_frontier(frontier: Frontier) -> Figure:
    figure = Figure(figsize=(WIDTH_INCHES, _FRONTIER_INCHES))
    _draw_frontier(figure.subplots(), frontier, (), "Efficient frontier")
    return figure


@styled
def plot_pick_frequency(budget: Budget) -> Figure:
    """For each plan, how often its sites and their nearest rivals are picked when the history is resampled."""
    picked = [{reason.site: reason.picked or 0.0 for reason in each.reasons} for each in budget.explain()]
    funded = {site for plan in budget.plans for site in plan.funded}
    often = {site: sum(each[site] for each in picked) for site in budget.sites.names}
    wanted = sorted((s for s in often if often[s] or s in funded), key=lambda s: (s not in funded, -often[s]))
    shown = sorted(wanted[:_MOST_BARS], key=lambda site: -often[site])
    figure = Figure(figsize=(WIDTH_INCHES, 0.8 + _grid(budget)[0] * (0.8 + 0.2 * len(shown))))
    panels = _plan_panels(figure, budget, shown, "Resamples that pick it (%)")
    for axes, plan, each in zip(panels, budget.plans, picked, strict=True):
        colours = [BLUE if plan.shares[site] else "white" for site in shown]
        axes.barh(range(len(shown)), [100 * each[site] for site in shown], 0.7, color=colours, ec=INK, lw=0.5)
        axes.set_xlim(0, 100)
    keys = [Patch(fc=BLUE, ec=INK, label="Funded"), Patch(fc="white", ec=INK, label="Not funded")]
    figure.legend(handles=keys, loc="outside lower center", ncols=2)
    figure.suptitle(f"Firmness of the picks ({len(shown)} of {len(often):,} sites)")
    return figure


def _versions(budget: Budget) -> dict[str, Budget]:
    return {_WITH: budget, _WITHOUT: budget.unweighted} if budget.unweighted else {"": budget}


def _funded(budget: Budget) -> list[str]:
    """The sites that any plan funds, the largest share first."""
    plans = [plan for version in _versions(budget).values() for plan in version.plans]
    funded = {site for plan in plans for site in plan.funded}
    return sorted(funded, key=lambda site: (-max(plan.shares[site] for plan in plans), site))


def _plan_panels(figure: FigureBase, budget: Budget, sites: Sequence[str], x_label: str) -> list[Axes]:
    """A panel for each plan, with a row for each site."""
    panels = list(figure.subplots(*_grid(budget), sharex=True, sharey=True, squeeze=False).flat)
    while len(panels) > len(budget.plans):
        panels.pop().remove()
    for axes, plan in zip(panels, budget.plans, strict=True):
        axes.set(title="" if plan.outcome else plan.label, xlabel=x_label, axisbelow=True, xmargin=0.2)
        axes.tick_params(labelbottom=True)
        axes.grid(axis="y", visible=False)
    panels[0].set_yticks(range(len(sites)), map(short_label, sites))
    panels[0].set_ylim(max(len(sites), 1) - 0.5, -0.5)
    return panels


def _grid(budget: Budget) -> tuple[int, int]:
    return -(-len(budget.plans) // _PANELS_ACROSS), min(len(budget.plans), _PANELS_ACROSS)


def _shares_inches(budget: Budget) -> float:
    return 0.7 + _grid(budget)[0] * (0.8 + 0.28 * min(len(_funded(budget)), _MOST_BARS))


def _draw_shares(figure: SubFigure, budget: Budget) -> None:
    funded, versions = _funded(budget), _versions(budget)
    shown = funded[:_MOST_BARS]
    panels = _plan_panels(figure, budget, shown, "Share of the budget (%)")
    height = 0.8 / len(versions)
    for index, axes in enumerate(panels):
        for place, (name, version) in enumerate(versions.items()):
            percents = [100 * version.plans[index].shares[site] for site in shown]
            look: dict[str, Any] = (
                {"fc": "white", "ec": INK, "hatch": "////"} if name == _WITHOUT else {"fc": BLUE}
            )
            rows = np.arange(len(shown)) - 0.4 + height * (place + 0.5)
            bars = axes.barh(rows, percents, height, label=name, linewidth=0.5, **look)
            axes.bar_label(bars, [f"{p:.1f}" if p else "" for p in percents], padding=2, fontsize=7)
    if budget.unweighted:
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    cut = f"; the largest {len(shown)} of {len(funded):,} funded sites" if len(shown) < len(funded) else ""
    figure.suptitle(
        f"Shares of the budget (direction: {'loss' if budget.is_of_losses else budget.direction}{cut})"
    )


def _draw_outcomes(figure: SubFigure, budget: Budget) -> None:
    plan, curve = budget.plans[0], budget.benefit_curve
    years, *others = figure.subplots(1, 1 + bool(curve), squeeze=False).ravel()
    ways = [
        ("The plan", plan.outcome),
        *(
            (way.label + " (breaks rules)" * bool(way.broken and way.shares), way.outcome)
            for way in budget.baselines
        ),
    ]
    money = budget.currency or ("money" if budget.rules.totals else "for each unit of money")
    for at, (label, outcome) in enumerate(ways):
        assert outcome
        look = {
            "color": (BLUE, GREY, *COLOURS[1:])[at],
            "marker": MARKERS[at],
            "label": label,
            "zorder": 3 - at / 9,
        }
        values = outcome.by_year
        if len(values) > 1:
            line = {"ls": ("-", "-", "--", ":")[at], "ms": 3 * (len(values) < 12)}
            years.plot(budget.first_year + np.arange(len(values)), values, **look, **line)
        else:
            years.bar_label(
                years.bar(label.replace(" ", "\n", 1).replace(" (", "\n("), values[0], color=look["color"]),
                fmt=_short,
            )
        for axes in others if at != 1 else ():
            axes.plot(budget.rules.money, outcome.net_benefit, ls="", ms=7, mec=INK, **look)
    if len(values) > 1:
        years.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        years.set_xlabel("Year")
        years.legend()
    title = "Risk in each year" if budget.is_of_losses else "Benefit gained so far"
    years.set(
        axisbelow=True,
        title=title,
        ylabel=f"{'Expected loss' if budget.is_of_losses else 'Present value'} ({money})",
    )
    years.set_ylim(bottom=min(0, years.get_ylim()[0]))
    for axes in others:
        totals = [total for total, _ in curve]
        axes.plot(totals, [own.risk_removed for _, own in curve], color=GREY, marker=".", label="Benefit")
        axes.plot(totals, [own.net_benefit for _, own in curve], color=BLUE, marker=".", label="Net benefit")
        axes.set(
            title="Benefit against budget", xlabel=f"Budget ({money})", ylabel=f"Present value ({money})"
        )
        axes.set_xlim(left=0)
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
        axes.xaxis.set_major_formatter(_short)
        axes.legend()
    for axes in (years, *others):
        axes.yaxis.set_major_formatter(_short)


def _short(value: float, _: object = None) -> str:
    """A sum in three digits, such as 1.25M."""
    return (
        f"{value:.3g}"
        if abs(value) < 1000
        else EngFormatter(sep="")(float(f"{value:.3g}")).replace("G", "bn")
    )


def _draw_frontiers(figure: SubFigure, budget: Budget) -> None:
    versions = _versions(budget)
    panels = figure.subplots(1, len(versions), sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (name, version) in zip(panels, versions.items(), strict=True):
        _draw_frontier(axes, version.frontier, version.plans, name)
    most = budget.rules.max_sites
    figure.suptitle("Efficient frontier" + (f" with at most {most} sites" if most else ""))


def _draw_frontier(axes: Axes, frontier: Frontier, plans: Sequence[Plan], title: str) -> None:
    if not frontier.plans:
        raise WamError("There is no frontier, since these are not figures for each unit of money that vary.")
    returns = frontier.expected_return
    axes.plot(frontier.variance, returns, color=GREY, marker=".", ms=3, label="Frontier, as estimated")
    if frontier.risks[0].allows_for_error:
        middle, low, high = np.array([(risk.variance, risk.low, risk.high) for risk in frontier.risks]).T
        axes.plot(middle, returns, "--", color=BLUE, label="Allowing for error")
        axes.fill_betweenx(returns, low, high, color=BLUE, alpha=0.12, lw=0, label="Its 90% range")
    for index, plan in enumerate(plans):
        turn, at = divmod(index, len(COLOURS))  # A colour that comes round again gets another marker.
        marker, colour = MARKERS[(at + turn) % len(MARKERS)], COLOURS[at]
        axes.plot(plan.variance, plan.expected_return, marker, color=colour, ms=7, mec=INK, label=plan.label)
    quantity = f"{FIGURE_NAMES[frontier.direction]} per unit of money"
    axes.set(title=title, xlabel=f"Variance of the {quantity}", ylabel=f"Expected {quantity}")
    axes.legend(
        loc="lower right" if frontier.direction == "benefit" else "upper right", ncols=1 + len(plans) // 7
    )
