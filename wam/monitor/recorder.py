"""Saves all channels around each grid alarm, as they came."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from wam.core.arrays import Flags, Floats
from wam.core.errors import WamError
from wam.core.files import write_error
from wam.monitor.alarms import Alarm
from wam.monitor.event_folder import EventFolder
from wam.monitor.frame_ring import segments_of
from wam.monitor.listener import Listener
from wam.recording import Channel, Recording

BEFORE_SECONDS, AFTER_SECONDS = 60.0, 120.0
LONGEST_SECONDS, _MOST_VALUES = 600.0, 2**24
"""An event is held in memory, so one that is longer or larger than this (150 MB) goes on in another file."""
_LATE_SECONDS = 10.0
"""An alarm may be dated a little before the frame that raised it, so this much more is kept."""
_MOST_UNSAVED = 3
"""The events that wait in memory for a slow or failed disk."""
_RETRY_SECONDS = 10.0

_Piece = tuple[Floats, Floats, Flags]


@dataclass
class _Event:
    channels: tuple[Channel, ...]
    rate_hz: float
    alarms: list[Alarm]
    first: float
    last: float
    pieces: list[_Piece] = field(default_factory=list)
    values: int = 0


class Recorder(Listener):
    """Keeps the last minute's frames, and hands each finished event to a thread that writes it.

    Call `poll` between blocks. All methods belong to the monitor's thread.
    """

    def __init__(
        self, folder: EventFolder, source: str, is_live: bool, on_note: Callable[[str], object]
    ) -> None:
        self._folder, self._source, self._is_live, self._on_note = folder, source, is_live, on_note
        self._channels: tuple[Channel, ...] = ()
        self._rate, self._heard = 0.0, time.monotonic()
        self._recent: deque[_Piece] = deque()
        self._event: _Event | None = None
        self._unsaved: deque[_Event] = deque()
        self._writer = ThreadPoolExecutor(1, "wam-recorder")
        self._writing: Future[tuple[Path, list[Path], str]] | None = None
        """The writing of the first unsaved event."""
        self._failed = -math.inf
        self.files: list[Path] = []
        """The files of this run that the quota has left."""
        self.problem = ""
        """Why events cannot be saved, or nothing."""

    def configured(self, channels: Sequence[Channel], rate_hz: float) -> None:
        self._channels, self._rate = tuple(channels), rate_hz
        self._recent.clear()
        self._go_on()

    def frames(self, times: Floats, values: Floats, flags: Flags) -> None:
        piece, now, self._heard = (times.copy(), values.copy(), flags.copy()), times[-1], time.monotonic()
        self._recent.append(piece)
        while self._recent[0][0][-1] < now - BEFORE_SECONDS - _LATE_SECONDS:
            self._recent.popleft()
        if event := self._event:
            event.pieces.append(piece)
            event.values += values.size
            if now >= event.last:
                self._close()
            elif now - event.pieces[0][0][0] >= LONGEST_SECONDS or event.values >= _MOST_VALUES:
                self._go_on()

    def alarm(self, alarm: Alarm) -> None:
        if alarm.kind == "data" or alarm.state != "raised":
            return
        first, last = alarm.time - BEFORE_SECONDS, alarm.time + AFTER_SECONDS
        if event := self._event:
            event.alarms.append(alarm)
            event.last = max(event.last, last)
        else:
            pieces = [piece for piece in self._recent if piece[0][-1] >= first]
            size = sum(values.size for _, values, _ in pieces)
            self._event = _Event(self._channels, self._rate, [alarm], first, last, pieces, size)

    def poll(self) -> None:
        """Collect a finished write and start the next. End an event whose stream has stopped."""
        if self._event and self._is_live and time.monotonic() - self._heard > AFTER_SECONDS:
            self._close()
        if self._writing and self._writing.done():
            self._collect(self._writing)
        if self._unsaved and not self._writing and time.monotonic() - self._failed >= _RETRY_SECONDS:
            self._writing = self._writer.submit(self._save, self._unsaved[0])

    def finish(self) -> None:
        """Save what there is, with one more try for each event. It may be called twice."""
        self._close()
        if self._writing:
            self._collect(self._writing)
        while self._unsaved:
            if not self._collect(self._writer.submit(self._save, self._unsaved[0])):
                self._give_up(0)
        self._writer.shutdown()

    def _go_on(self) -> None:
        """End the file here, and begin another for the rest of its event."""
        if event := self._event:
            self._close()
            self._event = _Event(self._channels, self._rate, event.alarms[-1:], event.first, event.last)

    def _close(self) -> None:
        event, self._event = self._event, None
        if not event or not any(((t >= event.first) & (t <= event.last)).any() for t, _, _ in event.pieces):
            return
        self._unsaved.append(event)
        self.poll()
        while self._writing and not self._is_live and len(self._unsaved) > 1:  # A file can wait for the disk.
            wait([self._writing])
            self.poll()
        if len(self._unsaved) > _MOST_UNSAVED:
            self._give_up(1)  # The first may be being written.

    def _give_up(self, place: int) -> None:
        alarm = self._unsaved[place].alarms[0]
        del self._unsaved[place]
        self.problem = self.problem or f"Events come faster than {self._folder.path} takes them."
        self._on_note(f"The {alarm.kind} at {alarm.time:.1f} s was not saved. {self.problem}")

    def _collect(self, writing: Future[tuple[Path, list[Path], str]]) -> bool:
        """Wait for a write, and return whether it succeeded."""
        wait([writing])
        self._writing = None
        try:
            path, removed, note = writing.result()
        except (WamError, OSError, MemoryError) as error:
            cause = error if isinstance(error, OSError) else error.__cause__
            reason = write_error(self._folder.path, cause) if isinstance(cause, OSError) else error
            self.problem = f"Events cannot be saved. {str(reason) or 'There is too little memory.'}"
            self._failed = time.monotonic()
            return False
        self._unsaved.popleft()
        self.files = [file for file in self.files if file not in removed] + [path]
        self.problem = ""
        self._on_note(f"Saved {path}. {note}".strip())
        return True

    def _save(self, event: _Event) -> tuple[Path, list[Path], str]:
        path = self._folder.save(_recording(event, self._source), _stem(event.alarms[0]))
        return path, *self._folder.keep_quota(path)


def _stem(alarm: Alarm) -> str:
    """A name that sorts by time and suits any file system."""
    when = f"{alarm.time:09.1f}s"
    if alarm.timestamp:
        moment = datetime.fromisoformat(alarm.timestamp)
        when = f"{moment:%Y-%m-%dT%H%M%S}{'Z' * (moment.utcoffset() == timedelta(0))}"
    return f"{when}_{alarm.kind}_{alarm.id}"


def _recording(event: _Event, source: str) -> Recording:
    """The event's frames. With dates its time counts from the first frame, and otherwise it is the monitor's."""
    times, values, flags = (np.concatenate(part) for part in zip(*event.pieces, strict=True))
    rate, alarm = event.rate_hz, event.alarms[0]
    rows = slice(*times.searchsorted([event.first - 0.5 / rate, event.last + 0.5 / rate]))
    times, values, flags, zero = times[rows], values[rows], flags[rows], 0.0
    origin: dict[str, Any] = {"recorded_from": source}
    with suppress(OverflowError):  # A wrong clock may be at the end of the calendar.
        if alarm.timestamp:
            start = datetime.fromisoformat(alarm.timestamp) + timedelta(seconds=times[0] - alarm.time)
            origin["start"], zero = start.isoformat(), float(times[0])
    origin["alarms"] = [
        {"time": round(a.time - zero, 4), "kind": a.kind, "message": a.message} for a in event.alarms
    ]
    segments = segments_of(times, rate, zero)
    return Recording(values, event.channels, rate, segments, origin, flags=flags if flags.any() else None)
