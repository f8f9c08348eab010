"""Prepares a recording for mode estimation: chooses channels, decimates, and takes principal components."""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # scipy.signal is slow to load, and so loads on first use.

from wam.core.arrays import Bools, Floats, true_runs
from wam.modes.channels import choose_outputs, moving_channels
from wam.modes.state_space.fitting import SHORTEST_RUN
from wam.recording import Recording

_WORKING_HZ = 10
_FILTER_SPAN = 12
"""The length of the anti-aliasing filter, in decimated samples."""
MOST_COMPONENTS = 6
_MOST_INPUTS = 16
_FAINTEST = 1e-8
_KEPT_ROWS = 0.8


@dataclass(frozen=True, eq=False)
class DecimatedSegment:
    """Samples with no gap in time, with the inputs first. A channel may have NaNs."""

    time: float
    values: Floats


@dataclass(frozen=True, eq=False)
class ModeSignals:
    """The chosen channels of a recording, decimated to 10 to 20 Hz."""

    names: tuple[str, ...]
    """The names of the outputs."""
    units: tuple[str, ...]
    inputs: int
    rate_hz: float
    stretches: tuple[DecimatedSegment, ...]

    @staticmethod
    def of(recording: Recording, every_output: bool, use_inputs: bool = True) -> "ModeSignals":
        moving = moving_channels(recording)
        names = choose_outputs(recording, moving, every_output)
        columns = {name: i for i, name in enumerate(recording.names)}
        kinds = {channel.name: channel.kind for channel in recording.channels}
        inputs = [name for name in recording.inputs if name in moving and use_inputs]
        if len(inputs) > _MOST_INPUTS:  # Too many to fit, and as noise they still excite the modes.
            inputs = []
        picked = [columns[name] for name in inputs + names]
        factor = max(1, int(recording.rate_hz / _WORKING_HZ + 0.01))
        rate = recording.rate_hz / factor
        # An angle wanders without bound, and its rate of change does not.
        angles = np.array([False] * len(inputs) + [kinds[name] == "angle" for name in names])
        stretches = []
        for segment in recording.segments:
            values, delay = decimate(recording.values[segment.start : segment.stop, picked], factor)
            if len(values) > 1:
                values[:, angles] = np.diff(values[:, angles], axis=0, prepend=np.nan) * rate
                stretches.append(DecimatedSegment(segment.time + delay / recording.rate_hz, values))
        units = (recording.channels[columns[name]].unit + "/s" * (kinds[name] == "angle") for name in names)
        return ModeSignals(tuple(names), tuple(units), len(inputs), rate, tuple(stretches))

    @property
    def seconds(self) -> float:
        return sum(len(stretch.values) for stretch in self.stretches) / self.rate_hz

    def of_outputs(self, chosen: Bools) -> "ModeSignals":
        """Keep the inputs and the marked outputs."""
        kept, columns = np.flatnonzero(chosen), np.r_[np.ones(self.inputs, bool), chosen]
        names, units = (tuple(labels[i] for i in kept) for labels in (self.names, self.units))
        stretches = tuple(replace(stretch, values=stretch.values[:, columns]) for stretch in self.stretches)
        return replace(self, names=names, units=units, stretches=stretches)

    def between(self, start: float, stop: float) -> "ModeSignals":
        parts = []
        for stretch in self.stretches:
            first, last = (max(0, round((time - stretch.time) * self.rate_hz)) for time in (start, stop))
            if len(values := stretch.values[first:last]) > 1:
                parts.append(DecimatedSegment(stretch.time + first / self.rate_hz, values))
        return replace(self, stretches=tuple(parts))


def decimate(values: Floats, factor: int) -> tuple[Floats, float]:
    """Filter and downsample, and return the row at which the result starts. An FIR filter moves no pole."""
    if factor == 1:
        return values, 0
    taps = scipy.signal.firwin(_FILTER_SPAN * factor + 1, 1 / factor, window=("kaiser", 7.5))
    if len(values) < len(taps):
        return values[:0], 0
    # The filter's branches differ a little in gain, which a large offset would show.
    level = np.nan_to_num(np.fmax.reduce(values))
    thinned = scipy.signal.upfirdn(taps, values - level, down=factor, axis=0)
    return thinned[_FILTER_SPAN : -(-len(values) // factor)] + level, _FILTER_SPAN * factor / 2


@dataclass(frozen=True, eq=False)
class ComponentRun:
    """Rows in which none of the channels behind the components is missing."""

    time: float
    components: Floats
    """The inputs, and the outputs' principal components, each of unit variance."""
    channels: Floats
    """Every output, in its own unit."""


def principal_runs(signals: ModeSignals, most: int = MOST_COMPONENTS) -> list[ComponentRun]:
    """Reduce the outputs to principal components, in unbroken runs.

    A channel whose gaps would cost many rows stays out of the components, but still gets a mode shape.
    """
    if not signals.stretches:
        return []
    inputs = signals.inputs
    steps = np.concatenate([np.diff(stretch.values, axis=0) for stretch in signals.stretches])
    used = _least_broken(np.isfinite(steps), inputs)
    pieces = [
        (stretch.time + start / signals.rate_hz, stretch.values[start:stop])
        for stretch in signals.stretches
        for start, stop in true_runs(np.asarray(np.isfinite(stretch.values[:, used]).all(axis=1))).tolist()
        if stop - start >= SHORTEST_RUN
    ]
    if not pieces:
        return []
    centred = [values[:, used] - values[:, used].mean(axis=0) for _, values in pieces]
    # Differences emphasise the swings over the slow drift that all channels share.
    products = sum(step.T @ step for step in (np.diff(values, axis=0) for values in centred))
    size = np.sqrt(np.diag(products))
    gain = np.divide(1, size, out=np.zeros_like(size), where=size > 0)
    strength, directions = np.linalg.eigh((products * np.outer(gain, gain))[inputs:, inputs:])
    kept = directions[:, strength > _FAINTEST * strength[-1]][:, -most:] * gain[inputs:, None]
    if not kept.size:
        return []
    mixed = [np.hstack([values[:, :inputs], values[:, inputs:] @ kept]) for values in centred]
    deviation = np.concatenate(mixed).std(axis=0)
    deviation[deviation == 0] = 1
    return [
        ComponentRun(time, components / deviation, values[:, inputs:])
        for (time, values), components in zip(pieces, mixed, strict=True)
    ]


def _least_broken(present: Bools, inputs: int) -> Bools:
    """Choose the inputs, and as many outputs as can be used without losing many rows to their gaps."""
    ranked = inputs + np.argsort(-present[:, inputs:].sum(axis=0), kind="stable")
    used = np.arange(present.shape[1]) < inputs
    whole, best = present[:, :inputs].all(axis=1), 0
    for column in ranked:
        trial = whole & present[:, column]
        rows = sum(max(0, stop - start - SHORTEST_RUN) for start, stop in true_runs(trial).tolist())
        if rows >= _KEPT_ROWS * best:
            whole, best, used[column] = trial, max(best, rows), True
    return used


def regress(regressors: Floats, channels: Floats) -> Floats:
    """Fit each channel by least squares on the rows that it has. A channel with too few gets NaN weights."""
    present = np.isfinite(channels)
    square, cross = regressors.T @ regressors, regressors.T @ np.where(present, channels, 0)
    size = np.sqrt(np.where(np.diag(square) > 0, np.diag(square), 1))
    scale = np.outer(size, size)
    weights = np.linalg.lstsq(square / scale, cross / size[:, None], rcond=1e-12)[0]
    for column in np.flatnonzero(~present.all(axis=0)):
        absent = regressors[~present[:, column]]
        own = np.linalg.lstsq((square - absent.T @ absent) / scale, cross[:, column] / size, rcond=1e-10)[0]
        weights[:, column] = own if len(regressors) - len(absent) > 3 * len(size) else np.nan
    return np.asarray(weights.T / size)
