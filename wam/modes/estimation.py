"""Estimates a recording's modes: chooses the method, finds the mode shapes, and tracks them over time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy  # scipy.signal is slow to load, and so loads on first use.
from threadpoolctl import threadpool_limits

from wam.core.errors import Advice, InputError, SettingError, listing
from wam.core.progress import Progress, silent
from wam.modes.growth import growth_damping
from wam.modes.poles import band
from wam.modes.preprocessing import ComponentRun, ModeSignals, principal_runs
from wam.modes.results import METHODS, EstimatedMode, Method, Modes, PowerSpectrum, Window
from wam.modes.ringdown import find_ringdowns, pooled_poles
from wam.modes.state_space.fitting import FEWEST_SAMPLES, SHORTEST_RUN
from wam.modes.stationary import Estimate, as_modes, stationary_modes
from wam.modes.sustained import WINDOW_SECONDS, Oscillation, SustainedDetector
from wam.recording import Recording

_FEWEST_AMBIENT_SAMPLES = 550
_WINDOW_SAMPLES = (600, 6000)
_SPECTRUM_SAMPLES = (200, 600)
_GROWING = -0.003
"""A mode grows if its whole interval is under this damping. A steady forced line is fitted nearer to zero."""
_UNDAMPED = 0.005
"""A mode whose whole interval is under this damping is a lasting line, even if the detector followed another."""
_WELL_DAMPED = 0.05
_HARMONIC_DAMPING, _SAME_HARMONIC = 0.02, 0.01
"""A mode damped less than the first, and within the second of a multiple of a line's frequency, is its harmonic."""


def measure_modes(
    recording: Recording,
    *,
    every_output: bool = False,
    method: str | None = None,
    weak: bool = False,
    window: float | None = None,
    progress: Progress = silent,
) -> Modes:
    """Estimate the modes of a recording that is already read. `wam.estimate_modes` calls this.

    Parameters
    ----------
    recording
        The recording, with its inputs and outputs marked.
    every_output
        Use outputs of all kinds, and not only the kind that shows the swings best.
    method
        `"probing"`, `"ringdown"` or `"ambient"`. By default it is chosen from the data.
    weak
        In load noise on many channels, also search for the lightly damped modes that a few components hide.
    window
        The length in seconds of the sliding window that tracks the modes. 0 turns tracking off.
    progress
        Called with a label, the work done and the total, as the windows are fitted.

    Returns
    -------
    Modes
        The modes, and any sustained oscillations.
    """
    if method is not None and method not in METHODS:
        raise SettingError("method", f"cannot be '{method}'. Choose from: {listing(METHODS)}.")
    with threadpool_limits(1):  # Threads do not speed up small matrices, and would change the last digits.
        source, signals = (
            recording.source,
            ModeSignals.of(recording, every_output, method in (None, "probing")),
        )
        if method == "probing" and not signals.inputs:
            cause = "the probing method needs from 1 to 16 inputs that move. "
            raise InputError(source, cause, Advice("Name them with {inputs}, or leave {method} out."))
        rate, runs = signals.rate_hz, principal_runs(signals)
        samples = sum(len(run.components) for run in runs)
        needed = FEWEST_SAMPLES if signals.inputs else _FEWEST_AMBIENT_SAMPLES
        if window is not None and window != 0 and not needed / rate <= window <= samples / rate:
            limits = f"at least {needed / rate:g} s, and within the {samples / rate:g} s of {source}"
            raise SettingError("window", f"must be {limits}. Give 0 for no tracking.")
        may_ring = runs and not signals.inputs and method != "ambient"
        ringdowns = find_ringdowns(runs, rate, insist=method == "ringdown") if may_ring else []
        if method == "ringdown" and not ringdowns:
            cause = "no stretch of it is a free swing of a few modes. "
            raise InputError(
                source, cause, Advice("Leave {method} out, or cut the record down to one swing.")
            )
        if not ringdowns and samples < needed:
            raise InputError(
                source,
                f"too short to find modes. It has {samples / rate:g} s in unbroken stretches "
                f"of {SHORTEST_RUN / rate:g} s or more, and no clear ringdown. Use a record of at least "
                f"{needed / rate:g} s; load noise alone takes about 10 minutes.",
            )
        used: Method = "ringdown" if ringdowns else "probing" if signals.inputs else "ambient"
        if ringdowns:
            modes, order, nonlinear = Estimate(as_modes(pooled_poles(ringdowns), signals, runs))
            span = ringdowns[0].start, ringdowns[-1].stop
        else:
            modes, order, nonlinear = stationary_modes(signals, runs, weak=weak)
            span = runs[0].time, runs[-1].time + len(runs[-1].components) / rate
        if window is None:
            window = min(max(samples / 3, _WINDOW_SAMPLES[0]), _WINDOW_SAMPLES[1]) / rate
            window *= bool(modes) and samples / rate >= 1.5 * window
        oscillations = tuple(_with_growth(each, signals, modes) for each in _oscillations(signals))
        modes = [_labelled(mode, modes, oscillations, bool(ringdowns)) for mode in modes]
        windows = _track(signals, window, order, weak, progress) if window else ()
        events = tuple(
            Window(start, stop, tuple(as_modes(poles, signals, runs))) for start, stop, poles in ringdowns
        )
        unit = signals.units[0] if len(set(signals.units)) == 1 else ""
        spectrum = _spectrum(runs, rate)
    return Modes(
        source,
        used,
        tuple(modes),
        signals.names,
        unit,
        spectrum,
        span,
        oscillations,
        windows,
        events,
        nonlinear,
    )


def _oscillations(signals: ModeSignals) -> tuple[Oscillation, ...]:
    found = []
    for stretch in signals.stretches:
        detector = SustainedDetector(signals.names, signals.rate_hz, stretch.time)
        detector.feed(stretch.values[:, signals.inputs :])
        found += detector.oscillations
        if stretch is not signals.stretches[-1] and found and found[-1].end is None:
            found[-1] = replace(found[-1], end=stretch.time + len(stretch.values) / signals.rate_hz)
    return tuple(found)


def _is_line_of(mode: EstimatedMode, oscillation: Oscillation) -> bool:
    near = abs(mode.frequency_hz - oscillation.frequency_hz) < 0.5 / WINDOW_SECONDS
    return near and oscillation.channel in mode.shape


def _is_unstable(mode: EstimatedMode) -> bool:
    return mode.damping_interval is not None and mode.damping_interval[1] < _GROWING


def _with_growth(
    oscillation: Oscillation, signals: ModeSignals, modes: Sequence[EstimatedMode]
) -> Oscillation:
    """Give an oscillation its negative damping, if its envelope or its mode shows that it grows."""
    # Its start and end are known only to half a window.
    last = signals.stretches[-1]
    stop = (
        last.time + len(last.values) / signals.rate_hz
        if oscillation.end is None
        else oscillation.end - WINDOW_SECONDS / 2
    )
    ratio = None
    for stretch in signals.between(oscillation.start + WINDOW_SECONDS / 2, stop).stretches[:1]:
        values = stretch.values[:, signals.inputs + signals.names.index(oscillation.channel)]
        ratio = growth_damping(values, signals.rate_hz, oscillation.frequency_hz)
    if ratio is None and oscillation.end is None:
        ratio = next(
            (m.damping_ratio for m in modes if _is_line_of(m, oscillation) and _is_unstable(m)), None
        )
    return replace(oscillation, damping_ratio=ratio)


def _is_harmonic_of(mode: EstimatedMode, oscillation: Oscillation) -> bool:
    multiple = max(2, round(mode.frequency_hz / oscillation.frequency_hz)) * oscillation.frequency_hz
    near = abs(mode.frequency_hz / multiple - 1) < _SAME_HARMONIC
    return near and mode.damping_ratio < _HARMONIC_DAMPING


def _labelled(
    mode: EstimatedMode, modes: Sequence[EstimatedMode], oscillations: Sequence[Oscillation], is_free: bool
) -> EstimatedMode:
    """Mark a mode that lasts or grows. Of the modes near a line, only the least damped is that line.

    `is_free` says that the modes are of free swings, where a well damped one owes nothing to a forcing.
    """
    if is_free and mode.damping_ratio > _WELL_DAMPED:
        return mode
    lines = [
        each
        for each in oscillations
        if _is_line_of(mode, each)
        and not any(_is_line_of(other, each) and other.damping_ratio < mode.damping_ratio for other in modes)
    ]
    lines = lines or [each for each in oscillations if _is_harmonic_of(mode, each)]
    growing = any(each.growing for each in lines) if lines else _is_unstable(mode)
    lasts = bool(lines) or (mode.damping_interval is not None and mode.damping_interval[1] < _UNDAMPED)
    return replace(mode, sustained=lasts and not growing, growing=growing)


def _track(
    signals: ModeSignals, window: float, order: int | None, weak: bool, progress: Progress
) -> tuple[Window, ...]:
    """Estimate the modes in windows that overlap by three quarters in a short record, and half in a long one."""
    first, last = signals.stretches[0], signals.stretches[-1]
    room = max(0.0, last.time + len(last.values) / signals.rate_hz - first.time - window)
    step = window / (4 if room < 3 * window else 2)
    starts = (first.time + np.linspace(0, room, round(room / step) + 1)).tolist()
    windows = []
    for done, start in enumerate(starts, 1):
        part = signals.between(start, start + window)
        if part.seconds > window / 2 and (runs := principal_runs(part)):
            modes = stationary_modes(part, runs, weak=weak, quick=True, order=order).modes
            windows.append(Window(start, start + window, tuple(modes)))
        progress("Tracking the modes", done, len(starts))
    return tuple(windows)


def _spectrum(runs: Sequence[ComponentRun], rate_hz: float) -> PowerSpectrum:
    """Apply Welch's method to the differences and scale it back, so that slow drift does not leak upward."""
    longest = max(len(run.channels) for run in runs) - 1
    size = min(longest, int(np.clip(longest // 8, *_SPECTRUM_SAMPLES)))
    total, rows = 0.0, 0
    for run in runs:
        if len(steps := np.nan_to_num(np.diff(run.channels, axis=0))) >= size:
            hz, density = scipy.signal.welch(steps, rate_hz, nperseg=size, axis=0)
            total, rows = total + density * len(steps), rows + len(steps)
    shown = (hz > 0) & (hz <= band(rate_hz)[1])
    gain = np.square(2 * np.sin(np.pi * hz[shown] / rate_hz))
    return PowerSpectrum(hz[shown], np.asarray(total)[shown] / rows / gain[:, None])
