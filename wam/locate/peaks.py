"""Finds the peaks in the spectra of traces, over windows of several lengths."""

from typing import NamedTuple

import numpy as np
import scipy

from wam.core.arrays import Bools, Complexes, Floats, Numbers
from wam.locate.traces import Traces

SHORTEST_SECONDS, _LONGEST_SECONDS = 8.0, 130.0
FEWEST_CYCLES, _LOWEST_HZ = 4, 0.1
FAINTEST = 1e-6
"""In pu: an amplitude that no PMU resolves."""
GUARD, NEIGHBOURS = 2, 12
"""A line's surroundings lie between these distances from it, in bins. Hann's main lobe fills the first."""
_TALL = 300.0
"""A tall line has this many times the power of its surroundings."""
_ODD, _LEAST_SCATTER = 8.0, 0.05
"""An odd line stands this many deviations above the others, whose logarithms scatter by at least this much."""
_LEAST_POWER, _MOST_WHITENED = 1e-4, 500
"""Whitening lifts no direction by more than the first allows, and takes at most this many channels at once."""
_HIGHEST, _HIGHEST_SWING_HZ = 0.45, 3.0
"""A share of the rate, and the frequency above which load noise no longer hides a line from every channel."""


class Peak(NamedTuple):
    hertz: float
    window: slice
    contrast: float
    steps: Numbers
    """The channel, or the combination of channels, that shows it best."""
    is_odd: bool


def find_peaks(traces: Traces) -> list[Peak]:
    parts = traces.deviations(slice(None), traces.values.mean(axis=0))
    steps = np.ascontiguousarray(
        np.diff(parts, axis=0).T, dtype=np.float32
    )  # Differences take out the drift.
    white, count = _whitened(steps), steps.shape[1]
    peaks, rows = [], min(round(SHORTEST_SECONDS * traces.rate), count)
    while 4 * NEIGHBOURS <= rows <= min(count, _LONGEST_SECONDS * traces.rate):
        for first in np.linspace(0, count - rows, 1 + int(np.ceil(4 * (count - rows) / rows))).astype(int):
            window = slice(first, first + rows)
            peaks += _tall_peaks(steps, window, traces.rate)
            if rows > SHORTEST_SECONDS * traces.rate or rows == count:
                peaks += _odd_peaks(white, window, traces.rate)
        rows = count if rows < count < 2 * rows else 2 * rows
    return peaks


def _whitened(steps: Numbers) -> Floats:
    """Combinations of the channels that are uncorrelated, and of one size, within groups that the samples can size."""
    scaled, white = steps / (steps.std(axis=1, keepdims=True) + FAINTEST), []
    for group in np.array_split(scaled, 1 + len(scaled) // min(_MOST_WHITENED, steps.shape[1] // 4)):
        powers, directions = scipy.linalg.eigh(np.atleast_2d(np.cov(group)), check_finite=False)
        white.append((directions / np.sqrt(powers.clip(0) + _LEAST_POWER)).T.astype(np.float32) @ group)
    return np.vstack(white)


def _spectra(steps: Numbers, window: slice, rate: float) -> tuple[Complexes, Floats, Bools]:
    """A window's spectra at every half bin, their frequencies, and which of those are searched."""
    rows = window.stop - window.start
    piece, taper = steps[:, window], np.hanning(rows + 2)[1:-1].astype(np.float32)
    spectra = scipy.fft.rfft((piece - piece.mean(axis=1, keepdims=True)) * taper / taper.sum(), 2 * rows)
    hertz = scipy.fft.rfftfreq(2 * rows, 1 / rate)
    return spectra, hertz, (hertz >= max(_LOWEST_HZ, FEWEST_CYCLES * rate / rows)) & (hertz < _HIGHEST * rate)


def _tops(heights: Floats, allowed: Bools) -> list[int]:
    is_top = heights == scipy.ndimage.maximum_filter1d(heights, 4 * GUARD + 1)
    return list(np.flatnonzero(allowed & is_top))


def _odd_peaks(white: Numbers, window: slice, rate: float) -> list[Peak]:
    """The frequencies at which the channels move in a pattern that the frequencies beside them lack.

    A natural mode has the same pattern across its width, so its response to load noise gives no such peak.
    """
    spectra, hertz, searched = _spectra(white, window, rate)
    apart = 2 * np.arange(GUARD + 1, NEIGHBOURS + 1)
    padded = np.pad(spectra.T, ((apart[-1], apart[-1]), (0, 0)))
    searched &= hertz < _HIGHEST_SWING_HZ
    bins = np.flatnonzero(searched)
    if len(bins) < 4 * NEIGHBOURS:
        return []
    beside, own = padded[bins[:, None] + apart[-1] + np.r_[-apart, apart]], spectra.T[bins]
    gram = (beside.conj() @ beside.mT).astype(complex)
    gram += np.eye(2 * len(apart)) * (0.1 * np.median((np.abs(own) ** 2).sum(axis=1)) + 1e-30)
    left = own - (np.linalg.solve(gram, beside.conj() @ own[..., None]).mT.astype(own.dtype) @ beside)[:, 0]
    heights = np.log((np.abs(left) ** 2).sum(axis=1) + 1e-30)
    heights -= scipy.ndimage.median_filter(heights, 2 * NEIGHBOURS + 1, mode="reflect")
    scatter = max(float(np.quantile(np.abs(heights), 0.68)), _LEAST_SCATTER)
    return [
        Peak(hertz[bins[at]], window, _TALL / 3 * heights[at] / scatter / _ODD, left[at].conj() @ white, True)
        for at in _tops(heights, heights > _ODD * scatter)
    ]


def _tall_peaks(steps: Numbers, window: slice, rate: float) -> list[Peak]:
    """The frequencies at which some channel stands far above its surroundings."""
    spectra, hertz, searched = _spectra(steps, window, rate)
    logs = 2 * np.log(np.abs(spectra) + (FAINTEST * np.sin(np.pi * hertz / rate) + 1e-20).astype(np.float32))
    sums, bins = np.cumsum(np.pad(logs, ((0, 0), (1, 0))), axis=1), np.arange(len(hertz))
    sides = []
    for near, far in (
        (bins - 2 * NEIGHBOURS, bins - 2 * GUARD),
        (bins + 2 * GUARD + 1, bins + 2 * NEIGHBOURS + 1),
    ):
        near, far = near.clip(2, len(bins) - 1), far.clip(3, len(bins))
        sides.append((sums[:, far] - sums[:, near]) / np.maximum(far - near, 1).astype(np.float32))
    # Each side counts for half, so that a sloping spectrum is no peak.
    contrasts = logs - (sides[0] + sides[1]) / 2
    best = contrasts.max(axis=0)
    return [
        Peak(hertz[at], window, float(np.exp(best[at])), steps[contrasts[:, at].argmax()], False)
        for at in _tops(best, searched & (best > np.log(_TALL)))
    ]
