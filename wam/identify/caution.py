"""Scales a predicted change by how well the latest ones came true, so that it cannot do much worse than none.

The gain is the least-squares fit of the recent changes to their predictions, between 0 (repeat the last sample)
and 1. The present prediction counts as one that did not come true, as in the forecaster of Vovk, and of Azoury
and Warmuth. So a change far larger than any that was borne out, such as the echo of a spike, is ignored.
"""

import numpy as np

from wam.core.arrays import Floats
from wam.core.jit import jit


def remembered(steps: int) -> int:
    """Count the predictions that the gain rests on. Those that overlap in time say much the same."""
    return 200 + 10 * steps


def cautious(predicted: Floats, outputs: Floats, steps: int) -> Floats:
    """Scale the predictions of the last rows of `outputs`, each made `steps` rows before."""
    last = outputs[-len(predicted) - steps : len(outputs) - steps]
    changes, actual = predicted - last, outputs[len(outputs) - len(predicted) :] - last
    return last + changes * _gains(changes, actual, steps, remembered(steps))


@jit()
def _gains(changes: Floats, actual: Floats, steps: int, window: int) -> Floats:
    """Sum each window afresh from two partial sums. A running total would keep the rounding of a wild sample."""
    gains = np.ones(changes.shape)
    known, columns = len(changes) - steps, changes.shape[1]
    older, newer = np.zeros((window + 1, 2, columns)), np.zeros((2, columns))
    for row in range(known):
        place = row % window
        if row and not place:
            newer[:] = 0
            for k in range(window - 1, -1, -1):
                for i in range(columns):
                    change = changes[row - window + k, i]
                    older[k, 0, i] = older[k + 1, 0, i] + change * actual[row - window + k, i]
                    older[k, 1, i] = older[k + 1, 1, i] + change * change
        for i in range(columns):
            newer[0, i] += changes[row, i] * actual[row, i]
            newer[1, i] += changes[row, i] ** 2
            borne_out = newer[0, i] + older[place + 1, 0, i]
            claimed = newer[1, i] + older[place + 1, 1, i] + changes[row + steps, i] ** 2
            gains[row + steps, i] = min(borne_out / claimed, 1.0) if borne_out > 0 and claimed > 0 else 0.0
    return gains
