"""Follows a sustained oscillation in some channels, and keeps its alarm up to date."""

from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wam.core.arrays import Floats, Ints
from wam.core.mode import SAME_FREQUENCY
from wam.modes import Oscillation, SustainedDetector
from wam.monitor.alarms import Alarm, AlarmBook, two_digits
from wam.monitor.detectors import BRIDGED, Tick
from wam.monitor.watched import Watched

_TREND, _TREND_SECONDS = 1.1, 20
_TELL_EVERY_SECONDS = 30
_LONGEST_GAP = 3000
"""More missing samples than this fill every window that the detector remembers."""
_NOISY = 0.05
"""A magnitude that usually moves by this share in a sample is the noise of a dead line."""


@dataclass
class _Swing:
    id: int
    start: float
    told: Alarm
    largest: Oscillation
    amplitudes: deque[float] = field(default_factory=lambda: deque(maxlen=_TREND_SECONDS + 1))


class Swings:
    """With `relative`, amplitudes are shares of each channel's level, so that kilovolts and per unit compare."""

    def __init__(
        self, watched: Watched, channels: Ints, rate_hz: float, book: AlarmBook, relative: bool = False
    ) -> None:
        self._watched, self._channels, self._book, self._relative = watched, channels, book, relative
        self._detector = SustainedDetector([watched.names[c] for c in channels], rate_hz)
        self._waiting: list[Floats] = []
        self._next = 0
        self._last = np.full(len(channels), np.nan)
        self._held, self._noise = np.zeros((2, len(channels)))
        self._swing: _Swing | None = None

    @property
    def stands(self) -> bool:
        return self._swing is not None

    def follows(self, found: Oscillation) -> bool:
        """Whether the standing alarm is for this frequency, or for one of which it is a harmonic."""
        ratio = found.frequency_hz / self._swing.largest.frequency_hz if self._swing else 0
        return abs(ratio / max(round(ratio), 1) - 1) < SAME_FREQUENCY

    def add(self, tick: Tick) -> None:
        lost, self._next = min(tick.number - self._next, _LONGEST_GAP), tick.number + 1
        self._waiting += [self._last * np.nan] * lost if lost else []
        self._waiting.append(tick.values[self._channels])

    def look(self, now: float) -> Oscillation | None:
        """Read the waiting samples, clear an alarm that has ended, and return the line that goes on."""
        block, self._waiting = np.array(self._waiting), []
        if not block.size:
            return None
        self._bridge(block)
        if self._relative:
            block = np.log(np.where(block > 0, block, np.nan))
            steps = np.nan_to_num(np.abs(np.diff(block, axis=0))).sum(axis=0) / len(block)
            self._noise += (steps - self._noise) / _TREND_SECONDS
            block[:, self._noise > _NOISY] = np.nan
        self._detector.feed(block)
        found, swing = self._detector.present, self._swing
        del self._detector.oscillations[:-1]
        if swing and not (found and found.start == swing.start):
            self.finish(now)
        return found

    def _bridge(self, block: Floats) -> None:
        """Hold each channel's last value over a short loss."""
        if np.isfinite(block).all():
            self._last, self._held[:] = block[-1].copy(), 0
            return
        for row in block:
            missing = np.isnan(row)
            self._held = (self._held + 1) * missing
            np.copyto(row, self._last, where=missing & (self._held <= BRIDGED))
            self._last = row.copy()

    def finish(self, now: float) -> None:
        if swing := self._swing:
            hz, size, unit = swing.largest.frequency_hz, swing.largest.amplitude, swing.told.unit
            message = f"The oscillation at {hz:.2f} Hz has ended. It reached {_sized(size, unit)}."
            self._book.clear(
                swing.id,
                now,
                message=message,
                size=size,
                frequency_hz=hz,
                channels=(swing.largest.channel,),
                trend=None,
            )
            self._swing = None

    def report(self, now: float, found: Oscillation) -> None:
        """Raise the alarm for a line, or update it."""
        swing, unit = self._swing, self._watched.unit(self._watched.names.index(found.channel))
        if self._relative:
            found, unit = replace(found, amplitude=100 * found.amplitude), "%"
        earlier = swing.amplitudes[0] if swing and len(swing.amplitudes) > _TREND_SECONDS else found.amplitude
        change = found.amplitude / earlier
        trend = "growing" if change > _TREND else "decaying" if change < 1 / _TREND else "steady"
        course = f", {trend}" * (trend != "steady")
        where = f"strongest at {found.channel} ({_sized(found.amplitude, unit)}{course})"
        message = f"A sustained oscillation at {found.frequency_hz:.2f} Hz, {where}."
        facts: dict[str, Any] = {
            "channels": (found.channel,),
            "frequency_hz": found.frequency_hz,
            "unit": unit,
        }
        facts |= {"message": message, "size": found.amplitude, "trend": trend}
        if swing is None:
            if number := self._book.take_over(found.frequency_hz):
                self._book.update(number, now, **facts)
            else:
                number = self._book.raise_(Alarm(now, "oscillation", "sustained", **facts))
            self._swing = swing = _Swing(number, found.start, self._book[number], found)
        else:
            told = swing.told
            doubled = not 0.5 < found.amplitude / (told.size or 1) < 2
            tell = doubled or (
                trend != told.trend and now >= (told.changed or told.time) + _TELL_EVERY_SECONDS
            )
            self._book.update(swing.id, now, tell, **facts)
            swing.told = self._book[swing.id] if tell else told
        swing.largest = max(swing.largest, found, key=lambda seen: seen.amplitude)
        swing.amplitudes.append(found.amplitude)


def _sized(amplitude: float, unit: str | None) -> str:
    return f"±{two_digits(amplitude):g} {unit or ''}".strip().replace(" %", "%")
