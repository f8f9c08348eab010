"""Makes a fixed model less sensitive to a moved operating point.

A model that is slightly wrong errs in step with the swings themselves, so its errors then have the outputs'
spectrum, on top of the white noise that training left. The Wiener filter for such errors foretells part of the
next ones from the last few seconds. Where nothing has moved, it only adds a little of the noise.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_toeplitz

from wam.arrays import Floats
from wam.identify.dynamics import Dynamics

STRENGTHS = (1.0, 0.5, 0.25, 0.1)
"""The variance of the errors that a move is supposed to add, as a share of the noise's."""
_SECONDS, _MOST_SAMPLES, _MOST_ERRORS = 4, 60, 1000


def with_feedback(
    model: Dynamics, runs: Sequence[Floats], strength: float, steps_per_second: int
) -> Dynamics:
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
        solve_toeplitz(echo[:-1] + noise * (np.arange(memory) == 0), echo[1:])[::-1]
        for noise in np.maximum(noises / (noises.mean() + 1e-300), 0.01)
    ]
    feedback = np.einsum("ad,dk,bd->akb", directions, filters, directions)
    return model._replace(feedback=np.ascontiguousarray(feedback.reshape(outputs, -1)))
