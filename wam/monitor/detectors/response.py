"""Detects a change in how the grid responds, which probing or large swings would hide in any one channel.

The one-step errors of a predictor of all the outputs are weighed by their covariance. A failure is the grid's if
no one channel explains it, and if it goes on growing, as a change of accelerating power makes it.
"""

import math

import numpy as np
from scipy.special import chdtri

from wam.core.arrays import Floats
from wam.monitor.detectors import Tick
from wam.monitor.detectors.disturbances import Disturbances, Evidence
from wam.monitor.detectors.predictors import Predictor
from wam.monitor.watched import LEAST_HZ, Watched

_CHANCE = 1e-10
"""Of a false failure in one sample, if the errors were Gaussian."""
_MEMORY, _FEWEST, _REFIT_EVERY = 900, 50, 10
_HELD = 3
_GROWTH = 1.5
"""A ramp's third sample is three times its first, and an offset's is the same. This lies between."""
_PROBATION = 10
"""After a failure, a predictor is believed again once it has been right this many times running."""


class ResponseDetector:
    def __init__(self, predictor: Predictor, watched: Watched, disturbances: Disturbances) -> None:
        self._predictor, self._watched, self._disturbances = predictor, watched, disturbances
        self._outputs = outputs = watched.outputs.stop - watched.inputs
        self._errors, self._count, self._next = np.empty((_MEMORY, outputs)), 0, 0
        self._precision = np.full((outputs, outputs), np.nan)
        self._threshold = math.sqrt(chdtri(outputs, _CHANCE))
        self._held: list[Floats] = []
        self._probation = 0
        self.score = math.nan
        """The latest error over its threshold."""

    @property
    def calibrated(self) -> bool:
        return bool(np.isfinite(self._precision[0, 0]))

    def begin_again(self) -> None:
        self._next = -1

    def step(self, tick: Tick) -> None:
        sample, inputs = tick.values[: self._watched.outputs.stop], self._watched.inputs
        if tick.number != self._next:
            self._held = []
            self._predictor.take(np.nan * sample)
        self._next = tick.number + 1
        if self._held:
            self._held.append(sample)
            if len(self._held) == _HELD:
                self._judge(tick)
            return
        error = sample[inputs:] - self._predictor.expect(sample[None])[0]
        self.score = self._size(error) / self._threshold
        if self.score > 1 and not self._probation:
            self._held = [sample]
            return
        self._probation = _PROBATION if self.score > 1 else max(self._probation - (self.score <= 1), 0)
        self._predictor.take(sample)
        if math.isfinite(error.sum()):
            self._errors[self._count % _MEMORY] = error
            self._count += 1
            if self._count >= _FEWEST and self._count % (_REFIT_EVERY * (1 + self._count // 200)) == 0:
                self._calibrate()

    def _size(self, error: Floats) -> float:
        """The Mahalanobis distance."""
        return math.sqrt(abs(error @ self._precision @ error))

    def _judge(self, tick: Tick) -> None:
        """Compare the held samples with a forecast that has used none of them."""
        samples, self._held, watched = np.array(self._held), [], self._watched
        outputs, forecast = samples[:, watched.inputs :], self._predictor.expect(samples)
        errors, weights = outputs - forecast, self._precision.diagonal()
        first, second, last = np.sqrt((errors**2 * weights).sum(axis=1))
        explained = (self._precision @ errors[0]) ** 2 / weights
        whole, worst = self._size(errors[0]), int(explained.argmax())
        is_shared = whole**2 - explained[worst] > max(0.3 * whole, self._threshold / 2) ** 2
        floors = np.nan_to_num(LEAST_HZ / watched.hertz[watched.outputs], nan=1e-300)
        sizes = np.abs(errors[-1]) / floors
        if is_shared and first < second and last > max(second, _GROWTH * first) and sizes.max() > 1:
            order = np.argsort(-np.abs(errors[-1]) * np.sqrt(weights))
            seen = [watched.inputs + int(c) for c in order if sizes[c] > 0.3 * sizes[order[0]]]
            self._disturbances.report(tick, Evidence("prediction", seen, True, _HELD, float(sizes.max())))
            # The grid is another now, and so are the errors to expect.
            self._count, self._probation = 0, _PROBATION
        elif abs(errors[-1, worst]) < abs(errors[0, worst]) / 2 and not is_shared:
            outputs[:-1, worst] = forecast[:-1, worst]  # It came back, so it is kept out of the predictor.
        else:
            self._probation = _PROBATION * (whole > 2 * self._threshold)
        for sample in samples:
            self._predictor.take(sample)

    def _calibrate(self) -> None:
        errors = self._errors[: self._count]
        floors = np.nan_to_num(LEAST_HZ / self._watched.hertz[self._watched.outputs] / 500) + 1e-100
        sigma = np.maximum(1.4826 * np.median(np.abs(errors), axis=0), floors)
        usual = (errors / sigma)[(np.abs(errors) < 5 * sigma).all(axis=1)]
        shrinkage = 0.01 + self._outputs / (len(usual) + 1)
        covariance = usual.T @ usual / max(len(usual), 1) + shrinkage * np.eye(self._outputs)
        precision = np.linalg.inv(covariance) / np.outer(sigma, sigma)
        # Limiters give the errors a heavier tail than a Gaussian's, so the scale is set by the tail.
        tail = np.quantile(((errors @ precision) * errors).sum(axis=1), 0.95) / chdtri(self._outputs, 0.05)
        self._precision = precision / max(tail, 1.0) / (1 + 30 / len(errors))
