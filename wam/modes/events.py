"""Finds the events in a record, and how long the swing after each lasts."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wam.core.arrays import Floats, true_runs

_LOUD = 30
"""An event must have this many times the power before it, and the median power of a long record."""
_RISE = 3
"""During an earlier event's swing, a new one must raise the power this much. Modes that beat raise it less."""
_FADED = 5
"""A swing has faded when it has under this many times the power before it."""
_FAINTEST = 1e-4
"""The least power of an event, as a share of the largest's. A clean record has no noise to compare with."""
_USUAL_SECONDS = 20
"""The length of a ringdown, unless it fades much sooner or lasts longer. It holds four cycles at 0.2 Hz."""
_SHORTEST_SECONDS, _LONGEST_SECONDS = 8, 40
_SURE_SECONDS = 4
"""The calm before an event that shows it to be one. Load noise can seem calm for a shorter time."""
_DIED = 300
"""A fall in power by this factor is more than a lull in load noise gives."""
_STILL_LOUD = 0.1
"""A swing that keeps this share of its power over the usual length is followed for longer."""
_WHITE = -0.3
"""Successive steps of white noise have a correlation of -0.5, and those of a swing a positive one."""
_HELD_SECONDS = 6
_RELEASED, _STEEPER = 4, 5
"""A forcing has stopped where the power falls by `_RELEASED` in `_HELD_SECONDS`, `_STEEPER` times faster than before.

A free swing decays no faster as it goes on.
"""


class Event(NamedTuple):
    """The rows of one event's swing, and the power of its first two seconds."""

    onset: int
    stop: int
    level: float
    is_sure: bool = True
    """False if the record starts too late to show the calm before it."""
    furthest: int = 0
    """The row up to which it may be followed if only measurement noise comes after `stop`."""
    driven: int = 0
    """The number of rows after `onset` for which a forcing held the swing up."""

    def lengthened(self, steps: Floats, gain: Floats) -> "Event":
        """Follow the swing further if no load noise drives it. In a short fit the wide first swings weigh more."""
        tail = steps[self.stop : self.furthest] * gain
        is_white = np.sum(tail[1:] * tail[:-1]) < _WHITE * np.sum(tail**2)
        return self._replace(stop=self.furthest) if is_white else self


def rows_per_second(rate_hz: float) -> int:
    """Count a second as three rows or more, so that a slow record's lengths grow in proportion."""
    return max(3, round(rate_hz))


def find_events(powers: list[Floats], rate_hz: float, insist: bool) -> list[list[Event]]:
    """Find the events that stand out and fade in each run, from the power of its steps.

    With `insist`, a record that has none gives its loudest stretch.
    """
    second = rows_per_second(rate_hz)
    levels = [np.convolve(power, np.ones(2 * second) / (2 * second))[2 * second - 1 :] for power in powers]
    every = np.concatenate(levels)
    # A short record may be all swing, so its median is no measure of the noise.
    typical = float(np.median(every)) if len(every) >= 3 * _USUAL_SECONDS * second else None
    faintest = _FAINTEST * float(every.max())
    found = [_in_run(*pair, second, typical, faintest) for pair in zip(powers, levels, strict=True)]
    if insist and not any(found):
        which = int(np.argmax([level.max() for level in levels]))
        power, level, rows = powers[which], levels[which], _USUAL_SECONDS * second
        onset = max(0, min(_onset(power, level, int(level.argmax()), second), len(power) - rows))
        found[which] = [Event(onset, min(len(power) + 1, onset + rows), float(level.max()))]
    return found


def _onset(power: Floats, level: Floats, peak: int, second: int) -> int:
    early = max(0, peak - 2 * second)
    return early + int(np.argmax(power[early:] > level[peak] / 4))


def _in_run(power: Floats, level: Floats, second: int, typical: float | None, faintest: float) -> list[Event]:
    usual = _USUAL_SECONDS * second
    # The highest level of the windows that end in the four seconds before each row.
    earlier = sliding_window_view(np.r_[np.zeros(6 * second), level], 4 * second)[: len(level)].max(axis=1)
    starts: list[tuple[int, float, float]] = []
    for first, last in true_runs((level > _RISE * earlier) & (level > faintest)).tolist():
        peak = first + int(level[first:last].argmax())
        onset, loudest = _onset(power, level, peak, second), float(level[peak])
        before = power[max(0, onset - usual) : max(0, onset - second // 2)]
        if starts and onset - starts[-1][0] < usual + second:
            background = starts[-1][2]  # What came just before is the last event's swing.
        elif len(before):
            background = max(float(before.mean()), typical or 0)
        elif typical is None:  # The record starts with the event, so it has only to fade.
            background = float(power[:usual][-3 * second :].mean()) * _FADED / _LOUD
        else:
            background = typical
        # With little before it to compare with, an event must be the loudest stretch, or die away entirely.
        is_sure = len(before) >= _SURE_SECONDS * second or loudest == level.max()
        is_sure |= bool(level[onset : len(level) - 2 * second][:usual].min(initial=np.inf) < loudest / _DIED)
        if is_sure and loudest > _LOUD * background:
            starts.append((onset, loudest, background))
    events = []
    # The anti-aliasing filter shows an event a little before its onset.
    limits = [onset - second // 2 - 1 for onset, _, _ in starts[1:]] + [len(power) + 1]
    for (onset, loudest, background), limit in zip(starts, limits, strict=False):
        driven = _driven_rows(level[onset : max(0, limit - 2 * second)], second, background)
        free = onset + driven
        swing = level[free : free + _LONGEST_SECONDS * second]
        faded = np.flatnonzero(swing < _FADED * background)
        # The weaker modes go on below the noise, where a fit still finds them.
        fading = int(faded.min(initial=usual))
        rows = min(max(_SHORTEST_SECONDS * second, 3 * fading), usual)
        if onset >= second // 2 and len(swing) > usual and swing[usual] > _STILL_LOUD * loudest:
            rows = len(swing)
        stop = min(limit, free + rows)
        if stop > free + 3 * second and power[stop - 3 * second : stop].mean() < 0.8 * loudest:
            furthest = min(limit, free + min(6 * fading, usual))
            events.append(Event(onset, stop, loudest, onset >= _SURE_SECONDS * second, furthest, driven))
    return events


def _driven_rows(level: Floats, second: int, background: float) -> int:
    """Count the rows for which a swing holds its size before it starts to fade. A free swing has none."""
    held = _HELD_SECONDS * second
    # The highest level still to come, since modes that beat fall silent and then return.
    envelope = np.log(np.maximum.accumulate(level[::-1])[::-1] + 1e-300)
    falls = envelope[:-held] - envelope[held:]
    before, after = falls[:-held], falls[held:]
    is_loud = envelope[held:-held] > np.log(_LOUD * background + 1e-300)
    knees = np.flatnonzero(is_loud & (after > np.maximum(np.log(_RELEASED), _STEEPER * before)))
    # A forcing that outlasts the longest fit is a steady line within it.
    return int(knees[-1]) + held + second if len(knees) and knees[0] < _LONGEST_SECONDS * second else 0
