"""Ringdown estimates: the modes in the free swing after an event, by the matrix pencil (Hua and Sarkar)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # scipy.signal is slow to load, and so loads on first use.
from numpy.lib.stride_tricks import sliding_window_view

from wam.core.arrays import Complexes, Floats
from wam.modes.events import Event, find_events, rows_per_second
from wam.modes.poles import (
    Pole,
    band,
    continuous,
    damping,
    definite_poles,
    hertz,
    modal_assurance,
    nearest,
    oscillates,
)
from wam.modes.preprocessing import ComponentRun, regress

_FEWEST_ROWS = 35
_MOST_EVENTS = 50
"""Only the loudest events are fitted, since each costs a fit and the faint ones add little."""
_WAITS = (0, 1, 2, 3, 4)
"""The seconds let pass before the fits start. A fault or a sequence of switchings is no free swing."""
_SAME_FREQUENCY, _SAME_SHAPE = 0.1, 0.5
"""Two events show one mode if its frequencies differ by under this share, and its shapes correlate this well."""
_QUIET_SECONDS = 120
_EXCITED = 20
"""A mode must have this many times the power that it had before the event."""
_DELAYS = (0.2, 0.4, 0.6, 0.8, 1.0)
"""The starts of the fits, in seconds after the onset. Their spread shows how nonlinear the first swing is."""
_MOST_ORDER = 16
_FAINTEST = 1e-3
_UNEXPLAINED = 0.05
_LEAST_SHARE = 0.01
_RESAMPLES = 16
_SAME_POLE = 0.04
_HARMONICS, _SAME_HARMONIC, _LOUDEST_HARMONIC = (2, 3), 0.02, 0.25
"""A harmonic lies within `_SAME_HARMONIC` of a multiple of a pole, with at most this share of its amplitude."""


class Ringdown(NamedTuple):
    start: float
    stop: float
    poles: tuple[Pole, ...]
    """The poles, each with its eigenvector over the channels."""


def find_ringdowns(runs: Sequence[ComponentRun], rate_hz: float, insist: bool = False) -> list[Ringdown]:
    """Fit each event that stands out, fades, and is a sum of a few damped sinusoids.

    With `insist`, the loudest stretch is fitted if no event stands out.
    """
    second = rows_per_second(rate_hz)
    # Use the channels. Components of unit size would let the weakest and noisiest count as much as any.
    steps = [np.nan_to_num(np.diff(run.channels, axis=0)) for run in runs]
    size = np.sqrt(sum(np.square(step).sum(axis=0) for step in steps))
    gain = np.divide(1, size, out=np.zeros_like(size), where=size > 0)
    events = find_events([np.square(step * gain).sum(axis=1) for step in steps], rate_hz, insist)
    least = min(sorted(event.level for each in events for event in each)[-_MOST_EVENTS:], default=0)
    found = []
    for run, step, own in zip(runs, steps, events, strict=True):
        calm = np.ones(len(step), bool)
        for event in (each.lengthened(step, gain) for each in own):
            calm[max(0, event.onset - second) : event.stop] = False
            quiet = step[np.flatnonzero(calm[: event.onset])[-_QUIET_SECONDS * second :]] * gain
            if event.level >= least and (ringdown := _fit_event(run, event, gain, quiet, rate_hz)):
                found.append(ringdown)
    return found


def _fit_event(
    run: ComponentRun, event: Event, gain: Floats, quiet: Floats, rate_hz: float
) -> Ringdown | None:
    """Fit the swing from the earliest time at which it is free."""
    second, stop = rows_per_second(rate_hz), event.stop
    for wait in _WAITS if event.is_sure else _WAITS[:1]:
        starts = [event.onset + event.driven + round((wait + delay) * second) for delay in _DELAYS]
        if len(starts := [start for start in starts if stop - start >= _FEWEST_ROWS]) < 2:
            break
        channels = run.channels[starts[0] : stop]
        swing = (channels * gain)[:, np.isfinite(channels).all(axis=0)]
        left, strength, _ = np.linalg.svd(swing - swing.mean(axis=0), full_matrices=False)
        poles = _fit((left * strength)[:, :6], [start - starts[0] for start in starts], rate_hz, channels)
        loud = np.nan_to_num(np.diff(channels, axis=0)) * gain
        if poles := tuple(pole for pole in poles if _is_excited(pole.value / rate_hz, loud, quiet)):
            return Ringdown(run.time + starts[0] / rate_hz, run.time + stop / rate_hz, poles)
    return None


def pooled_poles(ringdowns: Sequence[Ringdown]) -> list[Pole]:
    """Join the events' estimates of each mode, the most precise first, with at most one from each event."""
    groups: list[dict[int, Pole]] = []
    every = [(index, pole) for index, ringdown in enumerate(ringdowns) for pole in ringdown.poles]
    for index, pole in sorted(every, key=lambda pair: np.ptp(pair[1].damping_interval)):
        leaders = [(next(iter(group.values())), group) for group in groups if index not in group]
        if alike := [
            (abs(leader.value - pole.value), group) for leader, group in leaders if _alike(leader, pole)
        ]:
            min(alike, key=lambda pair: pair[0])[1][index] = pole
        else:
            groups.append({index: pole})
    return sorted((_pooled(list(group.values())) for group in groups), key=lambda pole: pole.value.imag)


def _alike(one: Pole, other: Pole) -> bool:
    same_shape = modal_assurance(np.nan_to_num(one.vector), np.nan_to_num(other.vector)) > _SAME_SHAPE
    return bool(same_shape and abs(other.value.imag / one.value.imag - 1) < _SAME_FREQUENCY)


def _pooled(poles: Sequence[Pole]) -> Pole:
    if len(poles) == 1:
        return poles[0]
    hz, in_hz = _weighted([hertz(pole.value) for pole in poles], [pole.frequency_interval for pole in poles])
    ratio, in_ratio = _weighted(
        [damping(pole.value) for pole in poles], [pole.damping_interval for pole in poles]
    )
    value = 2 * np.pi * hz * complex(-ratio / np.sqrt(1 - ratio**2), 1)
    return Pole(value, (hz - in_hz, hz + in_hz), (ratio - in_ratio, ratio + in_ratio), poles[0].vector)


def _weighted(values: Sequence[float], intervals: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Return the mean weighted by precision, and its 95% half-width, which grows if the values disagree."""
    weights = 1 / (np.square(np.ptp(intervals, axis=1) / 2) + 1e-24)
    mean = float(np.average(values, weights=weights))
    scatter = 4 * float(weights @ np.square(np.subtract(values, mean))) / (len(values) - 1)
    return mean, float(np.sqrt(max(1, scatter) / weights.sum()))


def _is_excited(pole: complex, loud: Floats, quiet: Floats) -> bool:
    """Say whether the event excited a mode. One that swung as much before is driven by load noise."""
    if len(quiet) < len(loud):
        return True
    # The taper keeps a strong mode from leaking into a weak one.
    wave = np.exp(np.conj(pole) * np.arange(len(loud))) * scipy.signal.windows.tukey(len(loud), 0.2)
    before = sliding_window_view(quiet, len(loud), axis=0)[:: len(loud) // 4] @ wave
    return bool(np.sum(np.abs(wave @ loud) ** 2) > _EXCITED * np.sum(np.abs(before) ** 2, axis=1).mean())


def _is_harmonic(pole: complex, louder: Complexes) -> bool:
    """Say whether a pole is the square or cube of a wide swing, which keeps that mode's damping ratio."""
    return bool(np.any(np.abs(np.outer(_HARMONICS, louder) - pole) < _SAME_HARMONIC * abs(pole)))


def _pencil(signals: Floats, extra: Sequence[int] = (0, 1, 2)) -> list[Complexes]:
    """Compute the eigenvalues at the order where the singular values meet the noise, and at `extra` more."""
    span = len(signals) // 3
    hankel = sliding_window_view(signals, span, axis=0).reshape(-1, span)
    power, directions = (part[..., ::-1] for part in np.linalg.eigh(hankel.T @ hankel))
    order = int(np.sum(power > max(4 * np.median(power), _FAINTEST**2 * power[0])))
    bases = [directions[:, : min(max(order, 2), _MOST_ORDER, span - 4) + more] for more in extra]
    return [np.linalg.eigvals(np.linalg.lstsq(base[:-1], base[1:])[0]).astype(complex) for base in bases]


def _fit(signals: Floats, starts: Sequence[int], rate_hz: float, channels: Floats) -> tuple[Pole, ...]:
    trials = [values for start in starts for values in _pencil(signals[start:])]
    middle = starts[len(starts) // 2]
    values, signals, channels = trials[3 * (len(starts) // 2)], signals[middle:], channels[middle:]
    waves = values ** np.arange(len(signals))[:, None]
    waves /= np.linalg.norm(waves, axis=0)
    weights = np.linalg.lstsq(waves, signals)[0]
    fitted = (waves @ weights).real
    residual, swing = signals - fitted, np.square(np.diff(signals, axis=0)).sum()
    if np.square(residual).sum() > _UNEXPLAINED * np.square(signals - signals.mean(axis=0)).sum():
        return ()
    # A bootstrap: the residual with random phases shows how far noise moves the poles.
    spectrum, random = np.fft.rfft(residual, axis=0), np.random.default_rng(0)
    turns = np.exp(2j * np.pi * random.random((_RESAMPLES, len(spectrum), 1)))
    noises = np.fft.irfft(spectrum * turns, len(signals), axis=1)
    resampled = [_pencil(fitted + noise, (0,))[0] for noise in noises]
    amounts = regress(np.column_stack([waves.real, waves.imag, np.ones(len(waves))]), channels)
    found, poles = [], continuous(values, rate_hz)
    sizes = np.linalg.norm(weights, axis=1) * np.abs(waves[0])
    for i, value in enumerate(poles):
        share = 2 * abs(values[i] - 1) ** 2 * np.square(np.abs(weights[i])).sum() / swing
        if not oscillates(value, band(rate_hz, len(signals) / rate_hz)) or share < _LEAST_SHARE:
            continue
        if _is_harmonic(value, poles[_LOUDEST_HARMONIC * sizes > sizes[i]]):
            continue
        spreads = [np.array([nearest(continuous(v, rate_hz), value) for v in k]) for k in (trials, resampled)]
        if np.median(np.abs(spreads[0] - value)) > _SAME_POLE * abs(value):
            continue
        centre = complex(np.median(spreads[0].real), np.median(spreads[0].imag))
        near = [spread[np.abs(spread - centre) < 3 * _SAME_POLE * abs(value)] for spread in spreads]
        if min(map(len, near)) < len(trials) // 2:
            continue
        covariance = np.sum([np.cov(spread.real, spread.imag) for spread in near], axis=0)
        found.append(Pole.about(centre, covariance, amounts[:, i] - 1j * amounts[:, len(values) + i]))
    return tuple(definite_poles(found))
