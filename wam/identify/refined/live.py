"""Predicts a stream one sample at a time, with the same numbers as `predict`."""

import math
from collections import deque
from collections.abc import Mapping
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wam.core.arrays import Floats, Ints
from wam.core.errors import SettingError, listing
from wam.core.jit import jit
from wam.identify.adaptation import Learner, learn
from wam.identify.caution import cautious, remembered
from wam.identify.dynamics import Dynamics, look_ahead, read_out, remember, sense
from wam.identify.fallback import Fallback, choose, settle
from wam.identify.refined.by_horizon import ByHorizon
from wam.identify.scaling import Signals
from wam.identify.srn_pso.simd import Singles
from wam.identify.vector_operations import copy

_FURTHEST_S = 10
"""Enough samples are kept to judge predictions this far ahead. Further ones are judged on fewer."""


class _StreamState(NamedTuple):
    memory: Floats
    scratch: Singles
    seen: Ints
    """The number of samples since the last gap."""
    warmup: int
    offset: Floats
    gain: Floats
    scale: Floats
    scaled: Floats


class _Follower:
    """Runs one set of dynamics along the stream, and holds its state."""

    def __init__(self, model: Dynamics, signals: Signals, warmup: int, adapts: bool) -> None:
        self.model = model.unguarded() if adapts else model
        offset, gain, scale = (np.array(values) for values in (signals.offset, signals.gain, signals.scale))
        memory, scratch, seen = self.model.new_memory(), model.new_scratch(), np.zeros(1, np.int64)
        self.state = _StreamState(memory, scratch, seen, warmup, offset, gain, scale, np.zeros(len(offset)))
        self.learner = Learner.of(self.model) if adapts else Learner.idle(self.model)

    def restart(self, forget: bool) -> None:
        self.state.seen[0], self.state.memory[:] = 0, self.model.new_memory()
        if forget and self.learner.usual.any():
            self.learner = Learner.of(self.model)

    def path(self, rows: Floats) -> Floats:
        """Predict the outputs, in their units, for these coming inputs."""
        state, inputs = self.state, rows.shape[1]
        path = np.full((len(rows), len(self.model.weights)), np.nan)
        if state.seen[0] >= state.warmup:
            scaled = np.ascontiguousarray((rows - state.offset[:inputs]) * state.gain[:inputs])
            look_ahead(self.model, self.learner.weights, state.memory.copy(), state.scratch, scaled, path)
        return np.asarray(path * state.scale[inputs:] + state.offset[inputs:])


class _StandIn:
    """Runs the fallback beside the model, to replace predictions as `Fallback.guarding` does."""

    def __init__(self, fallback: Fallback, signals: Signals, warmup: int) -> None:
        self.follower = _Follower(fallback.dynamics, signals, warmup, False)
        scale = signals.scale[fallback.inputs :]
        # An output that was constant in training keeps its prediction, whatever is measured.
        self._allowance = np.where(scale > 0, fallback.allowance * scale**2, np.inf)
        self._tiers, self._debts = np.zeros((3, len(fallback.usual))), np.zeros((2, len(fallback.usual)))
        self._plain, self._memory = self._tiers[1], remembered(1)

    def step(self, sample: Floats, predicted: Floats) -> None:
        follower = self.follower
        if not _step(follower.model, follower.learner, follower.state, sample, self._plain):
            follower.restart(forget=True)
        _guard(self._tiers, self._debts, self._allowance, self._memory, sample, predicted)

    def ahead(self, inputs: Floats, path: Floats) -> Floats:
        """Choose by the debts one step ahead, since a stream has no earlier paths to judge."""
        if not np.isnan(path).any():
            tiers = np.stack(np.broadcast_arrays(self._tiers[0], self.follower.path(inputs), path), axis=1)
            for steps, (row, chosen) in enumerate(zip(tiers, path, strict=True), 1):
                choose(row, steps * self._debts, steps * self._allowance, chosen)
        return path


class _Caution:
    """Keeps the latest samples and predictions, to scale predicted changes as `ByHorizon.forecast` does."""

    def __init__(self, forecaster: ByHorizon, signals: Signals) -> None:
        self._forecaster, self._signals, self._inputs = forecaster, signals, forecaster.one_step.inputs
        self._samples: deque[Floats] = deque(maxlen=self._needed(_FURTHEST_S * signals.steps_per_second))
        self._predicted: deque[Floats] = deque(maxlen=remembered(1))

    def restart(self) -> None:
        self._samples.clear()
        self._predicted.clear()

    def step(self, sample: Floats, predicted: Floats) -> Floats:
        if not np.isfinite(sample).all():
            self.restart()
            return predicted
        scaled = self.expect(predicted[None])[0]
        self._samples.append(sample)
        if not np.isnan(predicted).any():
            self._predicted.append(predicted)
        return np.asarray(scaled)

    def expect(self, path: Floats) -> Floats:
        if not self._predicted:
            return path
        outputs = self._latest(len(self._predicted) + 1)[:, self._inputs :]
        first = cautious(np.array([*self._predicted, path[0]]), np.vstack([outputs, path[:1]]), 1)[-1]
        return self._scaled_like(path, 0, first)

    def ahead(self, inputs: Floats, path: Floats) -> Floats:
        if not len(path) or np.isnan(path).any():
            return path
        run = np.vstack([self._latest(self._needed(len(path))), np.hstack([inputs, path])])
        furthest = self._forecaster.forecast((run - self._signals.offset) * self._signals.gain, len(path))[-1]
        return self._scaled_like(path, -1, self._signals.in_units(furthest))

    def _needed(self, steps: int) -> int:
        return self._forecaster.warmup + remembered(steps) + steps

    def _latest(self, count: int) -> Floats:
        return np.array(list(islice(reversed(self._samples), count)))[::-1]

    def _scaled_like(self, path: Floats, row: int, wanted: Floats) -> Floats:
        last = self._samples[-1][self._inputs :]
        gain = np.divide(wanted - last, path[row] - last, out=np.ones(len(last)), where=path[row] != last)
        scaled = last + gain.clip(0, 1) * (path - last)
        scaled[row] = wanted
        return np.asarray(scaled)


class LivePredictor:
    """Predicts a stream one sample at a time. `Predictor.live` returns one.

    Attributes
    ----------
    names : tuple of str
        The model's channels, with the inputs first.
    """

    def __init__(self, forecaster: ByHorizon, signals: Signals) -> None:
        self._shape, self._outputs = (len(signals.channels),), len(signals.outputs)
        self.names = signals.names
        models = [forecaster.one_step]
        if forecaster.ahead is not forecaster.one_step and not forecaster.adapts:
            models.append(forecaster.ahead)
        self._followers = [_Follower(m, signals, forecaster.warmup, forecaster.adapts) for m in models]
        self._caution = (
            _Caution(forecaster, signals) if forecaster.cautious and not forecaster.adapts else None
        )
        fallback = None if forecaster.adapts else forecaster.fallback
        self._stand_in = _StandIn(fallback, signals, forecaster.warmup) if fallback else None

    def step(self, sample: ArrayLike | Mapping[str, float]) -> Floats:
        """Take in one sample, and return the outputs that were predicted for it.

        Parameters
        ----------
        sample
            A dict or Series by channel name, or numbers in the order of `names`. Its outputs are used only
            for later predictions. A missing value resets the model, with all that adapting has learnt.

        Returns
        -------
        numpy.ndarray
            The predicted outputs, which are NaN during the warm-up.
        """
        values, predicted = _numbers("sample", sample, self.names), np.empty(self._outputs)
        if values.shape != self._shape:
            raise SettingError(
                "sample", f"must hold {self._shape[0]} values, in the order {listing(self.names)}."
            )
        for follower in reversed(self._followers):  # The one-step dynamics write last.
            if not _step(follower.model, follower.learner, follower.state, values, predicted):
                follower.restart(forget=True)
        if self._stand_in:
            self._stand_in.step(values, predicted)
        return self._caution.step(values, predicted) if self._caution else predicted

    def skip(self) -> None:
        """Mark a gap in the stream. A new warm-up follows, but what adapting has learnt is kept."""
        for follower in self._followers:
            follower.restart(forget=False)
        if self._caution:
            self._caution.restart()
        if self._stand_in:
            self._stand_in.follower.restart(forget=False)

    def ahead(self, coming: int | ArrayLike | Mapping[str, ArrayLike]) -> Floats:
        """Predict the coming samples, without changing the state.

        Parameters
        ----------
        coming
            A row of inputs for each coming sample or, if the model has no inputs, the number of samples.

        Returns
        -------
        numpy.ndarray
            A row of outputs for each coming sample.
        """
        inputs = self._shape[0] - self._outputs
        if not inputs:
            if not isinstance(coming, Integral) or int(coming) < 1:
                raise SettingError(
                    "coming", "the model has no inputs, so give a number of samples, at least 1."
                )
            coming = np.zeros((int(coming), 0))
        rows = _numbers("coming", coming, self.names[:inputs])
        if inputs == rows.ndim == 1:
            rows = rows[:, None]
        if rows.ndim != 2 or rows.shape[1] != inputs:
            raise SettingError("coming", f"give a row for each sample, with: {listing(self.names[:inputs])}.")
        path = self._followers[-1].path(rows)
        if self._stand_in:
            return self._stand_in.ahead(rows, path)
        return self._caution.ahead(rows, path) if self._caution else path

    def expect(self, inputs: Floats) -> Floats:
        """Predict the coming samples by the one-step model itself, which no fallback replaces.

        A detector needs this, since a fallback would hide the model's failure. While the model is trusted, the
        first row is what `step` will return.

        Parameters
        ----------
        inputs
            A row of inputs for each coming sample. Unlike `ahead`, this does not check them.

        Returns
        -------
        numpy.ndarray
            A row of outputs for each coming sample.
        """
        path = self._followers[0].path(inputs)
        return self._caution.expect(path) if self._caution else path


def _numbers(argument: str, given: Any, names: tuple[str, ...]) -> Floats:
    """Convert samples to an array with the channels last. A dict, Series or DataFrame is read by name."""
    try:
        if hasattr(given, "keys") and (
            labels := {key.casefold(): key for key in given.keys() if isinstance(key, str)}  # noqa: SIM118
        ):
            if missing := [name for name in names if name.casefold() not in labels]:
                raise SettingError(
                    argument, f"there is no value for {listing(missing)}, which the model needs."
                )
            return np.array([given[labels[name.casefold()]] for name in names], float).T
        return np.array(given, float)
    except (TypeError, ValueError) as error:
        raise SettingError(
            argument, f"give one number for each of {listing(names)} in each sample."
        ) from error


@jit(_nrt=False)  # No fused arithmetic, which would round the scaling otherwise than NumPy does.
def _step(model: Dynamics, learner: Learner, state: _StreamState, sample: Floats, predicted: Floats) -> bool:
    """Predict one sample and take it in. Return False if one of its values is missing."""
    for i in range(len(predicted)):
        predicted[i] = math.nan
    for i in range(len(sample)):
        if not math.isfinite(sample[i]):
            return False
        state.scaled[i] = (sample[i] - state.offset[i]) * state.gain[i]
    measured = state.scaled[model.inputs :]
    sense(model, state.memory, state.scratch, state.scaled)
    if state.seen[0] >= state.warmup:
        read_out(model, learner.weights, state.memory, predicted)
        for i in range(len(predicted)):
            predicted[i] = predicted[i] * state.scale[model.inputs + i] + state.offset[model.inputs + i]
        if len(learner.covariances):
            learn(model, learner, state.memory, measured)
    remember(model, state.memory, measured)
    state.seen[0] += 1
    return True


@jit(_nrt=False)
def _guard(
    tiers: Floats, debts: Floats, allowance: Floats, memory: int, sample: Floats, predicted: Floats
) -> None:
    """Replace the untrusted among one sample's predictions, and then judge them. A warm-up clears the debts."""
    actual = sample[len(sample) - len(predicted) :]
    if math.isnan(predicted[0]):
        debts[:] = 0
    else:
        copy(predicted, tiers[2])
        choose(tiers, debts, allowance, predicted)
        settle(tiers, debts, allowance, actual, memory)
    copy(actual, tiers[0])
