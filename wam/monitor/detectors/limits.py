"""Plain limits on frequency, its rate of change and voltage. They need no calibration, so they hold from the start."""

import math
from dataclasses import dataclass

import numpy as np

from wam.core.arrays import Bools, Floats, Ints
from wam.core.errors import SettingError
from wam.core.jit import jit
from wam.monitor.detectors import BRIDGED, Tick
from wam.monitor.detectors.disturbances import Disturbances, Evidence
from wam.monitor.watched import Watched

_SPAN_SECONDS = 0.6
"""A frequency must be beyond a limit throughout this time, which no spike or shift of phase lasts."""
_VOLTAGE_SECONDS, _NOISE_SECONDS = 3600.0, 60.0
"""A voltage's level is its mean over the first time, which is long beside the slowest collapse."""
_NEW_LEVEL_SECONDS = 600.0
"""A voltage that stays off for this long has a new level, as a line that is out of service does."""
_GLITCH_SECONDS = 0.11
"""A voltage that is off for no longer, at one PMU alone, may be a few bad frames. Its frequency must move too."""
_RESET = 0.8
"""A limit that is passed stands until the value is back within this part of it."""
_CAUSES = ("frequency", "rocof", "voltage")


@dataclass(frozen=True)
class Limits:
    frequency_limit: float = 0.2
    """In hertz from nominal: the largest steady deviation that Europe's and Britain's codes allow."""
    rocof_limit: float = 0.125
    """In hertz a second: long the setting of Britain's loss-of-mains relays."""
    voltage_limit: float = 0.1
    """As a part of the last hour's level: a sag or a swell, by IEEE 1159."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0 or (name == "voltage_limit" and 1 <= value < math.inf):
                example = " and a fraction, such as 0.1 for 10%" * (name == "voltage_limit")
                raise SettingError(name, f"must be above 0{example}, not {value:g}. Give inf for no limit.")


class LimitDetector:
    def __init__(
        self, watched: Watched, limits: Limits, rate_hz: float, frame_hz: float, disturbances: Disturbances
    ) -> None:
        self._watched, self._disturbances = watched, disturbances
        self._limits = np.array([getattr(limits, f"{cause}_limit") for cause in _CAUSES])
        self._stride = max(round(_SPAN_SECONDS / 3 * rate_hz), 1)
        # At a slow rate, each sample already stands for more than the span.
        self._parts = min(3, max(round(_SPAN_SECONDS * rate_hz), 1))
        self._recent = np.full((self._parts * self._stride + 1, len(watched.names)), np.nan)
        self._rate, self._frame_hz, self._next = rate_hz, frame_hz, 0
        # Probing swings the rotors on purpose.
        self._frequencies = watched.is_frequency & ~(watched.is_speed & bool(watched.inputs))
        self._voltages = np.flatnonzero(watched.is_voltage)
        self._levels = np.full((5, len(self._voltages)), np.nan)
        self._beyond = np.zeros((3, len(watched.names)), np.bool_)

    def step(self, tick: Tick) -> None:
        watched, beyond, values = self._watched, self._beyond, tick.mended().values
        if tick.number > self._next + BRIDGED:
            self._recent[:] = np.nan
        self._next = tick.number + 1
        if self._disturbances.stands:  # It is not over until the frequency is well back.
            beyond[0] = self._frequencies
        passed = _frequencies_beyond(
            values, watched.nominal, watched.hertz, self._frequencies, self._recent, self._stride, self._rate,
            self._limits, beyond,
        )  # fmt: skip
        passed |= _voltages_beyond(
            tick.frames, self._voltages, self._levels, self._frame_hz, self._limits[2], beyond[2]
        )
        if not passed:
            return
        pmus, marks = watched.pmus, beyond & ~watched.offset
        # A PMU on a dead bus sends any frequency.
        dead = set(pmus[self._voltages]) - set(pmus[self._voltages[self._levels[0] != 0]])
        marks[:2, np.isin(pmus, list(dead))] = False
        if len(set(pmus[marks[2]])) == 1:
            marks[2, self._voltages] &= self._levels[3] > _GLITCH_SECONDS * self._frame_hz
        usual = np.where(watched.is_frequency, watched.nominal, np.nan)
        usual[self._voltages] = self._levels[0]
        for cause, channels in zip(_CAUSES, marks, strict=True):
            if channels.any():
                named, confirmed = np.flatnonzero(channels).tolist(), len(set(pmus[channels])) > 1
                # A slow slide has no onset, so its size counts from where the limit does.
                before = np.where(channels & (cause != "rocof"), usual, np.nan)
                self._disturbances.report(
                    tick, Evidence(cause, named, confirmed, len(self._recent), before=before)
                )


@jit("monitor/detectors/limits")
def _frequencies_beyond(
    values: Floats, nominal: Floats, hertz: Floats, chosen: Bools, recent: Floats, stride: int, rate: float,
    limits: Floats, beyond: Bools,
) -> bool:  # fmt: skip
    """Mark the frequencies that are off nominal, or that rise or fall too fast, in every part of the span."""
    parts = (len(recent) - 1) // stride
    for c in np.flatnonzero(chosen):
        if math.isnan(values[c]):
            beyond[:2, c] = False
            continue
        for row in range(len(recent) - 1):
            recent[row, c] = recent[row + 1, c]
        recent[-1, c] = (values[c] - nominal[c]) * hertz[c]
        side, way = np.sign(recent[-1, c]), np.sign(recent[-1, c] - recent[0, c])
        off, fast = True, True
        for row in range(parts == 1, len(recent)):
            off &= side * recent[row, c] > limits[0] * (_RESET if beyond[0, c] else 1)
        for part in range(parts):
            fast &= (
                way * (recent[(part + 1) * stride, c] - recent[part * stride, c]) * rate / stride > limits[1]
            )
        beyond[0, c], beyond[1, c] = off, fast
    return bool(beyond[:2].any())


@jit("monitor/detectors/limits")
def _voltages_beyond(
    frames: Floats, columns: Ints, levels: Floats, rate: float, limit: float, beyond: Bools
) -> bool:
    """Mark the voltages that are off their level in two frames running, as the shortest fault leaves them.

    `levels` holds each one's level, its usual step, the frames seen, the frames off, and the last value.
    """
    for at, c in enumerate(columns):
        beyond[c] = False
        for value in frames[:, c]:
            if not math.isfinite(value):
                continue
            if not levels[2, at] > 0 or levels[3, at] > _NEW_LEVEL_SECONDS * rate:
                levels[:, at] = 0.0
                levels[0, at] = levels[4, at] = value
            level, seen = levels[0, at], levels[2, at] + 1
            distance = min(abs(value - level) / (abs(level) + 1e-300), 1.0)
            off = distance > limit * (_RESET if levels[3, at] > 1 else 1)
            levels[2, at], levels[3, at] = seen, (levels[3, at] + 1) * off
            # A dead line or a sequence voltage is all noise. Noise goes both ways, and a dip is no part of it.
            beyond[c] |= (
                levels[3, at] >= min(2, rate) and levels[1, at] < limit / 5 and seen > levels[3, at] + 2
            )
            weight = 1 / min(seen, _VOLTAGE_SECONDS * rate)
            levels[0, at] += (value - level) * (1 / (_VOLTAGE_SECONDS * rate) if off and seen > 3 else weight)
            step, levels[4, at] = min(abs(value - levels[4, at]) / (abs(level) + 1e-300), 1.0), value
            if levels[3, at] < 2 or seen <= 3:
                levels[1, at] += (step - levels[1, at]) / min(seen, _NOISE_SECONDS * rate)
    return bool(beyond.any())
