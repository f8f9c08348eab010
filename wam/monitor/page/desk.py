"""Where the page meets a running monitor: it answers each viewer's questions, and takes acknowledgements."""

import math
import secrets
from dataclasses import replace
from time import monotonic
from typing import Any

from wam.monitor.monitor import Monitor
from wam.monitor.page.archive import Archive
from wam.monitor.page.traces import Wish, traces_of
from wam.monitor.page.view import view_of
from wam.monitor.snapshot import Snapshot

_FRESH_SECONDS, _MOVING_SECONDS = 0.5, 3.0
_STALLED_SECONDS, _STALLED_FRAMES = 60.0, 5
"""The monitor raises the alarm for a silent stream. This longer wait is for a monitor that is itself held up."""


class Desk:
    """Give `attach` to `run_monitor` as `on_start`. All else is for the server's one thread."""

    def __init__(self) -> None:
        self.run = secrets.token_hex(8)
        """Tells this run from an earlier one at the same address, whose alarms had the same numbers."""
        self._attached: tuple[Monitor, Archive] | None = None
        self._snapshot, self._taken, self._moved = Snapshot(), -math.inf, -math.inf
        self._still_since = monotonic()
        self._view: dict[str, Any] = {}
        self._traces: dict[Wish, dict[str, Any]] = {}

    def attach(self, monitor: Monitor) -> None:
        archive = Archive(monitor)
        monitor.listeners.append(archive)
        self._attached = monitor, archive

    def view(self, wish: Wish | None) -> dict[str, Any]:
        """The state, and the traces if any are wished for. Viewers share what was made in the last half second."""
        if monotonic() - self._taken >= _FRESH_SECONDS:
            self._refresh()
        if wish is None or not self._attached:
            return self._view
        if wish not in self._traces:
            self._traces[wish] = traces_of(wish, self._snapshot, *self._attached)
        return self._view | {"traces": self._traces[wish]}

    def channels(self) -> list[str]:
        """Every name that can be drawn: a model's own, and then the stream's."""
        stream = [channel.name for channel in self._attached[1].channels] if self._attached else []
        known = set(stream)
        return [name for name in self._snapshot.watched if name not in known] + stream

    def acknowledge(self, run: str, number: int) -> bool:
        self._taken = -math.inf
        return bool(self._attached and run == self.run and self._attached[0].acknowledge(number))

    def _refresh(self) -> None:
        old, now = self._snapshot, monotonic()
        new = self._attached[0].snapshot() if self._attached else old
        if (new.time, new.health.get("frames", 0)) != (old.time, old.health.get("frames", 0)):
            # After a time with no viewer, the frames may have come at any moment of it.
            self._still_since, self._moved = now, self._taken
        self._snapshot, self._taken, self._traces = new, now, {}
        silences = [alarm for alarm in new.alarms if alarm.cause == "silence" and alarm.state != "cleared"]
        if silences and now - self._moved < _MOVING_SECONDS:
            # Frames are back, and the monitor will clear the alarm once it has a whole sample.
            alarms = tuple(replace(a, state="cleared") if a in silences else a for a in new.alarms)
            new, silences = replace(new, alarms=alarms), []
        patience = max(_STALLED_SECONDS, _STALLED_FRAMES / new.rate_hz) if new.rate_hz else math.inf
        self._view = view_of(new) | {
            "run": self.run,
            "silent": new.state != "ended" and (bool(silences) or now - self._still_since > patience),
            "first_time": self._attached[1].first_time if self._attached else 0.0,
            "recent_seconds": self._attached[1].recent_seconds if self._attached else 0.0,
        }
