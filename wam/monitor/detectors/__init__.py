"""The detectors of disturbances, oscillations and bad data.

Each one sees every `Tick`, and either keeps its own alarms in the book or gives evidence of a disturbance to
`Disturbances`. To add one, write its `step` in a file here and list it in `MonitorPipeline`.
"""

from typing import NamedTuple, Protocol

import numpy as np

from wam.core.arrays import Flags, Floats

BRIDGED = 3
"""The most samples in a row whose loss a detector bridges. It is well within half a swing of the fastest rotor."""


class Tick(NamedTuple):
    """One sample at the monitoring rate, with the frames that have come since the last."""

    now: float
    number: int
    """The sample's place on an even grid. After a gap, it is more than one on from the last."""
    values: Floats
    """The watched channels, with NaN where a value is bad."""
    frames: Floats
    """The same channels at the stream's rate."""
    times: Floats
    flags: Flags
    """The `Quality` of every channel of the stream in each of those frames."""

    def mended(self) -> "Tick":
        """Replace each bad value by the mean of its channel's good frames, if it has any."""
        bad = np.isnan(self.values)
        if not bad.any():
            return self
        good = np.isfinite(self.frames)
        with np.errstate(invalid="ignore"):
            means = np.sum(self.frames, axis=0, where=good) / good.sum(axis=0)
        return self._replace(values=np.where(bad, means, self.values))


class Detector(Protocol):
    def step(self, tick: Tick) -> None: ...
