"""Two ways to make a fixed model less sensitive to a moved operating point, at a small cost where none moved."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from wam.arrays import Floats
from wam.identify.dynamics import LEASH, Dynamics
from wam.identify.regression import BATCH_ROWS, lagged, ridge_fits, triangle_of

STRENGTHS = (1.0, 0.5, 0.25, 0.1)
"""The variance of the errors that a move is supposed to add, as a share of the noise's."""
RIDGES = (1e-5, 1e-6, 1e-7, 1e-8)
_PEAK_OVER_RMS = 4
_SECONDS, _MOST_SAMPLES, _MOST_ERRORS = 4, 60, 1000


def with_feedback(
    model: Dynamics, runs: Sequence[Floats], strength: float, steps_per_second: int
) -> Dynamics:
    """A model that is slightly wrong errs in step with the swings, so its errors have the outputs' spectrum on
    top of the white noise that training left. This is the Wiener filter that foretells such errors.
    """
    outputs = len(model.weights)
    memory = max(1, min(_SECONDS * steps_per_second, _MOST_SAMPLES, _MOST_ERRORS // outputs))
    runs = [run for run in runs if len(run) > model.warmup]
    errors = np.concatenate([run[model.warmup :, model.inputs :] - model.forecast(run, 1) for run in runs])
    noises, directions = np.linalg.eigh(errors.T @ errors / len(errors))
    swings = [run[:, model.inputs :] - run[:, model.inputs :].mean(axis=0) for run in runs]
    echo = np.array(
        [sum(np.sum(s[lag:] * s[: max(len(s) - lag, 0)]) for s in swings) for lag in range(memory + 1)]
    )
    echo *= strength / echo[0]
    filters = [
        scipy.linalg.solve_toeplitz(echo[:-1] + noise * (np.arange(memory) == 0), echo[1:])[::-1]
        for noise in np.maximum(noises / (noises.mean() + 1e-300), 0.01)
    ]
    feedback = np.einsum("ad,dk,bd->akb", directions, filters, directions)
    return model._replace(feedback=np.ascontiguousarray(feedback.reshape(outputs, -1)))


def stiffened(model: Dynamics, runs: Sequence[Floats], ridge: float) -> Dynamics:
    """With its linear weights fitted as if the samples were noisy. Exact ones rest on fine cancellations."""
    size = model.anchor.shape[1]
    weights = model.weights.copy()

    def blocks() -> Iterator[Floats]:
        for run in runs:
            for first in range(0, len(run) - model.warmup, BATCH_ROWS):
                piece = run[first : first + model.warmup + BATCH_ROWS]
                past = lagged(piece[model.warmup - model.lags :], model.inputs, model.lags)
                features = np.column_stack([past, np.ones(len(past))])
                errors = piece[model.warmup :, model.inputs :] - model.forecast(piece, 1)
                yield np.hstack([features, errors + features @ model.weights[:, :size].T])

    triangle = triangle_of(blocks())
    weights[:, :size], _ = next(ridge_fits(triangle[:, :size], triangle[:, size:], [ridge]))
    moved = np.linalg.norm(triangle[:, :size] @ (weights - model.weights)[:, :size].T, axis=0)
    return model._replace(weights=weights, leash=model.leash + LEASH * _PEAK_OVER_RMS * moved)
