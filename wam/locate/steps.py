"""Finds the sudden changes in traces."""

from dataclasses import dataclass

import numpy as np
import scipy

from wam.core.arrays import Bools, Floats, true_runs
from wam.locate.traces import Traces

_CONTRAST_SECONDS, _SCALE_SECONDS = 0.1, 2.0
_SUDDEN, _CONFIRMING = 7.0, 5.0
"""In standard deviations, for the first phasor and the second. Normal noise passes 7 once in 10¹² samples."""
_DOUBTFUL = 4.0
"""The same for a voltage, and for all channels together if a model is to confirm the step."""
_STIRRED = 3.0
"""A step may set off swings of this many times its own noise. The onset of a sine stays under `_SUDDEN` then."""
_FOLDS, _MOST_TOGETHER, _RIDGE, _LEAST_SCATTER = 5, 500, 0.01, 0.05
"""A row is judged by a covariance from the other folds, of so many channels at once, and this well conditioned."""
_OF_SLOPE = 0.15
"""The share of a swing's change in one sample that counts as noise."""
_FAINTEST = 1e-5
"""In pu: the least noise that a channel is taken to have."""
_LONGEST_FAULT, _SHALLOWEST_DIP = 0.7, 0.02
"""In seconds, as with backup protection, and as a share of the voltage."""
_SHOULDER, _LONGEST_VIEWED = 0.25, 2
"""A fault is viewed while its dip has this share of its depth, for at most this many contrasts' widths."""
_CLEARING = 0.5
"""At least this share of a fault's change is undone within twice the rise time."""
_ONSET_SECONDS = 5.0
"""How far an oscillation's start may lie from where its spectrum shows it."""
_LONGEST_RISE = 0.1
"""The seconds over which a PMU's filter may spread each half of a step."""


@dataclass(frozen=True, eq=False)
class Step:
    """A change between two rows, which are neighbours unless the PMUs' filters spread it."""

    before: int
    after: int
    stop: int
    """The first row that the change no longer disturbs."""
    dip: Floats | None
    """For a fault, the weights of the rows from `after` on that give its full depth."""
    strongest: int
    """The phasor in which it stands out most."""
    contrast: float
    is_sure: bool
    is_sharp: bool
    """Whether it is a jump, and not just the start of a swing."""

    @property
    def is_fault(self) -> bool:
        return self.dip is not None


def find_steps(traces: Traces, doubtful: bool) -> list[Step]:
    """The steps that are sure, and with `doubtful` also those that a model would have to confirm."""
    parts, width = traces.deviations(slice(None), traces.values.mean(axis=0)), contrast_rows(traces.rate)
    if len(parts) < 12 * width:
        return []
    # Drifting loads hide a step least over one sample, and the PMUs' noise least over several.
    _, _, quick = _scores(traces, parts, 1)
    contrasts, scales, scores = _scores(traces, parts, width)
    scores = np.maximum(scores, quick)
    of_phasors = scores.reshape(len(scores), -1, 2).max(axis=2)
    clearest = np.sort(of_phasors, axis=1)[:, -2:]
    # One phasor alone may have been switched by its own PMU, and currents alone may have wrapped their angles.
    shown = (clearest[:, -1] > _SUDDEN) & (clearest[:, 0] > _CONFIRMING)
    sure = shown & (of_phasors[:, ~traces.is_current].max(axis=1) > _DOUBTFUL)
    gap, steps = round(_LONGEST_FAULT * traces.rate), list[Step]()
    kinds = [(sure, True)]
    if doubtful:
        apart = ~scipy.ndimage.maximum_filter1d(sure, 4 * gap)
        kinds.append(((shown | _unusual(contrasts, traces.rate)) & apart, False))
    for sudden, is_sure in kinds:
        sudden[: 4 * width] = sudden[-2 * width :] = False
        episodes = true_runs(scipy.ndimage.binary_closing(np.pad(sudden, gap), np.ones(gap))[gap:-gap])
        steps += [
            _step(traces, parts, scores, scales, first, stop, is_sure) for first, stop in episodes.tolist()
        ]
    return steps


def _scores(traces: Traces, parts: Floats, width: int) -> tuple[Floats, Floats, Floats]:
    """The height of a step from row n − 1 to row n, less the trend on both sides; its usual size; and their ratio."""
    contrasts = scipy.ndimage.correlate1d(
        parts, np.repeat([0.5, -1.5, 1.5, -0.5], width) / width, axis=0, mode="nearest"
    )
    # In a smooth swing the contrast is next to nothing, and a step must stand out from the swing itself.
    sizes = np.maximum(np.abs(contrasts), _OF_SLOPE * np.abs(np.gradient(parts, axis=0)))
    scales = _usual(sizes, traces.rate).clip(_FAINTEST) / 0.6745
    contrasts[
        np.repeat(scipy.ndimage.maximum_filter1d(~traces.present, 4 * width + 1, axis=0), 2, axis=1)
    ] = 0
    return contrasts, scales, np.abs(contrasts) / scales


def _usual(sizes: Floats, rate: float) -> Floats:
    """Each column's median size around each row. Swings raise it, but a step may also set them off."""
    reach = max(round(_SCALE_SECONDS * rate), 6 * contrast_rows(rate))
    local = np.column_stack([scipy.ndimage.median_filter(each, reach, mode="mirror") for each in sizes.T])
    before, after = (
        local[(np.arange(len(local)) + side * reach // 2).clip(0, len(local) - 1)] for side in (-1, 1)
    )
    return np.asarray(np.maximum(np.maximum(before, after / _STIRRED), np.median(sizes, axis=0)))


def _unusual(contrasts: Floats, rate: float) -> Bools:
    """Mark the rows whose pattern across the channels the other seconds lack, by Mahalanobis's distance."""
    scaled = contrasts / (np.median(np.abs(contrasts), axis=0) + _FAINTEST)
    folds, distances = (
        np.arange(len(scaled)) // max(round(rate), 4 * contrast_rows(rate)) % _FOLDS,
        np.zeros(len(scaled)),
    )
    for group in np.array_split(scaled, 1 + scaled.shape[1] // min(_MOST_TOGETHER, len(scaled) // 2), axis=1):
        for fold in range(_FOLDS):
            others, own = group[folds != fold].clip(-_SUDDEN, _SUDDEN), group[folds == fold]
            covariance = others.T @ others / len(others) + _RIDGE * np.eye(group.shape[1])
            distances[folds == fold] += (own.T * scipy.linalg.solve(covariance, own.T, assume_a="pos")).sum(
                axis=0
            )
    heights = np.log(distances / _usual(distances[:, None], rate)[:, 0].clip(1e-9) + 1e-9)
    return np.asarray(heights > _DOUBTFUL * max(np.median(np.abs(heights)) / 0.6745, _LEAST_SCATTER))


def contrast_rows(rate: float) -> int:
    return max(2, round(_CONTRAST_SECONDS * rate))


def _step(
    traces: Traces, parts: Floats, scores: Floats, scales: Floats, first: int, stop: int, is_sure: bool
) -> Step:
    width, rise = contrast_rows(traces.rate), round(_LONGEST_RISE * traces.rate)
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
    along = np.diff(moved, axis=0) @ (moved[middle + 1] - moved[middle]) / jumps[middle]
    # Clearing undoes a fault as quickly as it came, where exciters bring the voltage back slowly.
    is_fault = bool(dips[: middle + 2 + rise].max() > max(_SHALLOWEST_DIP, dips.max() / 2, 2 * dips[-1]))
    levels = np.cumsum(along)[middle:]
    falls = scipy.ndimage.maximum_filter1d(levels, 2 * rise + 2, origin=rise) - levels
    is_fault &= bool(falls.max() > _CLEARING * levels.max())
    following = along[min(middle + 1 + rise, len(along) - 1) :][: 1 + rise]
    along -= max(0, np.median(following))
    while after < min(len(jumps), middle + 1 + rise) and along[after] > max(noise, 0.15 * jumps[middle]):
        after += 1
    dip = None
    if is_fault:
        # PMUs with different filters agree on a dip's area, though not on its depth.
        start, end = next(
            run for run in true_runs(dips > _SHOULDER * dips.max()).tolist() if run[1] > dips.argmax()
        )
        before = max(0, min(before, start - 1) - (after > middle + 1))
        after, end = before + 1, min(end + (after > middle + 1), before + 2 + _LONGEST_VIEWED * width)
        dip = np.ones(end - after) * dips.max() / dips[after:end].sum()
    rows = (low + before + (after - before) * np.arange(-1, 3)).clip(0, len(parts) - 1)
    earlier, jump, later = np.abs(np.diff(parts[rows], axis=0))
    is_sharp = is_fault or bool((jump > 2 * np.maximum(earlier, later) + _DOUBTFUL * scales[peak]).any())
    strongest, contrast = int(scores[peak].argmax()) // 2, float(scores[peak].max())
    return Step(
        low + before, low + after, max(stop, low + after), dip, strongest, contrast, is_sure, is_sharp
    )


def without_edges(steps: list[Step], rows: slice, rate: float) -> list[Step]:
    """Leave out the steps that belong to an oscillation in these rows: its start, its end and its sharp edges.

    Edges are all alike, and may follow each other so closely that they make one long step. A true event stands
    well above them.
    """
    slack = _ONSET_SECONDS * rate
    within = [step for step in steps if rows.start - slack < step.before < rows.stop + slack]

    def belongs(step: Step) -> bool:
        others = [other.contrast for other in within if other is not step and other.is_sure]
        usual = np.median(others) if len(others) > 1 else _SUDDEN
        is_long = step.stop - step.before > slack
        return not step.is_sharp or is_long or bool(step.contrast < 2 * usual)

    return [step for step in steps if step not in within or step.is_fault or not belongs(step)]
