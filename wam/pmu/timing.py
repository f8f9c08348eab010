"""Repairs of the clock: jumps, stuck and coarse timestamps, and rows that repeat or come out of order."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wam.arrays import Bools, Floats, Ints, true_runs
from wam.errors import WamError
from wam.pmu.frames import Frames

_HOUR, _YEAR = 3600.0, 365.25 * 86_400
_SLOWEST_STEP = 60.0
"""Between slower samples, an hour more is an ordinary gap."""
_MOST_JUMPS = 1000
"""More mean rows in no order at all."""
_MOST_CONFLICTS_IN_A_ROW = 5


@dataclass(frozen=True)
class Timeline:
    rows: Ints
    """The rows to keep, in order of time."""
    times: Floats
    """The true time of every row of the file."""
    faults: list[tuple[str, str, Ints]]
    """Each fault's kind, what was done, and its rows."""


def usual_step(times: Floats) -> float:
    """The median step between distinct times, in whatever order they come."""
    steps = np.diff(np.sort(times))
    return float(np.quantile(steps[steps > 0], 0.5, method="lower")) if (steps > 0).any() else 1.0


def mend_times(frames: Frames) -> Timeline:
    times = frames.times.copy()
    _spread_coarse(frames, times)
    coarse = times != frames.times
    stamped, step = times.copy(), mean_step(times)
    placed = _mend_eras(times, step)
    _mend_hours(times, step, frames.values)
    _mend_excursions(times, step)
    _mend_stuck(times, step, frames.values)
    kept = np.flatnonzero(placed)
    rows = kept[np.argsort(times[kept], kind="stable")]
    repeated = np.r_[False, np.diff(times[rows]) < 0.01 * step]
    _refuse_two_records(frames, rows, repeated)
    dropped, rows = rows[repeated], rows[~repeated]
    in_file = np.sort(rows)
    faults = [
        ("coarse timestamps", "spread evenly", np.flatnonzero(coarse)),
        ("clock jump", "retimed", np.flatnonzero(placed & (times != stamped))),
        ("clock jump", "dropped", np.flatnonzero(~placed)),
        ("repeated time", "dropped", dropped),
        ("out of order", "sorted", in_file[times[in_file] < np.maximum.accumulate(times[in_file])]),
    ]
    times[~placed] = np.interp(np.flatnonzero(~placed), kept, times[kept])
    return Timeline(rows, times, [fault for fault in faults if len(fault[2])])


def mean_step(times: Floats) -> float:
    """Finer than the median, which rounding biases."""
    usual, steps = usual_step(times), np.diff(np.sort(times))
    near = steps[np.abs(steps - usual) < 0.55 * usual]
    return float(near.mean()) if len(near) else usual


def _same(values: Floats, these: Ints | int, those: Ints | int) -> Bools:
    a, b = values[these], values[those]
    return np.asarray(((a == b) | np.isnan(a) | np.isnan(b)).all(axis=-1))


def _spread_coarse(frames: Frames, times: Floats) -> None:
    """Timestamps cut to whole seconds, say, under which every second holds the same number of rows."""
    steps = np.diff(times)
    ties = np.flatnonzero(steps == 0)
    if (
        (steps < 0).any()
        or len(ties) < max(3, 0.3 * len(times))
        or _same(frames.values, ties, ties + 1).mean() > 0.9
    ):
        return
    starts = np.flatnonzero(np.r_[True, steps > 0])
    counts = np.diff(starts, append=len(times))
    full = counts.max()
    if (odd := np.flatnonzero(counts[1:-1] != full)).size or len(starts) < 3:
        raise WamError(
            f"{frames.place(starts[odd[0] + 1] if odd.size else 1)}: the time is repeated over rows that differ, "
            "and not equally often. Save the times with more digits, or delete them and give --rate."
        )
    within = np.arange(len(times)) - np.repeat(starts, counts)
    within[: counts[0]] += full - counts[0]
    step = usual_step(times) / full
    if frames.stated_rate is None and frames.values.shape[1] > 1:
        # One row for each of several PMUs looks the same, but for a column that names them in turn.
        cycling = (frames.values[full:] == frames.values[:-full]).all(axis=0)
        if any(
            cycling[i] and np.ptp(frames.values[:, i]) > 0
            for i, c in enumerate(frames.channels)
            if c.kind == "label"
        ):
            raise WamError(
                f"{frames.place(ties[0] + 1)}: each time has a row for each of several devices. "
                "Give each device its own columns, or its own file."
            )
    times += within * step


def _mend_eras(times: Floats, step: float) -> Bools:
    """Retime the rows that are years from the rest. Gives the rows whose time is then known."""
    placed = np.ones(len(times), np.bool_)
    if np.ptp(times) < _YEAR or step > _HOUR:
        return placed
    ordered = np.sort(times)
    firsts = ordered[np.r_[True, np.diff(ordered) > _YEAR]]
    era = np.searchsorted(firsts, times, "right") - 1
    sizes = np.bincount(era)
    if len(firsts) > 1 and 25 < (firsts[1] - firsts[0]) / _YEAR < 68:
        sizes[0] = 0  # 1970, however long it lasted
    for start, stop in true_runs(era != sizes.argmax()).tolist():
        own = times[start:stop] - times[start]
        if not (np.diff(own) > 0).all() or own[-1] > _YEAR:
            own = step * np.arange(stop - start)
        if start == 0:
            times[:stop] = times[stop] - step - own[-1] + own
        elif stop == len(times) or abs(times[stop] - times[start - 1] - own[-1] - 2 * step) < step / 2:
            times[start:stop] = times[start - 1] + step + own
        else:
            placed[start:stop] = False
    return placed


def _mend_hours(times: Floats, step: float, values: Floats) -> None:
    """Take out jumps of whole hours, unless the rows after one are a copy or belong before the others."""
    excess = np.diff(times) - step
    hours = np.round(excess / _HOUR)
    jumps = (
        np.flatnonzero((hours != 0) & (np.abs(hours) <= 14) & (np.abs(excess - hours * _HOUR) < step / 2)) + 1
    )
    if step > _SLOWEST_STEP or not 0 < len(jumps) <= _MOST_JUMPS:
        return
    if np.abs(np.diff(np.sort(times)) - step).max() < step / 2:
        return  # sorted, they leave neither a gap nor a repeat
    shifts = np.zeros(len(times))
    for row in jumps.tolist():
        twins = np.flatnonzero(np.abs(times[:row] - times[row]) < step / 4)
        if not _same(values, twins, row).any():
            shifts[row] = hours[row - 1] * _HOUR
    times -= np.cumsum(shifts)


def _mend_excursions(times: Floats, step: float) -> None:
    """Retime rows that leave the clock, if it then comes back just where counting them would put it."""
    jumps = (np.flatnonzero(np.abs(np.diff(times) - step) > 5 * step) + 1).tolist()
    if len(jumps) > _MOST_JUMPS:
        return
    ordered = np.sort(times)
    for start, stop in pairwise(jumps):
        before, after, own = times[start - 1], times[stop], times[start:stop]
        if (
            abs(after - before - (stop - start + 1) * step) > step / 2
            or ((before < own) & (own < after)).any()
        ):
            continue
        # Rows that just fill a hole elsewhere are only out of order.
        low, high = np.searchsorted(ordered, [own.min() - 1.5 * step, own.max() + 1.5 * step])
        if high - low != len(own) + 2:
            times[start:stop] = np.linspace(before, after, stop - start + 2)[1:-1]


def _mend_stuck(times: Floats, step: float, values: Floats) -> None:
    """Retime new samples under an old timestamp, if the gap after them has just room for them."""
    for first, last in true_runs(np.diff(times) == 0).tolist():
        count = last + 1 - first
        fits = last + 1 < len(times) and abs(times[last + 1] - times[first] - count * step) < step / 2
        if fits and not _same(values, first, last):
            times[first : last + 1] = np.linspace(times[first], times[last + 1], count, endpoint=False)


def _refuse_two_records(frames: Frames, rows: Ints, repeated: Bools) -> None:
    """Dropping a long stretch of different samples under the same times would lose a record."""
    at = np.flatnonzero(repeated)
    conflicts = np.zeros(len(frames.times), np.bool_)
    conflicts[rows[at]] = ~_same(frames.values, rows[at], rows[at - 1])
    long = [start for start, stop in true_runs(conflicts).tolist() if stop - start > _MOST_CONFLICTS_IN_A_ROW]
    if long or conflicts.sum() > max(_MOST_CONFLICTS_IN_A_ROW, 0.1 * len(rows)):
        raise WamError(
            f"{frames.place(long[0] if long else int(conflicts.argmax()))}: from here earlier times come again "
            "with other values. If these are two records or devices, put each in its own file."
        )
