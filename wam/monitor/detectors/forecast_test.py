"""The compiled test of each channel against its own forecasts.

An autoregression of a channel's changes forecasts the next 2.5 s from every sample. Each new value is compared
with all the forecasts that reach it, in units of the usual error at that horizon. How a departure goes on tells
its cause: a bad sample comes back, a bad offset comes at once and stays, and rotors drift away, as their inertia
makes them.

Calibration is by medians over the last 90 s, so an event or bad data changes it only by filling half of that.
"""

import math
from typing import NamedTuple

import numpy as np

from wam.core.arrays import Bools, Floats, Ints
from wam.core.jit import jit
from wam.monitor.detectors import BRIDGED

CALM, MOVED, LINGERING, HELD, DRIFTING = range(5)
"""A departure has MOVED if its latest sample is off, is HELD if three of five are, and is DRIFTING if it also is
without its two largest steps. A step or a spike of one frame spreads over no more than two samples. It is
LINGERING if it began with an outlier and three of five samples are still half as far off."""
THRESHOLD = 7.0
"""In standard deviations. Gaussian noise passes it once in 10¹¹ tests, and a day of 100 channels has 2·10⁹."""
HORIZON, ABRUPT = 25, 10
FIRST_FIT = 80
_LAGS, _MEMORY, _RECENT = 6, 900, 20
_RING, _SCOPE = 64, "monitor/detectors/forecast_test"
_OUTLIER, _STILL = 4.0, 10
_GUESSED = 3.0
"""A forecast that reads a guessed sample may err this many times more, as the guess enters by several weights."""
_SIGMA_OF_MEDIAN = 1.4826


class State(NamedTuple):
    values: Floats
    """By channel, a ring of the last `_MEMORY` samples."""
    weights: Floats
    sigmas: Floats
    """By channel, the usual error at each horizon. NaN until it is calibrated."""
    paths: Floats
    """By channel, a ring of the forecasts from each recent sample."""
    errors: Floats
    """The same ring for the errors that fell on each sample, in standard deviations."""
    clean: Ints
    """How many samples ago each channel had its last outlier. Forecasts that start from one are not tested."""
    missing: Ints
    """How many of each channel's latest samples are missing."""
    doubts: Floats
    """By channel, a ring of how much larger than usual the errors of each recent forecast may be."""
    still: Bools
    """The channels that had to be calibrated on values that never changed."""
    scores: Floats
    """By channel: the held departure over its threshold, the largest in floors, and that within `ABRUPT` samples."""
    found: Ints
    """By channel: the kind of departure, whether it is off by any size, and the samples since the onset."""

    @classmethod
    def of(cls, channels: int) -> "State":
        shapes = ((_MEMORY,), (_LAGS,), (HORIZON,), (_RING, HORIZON), (_RING, HORIZON))
        arrays = (np.full((channels, *shape), np.nan) for shape in shapes)
        values, weights, sigmas, paths, errors = arrays
        clean, still = np.zeros(channels, np.int64), np.zeros(channels, np.bool_)
        scores, found = np.zeros((channels, 3)), np.zeros((channels, 3), np.int64)
        return cls(
            values,
            weights,
            sigmas,
            paths,
            errors,
            clean,
            clean.copy(),
            np.ones((channels, _RING)),
            still,
            scores,
            found,
        )


@jit(_SCOPE, inline="always")
def _forecast(values: Floats, at: int, weights: Floats, steps: Floats, path: Floats) -> None:
    for lag in range(_LAGS):
        steps[lag] = values[(at - _LAGS + lag + 1) % _MEMORY] - values[(at - _LAGS + lag) % _MEMORY]
    level = values[at % _MEMORY]
    for k in range(HORIZON):
        step = 0.0
        for lag in range(_LAGS):
            step += weights[lag] * steps[k + lag]
        steps[k + _LAGS] = step
        level += step
        path[k] = level


@jit(_SCOPE)
def _calibrate(ring: Floats, newest: int, count: int, finest: float, weights: Floats, sigmas: Floats) -> bool:
    """Fit by least squares on the rows that hold no outlier, and take each horizon's median error.

    Stretches with no change are left out, since they may be frozen. Return whether there is little else.
    """
    values, still = ring.copy(), 0
    for at in range(newest - count + 2, newest + 1):
        still = still + 1 if ring[at % _MEMORY] == ring[(at - 1) % _MEMORY] else 0
        for back in range(_STILL if still == _STILL else still > _STILL):
            values[(at - back) % _MEMORY] = math.nan
    is_still = bool(np.isfinite(values).sum() < min(np.isfinite(ring).sum(), FIRST_FIT - 10))
    values, steps = ring if is_still else values, np.empty(count - 1)
    for row in range(count - 1):
        at = newest - count + row + 2
        steps[row] = values[at % _MEMORY] - values[(at - 1) % _MEMORY]
    sizes = np.abs(steps[np.isfinite(steps)])
    if len(sizes) < FIRST_FIT - 20:
        return is_still
    moving = sizes[sizes > 0]
    # A coarse channel rests on one value, so its noise is at least that of its resolution.
    least = max(finest, moving.min() / 2 if 0 < len(moving) < 0.9 * len(sizes) else 0.0)
    limit = 1.5 * _OUTLIER * max(_SIGMA_OF_MEDIAN * np.median(sizes), least)
    moments, good = np.zeros((_LAGS + 1, _LAGS + 1)), 0
    for row in range(len(steps)):
        good = good + 1 if abs(steps[row]) <= limit else 0
        for i in range(_LAGS + 1 if good > _LAGS else 0):
            for j in range(_LAGS + 1):
                moments[i, j] += steps[row - _LAGS + i] * steps[row - _LAGS + j]
    # The ridge is noise at the floor, which keeps a noiseless signal from giving a wild predictor.
    square = moments[:_LAGS, :_LAGS] + (len(sizes) * least**2 + 1e-9 * moments[0, 0] + 1e-300) * np.eye(_LAGS)
    fitted = np.linalg.solve(square, moments[:_LAGS, _LAGS].copy())
    errors, path, work, rows = (
        np.empty((HORIZON, count)),
        np.empty(HORIZON),
        np.empty(_LAGS + HORIZON),
        np.zeros(HORIZON, np.int64),
    )
    for at in range(newest - count + _LAGS + 1, newest, 1 + count // 300):
        _forecast(values, at, fitted, work, path)
        for k in range(min(HORIZON, newest - at)):
            error = values[(at + k + 1) % _MEMORY] - path[k]
            if math.isfinite(error):
                errors[k, rows[k]] = abs(error)
                rows[k] += 1
    if rows[0] < _RECENT:
        return is_still
    weights[:], sigma = fitted, least
    for k in range(HORIZON):
        # A short calibration holds few independent errors, and may by chance be a quiet spell.
        doubt = 1 + (20 + 8 * k) / len(sizes)
        usual = _SIGMA_OF_MEDIAN * np.median(errors[k, : rows[k]]) * doubt if rows[k] >= 10 else 2 * sigma
        sigmas[k] = sigma = max(sigma, usual)
    return is_still


@jit(_SCOPE)
def _agitation(errors: Floats, at: int, k: int) -> float:
    """How many times larger than usual this horizon's errors were in the 2 s up to a sample, as in a ringdown."""
    recent, count = np.empty(_RECENT), 0
    for back in range(_RECENT):
        error = errors[(at - back) % _RING, k]
        if math.isfinite(error):
            recent[count] = error
            count += 1
    return max(1.0, _SIGMA_OF_MEDIAN * float(np.median(recent[:count]))) if count > 2 else 1.0


@jit(_SCOPE)
def _course(values: Floats, origin: int, k: int, path: Floats) -> tuple[float, float]:
    """A forecast's latest error through a running median of five, and the same without its two largest steps."""
    window, held, steps = np.zeros(5), 0.0, np.zeros(k + 1)
    for j in range(k + 1):
        error = values[(origin + j + 1) % _MEMORY] - path[j]
        window[j % 5] = error if math.isfinite(error) else held
        middle = np.sort(window)[2]
        steps[j], held = middle - held, middle
    forward = np.sort(steps * np.sign(held))
    return abs(held), abs(held) - max(forward[-1], 0.0) - (max(forward[-2], 0.0) if k else 0.0)


@jit(_SCOPE)
def test(state: State, number: int, count: int, sample: Floats, floors: Floats, finest: Floats) -> int:
    """Test sample `number`, of `count` so far. A departure counts from its floor. Return the gravest kind found."""
    work, gravest = np.empty(_LAGS + HORIZON), CALM
    for c in range(len(sample)):
        values, sigmas, paths, errors = state.values[c], state.sigmas[c], state.paths[c], state.errors[c]
        scores, found = state.scores[c], state.found[c]
        values[number % _MEMORY] = sample[c]
        state.missing[c] = state.missing[c] + 1 if math.isnan(sample[c]) else 0
        if 0 < state.missing[c] <= BRIDGED:  # Its forecast stands in, or before calibration the last value.
            before = paths[(number - 1) % _RING]
            values[number % _MEMORY] = (
                values[(number - 1) % _MEMORY] if math.isnan(sigmas[0]) else before[0] + 0 * before[-1]
            )
        doubts = state.doubts[c]
        doubts[(number + _LAGS + 1) % _RING] = 1.0
        for later in range(_LAGS + 1 if state.missing[c] else 0):
            doubts[(number + later) % _RING] = _GUESSED
        scores[:], found[:] = 0.0, 0
        for k in range(HORIZON):
            origin = number - k - 1
            path = paths[origin % _RING]
            error = abs(sample[c] - path[k])
            errors[number % _RING, k] = error / sigmas[k]
            # The last entry marks a forecast that started from an outlier.
            if not (error > 0 and math.isfinite(path[-1])):
                continue
            is_recent = k < ABRUPT and state.clean[c] < k
            if not error > THRESHOLD * sigmas[k] / (1 + is_recent):
                scores[0] = max(scores[0], error / max(THRESHOLD * sigmas[k], floors[c]))
                continue
            scale = THRESHOLD * _agitation(errors, origin, k) * doubts[origin % _RING]
            is_off = error > scale * sigmas[k]
            held, drift = _course(values, origin, k, path)
            # The median lags by two samples, and so does the usual error that it is compared with.
            usual = scale * sigmas[max(k - 2, 0)]
            kind = MOVED if is_off and error > floors[c] else CALM
            if held > max(usual / (1 + is_recent), floors[c]):
                kind = DRIFTING if drift > max(usual, floors[c]) else HELD if held > usual else LINGERING
            scores[0] = max(scores[0], held / max(usual, floors[c]))
            scores[1] = max(scores[1], error / floors[c] * (kind > CALM))
            scores[2] = max(scores[2], held / floors[c] * (kind >= LINGERING and k < ABRUPT))
            found[1] |= is_off and floors[c] < math.inf
            if kind > found[0]:
                found[0], found[2] = kind, k
        gravest = max(gravest, found[1], found[0])

        surprise = errors[number % _RING, 0]
        is_outlier = surprise > _OUTLIER and surprise > _OUTLIER * _agitation(errors, number, 0)
        if math.isnan(surprise):  # With no forecast, as after a gap, an outlier shows as a step of its own.
            step = abs(sample[c] - values[(number - 1) % _MEMORY])
            is_outlier = math.isnan(sigmas[0]) or step > _OUTLIER * sigmas[2]
        state.clean[c] = 0 if is_outlier else state.clean[c] + 1
        # Often at first, and then at other times for each channel, so that no frame waits for them all.
        if count >= FIRST_FIT and (
            count % 20 == 0 if count <= 300 or state.still[c] else (count + c) % 150 == 0
        ):
            state.still[c] = _calibrate(
                values, number, min(count, _MEMORY), finest[c], state.weights[c], sigmas
            )
        _forecast(values, number, state.weights[c], work, paths[number % _RING])
        if state.clean[c] <= _LAGS:
            paths[number % _RING, -1] = math.nan
    return gravest


def skip(state: State, first: int, stop: int) -> None:
    """Mark the samples from `first` up to `stop` as missing."""
    state.missing[:] += stop - first
    state.doubts[:] = 1.0
    for ring in (state.values, state.paths, state.errors):
        ring[:, np.arange(max(first, stop - ring.shape[1]), stop) % ring.shape[1]] = np.nan


def predicted(state: State, number: int) -> Floats:
    """What was forecast for a sample from the one before."""
    return state.paths[:, (number - 1) % _RING, 0]
