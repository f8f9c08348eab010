"""The figures of a screening: its worst contingencies side by side, and the run of one."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from wam.core.errors import WamError
from wam.plot.style import BLUE, GREY, INK, VERMILION, WIDTH_INCHES, literal, series, short_label, styled

if TYPE_CHECKING:
    from wam.grid.screening import Outcome
    from wam.grid.screening.traces import Traces
    from wam.study.screening.results import Screening

MOST_RANKED = 30


class _Panel(NamedTuple):
    title: str
    field: str
    limit: float
    is_most: bool = False
    """Whether the limit is an upper one."""
    scale: float = 1.0


def ranked(screening: Screening) -> list[Outcome]:
    """The contingencies in the ranking's figure. Those with no figures take at most a third of it."""
    simulated = [each for each in screening.contingencies if each.status != "splits"]
    stable = [each for each in simulated if each.stable]
    others = [each for each in simulated if not each.stable][
        : max(MOST_RANKED // 3, MOST_RANKED - len(stable))
    ]
    shown = {*others, *stable[: MOST_RANKED - len(others)]}
    return [each for each in simulated if each in shown]


@styled
def plot_ranking(screening: Screening) -> Figure:
    if not (rows := ranked(screening)):
        raise WamError(
            f"{screening.case}: every contingency splits the network, so there is nothing to draw."
        )
    limits = screening.criteria
    panels = [
        _Panel("Rotor swing (°)", "swing_deg", 180, is_most=True),
        _Panel("Damping (%)", "damping_ratio", limits.min_damping, scale=100),
        _Panel("Voltage recovery (s)", "voltage_recovery_s", limits.max_recovery, is_most=True),
        _Panel("Nadir (Hz)", "frequency_nadir_hz", limits.min_frequency),
    ]
    if screening.critical_clearing:
        panels.append(_Panel("Critical clearing (s)", "critical_clearing_s", screening.settings.clearing))
    figure = Figure(figsize=(WIDTH_INCHES, 1.5 + 0.21 * len(rows)))
    grid = figure.subplots(1, len(panels), sharey=True)
    for axes, panel in zip(grid, panels, strict=True):
        _draw_panel(axes, panel, rows)
    grid[0].set_yticks(range(len(rows)), [short_label(o.title) for o in rows])
    grid[0].set_ylim(len(rows) - 0.4, -0.6)
    for at, outcome in enumerate(rows):
        if outcome.status != "stable":
            grid[0].get_yticklabels()[at].set_color(VERMILION)
            _remark(grid[-1], at, outcome.status, 1.04, VERMILION)
    keys = [
        Line2D([], [], color=BLUE, marker="o", linestyle="", label="Within the limit"),
        Line2D([], [], color=VERMILION, marker="s", linestyle="", label="Beyond it"),
        Line2D([], [], color=INK, linestyle="--", linewidth=0.8, label="Limit"),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    counted = f"{len(rows)} of {len(screening):,} contingencies"
    figure.suptitle(f"{literal(Path(screening.case).name)}: {counted}, worst first")
    return figure


def _draw_panel(axes: Axes, panel: _Panel, rows: list[Outcome]) -> None:
    axes.set_title(panel.title, fontsize=9)
    axes.axvline(panel.limit * panel.scale, color=INK, linestyle="--", linewidth=0.8)
    for at, outcome in enumerate(rows):
        value = getattr(outcome, panel.field)
        if panel.field == "swing_deg" and outcome.unstable_at_s is not None:
            _remark(axes, at, f"fails at {outcome.unstable_at_s:.2f} s", 0.04, VERMILION)
        elif value is not None:
            beyond = value > panel.limit if panel.is_most else value < panel.limit
            marker = ">" if "critical" in panel.field and outcome.critical_clearing_at_least else "os"[beyond]
            axes.plot(value * panel.scale, at, marker, color=VERMILION if beyond else BLUE, markersize=4.5)
        elif outcome.stable:
            never = panel.field == "voltage_recovery_s"
            _remark(axes, at, "not recovered" if never else "unclear", 0.04, VERMILION if never else GREY)
    if panel.field != "frequency_nadir_hz":
        axes.update_datalim([(0, 0)])
    axes.margins(x=0.08)
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.tick_params(axis="y", length=0)


def _remark(axes: Axes, row: int, text: str, across: float, colour: str) -> None:
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.6}
    place = axes.get_yaxis_transform()
    axes.text(across, row, text, transform=place, va="center", color=colour, fontsize=8, bbox=backing)


@styled
def plot_traces(outcome: Outcome, traces: Traces) -> Figure:
    figure = Figure(figsize=(WIDTH_INCHES, 3.2))
    panels = {
        "Rotor angle from the centre (°)": traces.angles,
        "Voltage at the worst buses (pu)": traces.voltages,
        "Frequency of the centre (Hz)": {"": traces.frequency} if traces.frequency else {},
    }
    for axes, (title, curves) in zip(figure.subplots(1, 3, sharex=True), panels.items(), strict=True):
        for number, (name, values) in enumerate(curves.items()):
            axes.plot(traces.times, values, label=short_label(name), **series(number))
        axes.axvspan(0, outcome.clearing_s, color=GREY, alpha=0.25, linewidth=0)
        axes.set(title=title, xlabel="Time from the fault (s)")
        axes.ticklabel_format(axis="y", useOffset=False)
        if any(curves):
            columns = math.ceil(len(curves) / 2) if len(curves) > 3 else len(curves)
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.22)}
            axes.legend(ncols=columns, fontsize=8, columnspacing=1, **place)
    figure.suptitle(literal(f"{outcome.title}: {outcome.status}"))
    return figure
