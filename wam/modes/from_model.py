"""The modes of a trained model, from its linear response to small pulses."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from wam.core.arrays import Complexes, Floats
from wam.modes.poles import band, continuous, damping, hertz, modal_assurance, nearest, oscillates
from wam.modes.results import EstimatedMode, Modes, PowerSpectrum, relative_shape
from wam.recording import Channel

_MOST_ORDER = 40
_FAINTEST = 0.02
_LEAST_SHARE = 0.5
_SAME_POLE, _SAME_PEAK = 0.02, 0.5
"""More states may move a true pole by this share of its size, or of its peak's half-width, which is its decay rate."""
_SAME_SHAPE = 0.9
"""The modal assurance above which two shapes are usually taken as one."""


def response_modes(response: Floats, outputs: Sequence[Channel], rate_hz: float, source: str) -> Modes:
    """Find the modes in a pulse response, which is by step, output and pulse, in the outputs' units.

    A predictor has many poles that only shape its noise. The eigensystem realisation algorithm (Juang and
    Pappa) gives a small state-space system with the same response, and only its strong poles are kept.
    """
    names, units = tuple(channel.name for channel in outputs), {channel.unit for channel in outputs}
    hz = np.fft.rfftfreq(4 * len(response), 1 / rate_hz).astype(float)
    power = np.square(np.abs(np.fft.rfft(response, 4 * len(response), axis=0))).sum(axis=2)
    size = np.sqrt(power.mean(axis=0)) + 1e-300
    scaled, count = response / size[:, None], len(outputs)
    half = min(len(response) // 2, max(10, 400 // max(response.shape[1:])))
    hankel = np.block([[scaled[i + j] for j in range(half)] for i in range(half)])
    left, strength, right = np.linalg.svd(hankel, full_matrices=False)
    order = min(_MOST_ORDER, int(np.sum(strength > _FAINTEST * strength[0])))

    def realise(states: int) -> tuple[Complexes, Complexes, Complexes]:
        """The poles, and their eigenvectors over the states and over the outputs."""
        values, vectors = np.linalg.eig(np.linalg.lstsq(left[:-count, :states], left[count:, :states])[0])
        return continuous(values, rate_hz), vectors, left[:count, :states] @ vectors

    poles, vectors, shapes = realise(order)
    while _has_split_mode(poles, shapes, band(rate_hz)):
        poles, vectors, shapes = realise(order := order - 1)
    check = realise(order + 4)[0]
    drives = np.linalg.pinv(vectors) @ (strength[:order, None] * right[:order, : response.shape[2]])
    modes = []
    for pole, shape, drive in zip(poles, shapes.T, drives, strict=True):
        allowed = max(_SAME_POLE * abs(pole), -_SAME_PEAK * pole.real)
        if not oscillates(pole, band(rate_hz)) or abs(nearest(check, pole) - pole) > allowed:
            continue
        # Compare the pole's own peak with the whole response at its frequency.
        peak = np.linalg.norm(shape) * np.linalg.norm(drive) / max(abs(np.expm1(pole.real / rate_hz)), 1e-9)
        if peak > _LEAST_SHARE * np.sqrt(np.interp(hertz(pole), hz, (power / size**2).sum(axis=1))):
            swings = shape * size if len(units) == 1 else shape
            modes.append(EstimatedMode(hertz(pole), damping(pole), relative_shape(names, swings)))
    shown = (hz > 0) & (hz <= band(rate_hz)[1])
    modes.sort(key=lambda mode: mode.frequency_hz)
    unit = units.pop() if len(units) == 1 else ""
    spectrum = PowerSpectrum(hz[shown], power[shown] * 2 / rate_hz)
    return Modes(source, "model", tuple(modes), names, unit, spectrum)


def _has_split_mode(poles: Complexes, shapes: Complexes, limits: tuple[float, float]) -> bool:
    """Whether two poles of one shape lie under one peak. Spare states do that to a mode that varied in training."""
    swings = [(pole, shape) for pole, shape in zip(poles, shapes.T, strict=True) if oscillates(pole, limits)]
    return any(
        abs(one - other) < -min(one.real, other.real) and modal_assurance(first, second) > _SAME_SHAPE
        for (one, first), (other, second) in combinations(swings, 2)
    )
