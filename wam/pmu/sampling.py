"""The even grid behind rising times that may be rounded, and may have gaps."""

from collections.abc import Callable, Iterator

import numpy as np

from wam.arrays import Bools, Floats, Ints
from wam.errors import WamError
from wam.recording import Segment

_MOST_OFF_GRID = 0.26
"""In steps. Times at 60 Hz that are rounded to 0.01 s stray by a fifth of a step."""
_MOST_STEP_ERROR = 0.42
_GAP_STEPS = 1.55
_LONG_GAP_STEPS = 5
"""After a longer gap the recorder may have started again, off the earlier grid."""
_MOST_GAPS_IN_A_ROW = 12


def even_grid(
    seconds: Floats, stated_rate: float | None, place: Callable[[int], str]
) -> tuple[float, tuple[Segment, ...]]:
    """The rate in Hz and the unbroken segments. The stated rate is taken only if the times bear it out."""
    if len(seconds) == 1:
        if stated_rate is None:
            raise WamError(f"{place(0)}: one sample does not show the rate. Give more rows, or --rate.")
        return stated_rate, (Segment(0, 1, float(seconds[0])),)
    steps = np.diff(seconds)
    typical = np.quantile(steps, 0.5, method="lower")
    typical = steps[steps < 1.45 * typical].mean()
    gaps = steps > _GAP_STEPS * typical
    starts = np.flatnonzero(np.r_[True, gaps])
    lengths = np.diff(starts, append=len(seconds))

    # One straight line through every segment, each about its own middle.
    rows = _centred(np.arange(len(seconds), dtype=np.float64), starts, lengths)
    times = _centred(seconds - np.repeat(seconds[starts], lengths), starts, lengths)
    step = float((rows * times).sum() / (rows * rows).sum())
    scatter = float(np.abs(times - rows * step).max())

    _refuse_uneven(steps, step, gaps, scatter, place)

    slack = 2 * scatter + 4 * float(np.spacing(np.abs(seconds).max())) + 1e-9 * step
    rates = (*([stated_rate] if stated_rate else []), *_simplest_first(1 / step))
    rate = next(rate for rate in rates if np.abs(times - rows / rate).max() <= slack)
    firsts = _on_grid(seconds[starts], rate, slack)
    return float(rate), tuple(map(Segment, starts.tolist(), (starts + lengths).tolist(), firsts.tolist()))


def _refuse_uneven(
    steps: Floats, step: float, gaps: Bools, scatter: float, place: Callable[[int], str]
) -> None:
    counts = steps / step
    off_grid = (counts < _LONG_GAP_STEPS) & (np.abs(counts - np.round(counts)) > _MOST_STEP_ERROR)
    gaps_in_a_row = np.diff(np.flatnonzero(np.r_[True, ~gaps, True])).max() - 1
    rate_changes = gaps_in_a_row > _MOST_GAPS_IN_A_ROW
    if not (scatter > _MOST_OFF_GRID * step or off_grid.any() or rate_changes):
        return
    usual = float(np.median(steps[:20]))
    odd = np.abs(steps - usual) * (~gaps | off_grid | rate_changes)
    row = int(np.argmax(odd > min(odd.max() / 2, 0.55 * usual)))
    raise WamError(
        f"{place(row + 1)}: the times are uneven: this row comes {steps[row]:.6g} s after the last, "
        f"where the usual step is {usual:.6g} s. Export the record with a fixed step, or resample it."
    )


def _centred(values: Floats, starts: Ints, lengths: Ints) -> Floats:
    return values - np.repeat(np.add.reduceat(values, starts) / lengths, lengths)


def _simplest_first(rate: float) -> Iterator[float]:
    """Rates ever nearer to the measured one. Either a rate (30 Hz) or its step (0.3 s) is a round figure."""
    for digits in range(12):
        yield float(f"{rate:.{digits}e}")
        yield 1 / float(f"{1 / rate:.{digits}e}")
    yield rate


def _on_grid(times: Floats, rate: float, slack: float) -> Floats:
    """Undo the rounding of each segment's first time, where it lies on a grid from zero or from the first."""
    origin = 0.0 if abs(times[0] - round(times[0] * rate) / rate) <= slack else float(times[0])
    snapped = origin + np.round((times - origin) * rate) / rate
    return np.where(np.abs(snapped - times) <= slack, snapped, times)
