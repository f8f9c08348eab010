"""A causal detector of oscillations that do not die away, for a record or a live stream."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import rfft, rfftfreq

from wam.core.arrays import Floats
from wam.modes.poles import band

WINDOW_SECONDS = 20.0
_FEWEST_ROWS = 64
_LOOKS_PER_WINDOW = 20
_PADDING = 2
_GUARD_BINS, _NEIGHBOUR_BINS = 2, 10
"""A peak's surroundings lie between these distances from it, in bins of the unpadded spectrum."""
_TO_START, _TO_GO_ON = 150.0, 30.0
"""The least ratio of a peak's power to its surroundings' geometric mean, to start a flag and to keep it."""
_LEAST_KEPT = 0.8
"""The share of its amplitude that a line must keep over half a window. A ringdown keeps less."""
_LOOKS_TO_START, _LOOKS_TO_END = 10, 5
_MOST_MISSING = 0.1
_PURE, _RISEN, _LOOKS_TO_BE_STEADY = 3000.0, 5.5, 60
"""Load noise also makes a damped mode swell for a while, so a line must pass one of three more tests.

It must have `_PURE` times the power of its surroundings, or `_RISEN` times its usual amplitude, or last for
`_LOOKS_TO_BE_STEADY` successive spectra.
"""
_LOOKS_REMEMBERED = 300


@dataclass(frozen=True)
class Oscillation:
    """A sustained oscillation. Times are in seconds.

    Attributes
    ----------
    start : float
        The middle of the first window that showed it.
    detected : float
        When the detector fired. It had read no later sample.
    end : float or None
        The middle of the last window that showed it, or None if it goes on.
    frequency_hz : float
        Its frequency.
    channel : str
        The channel in which it is strongest, which need not be the source.
    amplitude : float
        Its largest amplitude in that channel over a window, from zero to peak in the channel's unit.
    damping_ratio : float or None
        The negative damping of one that grows throughout. `estimate_modes` fills it in, and the detector does not.
    """

    start: float
    detected: float
    end: float | None
    frequency_hz: float
    channel: str
    amplitude: float
    damping_ratio: float | None = None

    @property
    def growing(self) -> bool:
        """Whether it is known to grow."""
        return self.damping_ratio is not None


class SustainedDetector:
    """Detects a spectral line that stands far above its surroundings, and holds or grows for 10 s.

    It reads past samples only, so it can follow a stream. The result does not depend on how the samples are
    cut into blocks.

    Parameters
    ----------
    names
        The channels' names. They should be of one kind, so that their amplitudes can be compared.
    rate_hz
        Samples a second.
    start
        The time of the first sample, in seconds.

    Attributes
    ----------
    oscillations : list of Oscillation
        All that were found so far. The last one is kept up to date while it goes on.
    present : Oscillation or None
        The one that goes on, with the channel, frequency and amplitude of the latest window.

    Examples
    --------
    >>> import numpy as np
    >>> from wam.modes import SustainedDetector
    >>> tone = np.sin(2 * np.pi * 0.7 * np.arange(600) / 10)
    >>> [round(each.frequency_hz, 1) for each in SustainedDetector(["f"], 10).feed(tone[:, None])]
    [0.7]
    """

    def __init__(self, names: Sequence[str], rate_hz: float, start: float = 0.0) -> None:
        self._names, self._rate, self._start = tuple(names), rate_hz, start
        self._rows = max(_FEWEST_ROWS, round(WINDOW_SECONDS * rate_hz))
        self._hop = round(self._rows / _LOOKS_PER_WINDOW)
        self._taper = np.hanning(self._rows + 2)[1:-1].astype(np.float32)
        hz = rfftfreq(_PADDING * self._rows, 1 / rate_hz)
        low, high = band(rate_hz, self._rows / rate_hz)
        self._bin_hz = rate_hz / self._rows
        self._hz = hz[hz <= high + _NEIGHBOUR_BINS * self._bin_hz]
        self._searched = np.flatnonzero((self._hz >= low - 1e-9) & (self._hz <= high))
        apart = (np.arange(len(self._hz)) - self._searched[:, None]) / _PADDING
        sides = [(side * apart > _GUARD_BINS) & (side * apart <= _NEIGHBOUR_BINS) for side in (-1, 1)]
        # Each side counts for half, so that a sloping spectrum is no peak.
        around = sum(side / np.maximum(1, side.sum(axis=1, keepdims=True)) for side in sides)
        self._around = (around / np.sum(around, axis=1, keepdims=True)).T.astype(np.float32)
        self._recent = np.empty((0, len(names)))
        self._count = 0
        self._amplitudes: list[Floats] = []
        self._usual = np.zeros((len(names), len(self._searched)))
        self._learnt = np.zeros((len(names), 1))
        self._firing = False
        self._candidate: Oscillation | None = None
        self._seen = self._missed = 0
        self._last_seen = 0.0
        self.oscillations: list[Oscillation] = []
        self.present: Oscillation | None = None

    def feed(self, block: Floats) -> list[Oscillation]:
        """Read the next samples.

        Parameters
        ----------
        block
            A row for each sample and a column for each channel, with NaN where a value is missing.

        Returns
        -------
        list of Oscillation
            The oscillations that were first detected within this block.
        """
        known, first = len(self.oscillations), self._count - len(self._recent)
        samples = np.concatenate([self._recent, block])
        due = range(self._rows + 1, self._count + len(block) + 1, self._hop)
        for stop in due[max(0, (self._count - due.start) // self._hop + 1) :]:
            now = self._start + (stop - 1) / self._rate
            self._look(samples[stop - first - self._rows - 1 : stop - first], now)
        self._count += len(block)
        self._recent = samples[-self._rows :].copy()
        return self.oscillations[known:]

    def _look(self, samples: Floats, now: float) -> None:
        """Search one window's spectrum for a line, and start, extend or end an oscillation."""
        steps = np.diff(samples, axis=0).T.astype(np.float32, order="C")  # Differences take out the drift.
        missing = ~np.isfinite(steps)
        steps[missing] = 0
        steps[missing.mean(axis=1) > _MOST_MISSING] = 0
        steps -= steps.mean(axis=1, keepdims=True)
        size = np.abs(rfft(steps * self._taper, _PADDING * self._rows)[:, : len(self._hz)])
        logs = np.log(size + 1e-30)
        contrast = 2 * (logs[:, self._searched] - logs @ self._around)
        hz, size = self._hz[self._searched], size[:, self._searched]
        amplitudes = size / (self._taper.sum() * np.sin(np.pi * hz / self._rate))
        self._amplitudes.append(amplitudes)
        if len(self._amplitudes) > _LOOKS_PER_WINDOW:
            self._learn(self._amplitudes.pop(0))
        if not (firing := self._firing):
            recent = np.maximum.reduce(self._amplitudes[-_LOOKS_PER_WINDOW // 2 - 1 :])
            contrast[amplitudes < _LEAST_KEPT * recent] = 0
        lines = contrast > np.log(_TO_GO_ON if firing else _TO_START)
        if self._candidate:
            lines &= np.abs(hz - self._candidate.frequency_hz) <= self._bin_hz
        if lines.any():
            # The fundamental, which is larger than its harmonics.
            line = int(np.where(lines, amplitudes, 0).max(axis=0).argmax())
            stands_out = contrast[:, line] > np.log(_TO_GO_ON) / 2
            channel = int(np.where(stands_out, amplitudes[:, line], 0).argmax())
            before, at, after = np.pad(logs[channel], 1, "reflect")[self._searched[line] :][:3]
            offset = np.clip((before - after) / (2 * min(before - 2 * at + after, -1e-9)), -1, 1)
            frequency = float(hz[line] + offset * self._bin_hz / _PADDING)
            risen = np.log(amplitudes[:, line] + 1e-30) - self._usual[:, line] > np.log(_RISEN)
            risen &= self._learnt[:, 0] >= _LOOKS_PER_WINDOW
            unusual = (lines[:, line] & (risen | (contrast[:, line] > np.log(_PURE)))).any()
            self._see(now, frequency, self._names[channel], float(amplitudes[channel, line]), bool(unusual))
        elif firing and self._missed + 1 < _LOOKS_TO_END:
            self._missed += 1
        else:
            if firing:
                self.oscillations[-1] = replace(self.oscillations[-1], end=self._last_seen)
            self._candidate, self._seen, self._missed, self._firing = None, 0, 0, False
            self.present = None

    def _learn(self, amplitudes: Floats) -> None:
        """Update the usual amplitudes. They are means of logarithms, which one large event hardly moves."""
        present = amplitudes.any(axis=1, keepdims=True) & (not self._firing)
        self._learnt += present
        weight = present / np.clip(self._learnt, 1, _LOOKS_REMEMBERED)
        self._usual += weight * (np.log(amplitudes + 1e-30) - self._usual)

    def _see(self, now: float, frequency: float, channel: str, amplitude: float, unusual: bool) -> None:
        """Record a line in the present window, and fire once it has lasted long enough."""
        self._last_seen = now - self._rows / self._rate / 2
        found = self._candidate or Oscillation(self._last_seen, now, None, frequency, channel, amplitude)
        if amplitude > found.amplitude:
            found = replace(found, frequency_hz=frequency, channel=channel, amplitude=amplitude)
        self._seen, self._missed = self._seen + 1, 0
        if self._firing:
            self.oscillations[-1] = found
        elif self._seen >= (_LOOKS_TO_START if unusual else _LOOKS_TO_BE_STEADY):
            found, self._firing = replace(found, detected=now), True
            self.oscillations.append(found)
        self._candidate = found
        if self._firing:
            self.present = replace(found, frequency_hz=frequency, channel=channel, amplitude=amplitude)
