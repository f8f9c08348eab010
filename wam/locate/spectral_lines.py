"""Follows spectral peaks through time, and keeps those that are lasting oscillations."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy

from wam.core.arrays import Numbers, true_runs
from wam.locate.measuring import amplitudes
from wam.locate.peaks import FEWEST_CYCLES, SHORTEST_SECONDS, Peak, find_peaks
from wam.locate.traces import Traces

_RISEN, _COHERENT_GROWING = 5.5, 0.7
"""Load noise makes a lightly damped mode swell, but not to this many times its size, and so coherently."""
_COHERENT, _STEADY_SECONDS, _PURE = 0.9, 30.0, 1000.0
"""Nor does a mode keep this share of its power in one phase for so long, and reach this contrast."""
_EDGE, _DYING = 0.35, 0.55
"""An oscillation lasts while it has the first share of its size. A ringdown ends with under the second."""
_FAINTEST_ROOT = 0.1
"""A harmonic that meets a natural mode may be larger than its fundamental, but not by more than this allows."""


Rows: TypeAlias = "slice[int, int, int | None]"


@dataclass(frozen=True, eq=False)
class SpectralLine:
    frequency_hz: float
    rows: Rows
    """Where it lasts."""
    contrast: float
    size: float
    """Its largest amplitude in any voltage, as a share of that voltage."""
    is_sure: bool
    """Whether the traces alone show that it is more than a natural mode's response to load noise."""


def find_lines(traces: Traces) -> list[SpectralLine]:
    """The oscillations that do not die away, the clearest first."""
    lines: list[SpectralLine] = []
    seen: list[tuple[float, slice]] = []
    for peak in sorted(find_peaks(traces), key=lambda peak: -peak.contrast):
        if not any(_holds(*known, peak, traces.rate) for known in seen):
            line, lasts = _follow(peak, traces)
            if line.is_sure or peak.is_odd:
                seen += [(peak.hertz, peak.window), (line.frequency_hz, line.rows)]
                lines += [line] * (lasts and not any(_overlap(line, other, traces.rate) for other in lines))
    return lines


def harmonic_families(lines: list[SpectralLine], rate: float) -> list[list[SpectralLine]]:
    """List each fundamental, followed by its harmonics. Both come from the largest down."""
    roots: dict[SpectralLine, SpectralLine] = {}
    for line in sorted(lines, key=lambda line: line.frequency_hz):
        for root in (
            root for root in dict.fromkeys(roots.values()) if root.size > _FAINTEST_ROOT * line.size
        ):
            # A PMU folds what lies above half its rate back down, where it is fainter than the fundamental.
            for hertz in (line.frequency_hz, rate - line.frequency_hz)[: 1 + (line.contrast < root.contrast)]:
                order = round(hertz / root.frequency_hz)
                # A line's frequency is known to a tenth of its width.
                doubt = 0.1 * (resolution(line, rate) + order * resolution(root, rate))
                is_multiple = (
                    order > 1 if root.is_sure else order == 3
                )  # Some multiple of noise would always fit.
                if is_multiple and at_once(line, root) and abs(hertz - order * root.frequency_hz) < doubt:
                    roots.setdefault(line, root)
        roots.setdefault(line, line)
    by_size = sorted(lines, key=lambda line: -line.size)
    return [
        [root, *(line for line in by_size if roots[line] is root and line is not root)]
        for root in dict.fromkeys(roots[line] for line in by_size)
    ]


def _holds(hertz: float, rows: Rows, peak: Peak, rate: float) -> bool:
    first, stop = int(peak.window.start), int(peak.window.stop)
    return abs(peak.hertz - hertz) < rate / (stop - first) and rows.start <= (first + stop) / 2 < rows.stop


def _follow(peak: Peak, traces: Traces) -> tuple[SpectralLine, bool]:
    """Follow a peak through time. Also returns whether it lasts."""
    (hertz, window, contrast, steps, _), rate = peak, traces.rate
    # The fainter the line, the longer the average that shows its size to about a fifth.
    length = window.stop - window.start
    rows = round(min(length, max(3 * rate / hertz, 4 * rate, 50 * length / contrast)))
    taper, turned = (
        np.hanning(rows + 2)[1:-1],
        steps * np.exp(-2j * np.pi * hertz / rate * np.arange(len(steps))),
    )
    smooth = (_convolve(turned, taper) / _convolve(np.ones(len(steps)), taper))[(rows - 1) // 2 :][
        : len(steps)
    ]
    sizes = np.abs(smooth)
    level = float(np.median(sizes[window]))
    # A null between two beats does not end it.
    high = scipy.ndimage.binary_closing(np.pad(sizes > _EDGE * level, rows), np.ones(rows))[rows:-rows]
    start, stop = max(
        true_runs(high).tolist(), key=lambda run: min(run[1], window.stop) - max(run[0], window.start)
    )
    span, third = slice(start, stop + 1), max(1, (stop - start) // 3)
    near, hertz = hertz, _frequency(steps[start:stop], hertz, rate / length, rate)
    lasts = (stop - start) / rate >= max(SHORTEST_SECONDS, FEWEST_CYCLES / hertz)
    lasts &= bool(np.median(sizes[stop - third : stop]) > _DYING * np.median(sizes[start : start + third]))
    outside = np.r_[sizes[: max(0, start - rows // 2)], sizes[stop + rows // 2 :]]
    has_risen = len(outside) >= SHORTEST_SECONDS * rate / 2 and level > _RISEN * np.median(outside)
    tuned = smooth[start:stop] * np.exp(-2j * np.pi * (hertz - near) / rate * np.arange(stop - start))
    coherence = float(abs(tuned.mean()) ** 2 / (np.abs(tuned) ** 2).mean())
    is_long = stop - start >= min(_STEADY_SECONDS * rate, 0.9 * len(steps))
    is_steady = coherence > _COHERENT and is_long and contrast > _PURE
    voltages = traces.values[span][:, ~traces.is_current]
    size = np.abs(
        amplitudes(
            np.ascontiguousarray(voltages / voltages.mean(axis=0)).view(float), np.array([hertz]), rate
        )
    ).max()
    is_sure = bool((has_risen and coherence > _COHERENT_GROWING) or is_steady)
    return SpectralLine(hertz, span, contrast, float(size), is_sure), lasts


def _frequency(steps: Numbers, near: float, width: float, rate: float) -> float:
    """The top of the spectrum within this distance of a frequency."""
    tried, tapered = np.linspace(near - width, near + width, 201), steps * np.hanning(len(steps) + 2)[1:-1]
    # Bluestein's chirp makes the spectrum on so fine a grid a convolution.
    rows, lags = np.arange(len(steps)), np.arange(1 - len(steps), len(tried))
    chirp = np.exp(1j * np.pi * (tried[1] - tried[0]) / rate * lags**2)
    turned = tapered * np.exp(-2j * np.pi * tried[0] / rate * rows) / chirp[rows[::-1]]
    return float(tried[np.abs(_convolve(turned, chirp)[len(steps) - 1 : len(lags)]).argmax()])


def _convolve(one: Numbers, other: Numbers) -> Numbers:
    """The full convolution. Importing `scipy.signal` for it would add a tenth to a search."""
    size = scipy.fft.next_fast_len(count := len(one) + len(other) - 1)
    return np.asarray(scipy.fft.ifft(scipy.fft.fft(one, size) * scipy.fft.fft(other, size))[:count])


def resolution(line: SpectralLine, rate: float) -> float:
    return rate / (line.rows.stop - line.rows.start)


def _overlap(one: SpectralLine, other: SpectralLine, rate: float) -> bool:
    is_near = abs(one.frequency_hz - other.frequency_hz) < 1.5 * max(
        resolution(one, rate), resolution(other, rate)
    )
    return is_near and at_once(one, other)


def at_once(one: SpectralLine, other: SpectralLine) -> bool:
    return max(one.rows.start, other.rows.start) < min(one.rows.stop, other.rows.stop)
