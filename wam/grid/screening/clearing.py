"""The search for a critical clearing time."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from wam.grid.records import Idx
from wam.grid.screening.settings import LONGEST_CLEARING

RESOLUTION = 0.001
"""In seconds."""


class CriticalClearing(NamedTuple):
    """The longest clearing time that was found stable, and the fault's bus."""

    seconds: float
    fault_bus: Idx
    at_least: bool
    """Whether no longer time was found unstable: the search reached its end, or at a run that could not be solved."""


def find_critical_clearing(
    is_stable: Callable[[Idx, float], bool | None],
    buses: Sequence[Idx],
    guess: float,
    resolution: float,
    longest: float = LONGEST_CLEARING,
) -> CriticalClearing:
    """The shortest critical time of these buses. `is_stable` judges a fault's bus and duration, or gives None."""

    def verdict(bus: Idx, count: int) -> bool | None:
        return is_stable(bus, round(count * resolution, 9))

    most, limits = math.floor(longest / resolution + 1e-9), list[CriticalClearing]()
    for bus in buses:
        # A later bus matters only if it is not stable within the limit so far.
        if not limits or (most and not verdict(bus, most)):
            most, at_least = _longest_stable(partial(verdict, bus), round(guess / resolution), most)
            limits.append(CriticalClearing(round(most * resolution, 9), bus, at_least))
    return limits[-1]


def _longest_stable(verdict: Callable[[int], bool | None], guess: int, most: int) -> tuple[int, bool]:
    """The last stable count before the first unstable one that is met, and whether none was met.

    It climbs from the guess and then bisects, since a long fault can be stable by luck where a shorter one is not.
    """
    low, high = 0, min(max(guess, most // 10, 1), most)
    while above := verdict(high):
        if high == most:
            return most, True
        low, high = high, min(2 * high, most)
    if not low and not (alone := verdict(0)):
        return 0, alone is None
    while high - low > 1:
        if found := verdict(middle := (low + high) // 2):
            low = middle
        else:
            high, above = middle, found
    return low, above is None
