"""A linear state-space model with a limiter behind each probed input, and its fit by maximum likelihood.

A limiter takes away the part of a signal that lies beyond its limits. That excess is zero in small swings, so
the rest of the model is the small-signal system, however hard the record was probed.
"""

from typing import NamedTuple

import numpy as np
import scipy  # scipy.signal is slow to load, and so loads on first use.
from scipy.linalg import cho_factor, cho_solve

from wam.core.arrays import Complexes, Floats
from wam.modes.state_space.subspace import Innovations

_SOFTNESS = 0.1
"""The width of a limiter's corners, whose limits are ±1. A sample averages over a limit's coming and going."""
_FOLLOWING_SECONDS = 0.1
"""The first guess at the time in which a fast regulator follows its reference."""
_LIMITED_SHARE = 0.3
"""The first guess at the share of samples in which a limit is reached."""
_CANCELLED = 0.7
"""The first guess at how much of an input its excess cancels. From zero, the search often finds a false minimum."""
_WARM_UP = 30
"""The samples in which the predictor forgets that it started from rest. They are not scored."""
MOST_STEPS, CENTRED_STEPS = 12, 4
"""The limits stay symmetric for the first steps, or one of the two drifts out of the data's reach."""
_SMALL_GAIN = 0.01
"""The search stops when a step lowers the logarithm of the errors' determinant by less."""
_GAUGE = 1e-9
"""Many parameter sets give the same model. This much damping picks one."""


class Limited(NamedTuple):
    """A predictor: x' = f x + b [u, y, 1, excess(w r)], and y = c r + noise, where r = [x, u, 1]."""

    f: Floats
    b: Floats
    c: Floats
    w: Floats

    @property
    def read(self) -> Floats:
        """The matrix that gives the outputs from the state."""
        return self.c[:, : len(self.f)]

    @property
    def feedback(self) -> Floats:
        """The matrix by which the outputs move the state."""
        return self.b[:, len(self.w) : len(self.w) + len(self.c)]

    @property
    def transition(self) -> Floats:
        """The state matrix of the system while no limit is reached."""
        return self.f + self.feedback @ self.read


class LimitedFit(NamedTuple):
    model: Limited
    misfit: float
    """The logarithm of the determinant of the errors' covariance."""
    demands: Floats
    """What each limiter is fed, by row."""


def pole_covariances(model: Limited, run: Floats, values: Complexes, vectors: Complexes) -> list[Floats]:
    """Compute the covariance of the real and imaginary parts of each eigenvalue's logarithm."""
    inputs, slopes = len(model.w), []
    for value, left, right in zip(values, np.linalg.pinv(vectors), vectors.T, strict=True):
        seen = model.read @ right
        driven = np.outer(left, np.r_[seen, np.zeros(inputs), seen, np.zeros(inputs + 1)])
        read = np.outer(left @ model.feedback, np.r_[right, np.zeros(inputs + 1)])
        slope = np.r_[driven.ravel(), np.zeros(model.w.size), read.ravel()] / (value or 1)
        slopes += [slope.real, slope.imag]
    rows = np.array(slopes)
    solved = _solve(_normal_equations(model, run, _predict(model, run), centred=False)[0], rows.T, _GAUGE)
    return [rows[i : i + 2] @ solved[:, i : i + 2] for i in range(0, len(rows), 2)]


class _Pass(NamedTuple):
    """One pass of the predictor over a run."""

    known: Floats
    """The rows r = [x, u, 1]."""
    demands: Floats
    """What each limiter is fed."""
    errors: Floats
    misfit: float


def excess(demands: Floats) -> Floats:
    """Return the part of each value that lies beyond ±1, with rounded corners."""
    above, below = (demands - 1) / _SOFTNESS, (-demands - 1) / _SOFTNESS
    return np.asarray(_SOFTNESS * (np.logaddexp(0, above) - np.logaddexp(0, below)))


def guessed_demands(inputs: Floats, rate_hz: float) -> Floats:
    """Guess what each limiter is fed: the error of a regulator that follows its input with a lag."""
    kept = np.exp(-1 / (rate_hz * _FOLLOWING_SECONDS))
    errors = scipy.signal.lfilter([1, -1], [1, -kept], inputs, axis=0)
    limits = np.quantile(np.abs(errors), 1 - _LIMITED_SHARE, axis=0)
    # An input that rests for most of the record has a quantile of zero.
    return np.asarray(errors / np.maximum(limits, errors.std(axis=0) / 2 + 1e-12))


def parameter_count(order: int, inputs: int, outputs: int) -> int:
    return order * (2 * outputs + 2 * inputs + 1) + (inputs + outputs) * (order + inputs + 1)


def fit_limited(run: Floats, model: Limited, steps: range) -> LimitedFit | None:
    """Refine a model by these of the Levenberg-Marquardt steps. The result is None if its predictor diverges."""
    now, damping = _predict(model, run), 1e-4 if steps.start else 1e-2
    if not np.isfinite(now.misfit):
        return None
    for step in steps:
        information, slope = _normal_equations(model, run, now, centred=step < CENTRED_STEPS)
        before = now.misfit
        while damping < 1e3:
            trial = _moved(model, _solve(information, slope, damping))
            if (then := _predict(trial, run)).misfit < before:
                model, now, damping = trial, then, max(damping / 8, _GAUGE)
                break
            damping *= 5
        if step >= CENTRED_STEPS and before - now.misfit < _SMALL_GAIN:
            break
    return LimitedFit(model, now.misfit, now.demands)


def first_guess(run: Floats, linear: Innovations, rate_hz: float) -> Limited:
    """Add guessed limiters, and take their mean effect out of the linear part, which had absorbed it."""
    f, b, c, d = linear
    order, inputs = len(f), d.shape[1]
    known = np.column_stack([linear.states(run), run[:, :inputs], np.ones(len(run))])
    square = known.T @ known
    square += np.diag(1e-3 * np.diag(square) + 1e-9)
    w = np.linalg.solve(square, known.T @ guessed_demands(run[:, :inputs], rate_hz)).T
    own = np.diag(w[:, order:]).copy()
    w[:, order:] = own[:, None] * np.eye(inputs, inputs + 1)
    cut = -_CANCELLED * b[:, :inputs] / np.maximum(own, 1e-3)
    absorbed = cut @ np.linalg.solve(square, known.T @ excess(known @ w.T)).T
    drives = np.column_stack([b[:, :inputs] - absorbed[:, order:-1], b[:, inputs:], np.zeros(order), cut])
    return Limited(f - absorbed[:, :order], drives, np.column_stack([c, d, np.zeros(len(c))]), w)


def _predict(model: Limited, run: Floats) -> _Pass:
    f, b, c, w = model
    order, inputs = len(f), len(w)
    known = np.column_stack([np.zeros((len(run), order)), run[:, :inputs], np.ones(len(run))])
    drives, pushes = run @ b[:, : -inputs - 1].T + b[:, -inputs - 1], known @ w.T
    # One product gives the next state, and how far each limiter is past its upper and its lower limit.
    joint = np.vstack([f, w[:, :order] / _SOFTNESS, -w[:, :order] / _SOFTNESS])
    offsets = np.hstack([drives, (pushes - 1) / _SOFTNESS, (-pushes - 1) / _SOFTNESS])
    cut, state = _SOFTNESS * np.hstack([b[:, -inputs:], -b[:, -inputs:]]), np.zeros(order)
    with np.errstate(all="ignore"):  # A trial predictor may diverge.
        for row, offset in zip(known[:, :order], offsets, strict=True):
            row[:] = state
            both = joint.dot(state) + offset
            state = both[:order] + cut.dot(np.logaddexp(0, both[order:]))
        errors = (run[:, inputs:] - known @ c.T)[_WARM_UP:]
        # The outputs are of unit size, so errors of a thousand have diverged.
        misfit = np.linalg.slogdet(_covariance(errors))[1] if np.abs(errors).max() < 1e3 else np.inf
        return _Pass(known, known @ w.T, errors, float(misfit))


def _covariance(errors: Floats) -> Floats:
    return errors.T @ errors / len(errors) + 1e-12 * np.eye(errors.shape[1])


def _normal_equations(model: Limited, run: Floats, now: _Pass, centred: bool) -> tuple[Floats, Floats]:
    """Differentiate the predictions by g, b, w and c, where f moves by g times the matrix that reads the state."""
    order, inputs, outputs = len(model.f), len(model.w), len(model.c)
    whitener = np.linalg.inv(np.linalg.cholesky(_covariance(now.errors)))
    sources = np.column_stack(
        [now.known[:, :order] @ model.read.T, run, now.known[:, -1], excess(now.demands)]
    )
    slopes = (
        1 + (np.tanh((now.demands - 1) / (2 * _SOFTNESS)) - np.tanh((now.demands + 1) / (2 * _SOFTNESS))) / 2
    )
    cuts = model.b[:, -inputs:] * slopes[:, None, :]
    transitions, read = model.f + cuts @ model.w[:, :order], whitener @ model.read
    # A limiter sees the state and its own input, but not the other inputs.
    free = np.hstack([np.ones((inputs, order)), np.eye(inputs), np.full((inputs, 1), not centred)])
    driven = order * sources.shape[1]
    moving = driven + model.w.size
    own = np.repeat(np.arange(order), sources.shape[1]) * moving + np.arange(driven)
    jacobian, states = np.empty((len(run), outputs, moving + model.c.size)), np.zeros((order, moving))
    tiled, seen = np.tile(sources, order), free * now.known[:, None, :]
    for row in range(len(run)):
        jacobian[row, :, :moving] = read.dot(states)
        states = transitions[row].dot(states)
        states.ravel()[own] += tiled[row]
        states[:, driven:] += (cuts[row][:, :, None] * seen[row]).reshape(order, -1)
    jacobian[:, :, moving:] = (whitener[:, :, None] * now.known[:, None, None, :]).reshape(
        len(run), outputs, -1
    )
    rows = jacobian[_WARM_UP:].reshape(now.errors.size, -1)
    return rows.T @ rows, rows.T @ (now.errors @ whitener.T).ravel()


def _solve(information: Floats, right: Floats, damping: float) -> Floats:
    sizes = np.diag(information)
    damped = information + np.diag(damping * (sizes + 1e-6 * sizes.mean()))
    return np.asarray(cho_solve(cho_factor(damped, check_finite=False), right, check_finite=False))


def _moved(model: Limited, step: Floats) -> Limited:
    f, b, c, w = model
    driven, dw, dc = np.split(step, [len(step) - c.size - w.size, len(step) - c.size])
    dg, db = np.split(driven.reshape(len(f), -1), [len(c)], axis=1)
    return Limited(f + dg @ model.read, b + db, c + dc.reshape(c.shape), w + dw.reshape(w.shape))
