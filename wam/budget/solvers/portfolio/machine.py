"""The upper layer's Boltzmann machine. Each unit is one option of a site, and each site has one unit on."""

import numpy as np

from wam.core.arrays import Floats, Ints
from wam.core.jit import jit

_compiled = jit("budget/solvers/portfolio/machine", fastmath={"reassoc", "contract", "nnan", "nsz"})
_FORBIDDEN = 1e9
"""The energy of breaking a rule by one project, which no benefit outweighs."""


@_compiled
def anneal(
    on: Ints, field: Floats, pairs: Floats, uses: Floats, slack: Floats, pulls: Floats, heat: Floats,
    draws: Ints, noise: Floats,
) -> Ints:  # fmt: skip
    """Update once at each temperature in `heat`, and return the best `on` seen that keeps every row, or the last.

    `on` holds, for each unit, the unit of its site that is on. To switch gains the difference of their `field`,
    adds that of their `pairs` to the field, and takes that of their `uses` from `slack`. The first rows are
    soft, with a price and a pull from each side in `pulls`, and the others are rules.

    An update makes a random switch, and draws a second one, which may undo it, from the Boltzmann distribution.
    """
    units, soft = len(on), len(pulls)
    steps, scores, worst = np.empty((soft, units)), np.empty(units), np.empty(units)
    for unit in range(units):
        for row in range(soft):
            steps[row, unit] = uses[unit, row] - uses[on[unit], row]
    kept, best, gained = on.copy(), -1e300, 0.0
    for update in range(len(heat)):
        first = draws[update] % units
        back = on[first]
        if first == back:
            continue
        gained += _switch(first, on, field, pairs, uses, slack, steps)
        for unit in range(units):
            scores[unit], worst[unit] = field[unit] - field[on[unit]], 0.0
        for row in range(soft):
            room, price, over, under = slack[row], pulls[row, 0], pulls[row, 1], pulls[row, 2]
            for unit in range(units):
                left = room - steps[row, unit]
                scores[unit] += left * (price - left * (over if left < 0 else under))
                worst[unit] = min(worst[unit], left)
        # The highest score plus Gumbel noise is a Boltzmann draw, and needs no exponentials.
        gumbel, second = noise[draws[update] // units % (len(noise) - units) :], back
        top = scores[back] + heat[update] * gumbel[back] - _FORBIDDEN * _breaks(back, on, uses, slack, soft)
        for unit in range(units):
            if worst[unit] >= 0:
                value = gained + field[unit] - field[on[unit]]
                if value > best and not _breaks(unit, on, uses, slack, soft):
                    best = value
                    for other in range(units):
                        kept[other] = unit if on[other] == on[unit] else on[other]
            score = scores[unit] + heat[update] * gumbel[unit]
            if score > top and (unit != on[unit] or unit == first):
                score -= _FORBIDDEN * _breaks(unit, on, uses, slack, soft)
                if score > top:
                    top, second = score, unit
        gained += _switch(second, on, field, pairs, uses, slack, steps)
    return kept if best > -1e300 else on


@_compiled
def _switch(
    new: int, on: Ints, field: Floats, pairs: Floats, uses: Floats, slack: Floats, steps: Floats
) -> float:
    old = on[new]
    gain: float = field[new] - field[old]
    for row in range(len(slack)):
        slack[row] -= uses[new, row] - uses[old, row]
    for unit in range(len(on)):
        field[unit] += pairs[new, unit] - pairs[old, unit]
    for unit in range(len(on)):
        if on[unit] == old:
            on[unit] = new
            for row in range(len(steps)):
                steps[row, unit] = uses[unit, row] - uses[new, row]
    return gain


@_compiled
def _breaks(unit: int, on: Ints, uses: Floats, slack: Floats, soft: int) -> float:
    """How far the rules would be broken with this unit on."""
    total, new, old, room = 0.0, uses[unit, soft:], uses[on[unit], soft:], slack[soft:]
    for row in range(len(room)):
        total += max(new[row] - old[row] - room[row], 0.0)
    return total
