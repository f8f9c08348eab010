"""Measures an oscillation or a step in every channel, as a transform at a complex or a real frequency."""

import numpy as np

from wam.core.arrays import Complexes, Floats
from wam.locate.peaks import FAINTEST, GUARD, NEIGHBOURS
from wam.locate.steps import Step, contrast_rows
from wam.locate.traces import Measurement, Traces

_RATES = (30.0, 5.0)
"""The real frequencies, in 1/s, at which a step is measured. The first shows the network, the second the rotors."""
_LINEAR = 0.05
"""In pu. Once the voltages have moved further, the machines no longer respond linearly."""
_TIME_CONSTANTS = 4
_NOISE_SECONDS, _MOST_DRAWS = 30.0, 100


def amplitudes(series: Floats, hertz: Floats, rate: float, slope: bool = False) -> Complexes:
    """Each column's complex amplitude at each frequency, in a row for each column, under Hann's window.

    With `slope`, the window's rate of change takes its place.
    """
    times = np.arange(len(series)) / rate
    phase = 2 * np.pi * (np.arange(len(series)) + 0.5) / len(series)
    taper = 1 - np.cos(phase)
    line = np.column_stack([np.ones(len(times)), times - times.mean()])
    weighted = line.T * taper
    level = series - line @ np.linalg.solve(weighted @ line, weighted @ series)
    window = np.sin(phase) * 2 * np.pi * rate / len(series) if slope else taper
    waves = window[:, None] * np.exp(-2j * np.pi * np.outer(times, hertz))
    return np.asarray(2 * level.T @ waves / len(series))


def measure_line(traces: Traces, rows: slice, hertz: float, about: Complexes) -> Measurement:
    """A line's amplitude in each channel, and the noise beside it."""
    series = traces.deviations(rows, about)
    apart = np.arange(GUARD + 1, 3 * NEIGHBOURS) * traces.rate / len(series)
    beside = np.column_stack([hertz - apart, hertz + apart]).ravel()
    beside = beside[(beside > hertz / 3) & (beside < traces.rate / 2)][: 3 * NEIGHBOURS]
    line, *others = amplitudes(series, np.r_[hertz, beside], traces.rate).T
    # Load noise falls with frequency, and is brought to its level at the line.
    noise = np.array(others).T * np.sqrt(beside / hertz)
    weights = 1 / (np.median(np.abs(noise) ** 2, axis=1) + FAINTEST**2)
    along = weights * line.conj() / np.vdot(line, weights * line).real
    # A change in its size leaks into the bins beside it, and other lines may lie there.
    noise -= np.outer(line, along @ noise)
    loudness = weights @ np.abs(noise) ** 2
    growth = -(along @ amplitudes(series, np.array([hertz]), traces.rate, slope=True))[0].real
    # The window weighs a sample up to twice, and a bridged one may be wholly wrong.
    bridged = 2 * (1 - traces.present[rows].mean(axis=0)) * np.abs(line).reshape(-1, 2).sum(axis=1)
    quiet = noise[:, loudness < 3 * np.median(loudness) + 1e-30]
    common = amplitudes(traces.common_angle[rows, None], np.array([hertz]), traces.rate).item()
    return Measurement(complex(growth, 2 * np.pi * hertz), line, common, quiet, np.repeat(bridged, 2) ** 2)


def measure_step(traces: Traces, step: Step, rows: slice, about: Complexes) -> list[Measurement]:
    """The change after a step, as Laplace's transform of it at a few real frequencies.

    `rows` hold no other step. A fault is measured only while it lasts.
    """
    lags = (np.arange(step.after, rows.stop) - (step.before + step.after) / 2) / traces.rate
    if step.dip is not None:
        weights = {1 / lags[: len(step.dip)].mean(): step.dip[: len(lags)]}
    else:
        # Each sample stands for the time around it, and the first for all since the step.
        edges = np.r_[0, lags + 0.5 / traces.rate]
        rates = [s for s in _RATES if s == _RATES[0] or _TIME_CONSTANTS / s <= lags[-1]]
        rates = list(dict.fromkeys(min(s, 1 / lags[0]) for s in rates))
        weights = {
            s: -np.diff(np.exp(-s * edges[: 2 + np.searchsorted(lags, _TIME_CONSTANTS / s)])) for s in rates
        }
        weights = {s: each / each.sum() for s, each in weights.items()}
    reach = round(_NOISE_SECONDS * traces.rate)
    rows = slice(max(rows.start, step.before - reach), min(rows.stop, step.after + reach))
    series = np.column_stack([traces.deviations(rows, about), traces.common_angle[rows]])
    before, found = step.before + 1 - rows.start, list[Measurement]()
    for s, after in weights.items():
        # Loads drift, so the level before is that of a short time, which is long enough to average noise.
        earlier = np.exp(
            -np.arange(min(before, 2 * contrast_rows(traces.rate))) / contrast_rows(traces.rate)
        )[::-1]
        kernel = np.r_[-earlier / earlier.sum() * after.sum(), np.zeros(step.after - step.before - 1), after]
        changes = np.lib.stride_tricks.sliding_window_view(series, len(kernel), axis=0)
        at = before - len(earlier)
        quiet = np.arange(at + len(earlier) - len(kernel) + 1)
        if len(quiet) < len(kernel):
            quiet = np.r_[quiet, np.arange(at + len(kernel) + (step.stop - step.after), len(changes))]
        quiet = quiet[:: 1 + len(quiet) // _MOST_DRAWS] if len(quiet) else np.array([at])
        *values, common = changes[at] @ kernel
        if found and np.abs(values)[np.repeat(~traces.is_current, 2)].max() > _LINEAR:
            break
        missing = ~traces.present[rows][at : at + len(kernel)].T @ np.abs(kernel)
        doubts = np.repeat(missing * np.abs(about), 2) ** 2
        found.append(
            Measurement(float(s), np.array(values), common, (changes[quiet] @ kernel).T[:-1], doubts)
        )
    return found
