"""Alarms as the banner and the list show them."""

from collections.abc import Iterable
from typing import Any

from wam.monitor.alarms import Alarm

_KINDS = {"disturbance": "▲ Disturbance", "oscillation": "◆ Oscillation", "data": "■ Bad data"}


def moment(time: float, timestamp: str | None) -> str:
    """A time in seconds, after its date and time if it has them."""
    if timestamp is None:
        return f"{time:,.1f} s"
    zone = timestamp[23:].replace("+00:00", "UTC")
    return f"{timestamp[:21].replace('T', ' ')} {zone}".strip() + f" ({time:,.1f} s)"


def by_seriousness(alarms: Iterable[Alarm]) -> list[Alarm]:
    """Standing alarms, most serious first, and then the cleared ones, newest first."""

    def rank(alarm: Alarm) -> tuple[int, ...]:
        if alarm.state == "cleared":
            return (1, -alarm.id)
        if alarm.kind == "data":
            level = 4 if alarm.channels else 3  # A fault of the whole stream comes before one of a PMU.
        elif alarm.kind == "oscillation":
            level = 0 if alarm.trend == "growing" else 2
        else:
            level = 2 if alarm.confirmed is False else 1
        return (0, level, alarm.acknowledged, -alarm.id)

    return sorted(alarms, key=rank)


def alarm_row(alarm: Alarm, now: float) -> dict[str, Any]:
    stands = alarm.state != "cleared"
    lasted = _length(max((now if stands or alarm.changed is None else alarm.changed) - alarm.time, 0))
    facts = ["unconfirmed"] * (alarm.confirmed is False)
    if alarm.size is not None:
        size = f"±{alarm.size:.2g}" if alarm.kind == "oscillation" else f"{alarm.size:+.2g}"
        facts.append(f"{size} {alarm.unit or ''}".strip())
    if alarm.trend and stands:
        facts.append(alarm.trend)
    return {
        "id": alarm.id,
        "kind": alarm.kind,
        "time": alarm.time,
        "title": _KINDS[alarm.kind],
        "facts": ", ".join(facts),
        "when": moment(alarm.time, alarm.timestamp),
        "life": f"standing for {lasted}" if stands else f"cleared after {lasted}",
        "message": alarm.message,
        "source": f"Source: {alarm.verdict}" if alarm.verdict else "",
        "stands": stands,
        "acknowledged": alarm.acknowledged,
    }


def _length(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
