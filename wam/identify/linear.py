"""A linear model of the recent samples, and the split of the training data on which candidates are judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wam.core.arrays import Bools, Floats
from wam.identify.dynamics import Dynamics
from wam.identify.fallback import Fallback
from wam.identify.forecaster import Horizon

_HELD_OUT = 0.25
_TRIAL_STEPS = 30_000
"""About how many steps a candidate is run for when it looks ahead. Longer data is sampled evenly."""
_DIVERGED = 1e200


@dataclass(frozen=True, eq=False)
class Arx:
    """Each output as a linear function of the last `lags` samples and the present inputs."""

    lags: int
    ridge: float
    weights: Floats
    """A row for each output. The columns are past samples (oldest first), present inputs and a constant."""
    whitener: Floats
    drifts: bool = False
    """Whether it predicts changes, and so follows a drifting level. See `changes`."""
    fallback: Fallback | None = None
    """What takes over while it does badly. All horizons share one, and so does the refined model."""

    @property
    def repeats(self) -> Bools:
        """Mark the outputs for which it only repeats the last sample."""
        return np.asarray((self.weights == repeating(self.weights.shape, self.dynamics.inputs)).all(axis=1))

    @cached_property
    def dynamics(self) -> Dynamics:
        outputs, features = self.weights.shape
        inputs = (features - 1 - self.lags * outputs) // (self.lags + 1)
        return Dynamics.linear(self.lags, inputs, self.weights, self.whitener)


def repeating(shape: tuple[int, ...], inputs: int) -> Floats:
    """Return the weights, of this shape, that repeat the last sample."""
    return np.eye(shape[0], shape[1], shape[1] - 1 - inputs - shape[0])


@dataclass(frozen=True, eq=False)
class Split:
    """Each run's first three quarters for fitting, and its last quarter, with `warmup` rows, for validation."""

    fitting: list[Floats]
    held_out: list[Floats]
    warmup: int

    @classmethod
    def of(cls, runs: Sequence[Floats], warmup: int) -> "Split":
        cuts = [(run, cut) for run in runs if (cut := int(len(run) * (1 - _HELD_OUT))) > warmup]
        return cls([run[:cut] for run, cut in cuts], [run[cut - warmup :] for run, cut in cuts], warmup)

    def error(self, model: Dynamics, horizon: Horizon) -> float:
        return float(self.errors(model, horizon).mean())

    def errors(self, model: Dynamics, horizon: Horizon) -> Floats:
        """Compute each output's held-out mean squared error. The horizon is shortened if no run reaches it."""
        runs, warmup, squares = self.held_out, self.warmup, []
        steps = min(horizon.steps or 1, max(map(len, runs)) - warmup)
        stride = max(1, sum(map(len, runs)) * steps // _TRIAL_STEPS)
        for run in runs:
            if horizon.steps is None:
                actual, predicted = run[warmup:], model.run_free(run, warmup)
            elif len(run) >= warmup + steps:
                actual = run[warmup + steps - 1 :: stride]
                predicted = model.forecast(run[warmup - model.warmup :], steps, stride)
            else:
                continue
            with np.errstate(over="ignore", invalid="ignore"):  # An unstable candidate is simply the worst.
                squares.append(np.fmin((predicted - actual[:, model.inputs :]) ** 2, _DIVERGED))
        return np.asarray(np.concatenate(squares).mean(axis=0))
