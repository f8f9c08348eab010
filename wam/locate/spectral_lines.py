"""Finds the lasting oscillations in traces, and measures each one's phasors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from wam.core.arrays import Bools, Complexes, Floats, true_runs
from wam.locate.traces import Measurement, Traces

LOWEST_HZ = 0.1
SHORTEST_SECONDS, _LONGEST_SECONDS = 8.0, 130.0
_FEWEST_CYCLES = 4
_GUARD, _NEIGHBOURS = 2, 12
"""A line's surroundings lie between these distances from it, in bins. Hann's main lobe fills the first."""
_TALL = 300.0
"""A tall line has this many times the power of its surroundings."""
_ODD, _LEAST_SCATTER = 8.0, 0.05
"""An odd line stands this many deviations above the others, whose logarithms scatter by at least this much."""
_LEAST_POWER, _MOST_WHITENED = 1e-4, 500
_HIGHEST, _HIGHEST_SWING_HZ = 0.45, 3.0
"""A share of the rate, and the frequency above which load noise no longer hides a line from every channel."""
_RISEN = 5.5
"""Load noise makes a lightly damped mode swell, but not to this many times its usual size."""
_COHERENT, _STEADY_SECONDS, _PURE = 0.9, 30.0, 1000.0
"""Nor does a mode keep this share of its power in one phase for so long, and reach this contrast."""
_FAINTEST = 1e-6
_EDGE, _DYING = 0.35, 0.55
"""An oscillation lasts while it has the first share of its size. A ringdown ends with under the second."""
_MOST_LINES = 12


@dataclass(frozen=True, eq=False)
class SpectralLine:
    frequency_hz: float
    rows: slice
    """Where it lasts."""
    contrast: float
    coherence: float
    """The share of its power that keeps one phase."""
    is_sure: bool
    """Whether the traces alone show that it is more than a natural mode's response to load noise."""


class _Peak(NamedTuple):
    hertz: float
    window: slice
    contrast: float
    steps: Complexes
    """The channel, or the combination of channels, that shows it best."""
    is_odd: bool


def find_lines(traces: Traces) -> list[SpectralLine]:
    """The oscillations that do not die away, the clearest first."""
    parts = traces.deviations(slice(None), traces.values.mean(axis=0))
    steps = np.ascontiguousarray(
        np.diff(parts, axis=0).T, dtype=np.float32
    )  # Differences take out the drift.
    white, count = _whitened(steps), steps.shape[1]
    peaks, rows = [], min(round(SHORTEST_SECONDS * traces.rate), count)
    while 4 * _NEIGHBOURS <= rows <= min(count, _LONGEST_SECONDS * traces.rate):
        for first in np.linspace(0, count - rows, 1 + int(np.ceil(4 * (count - rows) / rows))).astype(int):
            window = slice(first, first + rows)
            peaks += _tall_peaks(steps, window, traces.rate)
            if rows > SHORTEST_SECONDS * traces.rate or rows == count:
                peaks += _odd_peaks(white, window, traces.rate)
        rows = count if rows < count < 2 * rows else 2 * rows
    lines: list[SpectralLine] = []
    seen: list[tuple[float, slice]] = []
    for peak in sorted(peaks, key=lambda peak: -peak.contrast):
        if not any(_holds(*known, peak, traces.rate) for known in seen):
            line, lasts = _follow(peak, traces.rate)
            if line.is_sure or peak.is_odd:
                seen += [(peak.hertz, peak.window), (line.frequency_hz, line.rows)]
                lines += [line] * (lasts and not any(_overlap(line, other, traces.rate) for other in lines))
    return lines[:_MOST_LINES]


def harmonic_families(lines: list[SpectralLine], rate: float) -> list[list[SpectralLine]]:
    """List each fundamental, followed by its harmonics. Otherwise the order of `lines` is kept."""
    roots: dict[SpectralLine, SpectralLine] = {}
    for line in sorted(lines, key=lambda line: line.frequency_hz):
        for root in dict.fromkeys(roots.values()):
            # A PMU folds what lies above half its rate back down, where it is fainter than the fundamental.
            for hertz in (line.frequency_hz, rate - line.frequency_hz)[: 1 + (line.contrast < root.contrast)]:
                order = round(hertz / root.frequency_hz)
                # A line's frequency is known to a tenth of its width.
                doubt = 0.1 * (resolution(line, rate) + order * resolution(root, rate))
                if order > 1 and at_once(line, root) and abs(hertz - order * root.frequency_hz) < doubt:
                    roots.setdefault(line, root)
        roots.setdefault(line, line)
    return [
        [root, *(line for line in lines if roots[line] is root and line is not root)]
        for root in dict.fromkeys(roots[line] for line in lines)
    ]


def _holds(hertz: float, rows: slice, peak: _Peak, rate: float) -> bool:
    first, stop = peak.window.start, peak.window.stop
    return abs(peak.hertz - hertz) < rate / (stop - first) and rows.start <= (first + stop) / 2 < rows.stop


def _whitened(steps: Floats) -> Floats:
    """Combinations of the channels that are uncorrelated, and of one size, within groups that the samples can size."""
    scaled, white = steps / (steps.std(axis=1, keepdims=True) + _FAINTEST), []
    for group in np.array_split(scaled, 1 + len(scaled) // min(_MOST_WHITENED, steps.shape[1] // 4)):
        powers, directions = scipy.linalg.eigh(np.atleast_2d(np.cov(group)), check_finite=False)
        white.append((directions / np.sqrt(powers.clip(0) + _LEAST_POWER)).T.astype(np.float32) @ group)
    return np.vstack(white)


def _spectra(steps: Floats, window: slice, rate: float) -> tuple[Complexes, Floats, Bools]:
    """A window's spectra at every half bin, their frequencies, and which of those are searched."""
    rows = window.stop - window.start
    piece, taper = steps[:, window], np.hanning(rows + 2)[1:-1].astype(np.float32)
    spectra = scipy.fft.rfft((piece - piece.mean(axis=1, keepdims=True)) * taper / taper.sum(), 2 * rows)
    hertz = scipy.fft.rfftfreq(2 * rows, 1 / rate)
    return spectra, hertz, (hertz >= max(LOWEST_HZ, _FEWEST_CYCLES * rate / rows)) & (hertz < _HIGHEST * rate)


def _tops(heights: Floats, allowed: Bools) -> list[int]:
    is_top = heights == scipy.ndimage.maximum_filter1d(heights, 4 * _GUARD + 1)
    return list(np.flatnonzero(allowed & is_top))


def _odd_peaks(white: Floats, window: slice, rate: float) -> list[_Peak]:
    """The frequencies at which the channels move in a pattern that the frequencies beside them lack.

    A natural mode has the same pattern across its width, so its response to load noise gives no such peak.
    """
    spectra, hertz, searched = _spectra(white, window, rate)
    apart = 2 * np.arange(_GUARD + 1, _NEIGHBOURS + 1)
    padded = np.pad(spectra.T, ((apart[-1], apart[-1]), (0, 0)))
    searched &= hertz < _HIGHEST_SWING_HZ
    bins = np.flatnonzero(searched)
    if len(bins) < 4 * _NEIGHBOURS:
        return []
    beside, own = padded[bins[:, None] + apart[-1] + np.r_[-apart, apart]], spectra.T[bins]
    gram = (beside.conj() @ beside.mT).astype(complex)
    gram += np.eye(2 * len(apart)) * (0.1 * np.median((np.abs(own) ** 2).sum(axis=1)) + 1e-30)
    left = own - (np.linalg.solve(gram, beside.conj() @ own[..., None]).mT.astype(own.dtype) @ beside)[:, 0]
    heights = np.log((np.abs(left) ** 2).sum(axis=1) + 1e-30)
    heights -= scipy.ndimage.median_filter(heights, 2 * _NEIGHBOURS + 1, mode="reflect")
    scatter = max(float(np.quantile(np.abs(heights), 0.68)), _LEAST_SCATTER)
    return [
        _Peak(
            hertz[bins[at]], window, _TALL / 3 * heights[at] / scatter / _ODD, left[at].conj() @ white, True
        )
        for at in _tops(heights, heights > _ODD * scatter)
    ]


def _tall_peaks(steps: Floats, window: slice, rate: float) -> list[_Peak]:
    """The frequencies at which some channel stands far above its surroundings."""
    spectra, hertz, searched = _spectra(steps, window, rate)
    logs = 2 * np.log(np.abs(spectra) + (_FAINTEST * np.sin(np.pi * hertz / rate) + 1e-20).astype(np.float32))
    sums, bins = np.cumsum(np.pad(logs, ((0, 0), (1, 0))), axis=1), np.arange(len(hertz))
    sides = []
    for near, far in (
        (bins - 2 * _NEIGHBOURS, bins - 2 * _GUARD),
        (bins + 2 * _GUARD + 1, bins + 2 * _NEIGHBOURS + 1),
    ):
        near, far = near.clip(2, len(bins) - 1), far.clip(3, len(bins))
        sides.append((sums[:, far] - sums[:, near]) / np.maximum(far - near, 1).astype(np.float32))
    # Each side counts for half, so that a sloping spectrum is no peak.
    contrasts = logs - (sides[0] + sides[1]) / 2
    best = contrasts.max(axis=0)
    return [
        _Peak(hertz[at], window, float(np.exp(best[at])), steps[contrasts[:, at].argmax()], False)
        for at in _tops(best, searched & (best > np.log(_TALL)))
    ]


def _follow(peak: _Peak, rate: float) -> tuple[SpectralLine, bool]:
    """Follow a peak through time. Also returns whether it lasts."""
    hertz, window, contrast, steps, _ = peak
    # The fainter the line, the longer the average that shows its size to about a fifth.
    length = window.stop - window.start
    rows = round(min(length, max(3 * rate / hertz, 4 * rate, 50 * length / contrast)))
    taper, turned = (
        np.hanning(rows + 2)[1:-1],
        steps * np.exp(-2j * np.pi * hertz / rate * np.arange(len(steps))),
    )
    smooth = scipy.signal.oaconvolve(turned, taper, "same") / scipy.signal.oaconvolve(
        np.ones(len(steps)), taper, "same"
    )
    sizes = np.abs(smooth)
    level = float(np.median(sizes[window]))
    # A null between two beats does not end it.
    high = scipy.ndimage.binary_closing(np.pad(sizes > _EDGE * level, rows), np.ones(rows))[rows:-rows]
    start, stop = max(
        true_runs(high).tolist(), key=lambda run: min(run[1], window.stop) - max(run[0], window.start)
    )
    span, third = slice(start, stop + 1), max(1, (stop - start) // 3)
    near, hertz = hertz, _frequency(steps[start:stop], hertz, rate / length, rate)
    lasts = (stop - start) / rate >= max(SHORTEST_SECONDS, _FEWEST_CYCLES / hertz)
    lasts &= bool(np.median(sizes[stop - third : stop]) > _DYING * np.median(sizes[start : start + third]))
    outside = np.r_[sizes[: max(0, start - rows // 2)], sizes[stop + rows // 2 :]]
    has_risen = len(outside) >= SHORTEST_SECONDS * rate / 2 and level > _RISEN * np.median(outside)
    tuned = smooth[start:stop] * np.exp(-2j * np.pi * (hertz - near) / rate * np.arange(stop - start))
    coherence = float(abs(tuned.mean()) ** 2 / (np.abs(tuned) ** 2).mean())
    is_long = stop - start >= min(_STEADY_SECONDS * rate, 0.9 * len(steps))
    is_steady = coherence > _COHERENT and is_long and contrast > _PURE
    return SpectralLine(
        hertz, span, contrast, coherence, bool((has_risen and coherence > 0.7) or is_steady)
    ), lasts


def _frequency(steps: Floats, near: float, width: float, rate: float) -> float:
    """The top of the spectrum within this distance of a frequency."""
    tried, tapered = np.linspace(near - width, near + width, 201), steps * np.hanning(len(steps) + 2)[1:-1]
    spectrum = scipy.signal.zoom_fft(tapered, [tried[0], tried[-1]], len(tried), fs=rate, endpoint=True)
    return float(tried[np.abs(spectrum).argmax()])


def resolution(line: SpectralLine, rate: float) -> float:
    return rate / (line.rows.stop - line.rows.start)


def _overlap(one: SpectralLine, other: SpectralLine, rate: float) -> bool:
    is_near = abs(one.frequency_hz - other.frequency_hz) < 1.5 * max(
        resolution(one, rate), resolution(other, rate)
    )
    return is_near and at_once(one, other)


def at_once(one: SpectralLine, other: SpectralLine) -> bool:
    return max(one.rows.start, other.rows.start) < min(one.rows.stop, other.rows.stop)


def amplitudes(series: Floats, hertz: Floats, rate: float, slope: bool = False) -> Complexes:
    """Each column's complex amplitude at each frequency, in a row for each column, under Hann's window.

    With `slope`, the window's rate of change takes its place.
    """
    times = np.arange(len(series)) / rate
    phase = 2 * np.pi * (np.arange(len(series)) + 0.5) / len(series)
    taper = 1 - np.cos(phase)
    line = np.column_stack([np.ones(len(times)), times - times.mean()])
    weighted = line.T * taper
    level = series - line @ np.linalg.solve(weighted @ line, weighted @ series)
    window = np.sin(phase) * 2 * np.pi * rate / len(series) if slope else taper
    waves = window[:, None] * np.exp(-2j * np.pi * np.outer(times, hertz))
    return np.asarray(2 * level.T @ waves / len(series))


def measure(traces: Traces, rows: slice, hertz: float, about: Complexes) -> Measurement:
    """A line's amplitude in each channel, and the noise beside it."""
    series = traces.deviations(rows, about)
    apart = np.arange(_GUARD + 1, 3 * _NEIGHBOURS) * traces.rate / len(series)
    beside = np.column_stack([hertz - apart, hertz + apart]).ravel()
    beside = beside[(beside > hertz / 3) & (beside < traces.rate / 2)][: 3 * _NEIGHBOURS]
    line, *others = amplitudes(series, np.r_[hertz, beside], traces.rate).T
    # Load noise falls with frequency, and is brought to its level at the line.
    noise = np.array(others).T * np.sqrt(beside / hertz)
    weights = 1 / (np.median(np.abs(noise) ** 2, axis=1) + _FAINTEST**2)
    along = weights * line.conj() / np.vdot(line, weights * line).real
    # A change in its size leaks into the bins beside it, and other lines may lie there.
    noise -= np.outer(line, along @ noise)
    loudness = weights @ np.abs(noise) ** 2
    growth = -(along @ amplitudes(series, np.array([hertz]), traces.rate, slope=True))[0].real
    # The window weighs a sample up to twice, and a bridged one may be wholly wrong.
    bridged = 2 * (1 - traces.present[rows].mean(axis=0)) * np.abs(line).reshape(-1, 2).sum(axis=1)
    quiet = noise[:, loudness < 3 * np.median(loudness) + 1e-30]
    common = amplitudes(traces.common_angle[rows, None], np.array([hertz]), traces.rate).item()
    return Measurement(complex(growth, 2 * np.pi * hertz), line, common, quiet, np.repeat(bridged, 2) ** 2)
