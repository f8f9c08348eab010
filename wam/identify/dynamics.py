"""Runs a linear model of the recent samples, with or without recurrent networks, in compiled code.

Batch and live predictions pass through the same compiled steps, so they give identical numbers.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from wam.core.arrays import Floats
from wam.core.jit import default_threads
from wam.identify.adaptation import Learner, learn
from wam.identify.srn_pso.simd import Singles
from wam.identify.vector_operations import combine, copy, inner, multiply, shift, tanh

LEASH = 5
"""An output may leave the linear model's by this many times the most that it did in training."""
_PIECE_STEPS, _LEAST_PIECE_ROWS = 50_000, 500
"""Threads share a long run in pieces of this much work. Ctrl-C takes effect between pieces."""
_TAMED_POLE = 0.998
_NO_GUARDS: dict[str, Any] = {"anchor": np.zeros((0, 0)), "leash": np.zeros(0), "feedback": np.zeros((0, 0))}


class Dynamics(NamedTuple):
    """A model's arrays, in a form that compiled code can take. Each output is `weights` times the features.

    The features are the last `lags` samples (oldest first), the present inputs, a constant, and the networks'
    terms. At each sample a network reads the last `window` samples and the present inputs. It gives a term
    for that sample and for each of the next `taps - 1`.
    """

    lags: int
    inputs: int
    weights: Floats
    whitener: Floats
    """Transforms the training features to be uncorrelated and of unit variance. Adaptation uses it."""
    window: int
    taps: int
    first: Singles
    """The input weights: a row for each value read and a constant, and a column for each unit and gate."""
    recurrent: Singles
    """The recurrent weights: a square block for each network, stacked."""
    last: Singles
    """The output weights: a row for each tap and output, and a column for each hidden unit."""
    anchor: Floats
    """The weights of a stable linear model."""
    leash: Floats
    """How far each output may stray from that of the `anchor` model. This prevents divergence."""
    feedback: Floats
    """A filter that predicts the next error from the latest ones, oldest first. See `refined.robustness`."""
    experts: Floats = np.zeros((0, 0, 0))
    """Other `weights`, each fitted to one kind of condition, among which an adapting model may choose."""

    @staticmethod
    def linear(lags: int, inputs: int, weights: Floats, whitener: Floats) -> "Dynamics":
        nothing = np.zeros((0, 0), np.float32)
        no_networks, no_guards = (0, 0, nothing, nothing, nothing), _NO_GUARDS.values()
        return Dynamics(lags, inputs, np.array(weights), np.array(whitener), *no_networks, *no_guards)

    def unguarded(self) -> "Dynamics":
        """Drop the leash and the error feedback, which an adapting model does not need."""
        return self._replace(**_NO_GUARDS)

    def stable_weights(self) -> Floats:
        """Return a linear model's weights, with its poles drawn inside the unit circle if any lies outside."""
        outputs = len(self.weights)
        channels = self.inputs + outputs
        weights = self.weights.copy()
        past = weights[:, : self.lags * channels].reshape(outputs, self.lags, channels)[:, :, self.inputs :]
        companion = np.eye(self.lags * outputs, k=outputs)
        companion[-outputs:] = past.reshape(outputs, -1)
        largest = np.abs(np.linalg.eigvals(companion)).max()
        shrink = _TAMED_POLE / largest if largest > 1 + 1e-9 else 1.0
        for age in range(1, self.lags + 1):
            weights[:, (self.lags - age) * channels + self.inputs :][:, :outputs] *= shrink**age
        return weights

    @property
    def warmup(self) -> int:
        return max(self.lags, self.window + self.taps - 1)

    def new_memory(self) -> Floats:
        """Make the state: the features, the networks' terms for later samples, and the latest errors."""
        outputs, features = self.weights.shape
        later = (self.taps - 1) * self.taps * outputs
        memory = np.zeros(features + later + self.feedback.shape[1] + outputs + 1)
        memory[-1] = self.warmup
        return memory

    def new_scratch(self) -> Singles:
        return np.zeros((4, max(self.first.shape)), np.float32)

    def forecast(self, run: Floats, steps: int, stride: int = 1) -> Floats:
        rows = max(_PIECE_STEPS // steps, _LEAST_PIECE_ROWS)
        if stride > 1 or len(run) < 2 * rows:
            return self._forecast_piece(run, steps, stride)
        # The memory is finite, so a piece that starts this much earlier gives the very same numbers.
        lead, span = self.feedback.shape[1] // len(self.weights), self.warmup + steps - 1

        def piece(first: int) -> Floats:
            start = max(first - lead, 0)
            return self._forecast_piece(run[start : first + rows + span], steps, 1)[first - start :]

        with ThreadPoolExecutor(default_threads()) as pool:
            return np.concatenate(list(pool.map(piece, range(0, len(run) - span, rows))))

    def forecast_adapting(self, run: Floats, steps: int) -> Floats:
        """Forecast while learning the weights anew from each measured sample."""
        return self.unguarded()._forecast_piece(run, steps, 1, Learner.of(self))

    def _forecast_piece(self, run: Floats, steps: int, stride: int, learner: Learner | None = None) -> Floats:
        starts, outputs = range(self.warmup, len(run) - steps + 1, stride), len(self.weights)
        predicted, weights = np.empty((len(starts), outputs)), learner.weights if learner else self.weights
        work = (self.new_memory(), self.new_memory(), self.new_scratch(), np.empty((steps, outputs)))
        _forecast(self, weights, learner, np.array(run, order="C"), self.warmup, stride, predicted, *work)
        return predicted

    def run_free(self, run: Floats, measured: int) -> Floats:
        memory, scratch, run = self.new_memory(), self.new_scratch(), np.array(run, order="C")
        predicted = np.empty((len(run) - measured, len(self.weights)))
        _read(self, memory, scratch, run[measured - self.warmup : measured])
        look_ahead(self, self.weights, memory, scratch, run[measured:], predicted)
        return predicted


@inner
def _forecast(
    model: Dynamics,
    weights: Floats,
    learner: Learner | None,
    run: Floats,
    warmup: int,
    stride: int,
    predicted: Floats,
    memory: Floats,
    trial: Floats,
    scratch: Singles,
    path: Floats,
) -> None:
    for row in range(len(run) - len(path) + 1):
        sense(model, memory, scratch, run[row])
        if row >= warmup and (row - warmup) % stride == 0:
            read_out(model, weights, memory, path[0])
            if len(path) > 1:  # Look ahead on a copy, so that the memory holds only measurements.
                copy(memory, trial)
                remember(model, trial, path[0])
                look_ahead(model, weights, trial, scratch, run[row + 1 :], path[1:])
            copy(path[-1], predicted[(row - warmup) // stride])
            if learner is not None:  # numba compiles the loop without this branch for a fixed model.
                learn(model, learner, memory, run[row, model.inputs :])
        remember(model, memory, run[row, model.inputs :])


@inner
def _read(model: Dynamics, memory: Floats, scratch: Singles, rows: Floats) -> None:
    for row in range(len(rows)):
        sense(model, memory, scratch, rows[row])
        remember(model, memory, rows[row, model.inputs :])


@inner
def look_ahead(
    model: Dynamics, weights: Floats, memory: Floats, scratch: Singles, rows: Floats, path: Floats
) -> None:
    """Predict `path` from the inputs in `rows`, feeding each prediction back as if it were measured."""
    for row in range(len(path)):
        sense(model, memory, scratch, rows[row])
        read_out(model, weights, memory, path[row])
        remember(model, memory, path[row])


@inner
def sense(model: Dynamics, memory: Floats, scratch: Singles, sample: Floats) -> None:
    """Update the features with a sample's inputs, and run the networks. The sample's outputs are not read."""
    outputs = len(model.weights)
    present = model.lags * (model.inputs + outputs)
    copy(sample[: model.inputs], memory[present:])
    terms = present + model.inputs + 1
    memory[terms - 1] = 1.0
    if not model.taps:
        return
    read, drive, early, late = scratch[0], scratch[1], scratch[2], scratch[3]
    units, hidden = model.recurrent.shape
    gates = drive[units : model.first.shape[1]]
    copy(memory[terms - len(model.first) : terms], read)
    combine(model.first, read, drive[: model.first.shape[1]])
    for unit in range(units):
        early[unit] = tanh(drive[unit])
    for start in range(0, units, hidden):
        combine(model.recurrent[start : start + hidden], early[start:], late[start : start + hidden])
    for unit in range(units):
        late[unit] = tanh(drive[unit] + late[unit])
    for unit in range(len(gates)):
        late[unit] *= gates[unit]
    block = model.taps * outputs
    shift(memory[terms : terms + model.taps * block], block)
    for entry in range(block):
        total = np.float32(0)
        for unit in range(units):
            total += model.last[entry, unit] * late[unit]
        memory[terms + entry // outputs * block + entry] = total
    if len(model.feedback):
        _within_leash(model, model.weights, memory, memory[-1 - outputs :])


@inner
def remember(model: Dynamics, memory: Floats, outputs: Floats) -> None:
    """Store the present sample's outputs, and move the state on by one sample."""
    end = model.lags * (model.inputs + len(outputs))
    shift(memory[: end + model.inputs], model.inputs + len(outputs))
    copy(outputs, memory[end - len(outputs) :])
    if memory[-1]:
        memory[-1] -= 1
    elif len(model.feedback):
        errors = memory[_errors(model) : -1]
        newest = errors[-len(outputs) :]
        for output in range(len(outputs)):
            newest[output] = outputs[output] - newest[output]
        shift(errors, len(outputs))


@inner
def _errors(model: Dynamics) -> int:
    """Return the latest errors' index in the state. The uncorrected prediction and a countdown follow them."""
    return int(-1 - len(model.weights) - model.feedback.shape[1])


@inner
def read_out(model: Dynamics, weights: Floats, memory: Floats, outputs: Floats) -> None:
    """Compute the present sample's predicted outputs from the features."""
    if len(model.feedback):
        errors = memory[_errors(model) : -1]
        multiply(model.feedback, errors, outputs)
        for output in range(len(outputs)):
            outputs[output] += errors[model.feedback.shape[1] + output]
    else:
        _within_leash(model, weights, memory, outputs)


@inner
def _within_leash(model: Dynamics, weights: Floats, memory: Floats, outputs: Floats) -> None:
    multiply(weights, memory, outputs)
    for output in range(len(model.anchor)):
        anchor, leash = 0.0, model.leash[output]
        for column in range(model.anchor.shape[1]):
            anchor += model.anchor[output, column] * memory[column]
        outputs[output] = min(max(outputs[output], anchor - leash), anchor + leash)
