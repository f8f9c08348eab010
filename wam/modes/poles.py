"""Poles in continuous time (1/s), and which of them count as modes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wam.core.arrays import Complexes, Floats

LOWEST_HZ, HIGHEST_HZ = 0.1, 3.0
MOST_DAMPING = 0.3
"""A mode damped more than this dies within a cycle or two, and leaves no peak to measure."""
_WIDEST_ERROR = 0.05
_FEWEST_CYCLES = 4
_NORMAL_95 = 1.96


def band(rate_hz: float, seconds: float = np.inf) -> tuple[float, float]:
    """Return the range of frequencies searched. At a low rate it reaches lower, as far as the length allows."""
    return max(min(LOWEST_HZ, rate_hz / 20), _FEWEST_CYCLES / seconds), min(HIGHEST_HZ, 0.48 * rate_hz)


def continuous(values: Complexes, rate_hz: float) -> Complexes:
    return np.asarray(np.log(np.where(values == 0, 1e-300, values).astype(complex)) * rate_hz)


def hertz(pole: complex) -> float:
    return float(pole.imag / (2 * np.pi))


def damping(pole: complex) -> float:
    return float(-pole.real / abs(pole))


def oscillates(pole: complex, limits: tuple[float, float]) -> bool:
    return limits[0] <= hertz(pole) <= limits[1] and abs(damping(pole)) < MOST_DAMPING


def nearest(poles: Complexes, pole: complex) -> complex:
    return complex(poles[np.abs(poles - pole).argmin()])


def modal_assurance(one: Complexes, other: Complexes) -> float:
    """The modal assurance criterion: 1 for two shapes that are the same, and 0 for two that are orthogonal."""
    sizes = np.vdot(one, one).real * np.vdot(other, other).real
    return float(abs(np.vdot(one, other)) ** 2 / sizes) if sizes else 0.0


class Pole(NamedTuple):
    """An estimated pole, with 95% intervals."""

    value: complex
    frequency_interval: tuple[float, float]
    damping_interval: tuple[float, float]
    vector: Complexes
    """The eigenvector, over the model's states or over the channels."""

    @staticmethod
    def about(value: complex, covariance: Floats, vector: Complexes) -> "Pole":
        """Make a pole whose intervals come from the covariance of its real and imaginary parts."""
        slope = np.array([-value.imag, value.real]) * value.imag / abs(value) ** 3
        in_hz = _NORMAL_95 * float(np.sqrt(abs(covariance[1, 1]))) / (2 * np.pi)
        in_ratio = _NORMAL_95 * float(np.sqrt(abs(slope @ covariance @ slope)))
        hz, ratio = hertz(value), damping(value)
        return Pole(value, (hz - in_hz, hz + in_hz), (ratio - in_ratio, ratio + in_ratio), vector)


def definite_poles(poles: Iterable[Pole]) -> list[Pole]:
    """Keep the poles that the data pins down, slowest first.

    A pole that only fits noise nearly cancels a zero, so its intervals are wide.
    """
    widest = 2 * _NORMAL_95 * _WIDEST_ERROR
    return [
        pole
        for pole in sorted(poles, key=lambda pole: pole.value.imag)
        if max(np.ptp(pole.damping_interval), np.ptp(pole.frequency_interval) / hertz(pole.value)) < widest
    ]
