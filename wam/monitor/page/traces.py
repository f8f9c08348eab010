"""The charts of one viewer: which channels are drawn, over what time, and from which kept data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wam.monitor.alarms import Alarm
from wam.monitor.frame_ring import Stretch
from wam.monitor.monitor import Monitor
from wam.monitor.page.alarm_rows import by_seriousness, moment
from wam.monitor.page.archive import Archive, Forecast
from wam.monitor.page.series import Series, encoded, joined
from wam.monitor.snapshot import MOST_TRACES, TRACE_SECONDS, Snapshot

_NAMED_OF_EACH, _FEW = 3, 4


@dataclass(frozen=True)
class Wish:
    """What a viewer asks to see."""

    span: float = TRACE_SECONDS
    end: float | None = None
    """None follows the latest frame."""
    channels: tuple[str, ...] = ()
    """Empty for the usual ones."""
    alarm: int | None = None
    """The alarm whose channels are drawn if none are given."""


def traces_of(wish: Wish, snapshot: Snapshot, monitor: Monitor, archive: Archive) -> dict[str, Any]:
    end = max(snapshot.time, archive.first_time + wish.span) if wish.end is None else wish.end
    start = end - wish.span
    names = _names(wish, snapshot, monitor, archive, start)
    stretches, forecasts = archive.read(list(map(monitor.stream_name, names)), start, end)
    if end > snapshot.time - TRACE_SECONDS:
        forecasts.append(Forecast.of(monitor.snapshot(names)))
    alarms = [alarm for alarm in snapshot.alarms if start <= alarm.time <= end]
    bad = snapshot.bad_channels if wish.end is None else ()
    panels = []
    for name in names:
        own = monitor.stream_name(name)
        marks = [a.time for a in alarms if a.kind != "data" or not a.channels or {name, own} & {*a.channels}]
        panel = _panel(name, own, stretches, forecasts, start, end)
        panels.append(panel | {"name": name, "alarms": marks, "bad": name in bad or own in bad})
    error = joined(((forecast.times, forecast.residual) for forecast in forecasts), start, end)
    return {
        "window": [start, end],
        "caption": f"From {moment(start, monitor.timestamp(start))} to {moment(end, monitor.timestamp(end))}",
        "panels": panels,
        "residual": {
            "samples": encoded(error),
            "alarms": [a.time for a in alarms if a.kind == "disturbance"],
        },
    }


def _names(wish: Wish, snapshot: Snapshot, monitor: Monitor, archive: Archive, start: float) -> list[str]:
    """The channels to draw. While a viewer follows the stream, those of present alarms come before all others."""
    usual = [trace.name for trace in snapshot.traces] or [c.name for c in archive.channels[:MOST_TRACES]]
    by_model = {monitor.stream_name(name): name for name in usual}

    def named_by(alarm: Alarm) -> list[str]:
        return [by_model.get(name, name) for name in alarm.channels]

    if not wish.channels and (alarm := next((a for a in snapshot.alarms if a.id == wish.alarm), None)):
        own = named_by(alarm)[:MOST_TRACES]
        return [*dict.fromkeys(own + usual)][: max(len(own), _FEW)]
    present = [
        alarm
        for alarm in (by_seriousness(snapshot.alarms) if wish.end is None else ())
        if alarm.state != "cleared" or (alarm.kind != "data" and alarm.time >= start and not wish.channels)
    ]
    grid = [name for a in present if a.kind != "data" for name in named_by(a)[:_NAMED_OF_EACH]]
    data = [name for a in present if a.kind == "data" and not wish.channels for name in named_by(a)[:1]]
    wanted = wish.channels or usual
    drawn = [*dict.fromkeys([*grid, *data[:_NAMED_OF_EACH], *wanted])][:MOST_TRACES]
    # A few charts are all in sight, so they keep their places.
    return [*dict.fromkeys([*wanted, *drawn])] if len(drawn) <= _FEW else drawn


def _panel(
    name: str, own: str, stretches: Sequence[Stretch], forecasts: Sequence[Forecast], start: float, end: float
) -> dict[str, Any]:
    """A channel's frames and prediction. One that a model converts is in the model's units while those are kept."""
    held = [(s, row) for s in stretches for row, channel in enumerate(s.channels) if channel.name == own]
    frames = joined(((stretch.times, stretch.values[row]) for stretch, row in held), start, end)
    title, unit = own, held[-1][0].channels[held[-1][1]].unit if held else ""
    traces = [(f.times, trace) for f in forecasts for trace in f.traces if trace.name == name]
    measured = joined(((times, trace.measured) for times, trace in traces), start, end)
    predicted = joined(((times, trace.predicted) for times, trace in traces), start, end)
    if traces and (name != own or traces[-1][1].unit != unit or not _agree(measured, frames)):
        missing = len(frames[0]) and (not len(measured[0]) or measured[0][0] > frames[0][0] + 1)
        if missing:
            predicted = joined((), start, end)
        else:
            title, unit, frames = name, traces[-1][1].unit, measured
    return {
        "title": title,
        "unit": unit,
        "samples": encoded(frames),
        "predicted": encoded(predicted),
        "empty": not np.isfinite(frames[1]).any(),
    }


def _agree(samples: Series, frames: Series) -> bool:
    """Whether the monitor's samples could be averages of these frames, and so were not scaled or shifted."""
    ours, theirs = (values[np.isfinite(values)] for _, values in (samples, frames))
    if not len(ours) or not len(theirs):
        return not len(ours)
    slack = 1e-6 * np.abs(theirs).max()
    return bool(theirs.min() - slack <= np.median(ours) <= theirs.max() + slack)
