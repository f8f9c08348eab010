"""Predictors of all the outputs together: a trained model, or a regression on the stream's own probing."""

from typing import Protocol

import numpy as np

from wam.core.arrays import Floats
from wam.identify.refined.live import LivePredictor

_LAGS, _MEMORY, _REFIT_EVERY = 4, 900, 30
_ROWS_A_WEIGHT = 4
_OUTLIER = 4 * 1.4826
"""Four standard deviations, in median errors."""


class Predictor(Protocol):
    """A sample holds the inputs, then the outputs."""

    def expect(self, samples: Floats) -> Floats:
        """Predict the outputs of these coming samples from their inputs alone. Unknown outputs are NaN."""

    def take(self, sample: Floats) -> None:
        """Advance by one sample. One with a missing value is a gap."""


class ModelPredictor:
    """A trained model with fixed weights, so that it cannot adapt to an event and hide it."""

    def __init__(self, live: LivePredictor, inputs: int) -> None:
        self._live, self._inputs = live, inputs

    def expect(self, samples: Floats) -> Floats:
        return self._live.expect(samples[:, : self._inputs])

    def take(self, sample: Floats) -> None:
        self._live.step(sample) if np.isfinite(sample.sum()) else self._live.skip()


class VectorAutoregression:
    """Predicts each output from the last samples of every channel. It is fitted again to the last 90 s."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self._inputs, self._count = inputs, 0
        self._past = np.full((_LAGS, inputs + outputs), np.nan)
        self._rows = np.full((_MEMORY, self._past.size + outputs), np.nan)
        self._centre = np.zeros(self._rows.shape[1])
        self._weights = np.full((self._past.size, outputs), np.nan)

    def expect(self, samples: Floats) -> Floats:
        rows, terms = np.vstack([self._past, samples]), self._past.size
        for at in range(len(samples)):
            past = rows[at : at + _LAGS].ravel() - self._centre[:terms]
            rows[at + _LAGS, self._inputs :] = self._centre[terms:] + past @ self._weights
        return rows[_LAGS:, self._inputs :]

    def take(self, sample: Floats) -> None:
        row = self._rows[self._count % _MEMORY]
        row[: self._past.size], row[self._past.size :] = self._past.ravel(), sample[self._inputs :]
        self._past[:-1], self._past[-1] = self._past[1:], sample
        self._count += 1
        if self._count % _REFIT_EVERY == 0:
            self._refit()

    def _refit(self) -> None:
        rows, terms = self._rows[np.isfinite(self._rows).all(axis=1)], self._past.size
        if len(rows) < _ROWS_A_WEIGHT * terms:
            return
        kept = np.ones(len(rows), np.bool_)
        for _ in range(2):
            self._centre = rows[kept].mean(axis=0)
            past, now = np.hsplit(rows - self._centre, [terms])
            square = past[kept].T @ past[kept]
            ridge = np.diag(1e-10 * square.diagonal() + 1e-100)
            self._weights = np.linalg.solve(square + ridge, past[kept].T @ now[kept])
            errors = np.abs(now - past @ self._weights)
            # An outlier also spoils the rows whose past it is.
            wild = (errors > _OUTLIER * np.median(errors, axis=0)).any(axis=1)
            kept = np.convolve(wild, np.ones(_LAGS + 1))[: len(rows)] == 0
            if kept.sum() < 2 * terms:
                break
