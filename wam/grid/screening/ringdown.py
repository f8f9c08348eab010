"""The least damped mode in the swings that follow a simulated fault, by the matrix pencil (Hua and Sarkar).

`wam.modes` fits measured records, in which noise hides all but a few modes. A simulation has no noise and every
machine's speed, so dozens of modes can be told apart, in a millisecond. What misleads here is the nonlinearity of
the early swings. So a mode counts only if two fits, which start at different times, agree on it.
"""

from typing import NamedTuple

import numpy as np

from wam.core.arrays import Complexes, Floats
from wam.grid.small_signal.eigenvalues import ELECTROMECHANICAL_HZ

_STARTS = ((0.25, 0.125), (0.125, 0.0), (0.4, 0.25))
"""Where a fit and the one that checks it start, as shares of the record. Each pair is tried in turn."""
_FEWEST_SAMPLES = 30
_FAINTEST = 1e-3
"""Relative to the largest swing. The integrator's own error is of this size."""
_AT_REST = 1e-8
"""A speed, in pu, that is within the precision to which the equations are solved."""
_LEAST_SHARE = 0.01
"""Of the swings' kinetic energy. A mode with less is no part of this contingency's response."""
_SAME_DAMPING, _SAME_SHARE = 0.005, 0.1
"""Two poles agree if their distance, relative to their size, is within the first plus the second times the damping."""
_STEADY = 0.1
"""Swings whose amplitude changes by less than this share, between two halves of a fit, are steady."""


class Swing(NamedTuple):
    frequency_hz: float
    damping_ratio: float
    grows: bool
    """Whether the swings as a whole are seen to grow, and this mode accounts for much of that."""


def least_damped(speeds: Floats, interval: float, step: float) -> Swing | None:
    """The least damped mode, or None if the record does not settle which that is.

    `speeds` has a row every `interval` seconds. Its columns are weighted, so that their squares are energies.
    `step` is that of the trapezoid rule which made it.
    """
    # Differences drop the drift of frequency, which would take up several poles.
    changes = np.diff(speeds, axis=0)
    products = changes @ changes.T
    fits: dict[float, tuple[Complexes, Floats]] = {}

    def fit(share: float) -> tuple[Complexes, Floats]:
        if share not in fits:
            start = round(share * len(products))
            fits[share] = _swings(products[start:, start:], interval, step)
        return fits[share]

    for late, early in _STARTS:
        poles, shares = fit(late)
        if not len(notable := poles[shares > _LEAST_SHARE]):
            continue
        ratios = -notable.real / abs(notable)
        pole, ratio = notable[ratios.argmin()], ratios.min()
        if not (abs(fit(early)[0] - pole) < abs(pole) * (_SAME_DAMPING + _SAME_SHARE * abs(ratio))).any():
            continue
        growth, seconds = _growth(products.diagonal()[round(late * len(products)) :], interval)
        from_nothing = ratio * abs(pole) * seconds < np.log(_FAINTEST)
        if ratio < 0 and (abs(growth) < _STEADY or from_nothing):
            # A wide swing is no sum of modes, and a fit gives it false ones. Its own envelope is surer.
            pole = poles[shares.argmax()]
            ratio = -growth / (seconds * abs(pole))
        grows = growth >= _STEADY and -ratio * abs(pole) * seconds >= _STEADY / 2
        return Swing(float(pole.imag / (2 * np.pi)), float(ratio), bool(grows))
    return None


def _growth(energies: Floats, interval: float) -> tuple[float, float]:
    """The logarithm of the amplitude's growth from the first half of a record to the second, and the time between."""
    half = len(energies) // 2
    taper = np.hanning(half)
    return float(np.log((taper @ energies[-half:]) / (taper @ energies[:half])) / 2), half * interval


def _swings(products: Floats, interval: float, step: float) -> tuple[Complexes, Floats]:
    """The poles of the rotor band, and each one's share of the energy. `products` is the samples' Gram matrix."""
    count = len(products)
    if count < _FEWEST_SAMPLES or products.diagonal().max() < _AT_REST**2:
        return np.zeros(0, complex), np.zeros(0)
    span = 2 * count // 3
    power, directions = np.linalg.eigh(
        sum(products[k : k + span, k : k + span] for k in range(count - span + 1))
    )
    order = min(int(np.sum(power > _FAINTEST**2 * power[-1])), 2 * span // 3)
    basis = directions[:, -order:]
    factors = np.linalg.eigvals(np.linalg.lstsq(basis[:-1], basis[1:])[0]).astype(complex)
    waves = factors ** np.arange(count)[:, None]
    fitting = np.linalg.pinv(waves / np.linalg.norm(waves, axis=0))
    shares = 2 * ((fitting @ products) * fitting.conj()).real.sum(axis=1) / products.trace()
    # The trapezoid rule maps a pole s to (1 + sh/2) / (1 − sh/2) in each step h. This undoes it.
    with np.errstate(all="ignore"):
        poles = 2 / step * np.tanh(np.log(factors) * step / (2 * interval))
    hertz = poles.imag / (2 * np.pi)
    # A fit needs a whole period of a mode.
    in_band = (hertz >= max(ELECTROMECHANICAL_HZ[0], 1 / (count * interval))) & (
        hertz <= ELECTROMECHANICAL_HZ[1]
    )
    return poles[in_band], shares[in_band]
