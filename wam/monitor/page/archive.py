"""The page's history: the last minutes of every channel, and a clip around each alarm."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from wam.core.arrays import Flags, Floats
from wam.monitor.alarms import MOST_ALARMS, Alarm
from wam.monitor.frame_ring import FrameRing, Stretch
from wam.monitor.listener import Listener
from wam.monitor.monitor import Monitor
from wam.monitor.snapshot import MOST_TRACES, TRACE_SECONDS, Snapshot, Trace
from wam.recording import Channel

RECENT_SECONDS, RECENT_BYTES = 600.0, 64_000_000
BEFORE_SECONDS, AFTER_SECONDS = 30.0, 90.0
CLIP_BYTES, ALL_CLIPS_BYTES = 2_000_000, 64_000_000
_FORECAST_SECONDS, _SHORTEST_FORECAST_SECONDS = TRACE_SECONDS / 2, 5.0


@dataclass(frozen=True, eq=False)
class Forecast:
    """The predictions of a few channels and the prediction error, which the monitor itself soon forgets."""

    times: Floats
    residual: Floats
    traces: tuple[Trace, ...]

    @classmethod
    def of(cls, snapshot: Snapshot, after: float = -math.inf) -> Self:
        new = snapshot.times > after
        traces = (replace(t, measured=t.measured[new], predicted=t.predicted[new]) for t in snapshot.traces)
        return cls(snapshot.times[new], snapshot.residual[new], tuple(traces))

    @property
    def nbytes(self) -> int:
        return 2 * self.times.nbytes * (1 + len(self.traces))


@dataclass(eq=False)
class _Clip:
    alarm: Alarm
    frames: Stretch
    own: int
    """How many of the channels, from the first, are the last to be given up."""
    forecasts: list[Forecast]

    @property
    def nbytes(self) -> int:
        return self.frames.nbytes + sum(forecast.nbytes for forecast in self.forecasts)


class Archive(Listener):
    """Keeps at most `RECENT_BYTES` of recent frames and `ALL_CLIPS_BYTES` of clips. Any thread may read it.

    The monitor is never called while the archive's lock is held, since the monitor calls in with its own.
    """

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._lock = monitor, threading.Lock()
        self._ring = FrameRing((), 1.0, 0, 0)
        self._forecasts: deque[Forecast] = deque()
        self._forecast_at = -math.inf
        self._watched: tuple[str, ...] = ()
        self._waiting: dict[int, tuple[Alarm, list[str]]] = {}
        """The alarms whose clips are not yet complete, each with the stream's names for its channels."""
        self._clips: dict[int, _Clip] = {}
        self.first_time = monitor.time

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self._ring.channels

    @property
    def recent_seconds(self) -> float:
        """How far back every channel is kept."""
        return self._ring.seconds

    @property
    def nbytes(self) -> int:
        with self._lock:
            clips = sum(clip.nbytes for clip in self._clips.values())
            return self._ring.nbytes + clips + sum(forecast.nbytes for forecast in self._forecasts)

    def configured(self, channels: Sequence[Channel], rate_hz: float) -> None:
        self._cut(list(self._waiting))
        with self._lock:
            self._ring = FrameRing(channels, rate_hz, RECENT_SECONDS, RECENT_BYTES)

    def frames(self, times: Floats, values: Floats, flags: Flags) -> None:
        with self._lock:
            self._ring.add(times, values, flags)
        now = float(times[-1])
        # In a very wide stream the ring is short, and a clip must be cut before its start is overwritten.
        complete = now - min(AFTER_SECONDS, self._ring.seconds / 2)
        due = [number for number, (alarm, _) in self._waiting.items() if alarm.time <= complete]
        if now >= self._forecast_at + (_SHORTEST_FORECAST_SECONDS if due else _FORECAST_SECONDS):
            self._keep_forecast(now)
        self._cut(due[:1])  # One at a time, so that a burst of alarms does not hold up a frame.

    def alarm(self, alarm: Alarm) -> None:
        if clip := self._clips.get(alarm.id):
            clip.alarm = alarm
        elif alarm.state == "raised" or alarm.id in self._waiting:
            self._waiting[alarm.id] = alarm, list(map(self._monitor.stream_name, alarm.channels))

    def read(self, names: Sequence[str], start: float, end: float) -> tuple[list[Stretch], list[Forecast]]:
        """All that is kept of a time, in pieces that may overlap. Clips come with their other channels."""
        with self._lock:
            clips = [clip for clip in self._clips.values() if _overlaps(clip.frames.times, start, end)]
            forecasts = dict.fromkeys([*(f for clip in clips for f in clip.forecasts), *self._forecasts])
            return (
                [*(clip.frames for clip in clips), self._ring.read(names, start, end)],
                [forecast for forecast in forecasts if _overlaps(forecast.times, start, end)],
            )

    def _keep_forecast(self, now: float) -> None:
        self._watched = self._monitor.snapshot(()).watched
        alarms = sorted((alarm for alarm, _ in self._waiting.values()), key=lambda a: a.kind == "data")
        named = (name for alarm in alarms for name in alarm.channels[:MOST_TRACES] if name in self._watched)
        snapshot = self._monitor.snapshot(_distinct(named, self._watched)[:MOST_TRACES])
        forecast = Forecast.of(snapshot, self._forecasts[-1].times[-1] if self._forecasts else -math.inf)
        self._forecast_at = now
        if len(forecast.times):
            with self._lock:
                self._forecasts.append(forecast)
                while self._forecasts[0].times[-1] < forecast.times[-1] - RECENT_SECONDS:
                    self._forecasts.popleft()

    def _cut(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            (alarm, named), ring = self._waiting.pop(number), self._ring
            start, end = alarm.time - BEFORE_SECONDS, alarm.time + AFTER_SECONDS
            usual = [self._monitor.stream_name(name) for name in self._watched[:MOST_TRACES]]
            own = len(named[:MOST_TRACES] or usual)
            fit = int(CLIP_BYTES / (4 * ring.rate_hz * min(end - start, ring.seconds)))
            names = _distinct(named[:MOST_TRACES], usual, named, ring.columns)[: max(own, fit)]
            forecasts = [forecast for forecast in self._forecasts if _overlaps(forecast.times, start, end)]
            clip = _Clip(alarm, ring.read(names, start, end), own, forecasts)
            with self._lock:
                self._clips[number] = clip
                self._make_room()

    def _make_room(self) -> None:
        """Give up the other channels of clips before any clip, and bad data before any grid event."""
        clips = sorted(self._clips.values(), key=lambda c: (c.alarm.state != "cleared", c.alarm.id))
        data, grid = ([c for c in clips if (c.alarm.kind == "data") == wanted] for wanted in (True, False))
        excess = sum(clip.nbytes for clip in clips) - ALL_CLIPS_BYTES
        for clip in (*data, *grid):
            if excess > 0 and len(clip.frames.channels) > clip.own:
                whole, clip.frames = clip.frames, clip.frames.first(clip.own)
                excess -= whole.nbytes - clip.frames.nbytes
        for clip in (*data, *grid):
            if excess > 0 or len(self._clips) > MOST_ALARMS:
                excess -= self._clips.pop(clip.alarm.id).nbytes


def _overlaps(times: Floats, start: float, end: float) -> bool:
    return bool(len(times) and times[0] <= end and times[-1] >= start)


def _distinct(*groups: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for group in groups for name in group))
