"""Tells an oscillation that grows from one that holds its size."""

import numpy as np
import scipy  # scipy.signal is slow to load, and so loads on first use.

from wam.core.arrays import Floats

_SMOOTHING_SECONDS = 6.0
_SMOOTHING_CYCLES = 3
_LEAST_RISE = 1.15
"""The factor by which a growing swing rises in each third of its time. A forced one wanders, or rises and holds."""
_EVENNESS = 0.25
"""The slowest third's growth rate must be at least this share of the fastest's."""


def growth_damping(values: Floats, rate_hz: float, frequency_hz: float) -> float | None:
    """Return the negative damping ratio of a swing that grows throughout these samples, or else None."""
    rows = round(max(_SMOOTHING_SECONDS, _SMOOTHING_CYCLES / frequency_hz) * rate_hz)
    steps = np.nan_to_num(np.diff(values))
    if len(steps) < 2 * rows:
        return None
    turned = steps * np.exp(-2j * np.pi * frequency_hz * np.arange(len(steps)) / rate_hz)
    logs = np.log(np.abs(scipy.signal.fftconvolve(turned, np.hanning(rows), "valid")) + 1e-300)
    thirds = [np.polyfit(np.arange(len(part)), part, 1)[0] * len(part) for part in np.array_split(logs, 3)]
    if min(thirds) < max(np.log(_LEAST_RISE), _EVENNESS * max(thirds)):
        return None
    growth = np.polyfit(np.arange(len(logs)) / rate_hz, logs, 1)[0]
    return float(-growth / np.hypot(growth, 2 * np.pi * frequency_hz))
