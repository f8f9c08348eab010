"""Detects that probing drove controls to their limits, and estimates the modes that small swings would have."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wam.core.arrays import Floats
from wam.modes.poles import Pole, continuous, damping, definite_poles, nearest
from wam.modes.state_space.fitting import StateSpaceFit
from wam.modes.state_space.limited import (
    CENTRED_STEPS,
    MOST_STEPS,
    Limited,
    excess,
    first_guess,
    fit_limited,
    guessed_demands,
    parameter_count,
    pole_covariances,
)

_MOST_ROWS = 1200
"""More rows gain little, since the error is then the model's and not the noise's."""
_DITHER = 0.01
"""Noise added to each output, as a share of its step, so that the fit does not lean on a clean record's digits."""
_LINEAR_LAGS, _EXCESS_LAGS = 10, 3
_NONLINEAR = 0.1
"""The least gain from the limiters, in the logarithm of an output's error variance, beyond chance.

On the two-area system it is under 0.03 with no limit reached, and over 0.3 with one.
"""
_MOST_LINEAR_STATES = 16
"""A linear model spends any further states on the distortion."""
_SPARE_STATES = (4, 7)
"""The states added to the linear model's. With the distortion explained, the controls' own states show."""
_MOST_PARAMETERS = 900
"""A fit's cost grows with the square of this number, and is about 10 s here."""
_VALUES_PER_PARAMETER = 3
_SAME_POLE = 0.08
"""The two orders agree on a pole if its two values are within this share of its magnitude."""
_MODEL_ERROR = 0.015
"""The standard error, as a share of the damping, that the distortion other than the limiters' leaves."""


def small_signal_poles(fit: StateSpaceFit) -> list[Pole] | None:
    """Return the poles while no limit is reached, each with its eigenvector over the fitted outputs.

    The result is None if the response shows no limits. It is empty if it shows them, but the record is too
    short or has too many inputs for them to be fitted.
    """
    run, rate_hz, inputs, (outputs, order) = (
        _dithered(fit),
        fit.rate_hz,
        fit.moments.inputs,
        fit.model.c.shape,
    )
    orders = [min(order, _MOST_LINEAR_STATES) + spare for spare in _SPARE_STATES]
    room = min(_MOST_PARAMETERS, len(run) * outputs / _VALUES_PER_PARAMETER)
    if parameter_count(orders[-1], inputs, outputs) > room:
        return [] if _gain(fit, run, guessed_demands(run[:, :inputs], rate_hz), 0) > _NONLINEAR else None

    def guess(states: int) -> Limited:
        return first_guess(
            run, fit.likelihood.maximise(fit.subspace.model(states)).model.stabilised(), rate_hz
        )

    trial = fit_limited(run, guess(orders[0]), range(CENTRED_STEPS))
    if trial is None or _gain(fit, run, trial.demands, trial.model.w.size) < _NONLINEAR:
        return None
    first = fit_limited(run, trial.model, range(CENTRED_STEPS, MOST_STEPS))
    second = fit_limited(run, guess(orders[1]), range(MOST_STEPS))
    if first is None or second is None:
        return []
    best, other = sorted((first, second), key=lambda each: each.misfit)
    return _averaged(fit, run, best.model, other.model)


def _gain(fit: StateSpaceFit, run: Floats, demands: Floats, tuned: int) -> float:
    """Measure how much the limiters' excess improves a linear prediction, beyond what chance gives.

    `tuned` counts the parameters by which the demands were fitted to this run.
    """
    inputs = fit.moments.inputs
    lags = min(_LINEAR_LAGS, len(run) // (4 * run.shape[1]))
    if lags < _EXCESS_LAGS:
        return 0.0
    target = run[lags:, inputs:]

    def past(signals: Floats, count: int) -> Floats:
        return sliding_window_view(signals[lags - count : -1], count, axis=0).reshape(len(target), -1)

    def misfit(regressors: Floats) -> float:
        square = regressors.T @ regressors + 1e-8 * np.eye(regressors.shape[1])
        errors = target - regressors @ np.linalg.solve(square, regressors.T @ target)
        covariance = errors.T @ errors / (len(errors) - len(square))
        return float(np.linalg.slogdet(covariance)[1]) / len(covariance)

    # The linear model's states remember more than the lags do.
    states = fit.model.stabilised().states(run)[lags:]
    linear = np.column_stack([past(run, lags), states, run[lags:, :inputs], np.ones(len(target))])
    gain = misfit(linear) - misfit(np.hstack([linear, past(excess(demands), _EXCESS_LAGS)]))
    return gain - 2 * tuned / target.size


def _averaged(fit: StateSpaceFit, run: Floats, best: Limited, other: Limited) -> list[Pole]:
    """Average each pole over two model orders, and widen its interval by their difference."""
    others = continuous(np.linalg.eigvals(other.transition).astype(complex), fit.rate_hz)
    values, vectors = np.linalg.eig(best.transition)
    covariances, found = pole_covariances(best, run, values, vectors), []
    for pole, covariance, vector in zip(continuous(values, fit.rate_hz), covariances, vectors.T, strict=True):
        gap = nearest(others, pole) - pole
        if fit.oscillates(pole) and abs(gap) < _SAME_POLE * abs(pole):
            wider = covariance * fit.rate_hz**2 + np.outer([gap.real, gap.imag], [gap.real, gap.imag]) / 2
            wider[0, 0] += (_MODEL_ERROR * damping(pole) * abs(pole)) ** 2
            found.append(Pole.about(complex(pole + gap / 2), wider, best.read @ vector))
    return definite_poles(found)


def _dithered(fit: StateSpaceFit) -> Floats:
    """Take the stretch of the longest run in which the inputs move most, and add the dither to its outputs."""
    run, inputs = max(fit.runs, key=len), fit.moments.inputs
    moved = np.r_[0, 0, np.cumsum(np.abs(np.diff(run[:, :inputs], axis=0)).sum(axis=1))]
    rows = min(len(run), _MOST_ROWS)
    first = int(np.argmax(moved[rows:] - moved[:-rows]))
    run = run[first : first + rows].copy()
    size = _DITHER * np.diff(run[:, inputs:], axis=0).std(axis=0)
    run[:, inputs:] += size * np.random.default_rng(0).normal(size=(rows, len(size)))
    return run
