"""Tells the user when a stream leaves the operating range that its model was trained over."""

import re
from collections.abc import Callable

import numpy as np

from wam.identify.predictor import Predictor
from wam.monitor.detectors import Tick

_SECONDS, _FEWEST_SAMPLES = 30, 150
"""The stretch that is judged at a time. The swings of a shorter one vary too much by chance."""


class RangeWatch:
    """Judges each unbroken stretch of the stream, and gives each kind of note once. It raises no alarm."""

    def __init__(self, model: Predictor, on_note: Callable[[str], object]) -> None:
        self._model, self._on_note, signals = model, on_note, model.signals
        self._samples = np.empty(
            (max(round(_SECONDS * signals.rate_hz), _FEWEST_SAMPLES), len(signals.names))
        )
        self._count = self._next = 0
        self._said: set[str] = set()

    def step(self, tick: Tick) -> None:
        sample = tick.values[: self._samples.shape[1]]
        if tick.number != self._next:
            self._count = 0
        if not np.isfinite(sample.sum()):
            return
        self._samples[self._count], self._count, self._next = sample, self._count + 1, tick.number + 1
        if self._count == len(self._samples):
            self._count = 0
            for text in self._model.outside_training([self._samples], {}):
                if (kind := re.split(r"\d", text)[0]) not in self._said:
                    self._said.add(kind)
                    self._on_note(f"{text} This was seen by {tick.now:.0f} s.")
