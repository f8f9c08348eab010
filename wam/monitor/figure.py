"""Draws a finished run of the monitor: its alarms, the last minute's traces, and the residual."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wam.monitor.alarms import Alarm
from wam.monitor.snapshot import Snapshot
from wam.plot.style import GREY, INK, ORANGE, PURPLE, VERMILION, WIDTH_INCHES, literal, series, styled

_LOOKS = {"data": (ORANGE, "s"), "oscillation": (PURPLE, "D"), "disturbance": (VERMILION, "^")}
_MOST_PANELS = 6


@styled
def plot_monitor_result(alarms: Sequence[Alarm], last: Snapshot) -> Figure:
    traces = last.traces[:_MOST_PANELS]
    figure = Figure(figsize=(WIDTH_INCHES, 3.2 + 1.1 * len(traces)))
    figure.suptitle(literal(last.source))
    timeline, *panels, bottom = figure.subplots(len(traces) + 2, squeeze=False)[:, 0]
    _draw_alarms(timeline, alarms, last.time)
    for axes, trace in zip(panels, traces, strict=True):
        axes.plot(last.times, trace.measured, label="measured", **series(0))
        axes.plot(last.times, trace.predicted, label="predicted", **series(1))
        axes.set(title=literal(trace.name), ylabel=literal(trace.unit))
        axes.sharex(bottom)
        axes.tick_params(labelbottom=False)
        axes.ticklabel_format(axis="y", useOffset=False)
    if panels:
        panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    bottom.plot(last.times, last.residual, color=INK)
    bottom.axhline(1, color=GREY, linestyle="--")
    bottom.set(title="Prediction error over its threshold", xlabel="Time (s)")
    return figure


def _draw_alarms(axes: Axes, alarms: Sequence[Alarm], end: float) -> None:
    """Draw a bar for as long as each alarm stood, with an arrowhead if it still did at the end."""
    for row, (kind, (colour, marker)) in enumerate(_LOOKS.items()):
        own = sorted((alarm for alarm in alarms if alarm.kind == kind), key=lambda alarm: alarm.time)
        starts = [alarm.time for alarm in own]
        stops = [(alarm.changed or alarm.time) if alarm.state == "cleared" else end for alarm in own]
        heights = [row + lane for lane in _lanes(starts, stops)]
        axes.hlines(heights, starts, stops, color=colour, linewidth=3)
        axes.plot(starts, heights, marker, color=colour)
        if standing := [y for y, alarm in zip(heights, own, strict=True) if alarm.state != "cleared"]:
            axes.scatter([end] * len(standing), standing, marker=">", color=colour, clip_on=False)
    axes.set_yticks(range(len(_LOOKS)), list(_LOOKS))
    axes.set(title="Alarms in the whole run, and how long each stood", xlabel="Time (s)")
    axes.set(xlim=(min([0, *(alarm.time for alarm in alarms)]), 1.01 * max(end, 1)), ylim=(-0.5, 2.5))


def _lanes(starts: Sequence[float], stops: Sequence[float]) -> list[float]:
    """Shift alarms of one kind that stand at the same time, so that one bar does not hide another."""
    busy_until, lanes = dict.fromkeys((0.0, 0.28, -0.28), -math.inf), []
    for start, stop in zip(starts, stops, strict=True):
        lanes.append(next((lane for lane, until in busy_until.items() if until <= start), 0.0))
        busy_until[lanes[-1]] = max(busy_until[lanes[-1]], stop)
    return lanes
