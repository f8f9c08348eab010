"""Turns raw frames into samples at the monitoring rate. Bad values become NaN, and nothing is repaired."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wam.core.arrays import Bools, Floats
from wam.core.errors import InputError
from wam.core.jit import jit
from wam.monitor.causal_resampler import CausalResampler
from wam.monitor.channel_map import ChannelSelection
from wam.monitor.detectors import Tick
from wam.monitor.frame_clock import FrameClock, FrameRun, TimingFault
from wam.pmu.c37118 import Block
from wam.pmu.flagging import Flagger
from wam.recording import Channel, Quality

_LIVELY = 0.1
"""If a channel usually repeats less than this fraction of its values, two repeats in a row mean it has
stopped.
"""
_STUCK_SAMPLES = 10
_PLACEHOLDER = 9999
"""A probing input this large is a historian's mark for a missing value."""
_STILL_GOOD = Quality.BAD_CLOCK.value
"""A PMU that has lost its time source still measures frequency and magnitude."""


class Preprocessor:
    def __init__(
        self,
        channels: Sequence[Channel],
        rate_hz: float,
        selection: ChannelSelection,
        to_hz: float,
        source: str,
        start: float = 0.0,
    ) -> None:
        if rate_hz < to_hz * (1 - 1e-3):
            raise InputError(
                source,
                f"it has {rate_hz:g} frames a second, and {to_hz:g} are needed. "
                "Use data at that rate or above, or a model trained at this rate.",
            )
        self.rate_hz, self.selection, self._start = rate_hz, selection, start
        self._inputs = selection.inputs
        inputs = set(selection.columns[: self._inputs].tolist())
        # The flagger must know the inputs, since an input that holds its value is not frozen.
        channels = [replace(c, role="input") if i in inputs else c for i, c in enumerate(channels)]
        self._flagger = Flagger(channels, rate_hz)
        self._probing = sorted(inputs - {-1})
        self._clock = FrameClock(rate_hz)
        self.resampler = CausalResampler(len(selection.channels), self._inputs, rate_hz, to_hz)
        self._repeats = np.zeros((3, len(selection.channels))) + np.c_[[0, 0, 2 * _LIVELY]]
        self._width, self._flagged = len(channels), 0
        self.slot = -1
        """The slot of the latest frame."""
        self.offset = start
        """The monitor's time less that of the timestamps."""
        self._pending: list[list[NDArray[Any]]] = []
        """The frames since the last sample."""

    def at(self, slot: int) -> float:
        return self._start + slot / self.rate_hz

    def read(self, block: Block) -> Iterator[TimingFault | tuple[Tick, Floats]]:
        """Yield faults, and ticks with their frames as they came. The size of the blocks changes nothing."""
        marked = block.values if block.flags is None else np.hstack([block.values, block.flags])
        for piece in self._clock.place(block.times, marked):
            if isinstance(piece, FrameRun):
                yield from self._read(piece)
            else:
                yield piece

    def _read(self, stretch: FrameRun) -> Iterator[tuple[Tick, Floats]]:
        slot, raw = stretch.slot, stretch.values[:, : self._width]
        self.slot = slot + len(raw) - 1
        self.offset = self.at(self.slot) - self._clock.latest
        times = np.arange(slot, self.slot + 1) / self.rate_hz
        # The frames' times are the frame clock's concern, so the flagger is given even ones.
        flags = self._flagger.run((self._flagged + np.arange(len(raw))) / self.rate_hz, raw)
        self._flagged += len(raw)
        if stretch.values.shape[1] > self._width:
            flags |= stretch.values[:, self._width :].astype(np.uint8)
        for column in self._probing:
            flags[np.abs(raw[:, column]) >= _PLACEHOLDER, column] |= Quality.MISSING.value
        frames = self.selection.apply(
            np.where(flags & ~np.uint8(_STILL_GOOD), np.nan, raw) if flags.any() else raw
        )
        first, samples = self.resampler.run(slot, frames)
        samples, stuck = samples.copy(), np.zeros(samples.shape, bool)
        any_stuck = _drop_stopped(samples, self._inputs, self._repeats, stuck)
        parts: tuple[NDArray[Any], ...] = (times + self._start, raw, frames, flags)
        row = 0
        for number, sample in enumerate(samples, first):
            stop = self.resampler.slot_of(number) - slot + 1
            if any_stuck:
                flags[stop - 1, self.selection.columns[stuck[number - first]]] |= Quality.FROZEN.value
            own = [part[row:stop] for part in parts]
            if self._pending:
                own = [np.concatenate(column) for column in zip(*self._pending, own, strict=True)]
                self._pending.clear()
            yield Tick(self.at(slot + stop - 1), number, sample, own[2], own[0], own[3]), own[1]
            row = stop
        if row < len(raw):
            self._pending.append([part[row:] for part in parts])


@jit()
def _drop_stopped(samples: Floats, inputs: int, memory: Floats, stuck: Bools) -> bool:
    """Set stopped channels to NaN at once, since the flagger takes a second to call them frozen.

    `memory` holds each channel's last value, its count of repeats, and the fraction of samples that begin a
    repeat. `stuck` marks a usually moving channel that stays at zero, which gets no other flag. Returns
    whether any channel is stuck.
    """
    for row in range(len(samples)):
        outputs = samples[row, inputs:]
        filler = len(outputs) > 1 and not outputs.any()  # Zeros in place of a frame that did not come.
        for c in range(inputs, samples.shape[1]):
            value = samples[row, c]
            same = abs(value - memory[0, c]) <= 1e-13 * abs(value)
            memory[0, c], memory[1, c] = value, (memory[1, c] + 1) * same
            if memory[1, c] < 2:
                memory[2, c] += (same + 1e-200 - memory[2, c]) / 50
            if (filler or memory[1, c] >= 2) and memory[2, c] < _LIVELY:
                samples[row, c], stuck[row, c] = np.nan, value == 0 and memory[1, c] >= _STUCK_SAMPLES
    return bool(stuck.any())
