"""What says how the next samples should look: a trained model, or an autoregression of each channel."""

from typing import Protocol

import numpy as np

from wam.arrays import Bools, Floats, Ints
from wam.compiled import jit
from wam.identify.refined.live import Live

_LAGS = 6
_MEMORY = 1200
_FEWEST_SAMPLES = 40
_REFIT_EVERY = 10
_RIDGE = 1e-6


class Witness(Protocol):
    """A sample holds the inputs, then the outputs."""

    def expect(self, samples: Floats) -> Floats:
        """The outputs of these coming samples from their inputs alone, with NaN where it cannot say."""

    def take(self, sample: Floats) -> None:
        """Move on by one sample. What depends on a missing value starts afresh."""

    def skip(self) -> None:
        """Mark a gap."""


class ModelWitness:
    """The weights stay as trained, so it cannot learn an event away."""

    def __init__(self, live: Live, inputs: int) -> None:
        self._live, self._inputs = live, inputs

    def expect(self, samples: Floats) -> Floats:
        return self._live.expect(samples[:, : self._inputs])

    def take(self, sample: Floats) -> None:
        self._live.step(sample)

    def skip(self) -> None:
        self._live.skip()


class Autoregression:
    """Each channel's next step from its own last few, so that one bad channel spoils no other."""

    def __init__(self, channels: int) -> None:
        self._past = np.full((channels, _LAGS + 1), np.nan)
        self._moments = np.zeros((channels, _LAGS + 1, _LAGS + 1))
        self._weights = np.full((channels, _LAGS), np.nan)
        self._counts = np.zeros(channels, np.int64)
        self._taken = 0

    def expect(self, samples: Floats) -> Floats:
        path = np.empty(samples.shape)
        _extend(self._past, self._weights, path)
        return path

    def take(self, sample: Floats) -> None:
        _remember(sample, self._past, self._moments, self._counts)
        self._taken += 1
        if self._taken % _REFIT_EVERY == 0:
            self._refit(self._counts >= _FEWEST_SAMPLES)

    def skip(self) -> None:
        self._past[:] = np.nan

    def _refit(self, known: Bools) -> None:
        moments = self._moments[known]
        square = moments[:, :-1, :-1] + (_RIDGE * moments[:, -1:, -1:] + 1e-100) * np.eye(_LAGS)
        self._weights[known] = np.linalg.solve(square, moments[:, :-1, -1:])[..., 0]


@jit()
def _extend(past: Floats, weights: Floats, path: Floats) -> None:
    values = np.empty(_LAGS + 1 + len(path))
    for c in range(len(past)):
        for i in range(_LAGS + 1):
            values[i] = past[c, i]
        for row in range(len(path)):
            value = values[row + _LAGS]
            for i in range(_LAGS):
                value += weights[c, i] * (values[row + i + 1] - values[row + i])
            path[row, c] = values[row + _LAGS + 1] = value


@jit()
def _remember(sample: Floats, past: Floats, moments: Floats, counts: Ints) -> None:
    steps = np.empty(_LAGS + 1)
    for c in range(len(past)):
        size = 0.0
        for i in range(_LAGS + 1):
            following = past[c, i + 1] if i < _LAGS else sample[c]
            steps[i], past[c, i] = following - past[c, i], following
            size += steps[i] ** 2
        if size < 1e100:  # Not if one is missing.
            counts[c] += 1
            for i in range(_LAGS + 1):
                for j in range(_LAGS + 1):
                    moments[c, i, j] += (steps[i] * steps[j] + 1e-200 - moments[c, i, j]) / _MEMORY
