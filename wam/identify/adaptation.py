"""Online adaptation: Kalman filters re-estimate the output weights, to follow a moving operating point.

How fast the system moves is not known. So three filters run side by side, which trust the training data
little, somewhat and much. The prediction blends them with the trained weights, and favours those with the
least recent error. A model that was trained over an operating range adds its experts to the blend.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wam.core.arrays import Floats, Ints
from wam.identify.vector_operations import inner, multiply

if TYPE_CHECKING:
    from wam.identify.dynamics import Dynamics

_PRIOR_SAMPLES = (0.1, 3.0, 100.0)
"""The weight of the training data in each filter, as a number of samples."""
_MEMORIES = (2.0, 8.0, 40.0)
"""How long each filter remembers, in samples for each feature."""
_SCORE_MEMORY = 100
_SHARPNESS = 8
_WILD_ERROR, _WILD_RATIO = 0.5, 20
"""An error is an outlier if it exceeds both: a size in scaled units, and a multiple of the usual error."""


class Learner(NamedTuple):
    """The state of the Kalman filters."""

    weights: Floats
    """The blended weights, which make the next prediction."""
    candidates: Floats
    """The weights of each filter, then the trained ones, and last any experts."""
    covariances: Floats
    """The covariance of each filter's weights on the whitened features, relative to the noise's variance."""
    scores: Floats
    """The recent squared error, by candidate and output."""
    colouring: Floats
    """The whitener's transpose."""
    work: Floats
    usual: Floats
    """Each output's recent squared error, with outliers clipped."""
    pause: Ints
    """How many more samples have an outlier among their features."""

    @staticmethod
    def of(model: Dynamics) -> Learner:
        outputs, features = model.weights.shape
        candidates = np.array([*[model.weights] * (len(_PRIOR_SAMPLES) + 1), *model.experts])
        return Learner(
            model.weights.copy(),
            candidates,
            np.array([np.eye(features) / samples for samples in _PRIOR_SAMPLES]),
            np.zeros((len(candidates), outputs)),
            model.whitener.T.copy(),
            np.zeros((4, features)),
            np.zeros(outputs),
            np.zeros(1, np.int64),
        )

    @staticmethod
    def idle(model: Dynamics) -> Learner:
        """Make a learner with no filters, which keeps the trained weights."""
        stack, table = np.zeros((0, 0, 0)), np.zeros((0, 0))
        return Learner(model.weights, stack, stack, table, table, table, np.zeros(0), np.zeros(0, np.int64))


@inner
def learn(model: Dynamics, learner: Learner, features: Floats, measured: Floats) -> None:
    """Update each filter with one measured sample, and blend their weights anew."""
    if _is_outlier(model, learner, features, measured):
        return
    white, spread, gain, predicted = learner.work[0], learner.work[1], learner.work[2], learner.work[3]
    size, candidates, scores = len(white), learner.candidates, learner.scores
    multiply(model.whitener, features, white)
    for c in range(len(candidates)):
        multiply(candidates[c], features, predicted)
        for output in range(len(measured)):
            square = (measured[output] - predicted[output]) ** 2
            scores[c, output] += (square - scores[c, output]) / _SCORE_MEMORY
        if c >= len(_PRIOR_SAMPLES):
            continue
        covariance = learner.covariances[c]
        multiply(covariance, white, spread)
        variance = 1.0
        for i in range(size):
            variance += white[i] * spread[i]
        multiply(learner.colouring, spread, gain)
        for output in range(len(measured)):
            share = (measured[output] - predicted[output]) / variance
            for i in range(size):
                candidates[c, output, i] += share * gain[i]
        # The covariance relaxes to its starting value, so it cannot wind up while a feature is quiet.
        drift = 1 / (_MEMORIES[c] * size) ** 2
        kept, scale = 1 - drift * _PRIOR_SAMPLES[c], 1 / np.sqrt(variance)
        for i in range(size):
            spread[i] *= scale
        for i in range(size):
            own = spread[i]
            for j in range(size):
                covariance[i, j] = kept * (covariance[i, j] - own * spread[j])
            covariance[i, i] += drift
    _blend(learner)


@inner
def _is_outlier(model: Dynamics, learner: Learner, features: Floats, measured: Floats) -> bool:
    """Say whether this sample or a recent one is an outlier. Learning from one spike can destabilise the
    model.

    Each outlier raises the threshold, so a lasting change is soon learnt.
    """
    if learner.pause[0]:
        learner.pause[0] -= 1
        return True
    predicted, usual = learner.work[3], learner.usual
    multiply(learner.weights, features, predicted)
    for output in range(len(measured)):
        square = (measured[output] - predicted[output]) ** 2
        bar = max(_WILD_ERROR**2, _WILD_RATIO**2 * usual[output])
        usual[output] += (min(square, bar) - usual[output]) / _SCORE_MEMORY
        if not square <= bar:
            learner.pause[0] = max(model.lags, model.window + model.taps - 1)
    return bool(learner.pause[0])


@inner
def _blend(learner: Learner) -> None:
    """Average the candidates' weights, favouring those with the least recent error."""
    for output in range(len(learner.weights)):
        scores, weights = learner.scores[:, output], learner.weights[output]
        best, total = scores[0], 0.0
        for score in scores:
            best = min(best, score)
        for c in range(len(scores)):
            share = ((best + 1e-300) / (scores[c] + 1e-300)) ** _SHARPNESS
            total += share
            part = share / total if share else 0.0
            for i in range(len(weights)):
                weights[i] += part * (learner.candidates[c, output, i] - weights[i])
