"""The covariance of what a right candidate leaves unexplained: noise, and errors of the model and the PMUs."""

import numpy as np
import scipy

from wam.core.arrays import Floats, Numbers
from wam.locate.signatures import Signatures
from wam.locate.traces import Measurement

MODEL_ERRORS = np.geomspace(0.02, 2.56, 15)
"""The relative errors of the model's parameters that are tried. Linearising alone costs about the first."""
_ROUGH_ERRORS = (0.05, 0.3)
_MISMATCHES = (0.0, 0.02, 0.06, 0.2)
"""How much PMUs may differ in their response to one swing. At 1 Hz, 10 ms between their filters makes 0.06."""
_AS_LIKELY = 2.0
"""The fall in log-likelihood that bounds a 95% interval."""
_NOISE_STEPS = 8
_LEAST_OWN = 1e-3
"""Of a channel's noise, the least share that is its own. The loads' noise is not modelled more closely."""
_BAD, _MOST_BAD = 5.0, 0.1
"""A channel is bad if it lies this many deviations from what the others imply. At most this share are."""
_NONLINEAR = 1e-3
"""No linear model gives a channel more closely than this share of the usual change in those of its kind."""
_RESOLUTION = 1e-7
"""In pu. No PMU resolves less, and nor do 32-bit numbers."""


def needed_error(scores: Floats) -> float:
    """The least of `MODEL_ERRORS` that is about as likely as any, given the log-likelihood at each."""
    return float(MODEL_ERRORS[np.argmax(scores > scores.max() - _AS_LIKELY)])


def _fit_noise(signatures: Signatures, measurement: Measurement) -> tuple[Numbers, Numbers]:
    """Fit the size of the load noise, and each channel's own noise, to columns that hold only noise.

    There are too few columns for a free covariance. The steps are MacKay's for the greatest likelihood.
    """
    samples = measurement.noise
    loads, powers = signatures.load_noise(), (np.abs(samples) ** 2).mean(axis=1) + _RESOLUTION**2
    size, own = float(np.median(powers / (loads.diagonal().real + 1e-30))) / 2, powers / 2
    for _ in range(_NOISE_STEPS):
        weights = inverse(size * loads + np.diag(own))
        weighted = weights @ samples
        own *= (np.abs(weighted) ** 2).mean(axis=1) / weights.diagonal().real
        own = np.maximum(own, _LEAST_OWN * powers + _RESOLUTION**2)
        seen = np.vdot(weighted, loads @ weighted).real / samples.shape[1]
        size *= seen / (np.vdot(weights, loads).real + 1e-30)
    for kind in (signatures.is_voltage, ~signatures.is_voltage):
        rows = np.repeat(kind, 2)
        own[rows] += _NONLINEAR**2 * (np.abs(measurement.values[rows]) ** 2).sum() / max(1, rows.sum())
    return size * loads, np.diag(own + measurement.doubts)


def inverse(covariance: Numbers) -> Numbers:
    return np.asarray(scipy.linalg.inv(covariance, assume_a="pos", check_finite=False))


class Residuals:
    """A basis in which noise is white and the model's errors are independent, so that any size of them is cheap.

    The errors depend on how each device moved. That is first guessed with no candidate, and `refine` improves it.
    """

    basis: Numbers
    _errors: Numbers
    _input_errors: Numbers
    variances: Floats
    """A row for each of `MODEL_ERRORS`, and a column for each direction."""

    def __init__(self, signatures: Signatures, measurement: Measurement) -> None:
        self.signatures, self.measured = signatures, measurement.values
        self._load_noise, own = _fit_noise(signatures, measurement)
        self._noise, self._scale = self._load_noise + own, 1.0
        self._learn_errors(
            _diffuse_response(signatures, self._noise, self.measured), np.zeros(signatures.all.shape[1])
        )
        timing, noise = (
            signatures.timing_errors(measurement.values, measurement.common_angle, self.own_noise),
            self._noise,
        )

        def likelihood(mismatch: float) -> float:
            covariances = (
                self._fixed(noise + mismatch**2 * timing) + e**2 * self._errors for e in _ROUGH_ERRORS
            )
            return max(_log_density(covariance, self.measured) for covariance in covariances)

        self._noise = noise + max(_MISMATCHES, key=likelihood) ** 2 * timing
        self._diagonalise()

    def refine(self, inputs: Numbers, response: Numbers, error: int, is_exact: bool = False) -> None:
        """Learn from a candidate's inputs and the channels' response, at one of `MODEL_ERRORS`.

        Unless `is_exact`, the inputs themselves are taken to be only roughly those of the device.
        """
        residual = self.measured - response
        weighted = self.basis.conj().T @ (self.basis @ residual / self.variances[error])
        errors = MODEL_ERRORS[error] ** 2 * (self._input_errors @ weighted)
        weights = self.basis.conj().T @ (self.basis / self.variances[error][:, None])
        # The loads may vary more here than beside it, and the residual shows by how much.
        louder = np.vdot(weighted, self._load_noise @ weighted).real / (
            np.vdot(weights, self._load_noise).real + 1e-30
        )
        self._noise = self._noise + np.clip(louder - 1, 0, 1) * self._load_noise
        errors += self._load_laws @ (self._of_load_laws.conj().T @ weighted)
        self._noise = self._noise + np.diag(_bad_channels(weights, weighted))
        self._learn_errors(self.signatures.solve(inputs + errors), inputs * (not is_exact))
        self._diagonalise()

    @property
    def own_noise(self) -> Floats:
        """Each channel's variance."""
        return np.asarray(self._noise.diagonal().real)

    def suited_error(self, response: Numbers) -> int:
        """Which of `MODEL_ERRORS` best suits what a response leaves unexplained."""
        squares = np.abs(self.basis @ (self.measured - response)) ** 2
        return int(np.argmin((squares / self.variances + np.log(self.variances)).sum(axis=1)))

    def rescale(self, response: Numbers, error: int) -> int:
        """Scale the model's errors so that this one of `MODEL_ERRORS` is the suited one, and return it."""
        factor = MODEL_ERRORS[self.suited_error(response)] / MODEL_ERRORS[error]
        self._scale *= factor
        self._input_errors *= factor**2
        self.variances = 1 + factor**2 * (self.variances - 1)
        return error

    def _learn_errors(self, variables: Numbers, source: Numbers) -> None:
        inputs, channels = self.signatures.model_errors(self._scale * variables, self._scale * source)
        self._input_errors = inputs @ self.signatures.all.conj().T
        self._errors = self.signatures.all @ self._input_errors + np.diag(channels)
        self._load_laws = self.signatures.load_laws(variables)
        self._of_load_laws = self.signatures.all @ self._load_laws

    def _fixed(self, noise: Numbers) -> Numbers:
        return np.asarray(noise + self._of_load_laws @ self._of_load_laws.conj().T)

    def _diagonalise(self) -> None:
        values, vectors = scipy.linalg.eigh(self._errors, self._fixed(self._noise), check_finite=False)
        self.basis, self.variances = vectors.conj().T, 1 + np.outer(MODEL_ERRORS**2, values.clip(0))


def _bad_channels(weights: Numbers, weighted: Numbers) -> Floats:
    """The variance to add to each channel that the others contradict, as a wrong ratio or polarity would."""
    added = np.zeros(len(weighted))
    for _ in range(int(_MOST_BAD * len(weighted))):
        own = weights.diagonal().real
        surprises = np.abs(weighted) ** 2 / own
        if surprises[worst := surprises.argmax()] < _BAD**2 * max(1, np.median(surprises)):
            break
        added[worst] += (variance := surprises[worst] / own[worst])
        column = weights[:, worst] / (own[worst] + 1 / variance)
        weighted, weights = weighted - column * weighted[worst], weights - np.outer(column, weights[worst])
    return added


def _log_density(covariance: Numbers, values: Numbers) -> float:
    root = scipy.linalg.cholesky(covariance, lower=True, check_finite=False)
    white = scipy.linalg.solve_triangular(root, values, lower=True, check_finite=False)
    return float(-2 * np.log(root.diagonal().real).sum() - np.vdot(white, white).real)


def _diffuse_response(signatures: Signatures, noise: Numbers, measured: Numbers) -> Numbers:
    """The model's variables as the PMUs show them, with sources spread over every device and none favoured."""
    spread = signatures.all / np.sqrt(noise.diagonal().real)[:, None]
    strengths = 1 / ((np.abs(spread) ** 2).sum(axis=0) + 1e-12)
    strengths = np.minimum(strengths, 100 * np.median(strengths))
    sources = (signatures.all * strengths) @ signatures.all.conj().T
    size = (np.abs(measured) ** 2 / noise.diagonal().real).sum() / len(strengths)
    weighted = np.linalg.solve(size * sources + noise + np.diag(np.abs(0.05 * measured) ** 2), measured)
    return signatures.solve(size * strengths * (signatures.all.conj().T @ weighted))
