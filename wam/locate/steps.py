"""Finds the sudden changes in traces, and measures each one."""

from dataclasses import dataclass

import numpy as np
import scipy

from wam.core.arrays import Complexes, Floats, true_runs
from wam.locate.traces import Measurement, Traces

_CONTRAST_SECONDS, _SCALE_SECONDS = 0.1, 2.0
_SUDDEN = 7.0
"""In standard deviations. Normal noise passes it about once in 10¹² samples."""
_FAINTEST = 1e-5
"""In pu: the least noise that a channel is taken to have."""
_LONGEST_FAULT, _SHALLOWEST_DIP = 0.7, 0.02
"""In seconds, as with backup protection, and as a share of the voltage."""
_LONGEST_RISE = 0.1
"""The seconds over which a PMU's filter may spread each half of a step."""
_RATES = (15.0, 3.0)
"""The real frequencies, in 1/s, at which a step is measured. The first shows the network, the second the rotors."""
_TIME_CONSTANTS = 4
_NOISE_SECONDS, _MOST_DRAWS = 30.0, 100


@dataclass(frozen=True)
class Step:
    """A change between two rows, which are neighbours unless the PMUs' filters spread it."""

    before: int
    after: int
    stop: int
    """The row at which a fault has begun to clear, or else the last that the change disturbs."""
    is_fault: bool
    strongest: int
    """The phasor in which it stands out most."""
    contrast: float


def find_steps(traces: Traces) -> list[Step]:
    parts, width = traces.deviations(slice(None), traces.values.mean(axis=0)), _width(traces.rate)
    if len(parts) < 12 * width:
        return []
    # A step's height less the trend on both sides of it. Row n holds the change from row n − 1.
    kernel = np.repeat([0.5, -1.5, 1.5, -0.5], width) / width
    contrasts = np.abs(scipy.ndimage.correlate1d(parts, kernel, axis=0, mode="nearest"))
    reach = max(round(_SCALE_SECONDS * traces.rate), 6 * width)
    local = np.column_stack([scipy.ndimage.median_filter(each, reach, mode="mirror") for each in contrasts.T])
    # Swings raise the scale on the side where they are.
    sides = [local[(np.arange(len(local)) + side * reach // 2).clip(0, len(local) - 1)] for side in (-1, 1)]
    scales = np.maximum(np.maximum(*sides), np.maximum(np.median(contrasts, axis=0), _FAINTEST)) / 0.6745
    bridged = scipy.ndimage.maximum_filter1d(~traces.present, 4 * width + 1, axis=0)
    scores = np.where(np.repeat(bridged, 2, axis=1), 0, contrasts / scales)
    scores[: 2 * width] = scores[-2 * width :] = 0
    gap = round(_LONGEST_FAULT * traces.rate)
    # One phasor alone may have been switched, or repaired, by its own PMU.
    seen = (scores.reshape(len(scores), -1, 2).max(axis=2) > _SUDDEN / 2).sum(axis=1) >= min(
        2, parts.shape[1] // 2
    )
    sudden = np.pad((scores.max(axis=1) > _SUDDEN) & seen, gap)
    episodes = true_runs(scipy.ndimage.binary_closing(sudden, np.ones(gap))[gap:-gap])
    return [_step(traces, parts, scores, scales, first, stop) for first, stop in episodes.tolist()]


def _width(rate: float) -> int:
    return max(2, round(_CONTRAST_SECONDS * rate))


def _step(traces: Traces, parts: Floats, scores: Floats, scales: Floats, first: int, stop: int) -> Step:
    width, rise = _width(traces.rate), round(_LONGEST_RISE * traces.rate)
    peak = first + int(scores[first:stop].max(axis=1).argmax())
    low, high = max(0, first - 2 * width), min(len(parts), stop + 2 * width)
    # Follow the change along the channels that show it, each by how clearly it does.
    moved = (parts[low:high] - parts[low : low + width].mean(axis=0)) / scales[peak]
    moved = moved[:, scores[peak] > scores[peak].max() / 3]
    jumps = np.linalg.norm(np.diff(moved, axis=0), axis=1)
    middle = int(np.argmax(jumps > 0.6 * jumps.max()))
    before, after = middle, middle + 1
    noise = 3 * np.median(jumps)
    while before > max(0, middle - rise) and jumps[before - 1] > max(noise, 0.15 * jumps[middle]):
        before -= 1
    sizes = np.abs(traces.values[low:high, ~traces.is_current])
    dips = (1 - sizes / sizes[before]).max(axis=1)
    is_fault = bool(dips[: middle + 2 + rise].max() > max(_SHALLOWEST_DIP, dips.max() / 2, 2 * dips[-1]))
    along = np.diff(moved, axis=0) @ (moved[middle + 1] - moved[middle]) / jumps[middle]
    while after < min(len(jumps), middle + 1 + rise) and along[after] > max(noise, 0.15 * jumps[middle]):
        after += 1
    if is_fault:
        after = min(after, int(dips.argmax()))
        stop = low + after + int(np.argmax(dips[after:] < 0.8 * dips[after:].max()) or 1)
    strongest = int(scores[peak].argmax()) // 2
    return Step(
        low + before, low + max(after, before + 1), stop, is_fault, strongest, float(scores[peak].max())
    )


def repeats(traces: Traces, step: Step, hertz: float) -> bool:
    """Whether a step comes again a period later or earlier, as the edges of a square wave do."""
    width, period = _width(traces.rate), round(traces.rate / hertz)

    def change(shift: int) -> Complexes:
        before, after = (
            min(max(row + shift, width), len(traces) - width) for row in (step.before, step.after)
        )
        return np.asarray(
            traces.values[after : after + width].mean(axis=0)
            - traces.values[before - width + 1 : before + 1].mean(axis=0)
        )

    own = change(0)
    return period > 2 * width and any(
        np.vdot(own, change(side * period)).real > np.vdot(own, own).real / 2 for side in (-1, 1)
    )


def measure_step(traces: Traces, step: Step, rows: slice, about: Complexes) -> list[Measurement]:
    """The change after a step, as Laplace's transform of it at a few real frequencies.

    `rows` hold no other step. A fault is measured only while it lasts.
    """
    lags = (
        np.arange(step.after, step.stop if step.is_fault else rows.stop) - (step.before + step.after) / 2
    ) / traces.rate
    if step.is_fault or _TIME_CONSTANTS / _RATES[0] > lags[-1]:
        weights = {1 / lags.mean(): np.full(len(lags), 1 / len(lags))}
    else:
        # Each sample stands for the time around it, and the first for all since the step.
        edges = np.r_[0, lags + 0.5 / traces.rate]
        weights = {
            s: -np.diff(np.exp(-s * edges[: 1 + np.searchsorted(lags, _TIME_CONSTANTS / s, "right") or 2]))
            for s in _RATES
            if _TIME_CONSTANTS / s <= lags[-1]
        }
    reach = round(_NOISE_SECONDS * traces.rate)
    rows = slice(max(rows.start, step.before - reach), min(rows.stop, step.after + reach))
    series = np.column_stack([traces.deviations(rows, about), traces.common_angle[rows]])
    before, found = step.before + 1 - rows.start, []
    for s, after in weights.items():
        # Loads drift, so the level before is that of a short time, which is long enough to average noise.
        earlier = np.exp(-np.arange(min(before, 2 * _width(traces.rate))) / _width(traces.rate))[::-1]
        kernel = np.r_[-earlier / earlier.sum(), np.zeros(step.after - step.before - 1), after / after.sum()]
        changes = np.lib.stride_tricks.sliding_window_view(series, len(kernel), axis=0)
        at = before - len(earlier)
        quiet = np.arange(at + len(earlier) - len(kernel) + 1)
        if len(quiet) < len(kernel):
            quiet = np.r_[quiet, np.arange(at + len(kernel) + (step.stop - step.after), len(changes))]
        quiet = quiet[:: 1 + len(quiet) // _MOST_DRAWS] if len(quiet) else np.array([at])
        *values, common = changes[at] @ kernel
        missing = ~traces.present[rows][at : at + len(kernel)].T @ np.abs(kernel)
        doubts = np.repeat(missing * np.abs(about), 2) ** 2
        found.append(
            Measurement(float(s), np.array(values), common, (changes[quiet] @ kernel).T[:-1], doubts)
        )
    return found
