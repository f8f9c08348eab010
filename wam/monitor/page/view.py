"""A snapshot as every viewer sees it: sentences and rows, ready for JSON."""

import math
from typing import Any

from wam.core.errors import listing
from wam.core.mode import SAME_FREQUENCY
from wam.monitor.page.alarm_rows import alarm_row, by_seriousness, moment
from wam.monitor.snapshot import ModeReading, Snapshot
from wam.plot.style import COLOURS, GREY

_MARKERS = {
    "circle": "●",
    "square": "■",
    "triangle": "▲",
    "diamond": "◆",
    "inverted_triangle": "▼",
    "plus": "✚",
}
_COUNTERS = {"bad_crcs": "Bad CRCs"}


def view_of(snapshot: Snapshot) -> dict[str, Any]:
    modes = sorted(filter(_is_finite, snapshot.modes), key=lambda mode: mode.frequency_hz)
    return {
        "source": snapshot.source,
        "state": snapshot.state,
        "time": snapshot.time,
        "clock": moment(snapshot.time, snapshot.timestamp),
        "calibration": snapshot.calibration,
        "predictor": snapshot.predictor,
        "stream": _stream_summary(snapshot),
        "alarms": [alarm_row(alarm, snapshot.time) for alarm in by_seriousness(snapshot.alarms)],
        "alarm_count": snapshot.alarm_count,
        "modes": [_mode_row(index, mode, snapshot.damping_limit) for index, mode in enumerate(modes)],
        "modes_time": f"from the data up to {modes[0].time:,.0f} s" if modes else "",
        "readings": _readings(snapshot.mode_history, modes),
        "damping_limit": 100 * snapshot.damping_limit,
        "health": [
            {
                "name": _COUNTERS.get(name, name.replace("_", " ").capitalize()),
                "count": f"{count:,}",
                "fault": bool(count) and name != "frames",
            }
            for name, count in snapshot.health.items()
        ],
        "bad_channels": listing(snapshot.bad_channels),
    }


def _stream_summary(snapshot: Snapshot) -> str:
    count = snapshot.channels
    return f"{count:,} channel{'s' * (count != 1)} at {snapshot.rate_hz:.4g} frames/s" if count else ""


def _is_finite(mode: ModeReading) -> bool:
    return math.isfinite(mode.frequency_hz + mode.damping_ratio)


def _style(index: int) -> tuple[str, str]:
    return COLOURS[index % len(COLOURS)], list(_MARKERS)[index % len(_MARKERS)]


def _mode_row(index: int, mode: ModeReading, limit: float) -> dict[str, Any]:
    colour, marker = _style(index)
    interval = mode.damping_interval
    return {
        "colour": colour,
        "symbol": _MARKERS[marker],
        "frequency": f"{mode.frequency_hz:.2f} Hz",
        "damping": f"{mode.damping_ratio:.1%}",
        "interval": f"{interval[0]:.1%} to {interval[1]:.1%}" if interval else "",
        "low": bool(mode.damping_ratio < limit),
        "strongest": mode.strongest,
    }


def _readings(history: tuple[ModeReading, ...], modes: list[ModeReading]) -> dict[str, list[Any]]:
    """The damping history.

    Each reading has its mode's colour and marker, or a grey cross if the mode has gone.
    """

    def style(reading: ModeReading) -> tuple[str, str]:
        distances = [abs(mode.frequency_hz - reading.frequency_hz) for mode in modes]
        nearest = min(distances, default=math.inf)
        is_present = nearest < SAME_FREQUENCY * reading.frequency_hz
        return _style(distances.index(nearest)) if is_present else (GREY, "x")

    readings = list(filter(_is_finite, history))
    styles = [style(reading) for reading in readings]
    return {
        "time": [reading.time for reading in readings],
        "percent": [100 * reading.damping_ratio for reading in readings],
        "hertz": [reading.frequency_hz for reading in readings],
        "colour": [colour for colour, _ in styles],
        "marker": [marker for _, marker in styles],
    }
