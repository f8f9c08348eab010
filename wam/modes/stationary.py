"""The modes of a stretch of probing or of load noise, with their shapes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wam.core.arrays import Floats
from wam.modes.ambient import ambient_poles
from wam.modes.coherence import unrelated_channels
from wam.modes.large_grid import weak_poles, with_weak_poles
from wam.modes.poles import Pole, damping, definite_poles, hertz
from wam.modes.preprocessing import ComponentRun, ModeSignals, principal_runs, regress
from wam.modes.probing import probing_poles, quick_probing_poles
from wam.modes.results import EstimatedMode, relative_shape
from wam.modes.small_signal import small_signal_poles
from wam.modes.state_space.fitting import SHORTEST_RUN, StateSpaceFit, fit_state_space
from wam.modes.state_space.subspace import Innovations

_SLOWING = 0.01
"""The share by which wide swings of the angles can slow a mode in both fits of a nonlinear record."""
_MOST_SPLITS = 4
"""Each group of unrelated channels costs a fit of its own."""


class Estimate(NamedTuple):
    modes: list[EstimatedMode]
    order: int | None = None
    """The order of the linear model, which saves a window the search for one."""
    nonlinear: bool = False


def stationary_modes(
    signals: ModeSignals,
    runs: Sequence[ComponentRun],
    *,
    weak: bool,
    quick: bool = False,
    order: int | None = None,
    splits: int = _MOST_SPLITS,
) -> Estimate:
    """Estimate the modes from probing or ambient data.

    `weak` adds the search for a large grid's weak modes. `quick` gives probing only a first, linear fit.
    """
    inputs, rate = signals.inputs, signals.rate_hz
    if (fit := fit_state_space([run.components for run in runs], rate, inputs, order)) is None:
        return Estimate([])
    if inputs and not quick and (small := small_signal_poles(fit)) is not None:
        return _nonlinear_modes(signals, runs, fit, small)
    if inputs:
        poles, model = quick_probing_poles(fit) if quick else probing_poles(fit)
    else:
        poles, model = ambient_poles(fit, may_add_states=order is None)
    poles = _over_channels(definite_poles(poles), model, runs)
    if not inputs:
        longest = max((run.channels for run in runs), key=len)
        if splits and (apart := unrelated_channels(longest, rate, poles)) is not None:
            modes = []
            for group, left in ((signals.of_outputs(~apart), 0), (signals.of_outputs(apart), splits - 1)):
                modes += stationary_modes(group, principal_runs(group), weak=weak, splits=left).modes
            return Estimate(sorted(modes, key=lambda mode: mode.frequency_hz))
        if weak:
            poles = with_weak_poles(poles, weak_poles(signals))
    return Estimate(as_modes(poles, signals, runs), len(model.f) if poles else None)


def _over_channels(poles: list[Pole], model: Innovations, runs: Sequence[ComponentRun]) -> list[Pole]:
    """Turn eigenvectors over a model's states into swings of the channels."""
    if not poles:
        return []
    # Every channel is regressed on the states, in differences so that no drift of its own leaks in.
    inputs, regressors, channels = model.d.shape[1], [], []
    for run in runs:
        states, known = model.stabilised().states(run.components), run.components[:, :inputs]
        errors = run.components[:, inputs:] - states @ model.c.T - known @ model.d.T
        regressors.append(np.diff(np.hstack([states, known, errors]), axis=0)[SHORTEST_RUN // 2 :])
        channels.append(np.diff(run.channels, axis=0)[SHORTEST_RUN // 2 :])
    readout = regress(np.concatenate(regressors), np.concatenate(channels))[:, : len(model.f)]
    return [pole._replace(vector=readout @ pole.vector) for pole in poles]


def _nonlinear_modes(
    signals: ModeSignals, runs: Sequence[ComponentRun], fit: StateSpaceFit, small: list[Pole]
) -> Estimate:
    """Give each mode of the linear fit its small-signal figures, where the fit with limiters has them."""
    poles, model = probing_poles(fit, whole=False)
    large = as_modes(_over_channels(definite_poles(poles), model, runs), signals, runs)
    components = np.concatenate([np.diff(run.components[:, signals.inputs :], axis=0) for run in runs])
    readout = regress(components, np.concatenate([np.diff(run.channels, axis=0) for run in runs]))
    found = as_modes([pole._replace(vector=readout @ pole.vector) for pole in small], signals, runs)
    modes = []
    for mode in large:
        if (match := mode.closest(found)) and match.closest(large) is mode:
            modes.append(_paired(match, mode))
        else:
            modes.append(replace(mode, large_signal_damping=mode.damping_ratio, small_signal=False))
    return Estimate(sorted(modes, key=lambda mode: mode.frequency_hz), len(model.f), nonlinear=True)


def _paired(small: EstimatedMode, large: EstimatedMode) -> EstimatedMode:
    """Report the small-signal damping, and a frequency between the two fits', with an interval that spans both.

    Wide swings of the angles slow a mode, which the limiters do not undo, while the limits may speed it up.
    """
    middle, half = (
        (small.frequency_hz + large.frequency_hz) / 2,
        abs(small.frequency_hz - large.frequency_hz) / 2,
    )
    half += _SLOWING * middle
    half += max(float(np.ptp(mode.frequency_interval or 0)) for mode in (small, large)) / 2
    return replace(
        small,
        frequency_hz=middle,
        frequency_interval=(middle - half, middle + half),
        large_signal_damping=large.damping_ratio,
    )


def as_modes(
    poles: Sequence[Pole], signals: ModeSignals, runs: Sequence[ComponentRun]
) -> list[EstimatedMode]:
    """Make modes of poles whose eigenvectors are over the channels."""
    scale: Floats = np.ones(len(signals.names))
    if len(set(signals.units)) > 1:  # Then each channel's swing counts against its own usual movement.
        scale = np.sqrt(sum(np.nansum(np.diff(run.channels, axis=0) ** 2, axis=0) for run in runs)) + 1e-300
    return [
        EstimatedMode(
            hertz(pole.value),
            damping(pole.value),
            relative_shape(signals.names, pole.vector / scale),
            pole.frequency_interval,
            pole.damping_interval,
        )
        for pole in poles
    ]
