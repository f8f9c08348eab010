"""The link that brings PMU frames to a controller, and what the output does while frames are lost."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

SAME_INSTANT = 1e-6
"""In seconds. It is the resolution of a PMU's time stamp, and far above the rounding of a sum of steps."""
HOLD = 0.1
"""The seconds for which an output outlives its frame. At 1 Hz it is then 36° late, and still damps."""
FADE = 0.25
"""The seconds in which a stale output then falls to zero: a quarter of a cycle at 1 Hz."""
RETURN = 1.0
"""The seconds in which the output comes back. Over a whole cycle, the ramp itself starts no swing."""
_STREAM = 4
"""The number of the random stream, which keeps the losses independent of the probing and the noise."""


@dataclass(frozen=True)
class PmuLink:
    """How frames reach the controllers. With no delay or frame rate, each controller has its own."""

    delay: float | None = None
    frame_rate: float | None = None
    lost_frames: float = 0.0
    losses: tuple[tuple[float, float], ...] = ()
    """The start and the end of each stretch of time whose frames are all lost."""
    seed: int = 0

    def arrivals(self, rate: float) -> Iterator[bool]:
        """Whether each frame in turn arrives."""
        random = np.random.default_rng([self.seed, _STREAM])
        for number in count():
            stamp = number / rate + SAME_INSTANT
            is_dropped = self.lost_frames and random.random() < self.lost_frames
            yield not is_dropped and not any(start <= stamp < end for start, end in self.losses)


class Fader:
    """Holds an output over a few lost frames, fades it out over more, and fades it in when they return."""

    def __init__(self, units: int, rate: float) -> None:
        self._period = 1 / rate
        self._live = self._stale = self._output = [0.0] * units
        self._live_share, self._stale_share, self._missed = 1.0, 0.0, 0

    def output(self, asked: list[float] | None) -> list[float]:
        """The output for the next frame, given what the controller asks for, or None if the frame is lost."""
        if asked is not None:
            self._live, self._missed = asked, 0
            self._live_share = min(self._live_share + self._period / RETURN, 1.0)
        else:
            self._missed += 1
            if self._live_share and self._missed * self._period > HOLD + SAME_INSTANT:
                self._stale, self._stale_share, self._live_share = self._output, 1.0, 0.0
        # The stale share falls faster than the live one rises, so their sum keeps within the limit.
        self._stale_share = max(self._stale_share - self._period / FADE, 0.0)
        self._output = [
            self._live_share * live + self._stale_share * stale
            for live, stale in zip(self._live, self._stale, strict=True)
        ]
        return self._output
