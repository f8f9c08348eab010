"""Places frames on an even time grid, and tells lost frames from a wrong clock, using only the past."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from wam.core.arrays import Floats

_LONGEST_GAP_SECONDS = 86_400.0
"""A longer step forward means that the clock was set, and is not a gap."""
_FARTHEST = 2.0**52


class FrameRun(NamedTuple):
    """Consecutive frames. The first is at position `slot` of the time grid."""

    slot: int
    values: Floats


class TimingFault(NamedTuple):
    slot: int
    cause: Literal["dropout", "clock"]
    lost: int = 0
    """How many frames are missing."""


class FrameClock:
    """Gives each frame its slot. A frame that is out of step waits for the next to confirm its timestamp."""

    def __init__(self, rate_hz: float) -> None:
        self._rate, self._origin = rate_hz, math.nan
        self._last = -1
        self._waiting: tuple[float, Floats] | None = None

    @property
    def latest(self) -> float:
        """The timestamp of the last frame that was placed."""
        return self._origin

    def place(self, times: Floats, values: Floats) -> Iterator[FrameRun | TimingFault]:
        breaks = (
            np.flatnonzero(~(np.abs(np.diff(times) * self._rate - 1) < 0.5)) + 1 if len(times) > 1 else ()
        )
        row = 0
        for stop in (*breaks, len(times)):
            while row < stop:
                time = float(times[row])
                if not abs(time) < _FARTHEST:
                    yield TimingFault(self._last + 1, "clock")
                    row += 1
                    continue
                if math.isnan(self._origin):
                    self._origin = time
                yield from self._settle(time)
                if self._slot(time) == self._last + 1:
                    yield self._accept(self._last + 1, float(times[stop - 1]), values[row:stop])
                    row = stop
                else:
                    self._waiting = time, values[row : row + 1].copy()
                    row += 1

    def _slot(self, time: float) -> int:
        """Count slots from the last good frame, so that a slightly wrong rate never adds up to a fault."""
        return max(self._last, 0) + round((time - self._origin) * self._rate)

    def _accept(self, slot: int, last_time: float, values: Floats) -> FrameRun:
        self._origin, self._last = last_time, slot + len(values) - 1
        return FrameRun(slot, values)

    def _settle(self, following: float) -> Iterator[FrameRun | TimingFault]:
        if self._waiting is None:
            return
        (time, values), self._waiting = self._waiting, None
        slot, then = self._slot(time), self._slot(following)
        if 0 < slot - self._last < _LONGEST_GAP_SECONDS * self._rate and then > slot:
            yield TimingFault(self._last + 1, "dropout", slot - self._last - 1)
            yield self._accept(slot, time, values)
            return
        yield TimingFault(self._last + 1, "clock")
        if then == slot + 1 and then != self._last + 1:  # The clock was set. An empty slot marks the break.
            yield self._accept(self._last + 2, time, values)
