"""What a model has to beat: repeating the last sample, and a linear model (ARX) tuned for each horizon."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wam.arrays import Floats, frozen
from wam.compiled import jit
from wam.identify.forecaster import Horizon
from wam.progress import Progress, silent

_LAGS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 30, 48, 64, 96)
_RIDGES = (1e-16, 1e-13, 1e-10, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
"""Penalties on the squared weights, beside the mean squared error."""
_LONGEST_MEMORY_S = 3
_MOST_REGRESSORS = 1000
_HELD_OUT = 0.25
_TRIAL_STEPS = 30_000
"""About how many steps a candidate is run for when it looks ahead; longer data is sampled evenly."""
_BATCH_ROWS = 8192


@dataclass(frozen=True)
class RepeatLast:
    """Predicts that nothing changes. It is a `Forecaster`."""

    outputs: int
    warmup: int = 1

    def forecast(self, run: Floats, steps: int) -> Floats:
        return run[:-steps, -self.outputs :]

    def run_free(self, run: Floats, measured: int) -> Floats:
        return np.tile(run[measured - 1, -self.outputs :], (len(run) - measured, 1))


@dataclass(frozen=True, eq=False)
class Arx:
    """Each output as a linear function of the last `lags` samples and the present inputs: a `Forecaster`."""

    lags: int
    ridge: float
    weights: Floats
    """A row for each output: the samples from the oldest on, then the present inputs, then a constant."""

    @property
    def warmup(self) -> int:
        return self.lags

    def forecast(self, run: Floats, steps: int, stride: int = 1) -> Floats:
        windows = sliding_window_view(run.ravel(), (self.lags + steps) * run.shape[1])[
            :: run.shape[1] * stride
        ]
        rows = max(1, _BATCH_ROWS // steps)
        batches = (windows[first : first + rows] for first in range(0, len(windows), rows))
        ends = [self._continue(batch, run.shape[1])[:, -1].copy() for batch in batches]
        return np.concatenate(ends)

    def run_free(self, run: Floats, measured: int) -> Floats:
        return self._continue(run[measured - self.lags :].reshape(1, -1), run.shape[1])[0, :]

    def _continue(self, windows: Floats, channels: int) -> Floats:
        """The outputs of each flattened window past its first `lags` samples, predicted from those."""
        windows = windows.copy()
        _overwrite_outputs(self.weights, windows, channels)
        return windows.reshape(len(windows), -1, channels)[:, self.lags :, -len(self.weights) :]


@jit(fastmath={"reassoc", "contract"})
def _overwrite_outputs(weights: Floats, windows: Floats, channels: int) -> None:
    regressors = weights.shape[1] - 1
    for w in range(len(windows)):
        for start in range(0, windows.shape[1] - regressors, channels):
            past = windows[w, start:]
            for output in range(len(weights)):
                total = weights[output, regressors]
                for j in range(regressors):
                    total += weights[output, j] * past[j]
                past[regressors + output] = total


def tune_arx(
    runs: Sequence[Floats],
    outputs: int,
    rate_hz: float,
    horizons: Sequence[Horizon],
    progress: Progress = silent,
) -> dict[str, Arx]:
    """For each horizon, the lags and ridge that best predict each run's last quarter, refitted on all."""
    orders = _orders_to_try(runs, rate_hz)
    longest = orders[-1]
    usable = [
        (run, int(len(run) * (1 - _HELD_OUT))) for run in runs if len(run) * (1 - _HELD_OUT) >= longest + 1
    ]
    held_out = [run[cut - longest :] for run, cut in usable]
    regression = _Regression([run[:cut] for run, cut in usable], outputs, longest)
    errors = []
    for done, lags in enumerate(orders, start=1):
        errors += [
            [_error(arx, held_out, longest, h) for h in horizons] for arx in regression.fit(lags, _RIDGES)
        ]
        progress("Tuning the linear baseline", done, len(orders))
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


def _error(arx: Arx, runs: Sequence[Floats], warmup: int, horizon: Horizon) -> float:
    """The squared error on the rows past `warmup`. The horizon is cut short where no run reaches it."""
    outputs, total = len(arx.weights), 0.0
    steps = min(horizon.steps or 1, max(map(len, runs)) - warmup)
    stride = max(1, sum(map(len, runs)) * steps // _TRIAL_STEPS)
    for run in runs:
        if horizon.steps is None:
            actual, predicted = run[warmup:], arx.run_free(run, warmup)
        elif len(run) >= warmup + steps:
            actual = run[warmup + steps - 1 :: stride]
            predicted = arx.forecast(run[warmup - arx.lags :], steps, stride)
        else:
            continue
        with np.errstate(over="ignore", invalid="ignore"):  # An unstable candidate is simply the worst.
            total += np.sum((predicted - actual[:, -outputs:]) ** 2)
    return total if np.isfinite(total) else np.inf


class _Regression:
    """One QR factorisation that serves every order up to `longest`, since the newest lags come first."""

    def __init__(self, runs: Sequence[Floats], outputs: int, longest: int) -> None:
        self._channels, self._outputs = runs[0].shape[1], outputs
        self._triangle = np.zeros((0, 1 + (longest + 1) * self._channels))
        self._rows = 0
        waiting: list[Floats] = []
        for run in runs:
            for first in range(longest, len(run), _BATCH_ROWS):
                now = run[first : first + _BATCH_ROWS]
                past = [run[first - lag : first - lag + len(now)] for lag in range(1, longest + 1)]
                waiting.append(
                    np.hstack([np.ones((len(now), 1)), now[:, :-outputs], *past, now[:, -outputs:]])
                )
                if sum(map(len, waiting)) >= _BATCH_ROWS:
                    self._absorb(waiting)
                    waiting = []
        self._absorb(waiting)

    def _absorb(self, blocks: Sequence[Floats]) -> None:
        self._triangle = np.asarray(np.linalg.qr(np.vstack([self._triangle, *blocks]), mode="r"))
        self._rows += sum(map(len, blocks))

    def fit(self, lags: int, ridges: Sequence[float]) -> Iterator[Arx]:
        present = 1 + self._channels - self._outputs
        size = present + lags * self._channels
        left, singular, right = np.linalg.svd(self._triangle[:size, :size], full_matrices=False)
        projected = self._triangle[:size, -self._outputs :].T @ left
        oldest_first = np.arange(present, size).reshape(lags, -1)[::-1].ravel()
        order = np.r_[oldest_first, 1:present, 0]
        for ridge in ridges:
            weights = (projected * singular / (singular**2 + ridge * self._rows)) @ right
            yield Arx(lags, ridge, frozen(np.ascontiguousarray(weights[:, order])))
