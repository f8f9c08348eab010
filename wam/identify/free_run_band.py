"""A free run's 95% band, sized on operating points that were held out of training.

A free run never sees its errors. They have two parts: load noise adds an error of its own size, and a wrong
operating point adds one in proportion to the predicted swings.
"""

from collections.abc import Sequence

import numpy as np

from wam.core.arrays import Floats, frozen
from wam.core.jit import jit
from wam.identify.bands import COVERAGE

_MEMORY_S = 10
"""The swings are averaged over several periods of the slowest mode, so the band does not pulse with them."""
_RECORDS_COVERED, _LEAST_COVERAGE = 0.95, 0.9
"""The band holds 95% of all held-out samples, and 90% in each of 95% of the records. Errors differ so much
between operating points that the first rule alone would fail the hardest ones entirely."""
_BALANCES = np.geomspace(0.01, 3, 12)
"""The fixed part over the proportional one, for swings of the usual size."""


def size_band(predicted: Sequence[Floats], actual: Sequence[Floats], steps_per_second: int) -> Floats:
    """Find the narrowest band that covers the held-out free runs. Its rows are the fixed and proportional parts."""
    swings = [_swings(run, _MEMORY_S * steps_per_second) for run in predicted]
    errors = [np.abs(ours - theirs) for ours, theirs in zip(predicted, actual, strict=True)]
    usual = np.concatenate(actual).std(axis=0) + 1e-15
    # The outputs share one multiplier, and their typical errors set the proportions between them.
    shares = np.median(
        [e.mean(axis=0) / (s.mean(axis=0) + 1e-15) for e, s in zip(errors, swings, strict=True)], axis=0
    )
    shares = np.sqrt(shares + 1e-15)  # The worst records differ less between outputs than the typical ones.
    found = []
    for balance in _BALANCES:
        shapes = [shares * np.hypot(balance * usual, s) for s in swings]
        ratios = [error / shape for error, shape in zip(errors, shapes, strict=True)]
        each = np.quantile(
            [np.quantile(r, _LEAST_COVERAGE) for r in ratios], _RECORDS_COVERED, method="higher"
        )
        multiplier = max(each, np.quantile(np.concatenate(ratios), COVERAGE), 1e-15)
        width = multiplier * np.exp(np.mean([np.log(shape).mean() for shape in shapes]))
        found.append((width, multiplier * shares * np.array([balance * usual, np.ones(len(usual))])))
    narrowest: Floats = min(found, key=lambda pair: pair[0])[1]
    return frozen(narrowest)


def band_widths(band: Floats, predicted: Floats, steps_per_second: int) -> Floats:
    """Compute the half-widths along one free run."""
    swings = _swings(np.ascontiguousarray(predicted), _MEMORY_S * steps_per_second)
    return np.asarray(np.hypot(band[0], band[1] * swings))


@jit()
def _swings(predicted: Floats, memory: int) -> Floats:
    """Compute each output's root mean square over the recent rows, up to and including the present one."""
    swings, squares = np.empty(predicted.shape), np.zeros(predicted.shape[1])
    for row in range(len(predicted)):
        for i in range(len(squares)):
            squares[i] += (predicted[row, i] ** 2 - squares[i]) / min(row + 1, memory)
            swings[row, i] = np.sqrt(squares[i])
    return swings
