"""Judges samples against a witness, and tells a failed prediction from a bad sample."""

import math
from typing import Literal, NamedTuple

import numpy as np

from wam.arrays import Bools, Floats
from wam.monitor.surprise import Errors, wildest
from wam.monitor.witnesses import Witness

_SUSPECT = 8.0
"""In deviations. A sample this far off is held back until the next two show what it was."""
_HELD = 3
_WORTH_AN_ALARM = 30.0
_CAME_BACK = 0.3
_ALONE_AT_FIRST, _ALONE_AT_LAST = 0.2, 0.5
"""The other channels' errors, as a share of the suspects'."""


class Verdict(NamedTuple):
    """On one sample."""

    number: int
    predicted: Floats
    surprise: float
    """Above 1, the prediction has failed. NaN if there was none."""
    channels: tuple[int, ...] = ()
    """Those that failed, or are at fault."""
    fault: Literal["spike", "jump"] | None = None


class Judge:
    def __init__(self, witness: Witness, errors: Errors, inputs: int = 0) -> None:
        self._witness, self.errors, self._inputs = witness, errors, inputs
        self._held: list[tuple[int, Floats]] = []
        self._failing = False
        self._jumps = np.zeros(inputs + len(errors.deviation))
        """What each channel has jumped by. It is taken off, or a model would go on failing."""
        self.calibrating = True

    def step(self, number: int, sample: Floats) -> list[Verdict]:
        """The verdicts that this sample settles: usually its own."""
        sample = sample - self._jumps
        if self._held:
            self._held.append((number, sample))
            return self._release() if len(self._held) == _HELD else []
        predicted = self._witness.expect(sample[None])[0]
        error = sample[self._inputs :] - predicted
        if not self._failing and wildest(error, self.errors.deviation) > _SUSPECT:
            self._held.append((number, sample))
            return []
        return [self._accept(number, sample, predicted, error)]

    def skip(self) -> None:
        self._held, self._failing = [], False
        self._witness.skip()
        self.errors.skip()

    def _accept(self, number: int, sample: Floats, predicted: Floats, error: Floats) -> Verdict:
        self._witness.take(sample)
        if self.errors.together:
            error = error + 0 * error.sum()  # Decorrelating needs every channel.
        surprise = self.errors.judge(error, predicted, self.calibrating)
        self._failing = surprise > 1
        return Verdict(
            number, predicted, surprise, tuple(self.errors.first_failing()) if surprise > 1 else ()
        )

    def _release(self) -> list[Verdict]:
        """The held samples are set against a prediction that has read none of them."""
        held, self._held = self._held, []
        samples = np.array([sample for _, sample in held])
        outputs = samples[:, self._inputs :]
        errors = outputs - self._witness.expect(samples)
        sizes = np.abs(errors) / self.errors.deviation
        lost, sizes = np.isnan(sizes[-1]), np.nan_to_num(sizes)
        # A value that has stopped or gone is about to be flagged, and says nothing of the grid.
        stopped = lost | np.isclose(outputs[-1], outputs[-2], rtol=1e-13, atol=0)
        worst = np.arange(len(lost)) == sizes[0].argmax()
        fault: Literal["spike", "jump"] | None = None
        if (stopped & worst).any() and _alone(sizes, stopped):
            bad = stopped
        elif sizes[-1].max() < _CAME_BACK * sizes.max():
            bad, fault = sizes.max(axis=0) > max(_SUSPECT, _CAME_BACK * sizes.max()), "spike"
        elif len(worst) > 1 and _alone(sizes, worst):
            bad, fault = worst, "jump"
        else:
            bad = np.zeros_like(worst)
        outputs[:, bad] = math.nan
        verdicts = []
        for (number, _), sample in zip(held, samples, strict=True):
            predicted = self._witness.expect(sample[None])[0]
            verdicts.append(self._accept(number, sample, predicted, sample[self._inputs :] - predicted))
        if fault:
            self.errors.widen(bad)
            if sizes.max() > _WORTH_AN_ALARM:
                if fault == "jump" and self.errors.together:
                    self._jumps[self._inputs :][bad] += np.nan_to_num(errors[1, bad])
                verdicts[0] = verdicts[0]._replace(channels=tuple(np.flatnonzero(bad).tolist()), fault=fault)
        return verdicts


def _alone(sizes: Floats, suspects: Bools) -> bool:
    own, others = (sizes[:, chosen].max(axis=1, initial=0) for chosen in (suspects, ~suspects))
    return bool(others[0] < _ALONE_AT_FIRST * own[0] and others[-1] < _ALONE_AT_LAST * own.max())
