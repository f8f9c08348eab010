"""Draws a network, or a part of it, with its PMUs, flows of energy and suspects."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle

from wam.core.arrays import Floats, Ints
from wam.plot.style import BLUE, GREEN, GREY, INK, ORANGE, VERMILION, short_label

MOST_NAMED = 60
"""In a drawing of more buses, only the marked ones are named."""
SHORTLISTED: dict[str, Any] = {
    "marker": "*",
    "ms": 15,
    "mfc": VERMILION,
    "mec": "white",
    "mew": 0.6,
    "ls": "",
}
RULED_OUT: dict[str, Any] = {"marker": "o", "ms": 5, "color": GREY, "ls": ""}
_BUS: dict[str, Any] = {"marker": "o", "color": GREY, "mew": 0, "ls": ""}
_PMU: dict[str, Any] = {"marker": "s", "color": INK, "mew": 0, "ls": ""}
_NEXT_PMU: dict[str, Any] = {"marker": "D", "ms": 12, "mfc": "none", "mec": GREEN, "mew": 1.8, "ls": ""}
_SUSPECT_LINE: dict[str, Any] = {"color": ORANGE, "linewidth": 3.5}
_LEAST_FLOW = 0.05
_MOST_CALLED_OUT = 4
_MARGIN, _CLUSTER = 20, 25
"""In points. Of the suspects within `_CLUSTER` of each other, only the likeliest is called out."""
_DIRECTIONS = np.exp(1j * np.radians([90, 270, 0, 180, 45, 135, 315, 225, 20, 160, 340, 200]))


@dataclass(frozen=True)
class Marks:
    """What to show on a network. Buses are given by their positions."""

    pmus: Sequence[int]
    flows: Mapping[tuple[int, int], float] = field(default_factory=dict)
    """The energy that goes from one bus to another, as a share of the largest flow."""
    suspects: Mapping[tuple[int, ...], str] = field(default_factory=dict)
    """The label of each shortlisted bus or pair of buses, with the likeliest first."""
    next_pmu: int | None = None

    def key(self) -> dict[str, Line2D]:
        """The legend's entries for the marks that there are."""
        entries = (
            ("PMU", self.pmus, _PMU | {"ms": 5}),
            ("Flow of energy", self.flows, {"color": BLUE, "marker": ">", "linewidth": 2}),
            ("Shortlisted", self.suspects, SHORTLISTED),
            ("Shortlisted line", any(len(place) > 1 for place in self.suspects), _SUSPECT_LINE),
            ("Suggested PMU", self.next_pmu is not None, _NEXT_PMU | {"ms": 8}),
        )
        return {name: Line2D([], [], **style) for name, shown, style in entries if shown}


def draw_network(
    axes: Axes, names: Sequence[str], ends: Ints, shown: Ints, places: Floats, marks: Marks, call_out: bool
) -> None:
    """Draw the buses `shown` at their `places`. With `call_out`, the first suspects get their whole labels.

    The axes must have their final size, since the drawing is in points so that labels can avoid each other.
    """
    size: Floats = np.array(axes.bbox.size) * 72 / axes.figure.dpi
    axes.set(xlim=(0, size[0]), ylim=(0, size[1]), xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#D0D0D0")
    scales = (size - 2 * _MARGIN) / np.maximum(np.ptp(places, axis=0), 1)
    scales = np.minimum(scales, min(1.6 * scales.min(), 70))
    at = np.full((len(names), 2), np.nan)
    at[shown] = size / 2 + (places - (places.max(axis=0) + places.min(axis=0)) / 2) * scales

    def drawn(buses: Any) -> bool:
        return not np.isnan(at[list(buses)]).any()

    dot = float(np.clip(45 / np.sqrt(len(shown)), 1.2, 4.5))
    segments = at[ends][np.isin(ends, shown).all(axis=1)]
    axes.add_collection(LineCollection(list(segments), color="#BDBDBD", linewidth=0.2 + dot / 5, zorder=1))
    axes.plot(*at[shown].T, ms=dot, zorder=3, **_BUS)
    axes.plot(
        *at[[bus for bus in marks.pmus if (bus,) not in marks.suspects]].T, ms=1.2 * dot + 1, zorder=3, **_PMU
    )
    for pair, share in sorted(marks.flows.items(), key=lambda flow: flow[1]):
        if share >= _LEAST_FLOW and drawn(pair):
            _arrow(axes, at[list(pair)], share)
    suspects = {place: text for place, text in marks.suspects.items() if drawn(place)}
    labels = _Labels(axes, size, at[shown], segments)
    callouts: list[tuple[Floats, str, str]] = []
    for rank, (place, text) in enumerate(suspects.items()):
        if len(place) > 1:
            axes.plot(*at[list(place)].T, zorder=1.5, **_SUSPECT_LINE)
        star = at[list(place)].mean(axis=0)
        emphasis: dict[str, Any] = {"ms": 12, "zorder": 6} if rank else {"ms": 17, "zorder": 7}
        axes.plot(*star, **SHORTLISTED | emphasis)
        if len(place) == 1 and place[0] in marks.pmus:
            axes.plot(*star, ms=3, zorder=7, **_PMU)
        labels.avoid(star, 6)
        if len(callouts) < _MOST_CALLED_OUT and all(math.dist(star, c[0]) > _CLUSTER for c in callouts):
            callouts.append((star, text, VERMILION))
    if marks.next_pmu is not None and drawn([marks.next_pmu]):
        axes.plot(*at[marks.next_pmu], zorder=5, **_NEXT_PMU)
        labels.avoid(at[marks.next_pmu], 7)
        callouts.append((at[marks.next_pmu], f"Add a PMU at {short_label(names[marks.next_pmu])}", GREEN))
    for callout in callouts if call_out else ():
        labels.call_out(*callout)
    if len(shown) <= MOST_NAMED:
        for bus in shown:
            marked = (bus,) in suspects or bus == marks.next_pmu
            labels.name(at[bus], short_label(names[bus]), marked)


def _arrow(axes: Axes, ends: Floats, share: float) -> None:
    """A branch in colour, with a head at its middle that shows even where the branch is short."""
    (dx, dy), weight = ends[1] - ends[0], np.sqrt(min(share, 1))
    head = MarkerStyle([(1, 0), (-0.8, 0.65), (-0.4, 0), (-0.8, -0.65), (1, 0)]).rotated(
        rad=np.arctan2(dy, dx)
    )
    axes.plot(*ends.T, color=BLUE, linewidth=2.8 * weight, solid_capstyle="butt", zorder=2)
    axes.plot(*ends.mean(axis=0), marker=head, ms=4 + 11 * weight, mfc=BLUE, mec="white", mew=0.4, zorder=4)


class _Labels:
    """Puts each label where it covers least of the buses, branches and earlier labels."""

    def __init__(self, axes: Axes, size: Floats, buses: Floats, segments: Floats) -> None:
        self._axes, self._size = axes, size
        along = np.concatenate(
            [share * segments[:, 0] + (1 - share) * segments[:, 1] for share in np.linspace(0.1, 0.9, 7)]
        )
        # A row holds a box's centre, half its width and height, and the cost of covering it.
        self._boxes = np.array(
            [[*point, 3, 3, 1] for point in buses] + [[*point, 1.5, 1.5, 0.15] for point in along],
            dtype=float,
        )

    def avoid(self, centre: Floats, half: Any) -> None:
        self._boxes = np.vstack([self._boxes, [*centre, *np.broadcast_to(half, 2), 1e3]])

    def name(self, point: Floats, text: str, marked: bool) -> None:
        centre = self._place(point, np.array([2.2 * len(text) + 1, 4]), (8, 11) if marked else (5, 8))
        style = {"weight": "bold", "color": INK} if marked else {"color": "#555555"}
        self._axes.text(
            centre[0], centre[1], text, style, size=7, ha="center", va="center_baseline", zorder=8
        )

    def call_out(self, point: Floats, text: str, colour: str) -> None:
        centre = self._place(point, np.array([2.3 * len(text) + 4, 8]), (16, 28, 42, 60))
        self._axes.annotate(
            text,
            tuple(point),
            tuple(centre),
            size=8,
            ha="center",
            va="center",
            zorder=9,
            bbox={"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": colour},
            arrowprops={"arrowstyle": "-", "color": colour, "shrinkA": 0, "shrinkB": 5},
        )

    def _place(self, point: Floats, half: Floats, gaps: Sequence[float]) -> Floats:
        steps = np.column_stack([_DIRECTIONS.real, _DIRECTIONS.imag])
        rims = half * steps / np.abs(steps).max(axis=1, keepdims=True)
        centres = np.concatenate([point + rims + gap * steps for gap in gaps])
        outside = ((centres < half) | (centres > self._size - half)).any(axis=1)
        covered = (np.abs(centres[:, None] - self._boxes[:, :2]) < half + self._boxes[:, 2:4]).all(axis=2)
        costs = covered @ self._boxes[:, 4] + 1e5 * outside + 0.01 * np.arange(len(centres))
        best: Floats = centres[costs.argmin()]
        self.avoid(best, half)
        return best
