"""Maximum likelihood for a state-space model, and the covariance of its poles."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # scipy.signal is slow to load, and so loads on first use.
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from wam.core.arrays import Complexes, Floats
from wam.modes.state_space.subspace import Innovations, Moments

_MOST_STEPS = 12
_SMALL_GAIN = 0.3
"""The search stops at this gain in twice the log-likelihood. One standard error is worth 1."""
_SMALL_SHARE = 1e-3
_GAUGE = 1e-10
"""Many parameter sets give the same model. This much damping picks one, and leaves the poles' errors alone."""


class Fit(NamedTuple):
    model: Innovations
    misfit: float
    """Minus twice the log-likelihood, up to a constant."""


class Likelihood(ABC):
    """A sum of squares of whitened prediction errors."""

    @abstractmethod
    def _residual(self, model: Innovations) -> Floats: ...

    @abstractmethod
    def _jacobian(self, model: Innovations) -> Floats:
        """Differentiate by each entry of g, b, c and d, where f moves by g c. These reach every nearby model."""

    def misfit(self, model: Innovations) -> float:
        with np.errstate(over="ignore", invalid="ignore"):  # A trial predictor may diverge.
            return float(np.nan_to_num(np.square(self._residual(model)).sum(), nan=np.inf))

    def _normal_equations(self, model: Innovations) -> tuple[Floats, Floats, int]:
        """Return the information matrix, the slope, and the number of errors."""
        jacobian = self._jacobian(model)
        return jacobian @ jacobian.T, jacobian @ self._residual(model), jacobian.shape[1]

    def maximise(self, model: Innovations, steps: int = _MOST_STEPS) -> Fit:
        """Refine a nearly right model by Levenberg-Marquardt steps."""
        misfit, damping = self.misfit(model), 1e-4
        for _ in range(steps):
            information, slope, count = self._normal_equations(model)
            gain = 0.0
            while damping < 1e3:
                trial = _moved(model, _solve(information, slope, damping))
                if (gain := misfit - self.misfit(trial)) > 0:
                    model, misfit, damping = trial, misfit - gain, max(damping / 10, _GAUGE)
                    break
                damping *= 10
            if gain < max(_SMALL_GAIN, _SMALL_SHARE * (misfit - count)):
                break
        return Fit(model, misfit)

    def pole_covariances(self, model: Innovations, values: Complexes, vectors: Complexes) -> Floats:
        """Compute the covariance of the real and imaginary parts of each eigenvalue's logarithm."""
        _, b, c, d = model
        inputs = d.shape[1]
        slopes = []
        for value, left, right in zip(values, np.linalg.pinv(vectors), vectors.T, strict=True):
            seen = c @ right
            parts = (
                np.outer(left, seen),
                np.outer(left, np.r_[np.zeros(inputs), seen]),
                np.outer(left @ b[:, inputs:], right),
                np.zeros_like(d),
            )
            slope = np.concatenate([part.ravel() for part in parts]) / (value or 1)
            slopes += [slope.real, slope.imag]
        rows = np.array(slopes)
        information, _, count = self._normal_equations(model)
        solved = _solve(information, rows.T, _GAUGE)
        covariances = [rows[i : i + 2] @ solved[:, i : i + 2] for i in range(0, len(rows), 2)]
        # Widen the covariances if the misfit exceeds what noise alone would explain.
        return np.asarray(np.array(covariances) * max(1.0, self.misfit(model) / count))


class MomentLikelihood(Likelihood):
    """An approximate likelihood from the record's covariances, whose cost does not depend on its length.

    A model's error exceeds that of a long autoregression by a quadratic form in the difference of their
    weights. The oldest `spare` lags keep free weights, which absorb a slow predictor's longer memory.
    """

    def __init__(self, moments: Moments, spare: int) -> None:
        matrix, rows, inputs, width = moments
        self.lags, self.outputs, self.width = len(matrix) // width - 1 - spare, width - inputs, width
        factor = cholesky(matrix, lower=True)[spare * width :, spare * width :]
        known = len(factor) - self.outputs
        free_rows = rows - (len(matrix) - self.outputs)
        self._root, self._target = factor[:known, :known], factor[known:, :known]
        noise = factor[known:, known:]
        self.whitener = solve_triangular(noise, np.eye(self.outputs), lower=True) * np.sqrt(free_rows / rows)
        self._weight = self.whitener * np.sqrt(rows)

    def _residual(self, model: Innovations) -> Floats:
        weights = np.hstack([model.c @ model.reach(self.lags), model.d])
        return np.ravel(self._weight @ (self._target - weights @ self._root))

    def _jacobian(self, model: Innovations) -> Floats:
        lags, width, root = self.lags, self.width, self._root
        past, reach = lags * width, model.reach(lags)
        seen = [self._weight @ model.c]
        for _ in range(lags - 1):
            seen.append(seen[-1] @ model.f)
        weights = model.c @ reach
        delayed = np.zeros((lags, self.outputs, past))
        for lag in range(1, lags):
            delayed[lag, :, : lag * width] = weights[:, past - lag * width :]
        sources = ((delayed.reshape(-1, past) @ root[:past]), root[:past])
        size = self.outputs * len(root)
        parts = [
            np.tensordot(seen[::-1], source.reshape(lags, -1, len(root)), (0, 0))
            .transpose(1, 2, 0, 3)
            .reshape(-1, size)
            for source in sources
        ]
        parts += [np.kron(self._weight.T, rows) for rows in (reach @ root[:past], root[past:])]
        return np.vstack(parts)


class SampleLikelihood(Likelihood):
    """The exact likelihood, from the samples. Each run's first state and the outputs' means are free."""

    def __init__(self, runs: Sequence[Floats], whitener: Floats) -> None:
        self._runs, self._whitener = runs, whitener

    def _residual(self, model: Innovations) -> Floats:
        if np.abs(np.linalg.eigvals(model.f)).max() >= 1:
            return np.array([np.inf])
        inputs, parts = model.d.shape[1], []
        for run in self._runs:
            errors = run[:, inputs:] - model.states(run) @ model.c.T - run[:, :inputs] @ model.d.T
            parts.append(self._without_start(model, (errors @ self._whitener.T).ravel(), len(run)))
        return np.concatenate(parts)

    def _jacobian(self, model: Innovations) -> Floats:
        inputs, parts = model.d.shape[1], []
        for run in self._runs:
            states = model.states(run)
            driven = [self._responses(model, sources) for sources in (states @ model.c.T, run)]
            read = [np.kron(sources.T, self._whitener.T[:, None, :]) for sources in (states, run[:, :inputs])]
            rows = np.vstack([part.reshape(-1, len(run) * len(model.c)) for part in (*driven, *read)])
            parts.append(self._without_start(model, rows, len(run)))
        return np.hstack(parts)

    def _normal_equations(self, model: Innovations) -> tuple[Floats, Floats, int]:
        """Sum over the runs, so that only one run's Jacobian is held at a time."""
        parts = (
            Likelihood._normal_equations(SampleLikelihood([run], self._whitener), model) for run in self._runs
        )
        information, slope, count = next(parts)
        for more in parts:
            information, slope, count = information + more[0], slope + more[1], count + more[2]
        return information, slope, count

    def _responses(self, model: Innovations, sources: Floats) -> Floats:
        """Compute the whitened outputs if each source drove each state, by state, source, time and output."""
        values, vectors = np.linalg.eig(model.f)
        filtered = np.array([scipy.signal.lfilter([0, 1], [1, -value], sources.T) for value in values])
        paths = np.linalg.inv(vectors)[:, :, None] * (self._whitener @ model.c @ vectors).T[:, None, :]
        signals = np.concatenate([filtered.real, filtered.imag]).reshape(2 * len(values), -1)
        return np.asarray(signals.T @ np.concatenate([paths.real, -paths.imag]).transpose(1, 0, 2))

    def _without_start(self, model: Innovations, rows: Floats, samples: int) -> Floats:
        free = self._responses(model, np.eye(samples + 1, 1)).reshape(len(model.f), -1)[:, len(model.c) :]
        free = np.vstack([free, np.tile(np.eye(len(model.c)), samples)])
        return np.asarray(rows - rows @ free.T @ np.linalg.pinv(free @ free.T, hermitian=True) @ free)


def _solve(information: Floats, right: Floats, damping: float) -> Floats:
    sizes = np.diag(information)
    damped = information + np.diag(damping * (sizes + _GAUGE * sizes.max()))
    return np.asarray(cho_solve(cho_factor(damped, check_finite=False), right, check_finite=False))


def _moved(model: Innovations, step: Floats) -> Innovations:
    f, b, c, d = model
    dg, *rest = np.split(step, np.cumsum([c.size, b.size, c.size]))
    db, dc, dd = map(np.reshape, rest, (b.shape, c.shape, d.shape))
    return Innovations(f + dg.reshape(c.T.shape) @ c, b + db, c + dc, d + dd)
