"""The monitor's state at one moment. It is immutable, so any thread may keep it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from wam.core.arrays import Floats
from wam.core.late_imports import pd
from wam.core.results import ShownAsTable
from wam.monitor.alarms import Alarm

TRACE_SECONDS = 60
MOST_TRACES = 12
MOST_MODE_READINGS = 120


@dataclass(frozen=True)
class Trace:
    """One monitored channel, with a value for each of the snapshot's `times`, or NaN where there is none."""

    name: str
    unit: str
    measured: Floats
    predicted: Floats


@dataclass(frozen=True)
class ModeReading:
    """One mode, as estimated from the data up to `time`."""

    time: float
    frequency_hz: float
    damping_ratio: float
    damping_interval: tuple[float, float] | None
    """The 95% confidence interval of the damping ratio."""
    strongest: str
    """The channel that swings most."""


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot(ShownAsTable):
    """The monitor's state at one moment.

    Attributes
    ----------
    source : str
        The name of the recording or stream.
    time : float
        The time of the latest frame, in seconds from the first.
    state : str
        `"waiting"`, `"calibrating"`, `"watching"` or `"ended"`.
    calibration : str
        A sentence that says what the thresholds are calibrated on.
    predictor : str
        A short description of the predictor.
    rate_hz : float
        The stream's frame rate.
    channels : int
        The number of channels in the stream.
    times : ndarray
        The sample times of the last minute, in seconds from the first frame.
    traces : tuple of Trace
        The `name`, `unit`, and `measured` and `predicted` values of up to 12 channels at those times.
    residual : ndarray
        The prediction error over its threshold at those times. A value above 1 is a disturbance.
    modes : tuple of ModeReading
        The latest estimate of each mode: `frequency_hz`, `damping_ratio`, `damping_interval`, and the channel
        at which it is `strongest`.
    mode_history : tuple of ModeReading
        The recent estimates, oldest first, including the latest.
    damping_limit : float
        The damping ratio below which a mode raises an alarm.
    alarms : tuple of Alarm
        Every standing alarm and the latest others, about 200 in all, oldest first and each in its latest state.
    alarm_count : int
        The number of alarms since the start.
    health : dict
        The stream's counters by name, such as `frames` and `bad_crcs`.
    bad_channels : tuple of str
        The channels whose data are bad now.
    watched : tuple of str
        The channels that can be had as traces.
    timestamp : str or None
        The date and time of the latest frame in ISO 8601, if the source has dates.
    """

    source: str = ""
    time: float = 0.0
    state: Literal["waiting", "calibrating", "watching", "ended"] = "waiting"
    calibration: str = ""
    predictor: str = ""
    rate_hz: float = 0.0
    channels: int = 0
    times: Floats = field(default_factory=lambda: np.empty(0))
    traces: tuple[Trace, ...] = ()
    residual: Floats = field(default_factory=lambda: np.empty(0))
    modes: tuple[ModeReading, ...] = ()
    mode_history: tuple[ModeReading, ...] = ()
    damping_limit: float = 0.03
    alarms: tuple[Alarm, ...] = ()
    alarm_count: int = 0
    health: Mapping[str, int] = field(default_factory=dict)
    bad_channels: tuple[str, ...] = ()
    watched: tuple[str, ...] = ()
    timestamp: str | None = None

    def __repr__(self) -> str:
        return f"<Snapshot of {self.source} at {self.time:g} s: {self.state}, {self.alarm_count} alarms>"

    def to_pandas(self) -> "pd.DataFrame":
        """Return the last minute as a table: `time`, `residual`, and each trace measured and predicted."""
        pairs = {f"{t.name} {key}": getattr(t, key) for t in self.traces for key in ("measured", "predicted")}
        return pd.DataFrame({"time": self.times, "residual": self.residual, **pairs})
