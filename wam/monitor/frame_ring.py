"""The latest frames of one configuration of a stream, in a fixed amount of memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wam.core.arrays import Flags, Floats
from wam.recording import Channel, Quality, Segment

_NO_MEASUREMENT = Quality.MISSING | Quality.DROPOUT | Quality.BAD_STATUS | Quality.NO_VOLTAGE
"""These are drawn as gaps. A spike or a frozen value is drawn as it came, so that its alarm can be judged."""


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some channels over some time, with a row of `values` for each channel."""

    times: Floats
    channels: tuple[Channel, ...]
    values: NDArray[np.float32]

    @property
    def nbytes(self) -> int:
        return self.times.nbytes + self.values.nbytes

    def first(self, count: int) -> Self:
        """A copy with only the first channels."""
        return type(self)(self.times, self.channels[:count], self.values[:count].copy())


class FrameRing:
    """Holds this many seconds of every channel, or as much as fits in this many bytes.

    A value with any of the flags in `gaps` is kept as NaN.
    """

    def __init__(
        self,
        channels: Sequence[Channel],
        rate_hz: float,
        seconds: float,
        nbytes: int,
        gaps: Quality = _NO_MEASUREMENT,
    ) -> None:
        self.channels, self.rate_hz, self._gaps = tuple(channels), rate_hz, np.uint8(gaps)
        self.columns = {channel.name: column for column, channel in enumerate(channels)}
        rows = max(2, min(round(seconds * rate_hz), nbytes // (8 + 4 * len(channels))))
        self._times, self._values = np.empty(rows), np.empty((rows, len(channels)), np.float32)
        self._count = 0
        self.seconds = rows / rate_hz

    @property
    def nbytes(self) -> int:
        return self._times.nbytes + self._values.nbytes

    def add(self, times: Floats, values: Floats, flags: Flags) -> None:
        if flags.any():
            values = np.where(flags & self._gaps, np.nan, values)
        rows = np.arange(self._count, self._count + len(times)) % len(self._times)
        with np.errstate(over="ignore"):
            self._times[rows], self._values[rows] = times, values
        self._count += len(times)

    def read(self, names: Sequence[str], start: float, end: float) -> Stretch:
        """Copy those of the named channels that it has, with a frame to spare at each end."""
        size, spare = len(self._times), 1 / self.rate_hz
        rows = np.arange(max(0, self._count - size), self._count) % size
        rows = rows[slice(*np.searchsorted(self._times[rows], [start - spare, end + spare]))]
        columns = np.array([self.columns[name] for name in names if name in self.columns], np.intp)
        channels = tuple(self.channels[column] for column in columns)
        is_all = channels == self.channels  # Whole rows are copied many times quicker.
        values = self._values[rows] if is_all else self._values[rows[:, None], columns]
        return Stretch(self._times[rows], channels, values.T)


def segments_of(times: Floats, rate_hz: float, zero: float = 0.0) -> tuple[Segment, ...]:
    """The runs of frames between gaps, with their times counted from `zero`."""
    edges = [0, *(np.flatnonzero(np.diff(times) * rate_hz > 1.5) + 1).tolist(), len(times)]
    return tuple(Segment(a, b, round(float(times[a]) - zero, 9)) for a, b in pairwise(edges))
