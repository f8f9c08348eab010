"""Probing estimates: the modes in the response to a known input signal."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.linalg import orth
from scipy.optimize import least_squares

from wam.core.arrays import Complexes, Floats
from wam.modes.poles import Pole, continuous, nearest
from wam.modes.state_space.fitting import MOST_JACOBIAN_ENTRIES, StateSpaceFit
from wam.modes.state_space.likelihood import SampleLikelihood
from wam.modes.state_space.subspace import Innovations

_RICHER_STATES = 6
_BLOCK_ROWS = 1500
"""A model fitted to this many rows is near enough to the best for one step to finish the search."""
_QUICK_ERROR = 0.015
"""The error, as a share of the damping, that the few lags of the covariances leave in the quick fit."""
_HALF_WIDTH = 4.0
"""The half-width of the narrowband fit, in multiples of the mode's own half-power half-width."""
_DEGREE = 2
_BINS_PER_WEIGHT = 3


def probing_poles(fit: StateSpaceFit, whole: bool = True) -> tuple[list[Pole], Innovations]:
    """Return the modes' poles with their intervals, and the model that they belong to.

    Under probing the predictor's memory outlasts any number of lags, so the exact likelihood is used. It is
    searched on one block of the record. With `whole`, one more step then reads all of it, block by block.
    """
    rate_hz, rows = fit.rate_hz, min(_BLOCK_ROWS, MOST_JACOBIAN_ENTRIES // fit.entries_per_sample)
    likelihood = SampleLikelihood(fit.leading_runs(rows), fit.likelihood.whitener)
    start = fit.likelihood.maximise(fit.subspace.model(len(fit.model.f) + _RICHER_STATES)).model
    models = [likelihood.maximise(each.stabilised()).model for each in (fit.model, start)]
    if whole and fit.samples > rows:
        blocks = [block for run in fit.runs for block in np.array_split(run, -(-len(run) // rows))]
        likelihood = SampleLikelihood(blocks, fit.likelihood.whitener)
        models = [likelihood.maximise(each, steps=1).model for each in models]
    model, richer = models[0], models[1].poles(rate_hz)
    values, vectors = np.linalg.eig(model.transition)
    covariances = likelihood.pole_covariances(model, values, vectors) * rate_hz**2
    own, found = continuous(values, rate_hz), []
    for i in fit.mode_indices(own):
        pole = complex(own[i])
        local = _narrowband_fit(max(fit.runs, key=len), fit.moments.inputs, rate_hz, pole, own[own != pole])
        found.append(_averaged(pole, covariances[i], vectors[:, i], nearest(richer, pole), local))
    return found, model


def quick_probing_poles(fit: StateSpaceFit) -> tuple[list[Pole], Innovations]:
    """Return the poles of the fit to the record's covariances, whose cost hardly depends on its length."""
    model, rate_hz = fit.model, fit.rate_hz
    richer = fit.likelihood.maximise(fit.subspace.model(len(model.f) + _RICHER_STATES), steps=3).model.poles(
        rate_hz
    )
    values, vectors = np.linalg.eig(model.transition)
    covariances = fit.likelihood.pole_covariances(model, values, vectors) * rate_hz**2
    own = continuous(values, rate_hz)
    covariances[:, 0, 0] += np.square(_QUICK_ERROR * own.real)
    return [
        _averaged(complex(own[i]), covariances[i], vectors[:, i], nearest(richer, own[i]), None)
        for i in fit.mode_indices(own)
    ], model


def _averaged(
    pole: complex,
    covariance: Floats,
    vector: Complexes,
    richer: complex,
    local: tuple[complex, Floats] | None,
) -> Pole:
    """Average a pole over two model orders, and widen its interval by their difference.

    Under probing, the states left out matter more than noise. The frequency then moves towards the narrowband
    fit's, weighted by their variances. That fit's damping scatters too much to be of use.
    """
    gap = np.array([(richer - pole).real, (richer - pole).imag])
    pole, covariance = (pole + richer) / 2, covariance + np.outer(gap, gap)
    if local:
        other, variances = local
        pole += 1j * (other - pole).imag * covariance[1, 1] / (covariance[1, 1] + variances[1])
    return Pole.about(pole, covariance, vector)


def _narrowband_fit(
    run: Floats, inputs: int, rate_hz: float, pole: complex, others: Complexes
) -> tuple[complex, Floats] | None:
    """Refit one pole to the spectrum around it, and return it with its real and imaginary parts' variances.

    A state-space model of the whole band leaves out the controls' many well damped poles, and shifts a mode a
    little to make up for them. Near the mode they are only a smooth background, which a polynomial can
    represent. The result is None if the band is crowded or too narrow.
    """
    reach = _HALF_WIDTH * abs(pole.real)
    omega = 2 * np.pi * np.fft.rfftfreq(len(run), 1 / rate_hz)
    near = np.abs(omega - pole.imag) < reach
    few = near.sum() < _BINS_PER_WEIGHT * (_DEGREE + 2) * (inputs + 1)
    if few or reach > 0.75 * pole.imag or (np.abs(others - 1j * pole.imag) < 1.25 * reach).any():
        return None
    spectra, omega = np.fft.rfft(run, axis=0)[near], omega[near]
    # A constant drive stands for the states at the record's two ends.
    drives, outputs = np.column_stack([spectra[:, :inputs], np.ones(len(omega))]), spectra[:, inputs:]
    background = chebvander((omega - pole.imag) / reach, _DEGREE) / omega[:, None]

    def errors(parts: Floats) -> Floats:
        resonance = 1 / (np.exp(1j * omega / rate_hz) - np.exp(complex(*parts) / rate_hz))
        terms = np.column_stack([background, resonance])[:, :, None] * drives[:, None]
        basis = orth(terms.reshape(len(omega), -1))
        left = outputs - basis @ (basis.conj().T @ outputs)
        return np.vstack([left.real, left.imag])

    start = np.array([pole.real, pole.imag])
    power, directions = np.linalg.eigh(np.cov(errors(start), rowvar=False).reshape(outputs.shape[1], -1))
    whitener = directions / np.sqrt(power + 1e-9 * power[-1])
    fit = least_squares(lambda parts: (errors(parts) @ whitener).ravel(), start, ftol=1e-5, max_nfev=8)
    # Sum each frequency's own influence on the pole, since distortion and load noise are not white.
    pulls = (np.linalg.pinv(fit.jac) * fit.fun).reshape(2, 2, len(omega), -1).sum(axis=(1, 3))
    spare = 1 - (_DEGREE + 2) * (inputs + 1) / len(omega)
    return complex(*fit.x), np.square(pulls).sum(axis=1) / spare
