"""The baselines: repeating the last sample, and a linear (ARX) model tuned for each horizon."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wam.core.arrays import Floats, frozen
from wam.core.progress import Progress, silent
from wam.identify.changes import tune_changes
from wam.identify.forecaster import Horizon
from wam.identify.linear import Arx, Split
from wam.identify.regression import BATCH_ROWS, lagged, ridge_fits, triangle_of

_LAGS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 30, 48, 64, 96)
_RIDGES = (1e-16, 1e-13, 1e-10, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
"""The ridge penalties to try. Each times the squared weights is added to the mean squared error."""
_LONGEST_MEMORY_S = 3
_MOST_REGRESSORS = 1000
_EXPLAINED = 0.8
"""The inputs set the outputs' level if a free run leaves less than this share of their held-out variance."""


@dataclass(frozen=True)
class RepeatLast:
    """Predicts that nothing changes. It is a `Forecaster`."""

    outputs: int
    warmup: int = 1

    def forecast(self, run: Floats, steps: int) -> Floats:
        return run[:-steps, -self.outputs :]

    def run_free(self, run: Floats, measured: int) -> Floats:
        return np.tile(run[measured - 1, -self.outputs :], (len(run) - measured, 1))


def tune_arx(
    runs: Sequence[Floats],
    outputs: int,
    rate_hz: float,
    horizons: Sequence[Horizon],
    progress: Progress = silent,
) -> dict[str, Arx]:
    """For each horizon, choose the lags and ridge that best predict the held-out data, and refit on all of
    it. Where the inputs do not explain the outputs' level, it is taken to drift, and changes are modelled.
    """
    orders = _orders_to_try(runs, rate_hz)
    split = Split.of(runs, orders[-1])
    if not np.ptp(np.concatenate(runs)[:, :-outputs], axis=0).any():
        return tune_changes(runs, outputs, orders[-1], horizons, progress)
    regression = _Regression(split.fitting, outputs, orders[-1])
    errors = []
    for done, lags in enumerate(orders, start=1):
        errors += [[split.error(arx.dynamics, h) for h in horizons] for arx in regression.fit(lags, _RIDGES)]
        progress("Tuning the linear baseline", done, len(orders))
    variance = np.concatenate([run[split.warmup :, -outputs:] for run in split.held_out]).var(axis=0).mean()
    if np.min(errors, axis=0)[-1] > _EXPLAINED * variance:
        return tune_changes(runs, outputs, orders[-1], horizons, progress)
    chosen = [divmod(int(best), len(_RIDGES)) for best in np.argmin(errors, axis=0)]
    regression = _Regression(runs, outputs, orders[max(chosen)[0]])
    return {
        horizon.name: next(regression.fit(orders[order], [_RIDGES[ridge]]))
        for horizon, (order, ridge) in zip(horizons, chosen, strict=True)
    }


def _orders_to_try(runs: Sequence[Floats], rate_hz: float) -> list[int]:
    lengths = np.sort([len(run) for run in runs])
    typical_run = lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)]
    regressors = min(_MOST_REGRESSORS, lengths.sum() / 2)
    limit = min(_LONGEST_MEMORY_S * max(rate_hz, 10), typical_run / 4, regressors / runs[0].shape[1])
    return [lags for lags in _LAGS if lags <= max(limit, 1)]


def fit_arx(runs: Sequence[Floats], outputs: int, lags: int, ridge: float) -> Arx:
    return next(_Regression(runs, outputs, lags).fit(lags, [ridge]))


class _Regression:
    """One QR factorisation that serves every order up to `longest`, since the newest lags come first."""

    def __init__(self, runs: Sequence[Floats], outputs: int, longest: int) -> None:
        self._channels, self._outputs = runs[0].shape[1], outputs
        self._triangle = triangle_of(self._blocks(runs, longest))

    def _blocks(self, runs: Sequence[Floats], longest: int) -> Iterator[Floats]:
        inputs = self._channels - self._outputs
        for run in runs:
            for first in range(0, len(run) - longest, BATCH_ROWS):
                piece = run[first : first + BATCH_ROWS + longest]
                past = lagged(piece, inputs, longest)
                yield np.hstack([np.ones((len(past), 1)), past[:, ::-1], piece[longest:, inputs:]])

    def fit(self, lags: int, ridges: Sequence[float]) -> Iterator[Arx]:
        size = 1 + (lags + 1) * self._channels - self._outputs
        features, targets = self._triangle[:size, :size][:, ::-1], self._triangle[:size, -self._outputs :]
        for ridge, (weights, whitener) in zip(ridges, ridge_fits(features, targets, ridges), strict=True):
            yield Arx(lags, ridge, frozen(weights), frozen(whitener))
