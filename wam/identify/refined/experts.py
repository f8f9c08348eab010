"""Prepares a model of a whole operating range for adapting, by fitting output weights to each kind of condition.

Learning hundreds of weights from a record takes minutes. Choosing among experts that training has already
fitted takes seconds.
"""

import numpy as np

from wam.core.arrays import Floats, Ints
from wam.identify.dynamics import Dynamics
from wam.identify.regression import lagged
from wam.identify.srn_pso.simd import Singles

_ROWS_FOR_A_WEIGHT = 8
"""Sets the number of experts. With half as many, the two-area system's error was 5% greater."""
_MOST_VALUES = 10**8
"""The features of all the records are held at once, in 400 MB at most. Longer records are cut."""
_LEVELS, _ROUNDS = 3, 3
_RIDGE = 1e-4
"""Draws an expert towards the trained weights, in directions that its own records do not excite."""
_FLOOR = 1e-7
"""The least variance of a direction of the scaled features. It is the ridge of a model of one record."""


def features_of(model: Dynamics, run: Floats) -> Floats:
    """Compute what `sense` does for a model of one gated network, for every row after the warm-up at once."""
    hidden, outputs, lead = len(model.recurrent), len(model.weights), model.taps - 1
    read = lagged(run[model.warmup - lead - model.window :], model.inputs, model.window).astype(np.float32)
    drive, gates = np.hsplit(read @ model.first[:-1] + model.first[-1], [hidden])
    terms = (np.tanh(drive + np.tanh(drive) @ model.recurrent) * gates) @ model.last.T
    past = lagged(run[model.warmup - model.lags :], model.inputs, model.lags)
    taps = [terms[lead - tap : len(terms) - tap, tap * outputs :][:, :outputs] for tap in range(model.taps)]
    return np.hstack([past, np.ones((len(past), 1)), *taps])


def with_experts(model: Dynamics, records: Floats) -> Dynamics:
    """Refit the weights for one step ahead, and add the experts and the whitener.

    As in k-means, each record goes to the expert that predicts it best, and the experts are then fitted anew.
    Records of one operating point should lie next to each other.
    """
    size = model.weights.shape[1]
    rows = min(records.shape[1] - model.warmup, max(_MOST_VALUES // (size * len(records)), 1))
    records = records[:, : model.warmup + rows]
    whitener = _whitener(model, records[::3])
    whites = np.empty((len(records), rows, size), np.float32)
    misses = np.empty((len(records), rows, len(model.weights)), np.float32)
    for number, run in enumerate(records):
        features = features_of(model, run)
        whites[number] = features @ whitener.T
        misses[number] = run[model.warmup :, model.inputs :] - features @ model.weights.T
    errors = np.square(misses).mean(axis=(1, 2)) + 1e-20
    common = _change(whites, misses, errors, np.arange(len(records)))
    # At first an expert has the quieter or the noisier records of a few neighbouring operating points.
    groups = max(1, len(records) * rows // (_ROWS_FOR_A_WEIGHT * size * _LEVELS))
    owners = np.empty(len(records), int)
    for number, group in enumerate(np.array_split(np.arange(len(records)), groups)):
        for level, own in enumerate(np.array_split(group[np.argsort(errors[group])], _LEVELS)):
            owners[own] = number * _LEVELS + level
    for _ in range(_ROUNDS):
        changes = [_change(whites, misses, errors, np.flatnonzero(owners == e)) for e in np.unique(owners)]
        stacked = np.hstack(changes).astype(np.float32)
        table = np.array(
            [
                np.square((white @ stacked).reshape(rows, len(changes), -1) - miss[:, None]).mean(axis=(0, 2))
                for white, miss in zip(whites, misses, strict=True)
            ]
        )
        owners, errors = table.argmin(axis=1), table.min(axis=1) + 1e-20
    experts = np.array([model.weights, *(model.weights + change.T @ whitener for change in changes)])
    return model._replace(weights=model.weights + common.T @ whitener, whitener=whitener, experts=experts)


def _whitener(model: Dynamics, records: Floats) -> Floats:
    moments = np.zeros(model.whitener.shape)
    for run in records:
        features = features_of(model, run)
        moments += features.T @ features / (len(features) * len(records))
    sizes, directions = np.linalg.eigh(moments)
    return np.ascontiguousarray((directions / np.sqrt(np.maximum(sizes, 0) + _FLOOR)).T)


def _change(whites: Singles, misses: Singles, errors: Singles, own: Ints) -> Floats:
    """Fit the misses of some records by ridge regression, in which each record counts against its own error."""
    size = whites.shape[2]
    gram, cross = np.zeros((size, size)), np.zeros((size, misses.shape[2]))
    for number in own:
        gram += whites[number].T @ whites[number] / errors[number]
        cross += whites[number].T @ misses[number] / errors[number]
    return np.asarray(np.linalg.solve(gram + _RIDGE * np.trace(gram) / size * np.eye(size), cross))
