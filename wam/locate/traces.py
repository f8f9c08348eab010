"""Phasors on an even time grid, with spikes removed, gaps bridged and the common rotation taken out."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from wam.core.arrays import Bools, Complexes, Floats, Numbers

_SPIKE = 8
"""A sample that leaves its neighbours by this many times the channel's large steps is no swing of the grid."""
_LONGEST_SPIKE = 0.25
"""In seconds. A PMU's filter spreads one bad sample over several frames."""
_FEW = 0.05
"""A short fault is seen by many PMUs. What under this share of the phasors show at once is bad data."""
_RESOLUTION = 2e-5
"""The noise of the best PMUs, as a share of a phasor. It is added, so that rounding is never a finding."""
_LEAST_PRESENT = 0.5


@dataclass(frozen=True, eq=False)
class Traces:
    """A row for each sample and a column for each phasor. Only angles between phasors say where a source is."""

    values: Complexes
    present: Bools
    common_angle: Floats
    """The mean angle of the voltages, by which every phasor has been turned back."""
    is_current: Bools
    rate: float
    start: float

    def __len__(self) -> int:
        return len(self.values)

    def time(self, row: float) -> float:
        return self.start + row / self.rate

    def deviations(self, rows: slice, about: Complexes) -> Floats:
        """Each phasor's change along and across its value in `about`, in two columns.

        Unlike magnitudes and angles, these parts obey the network's linear equations however large they are.
        """
        return np.ascontiguousarray((self.values[rows] - about) * np.exp(-1j * np.angle(about))).view(float)


class Measurement(NamedTuple):
    """What the channels show at one complex frequency `s`. It is all real if `s` is."""

    s: complex | float
    values: Numbers
    common_angle: complex
    noise: Numbers
    """Columns like `values` that hold only noise."""
    doubts: Floats
    """The variance that bridged samples add to each value."""


def usable(values: Complexes) -> Bools:
    """Mark the phasors that have at least half their samples."""
    return np.asarray(np.isfinite(values).mean(axis=0) >= _LEAST_PRESENT)


def clean(values: Complexes, is_current: Bools, rate: float, start: float) -> Traces:
    """Make traces from phasors in which a missing sample is NaN."""
    sizes = np.nanmean(np.abs(values), axis=0)
    noise = np.random.default_rng(0).standard_normal((*values.shape, 2)).view(complex)[..., 0]
    values = (
        values
        + _RESOLUTION
        * np.maximum(sizes, np.median(sizes[is_current]) / 10 * is_current if is_current.any() else 0)
        * noise
    )
    voltages = values[:, ~is_current]
    with warnings.catch_warnings(action="ignore"):  # A lost frame has no median.
        turns = np.nanmedian(np.angle(voltages[1:] * voltages[:-1].conj()), axis=1, keepdims=True)
    angle = np.r_[0, np.cumsum(_bridged(turns))]
    values = values * np.exp(-1j * angle)[:, None]
    present = np.isfinite(values)
    values = _bridged(values)
    present &= ~_spikes(values, rate)
    values = _bridged(np.where(present, values, np.nan))
    voltages = values[:, ~is_current]
    rest = np.unwrap(np.angle(voltages * voltages[0].conj()), axis=0).mean(axis=1)
    return Traces(values * np.exp(-1j * rest)[:, None], present, angle + rest, is_current, rate, start)


def _bridged(values: Numbers) -> Numbers:
    values, rows = values.copy(), np.arange(len(values))
    for column in np.flatnonzero(~np.isfinite(values).all(axis=0)):
        known = np.isfinite(values[:, column])
        values[:, column] = np.interp(rows, rows[known], values[known, column]) if known.any() else 0
    return values


def _spikes(values: Complexes, rate: float) -> Bools:
    reach = max(2, round(_LONGEST_SPIKE * rate))
    # SciPy's quick median filter works on one dimension only.
    parts = np.ascontiguousarray(values).view(float).T
    medians = np.column_stack(
        [scipy.ndimage.median_filter(part, 2 * reach + 1, mode="mirror") for part in parts]
    )
    levels = np.pad(medians.view(complex), ((reach, reach), (0, 0)), "edge")
    # The overshoot of a step is no spike, since the level does not come back.
    allowed = 2 * np.abs(levels[2 * reach :] - levels[: -2 * reach]) + 1e-9
    allowed += _SPIKE * np.quantile(np.abs(np.diff(values, axis=0)), 0.9, axis=0)
    outlying = np.abs(values - levels[reach:-reach]) > allowed
    return np.asarray(outlying & (outlying.sum(axis=1) <= max(1, _FEW * values.shape[1]))[:, None])
