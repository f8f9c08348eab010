"""Tracks the modes, and raises the alarms for sustained and for poorly damped oscillations."""

from collections import deque
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import WamError
from wam.core.mode import SAME_FREQUENCY
from wam.modes import EstimatedMode, Oscillation, SustainedDetector, measure_modes
from wam.modes.sustained import WINDOW_SECONDS
from wam.monitor.alarms import Alarm, AlarmBook
from wam.monitor.detectors import Tick
from wam.monitor.detectors.disturbances import Disturbances
from wam.monitor.snapshot import MOST_MODE_READINGS, ModeReading
from wam.monitor.watched import Watched
from wam.recording import Channel, Recording

_SHORTEST_SECONDS, _WINDOW_SECONDS = 60, 300
_EVERY_SECONDS = 30
_DUE_AFTER_SECONDS = 2
"""Modes are estimated in the background, and read this much later in stream time, so that runs repeat."""
_AFTER_EVENT_SECONDS = 10
_LOW_IN_A_ROW, _GOOD_IN_A_ROW = 2, 5
"""Successive estimates share most of their data. Five of them span the window once."""
_TREND, _TREND_SECONDS = 1.1, 20
_SWELL = 4.0
"""Load noise swells a mode to this many times its RMS amplitude with a chance of e⁻¹⁶. Less is the alarm on its
damping over again."""
_LEAST_HZ = 5e-4
"""A smaller line is under a PMU's resolution of 1 mHz from peak to peak."""


@dataclass
class _Swing:
    id: int
    start: float
    told: Alarm
    largest: Oscillation
    amplitudes: deque[float] = field(default_factory=lambda: deque(maxlen=_TREND_SECONDS + 1))


class OscillationDetector:
    def __init__(
        self, watched: Watched, rate_hz: float, damping_limit: float, disturbances: Disturbances, book: AlarmBook,
        worker: Executor,
    ) -> None:  # fmt: skip
        self._watched, self._disturbances, self._book = watched, disturbances, book
        channels = watched.channels[watched.outputs]
        self._channels = tuple(Channel(c.name, c.unit, "output", c.kind) for c in channels)
        self._rate, self._limit, self._worker = rate_hz, damping_limit, worker
        self._second = max(1, round(rate_hz))
        self._detector = SustainedDetector([c.name for c in channels], rate_hz)
        self._ring = np.full((_WINDOW_SECONDS * self._second, len(channels)), np.nan)
        self._count = self._fed = self._usable_from = 0
        self._running: tuple[int, float, Future[tuple[EstimatedMode, ...]]] | None = None
        self._swing: _Swing | None = None
        self._low: list[tuple[float, int]] = []
        """The frequency of each poorly damped mode, and how many estimates in a row have found it so."""
        self._poorly_damped: dict[int, int] = {}
        """For each standing alarm on damping, how many estimates in a row have not borne it out."""
        self._usual: dict[float, float] = {}
        """The usual amplitude, in hertz, of each mode that was found poorly damped."""
        self.modes: tuple[ModeReading, ...] = ()
        self.history: deque[ModeReading] = deque(maxlen=MOST_MODE_READINGS)

    def step(self, tick: Tick) -> None:
        now, size = tick.now, len(self._ring)
        if tick.number > self._count:
            self._ring[np.arange(max(self._count, tick.number - size), tick.number) % size] = np.nan
        self._ring[tick.number % size], self._count = tick.values[self._watched.outputs], tick.number + 1
        if now == self._disturbances.latest:  # It may have changed the grid's modes.
            self._usable_from = self._count + _AFTER_EVENT_SECONDS * self._second
        if tick.number % self._second:
            return
        self._sustained(now)
        if self._running and self._count >= self._running[0]:
            self.collect(now)
        rows = min(self._count - self._usable_from, size)
        every = _EVERY_SECONDS * self._second * (1 + (rows == size))
        if tick.number % every == 0 and rows >= _SHORTEST_SECONDS * self._second:
            window = Recording(self._latest(rows), self._channels, self._rate)
            due = self._count + _DUE_AFTER_SECONDS * self._second
            self._running = due, now, self._worker.submit(_estimate, window)

    def finish(self, now: float) -> None:
        for number in (*self._poorly_damped, *([self._swing.id] if self._swing else [])):
            self._book.clear(number, now)

    def collect(self, now: float) -> None:
        """Wait for the running mode estimate, if there is one, and keep the alarms on damping up to date."""
        if self._running is None:
            return
        (_, time, future), self._running = self._running, None
        self.modes = tuple(
            ModeReading(time, m.frequency_hz, m.damping_ratio, m.damping_interval, m.strongest)
            for m in future.result()
        )
        self.history.extend(self.modes)
        low, book = [], self._book
        self._poorly_damped = {number: missed + 1 for number, missed in self._poorly_damped.items()}
        for mode in self.modes:
            hz = mode.frequency_hz
            # A recorder's own faint lines look undamped too.
            if (
                not mode.damping_ratio < self._limit
                or (usual := self._usual_hertz(mode.strongest, hz)) < _LEAST_HZ
            ):
                continue
            self._usual = {f: size for f, size in self._usual.items() if not _same(hz, f)} | {hz: usual}
            message = (
                f"The mode at {hz:.2f} Hz has {mode.damping_ratio:.1%} damping, under the limit of "
                f"{self._limit:.1%}. It is strongest at {mode.strongest}."
            )
            facts: dict[str, Any] = {
                "channels": (mode.strongest,),
                "frequency_hz": hz,
                "damping_ratio": mode.damping_ratio,
            }
            if number := next((n for n in self._poorly_damped if _same(hz, book[n].frequency_hz or 1)), 0):
                self._poorly_damped[number] = 0
                book.update(number, now, False, message=message, **facts)
            elif mode.damping_interval and mode.damping_interval[1] < self._limit:
                low.append((hz, 1 + max((n for other, n in self._low if _same(hz, other)), default=0)))
                if low[-1][1] >= _LOW_IN_A_ROW:
                    self._poorly_damped[
                        book.raise_(Alarm(now, "oscillation", "damping", message, **facts))
                    ] = 0
        self._low = low
        for number in [n for n, missed in self._poorly_damped.items() if missed >= _GOOD_IN_A_ROW]:
            del self._poorly_damped[number]
            book.clear(number, now)

    def _usual_hertz(self, name: str, hz: float) -> float:
        """A channel's RMS amplitude near a frequency over the window. NaN unless the channel is a frequency."""
        channel = self._watched.names.index(name)
        samples = self._latest(min(self._count, len(self._ring)))[:, channel - self._watched.inputs]
        steps = np.nan_to_num(np.diff(samples))
        near = np.abs(np.fft.rfftfreq(len(steps), 1 / self._rate) / hz - 1) < SAME_FREQUENCY
        amplitude = np.linalg.norm(np.fft.rfft(steps)[near]) / len(steps) / np.sin(np.pi * hz / self._rate)
        return float(amplitude * self._watched.hertz[channel])

    def _sustained(self, now: float) -> None:
        self._detector.feed(self._latest(min(self._count - self._fed, len(self._ring))))
        self._fed, found, swing = self._count, self._detector.present, self._swing
        del self._detector.oscillations[:-1]
        if swing and not (found and found.start == swing.start):
            largest = f"±{_two_digits(swing.largest.amplitude)} {swing.told.unit}".strip()
            message = (
                f"The oscillation at {swing.largest.frequency_hz:.2f} Hz has ended. It reached {largest}."
            )
            self._book.clear(
                swing.id,
                now,
                message=message,
                size=swing.largest.amplitude,
                frequency_hz=swing.largest.frequency_hz,
                channels=(swing.largest.channel,),
                trend=None,
            )
            self._swing = swing = None
        if found is None:
            return
        channel = self._watched.names.index(found.channel)
        hertz = found.amplitude * self._watched.hertz[channel]
        near = 2 / WINDOW_SECONDS if self._poorly_damped else 0  # The width of a line in the window
        usual = (size for hz, size in self._usual.items() if abs(hz - found.frequency_hz) < near)
        if swing is None and hertz < max(_LEAST_HZ, _SWELL * max(usual, default=0)):
            return
        self._usable_from = self._count  # A forced oscillation would pass for an undamped mode.
        earlier = swing.amplitudes[0] if swing and len(swing.amplitudes) > _TREND_SECONDS else found.amplitude
        change = found.amplitude / earlier
        trend = "growing" if change > _TREND else "decaying" if change < 1 / _TREND else "steady"
        unit = self._watched.unit(channel)
        size, course = f"±{_two_digits(found.amplitude)} {unit}".strip(), f", {trend}" * (trend != "steady")
        where = f"strongest at {found.channel} ({size}{course})"
        message = f"A sustained oscillation at {found.frequency_hz:.2f} Hz, {where}."
        facts: dict[str, Any] = {
            "channels": (found.channel,),
            "frequency_hz": found.frequency_hz,
            "unit": unit,
        }
        facts |= {"message": message, "size": found.amplitude, "trend": trend}
        if swing is None:
            number = self._book.raise_(Alarm(now, "oscillation", "sustained", **facts))
            self._swing = swing = _Swing(number, found.start, self._book[number], found)
        else:
            told = swing.told
            doubled = not 0.5 < found.amplitude / (told.size or 1) < 2
            tell = doubled or (trend != told.trend and now >= (told.changed or told.time) + _EVERY_SECONDS)
            self._book.update(swing.id, now, tell, **facts)
            swing.told = self._book[swing.id] if tell else told
        swing.largest = max(swing.largest, found, key=lambda seen: seen.amplitude)
        swing.amplitudes.append(found.amplitude)

    def _latest(self, rows: int) -> Floats:
        return self._ring.take(np.arange(self._count - rows, self._count), axis=0, mode="wrap")


def _two_digits(size: float) -> str:
    return f"{float(f'{size:.2g}'):g}"


def _same(hz: float, other: float) -> bool:
    return abs(hz / other - 1) < SAME_FREQUENCY


def _estimate(window: Recording) -> tuple[EstimatedMode, ...]:
    """Estimate the modes.

    Probing is treated as noise, which is thirty times quicker than fitting its response.
    """
    try:
        return measure_modes(window, every_output=True, window=0).modes
    except WamError:  # Too many gaps, or nothing moves.
        return ()
