"""Where each oscillation and event came from: the network, the flows of energy and the candidates."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wam.core.arrays import Floats
from wam.core.linear_grid import Network
from wam.locate import Candidate, EnergyFlow, LocatedOscillation, Location, Source
from wam.locate.placement import Sites
from wam.plot.graph_layout import lay_out, neighbourhood
from wam.plot.location_words import Finding, description, findings, general_remarks, ranked, short_verdict
from wam.plot.network_map import MOST_NAMED, RULED_OUT, SHORTLISTED, Marks, draw_network
from wam.plot.style import BLUE, GREY, ORANGE, VERMILION, WIDTH_INCHES, literal, short_label, styled

_MOST_FINDINGS = 4
_MOST_RANKED, _LEAST_RANKED = 12, 6
_MOST_BARS = 15
_CLOSE_UP_BUSES = 22
# Lengths are in inches.
_EDGE, _LINE, _ROW, _TITLE, _SCALE = 0.15, 0.19, 0.17, 0.25, 0.45
_MAP_WIDTH, _SIDE = 5.1, 5.4
"""The side panels start at `_SIDE`."""


class _Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float


class _Sheet:
    """A figure that is filled from the top, and grows. Its panels keep their size in inches."""

    def __init__(self) -> None:
        self.figure, self.used = Figure(figsize=(WIDTH_INCHES, 1)), _EDGE / 2
        self.figure.set_layout_engine("none")
        self._panels: list[tuple[Axes, _Box]] = []

    def panel(self, box: _Box, title: str = "") -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        axes.set_title(title, size=9, pad=4)
        self._panels.append((axes, box))
        self.grow(box.top + box.height)
        return axes

    def grow(self, bottom: float) -> None:
        self.used = max(self.used, bottom)
        self.figure.set_figheight(height := self.used + _EDGE / 2)
        for axes, (left, top, wide, high) in self._panels:
            axes.set_position(
                (left / WIDTH_INCHES, 1 - (top + high) / height, wide / WIDTH_INCHES, high / height)
            )

    def write(self, text: str, bold: bool = False, colour: str = "black") -> None:
        lines = textwrap.wrap(text, 105 if bold else 118)
        axes = self.panel(_Box(_EDGE, self.used, WIDTH_INCHES - 2 * _EDGE, _LINE * len(lines) + 0.03))
        axes.set_axis_off()
        weight = "bold" if bold else "normal"
        axes.text(0, 1, literal("\n".join(lines)), va="top", size=9.5, weight=weight, color=colour)


@styled
def plot_location(location: Location, only: Finding | None = None) -> Figure:
    """A part for each of the first findings, or for `only` that one. With none, the network and its PMUs."""
    sheet, found = _Sheet(), [only] if only else findings(location)
    for remark in general_remarks(location):
        sheet.write(remark, bold=True, colour=VERMILION if found or location.fit == "poor" else "black")
    for number, each in enumerate(found[:_MOST_FINDINGS]):
        sheet.grow(sheet.used + _EDGE * bool(number))
        sheet.write(description(each), bold=True)
        sheet.write(short_verdict(each), colour=VERMILION if each.fit == "poor" else "black")
        if location.network is not None and has_picture(each):
            _on_network(sheet, location, location.network, each)
        elif flows := _flows(each):
            _bars(sheet, flows, 2.4, sheet.used + _TITLE)
    if not found and location.network is not None:
        _on_network(sheet, location, location.network, None)
    if (rest := len(found) - _MOST_FINDINGS) > 0:
        sheet.write(f"Not drawn: {rest} more, which the page and the tables list.", colour=GREY)
    return sheet.figure


def has_picture(found: Finding) -> bool:
    """Whether there are candidates or flows to draw."""
    return bool(ranked(found) or _flows(found))


def _flows(found: Finding | None) -> tuple[EnergyFlow, ...]:
    return found.flows if isinstance(found, LocatedOscillation) else ()


@lru_cache(maxsize=1)
def _places(network: Network) -> Floats:
    return lay_out(len(network.buses), network.ends)


def _on_network(sheet: _Sheet, location: Location, network: Network, found: Finding | None) -> None:
    """The whole network, and beside it a close-up if it is large, and the ranking or else the flows."""
    marks, names = _marks(location, network, found), [str(bus) for bus in network.buses]
    count, top = len(names), sheet.used + _TITLE
    if found and ranked(found):
        close_up = count > MOST_NAMED and bool(marks.suspects)
        if close_up:
            _close_up(sheet, network, names, marks, top)
        _ranking(sheet, ranked(found), sheet.used + 0.35 if close_up else top)
    elif flows := _flows(found):
        _bars(sheet, flows, _SIDE + 1.3, top)
    width = _MAP_WIDTH if found else WIDTH_INCHES - 2 * _EDGE
    height = max(sheet.used - top - _TITLE, 2.2 if count < 20 else 3.8)
    axes = sheet.panel(
        _Box(_EDGE, top, width, height), f"The network: {count:,} buses, {len(marks.pmus):,} with a PMU"
    )
    draw_network(axes, names, network.ends, np.arange(count), _places(network), marks, call_out=True)
    key = marks.key()
    axes.legend(
        key.values(), key, loc="upper left", bbox_to_anchor=(0, 0), ncols=len(key) or 1, fontsize=8,
        borderaxespad=0.2, columnspacing=1.1, handletextpad=0.3, handlelength=1.6,
    )  # fmt: skip
    sheet.grow(top + height + _TITLE)


def _close_up(sheet: _Sheet, network: Network, names: Sequence[str], marks: Marks, top: float) -> None:
    centres = [bus for place in marks.suspects for bus in place]
    centres += [] if marks.next_pmu is None else [marks.next_pmu]
    shown = neighbourhood(len(names), network.ends, np.array(centres), _CLOSE_UP_BUSES)
    inside = np.searchsorted(shown, network.ends[np.isin(network.ends, shown).all(axis=1)])
    axes = sheet.panel(_Box(_SIDE, top, WIDTH_INCHES - _EDGE - _SIDE, 2.7), "Around the shortlist")
    draw_network(axes, names, network.ends, shown, lay_out(len(shown), inside), marks, call_out=False)


def _marks(location: Location, network: Network, found: Finding | None) -> Marks:
    position = {bus: at for at, bus in enumerate(network.buses)}
    pmus = [position[bus] for bus in location.pmus]
    if found is None:
        return Marks(pmus)
    labels = defaultdict(list)
    for each in found.shortlist:
        buses = (each.bus,) if isinstance(each, Source) else each.buses
        labels[tuple(sorted(position[bus] for bus in buses))].append(_name(each))
    suspects = {
        place: f"{first} and {len(rest)} more" if rest else first for place, (first, *rest) in labels.items()
    }
    next_pmu = None if found.next_pmu is None else position[found.next_pmu]
    return Marks(pmus, _between_buses(network, _flows(found)), suspects, next_pmu)


def _between_buses(network: Network, flows: Sequence[EnergyFlow]) -> dict[tuple[int, int], float]:
    """The flow from bus to bus. The two ends of a branch are averaged, and parallel circuits are added."""
    sites, readings = Sites(network), defaultdict(list)
    for flow in flows:
        if (site := sites.find(flow.branch)) is not None and site >= len(network.buses):
            branch, end = divmod(site - len(network.buses), 2)
            readings[branch].append(-flow.share if end else flow.share)
    totals = defaultdict[tuple[int, int], float](float)
    for branch, shares in readings.items():
        near, far = network.ends[branch].tolist()
        totals[near, far] += float(np.mean(shares))
        totals[far, near] -= float(np.mean(shares))
    largest = max(totals.values(), default=0)
    return {pair: total / largest for pair, total in totals.items() if total > 0}


def _name(each: Source | Candidate) -> str:
    if isinstance(each, Source):
        return short_label(f"{each.device.capitalize()} at {each.bus}")
    joint = {"load": "step at ", "fault": "on " if len(each.buses) > 1 else "at "}.get(each.kind, "")
    return short_label(f"{each.kind.capitalize()} {joint}{each.name}")


def _rows(sheet: _Sheet, names: Sequence[str], left: float, top: float, title: str, scale: str) -> Axes:
    """A panel with a named row for each item, the first at the top."""
    axes = sheet.panel(_Box(left, top, WIDTH_INCHES - 2 * _EDGE - left, _ROW * (len(names) + 0.6)), title)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.2, -0.8)
    axes.set_xlabel(scale, size=8)
    axes.tick_params(labelsize=8)
    axes.tick_params(axis="y", length=0, pad=7)
    sheet.grow(top + _ROW * (len(names) + 0.6) + _SCALE)
    return axes


def _ranking(sheet: _Sheet, candidates: Sequence[Source | Candidate], top: float) -> None:
    """How far each candidate lies behind the best. Those for a second source follow those for the first."""
    listed = sum(each.shortlisted for each in candidates)
    best = sorted(candidates, key=lambda each: (not each.shortlisted, each.behind))
    best = sorted(best[: min(max(listed + 2, _LEAST_RANKED), _MOST_RANKED)], key=_source_number)
    several = _source_number(best[-1]) > 1
    names = [f"Source {_source_number(each)}: " * several + _name(each) for each in best]
    left = _SIDE + min(0.15 + 0.062 * max(map(len, names)), 2.1)
    axes = _rows(sheet, names, left, top, "Ranking", "Log-likelihood behind")
    for row, each in enumerate(best):
        style = SHORTLISTED | {"ms": 12} if each.shortlisted else RULED_OUT
        axes.plot(each.behind, row, clip_on=False, zorder=3, **style)
    axes.set_xlim(0, 1.08 * max(10, *(each.behind for each in best)))
    axes.locator_params(axis="x", nbins=4)


def _source_number(each: Source | Candidate) -> int:
    return each.number if isinstance(each, Source) else 1


def _bars(sheet: _Sheet, flows: Sequence[EnergyFlow], left: float, top: float) -> None:
    shown, wide = flows[:_MOST_BARS], left < _SIDE
    some = f": the largest {len(shown)} of {len(flows)} terminals" * (wide and len(shown) < len(flows))
    scale = "Comes from the far end (−) or the measuring bus (+)" if wide else "From far end (−) or bus (+)"
    axes = _rows(
        sheet, [short_label(flow.branch) for flow in shown], left, top, f"Flow of energy{some}", scale
    )
    shares = [flow.share for flow in shown]
    axes.barh(range(len(shown)), shares, 0.7, color=[BLUE if s > 0 else ORANGE for s in shares], zorder=2)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_xlim(-1.05, 1.05)
