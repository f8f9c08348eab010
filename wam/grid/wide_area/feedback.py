"""One controller's path in a simulation: from the grid's measures, through frames, to delayed changes of Vref."""

import math
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import SettingError, listing
from wam.grid.inventory import name_key
from wam.grid.simulation.channels import MeterBank
from wam.grid.simulation.engines import Measure
from wam.grid.wide_area.connection import Connection
from wam.grid.wide_area.controller import Law
from wam.grid.wide_area.link import SAME_INSTANT, Fader, PmuLink


class Feedback:
    """Samples frames from a run as it goes, and queues the output of each until its delay has passed."""

    def __init__(
        self,
        law: Law,
        limit: float,
        connection: Connection,
        measures: Sequence[Measure],
        link: PmuLink,
        delay: float,
        rate: float,
    ) -> None:
        self.units, self.delay, self.rate = connection.units, delay, rate
        self._law, self._limit, self._names = law, limit, list(connection.meters)
        meters = list(connection.meters.values())
        self._bank = MeterBank(meters, measures)
        self._scales, self._offsets = np.array([(meter.scale, meter.offset) for meter in meters]).T
        self._wrapping = [at for at, meter in enumerate(meters) if meter.wraps]
        self._arrivals, self._fader = link.arrivals(rate), Fader(len(self.units), rate)
        self._frames = 0
        self._last: tuple[float, Floats] | None = None
        self._coming: deque[tuple[float, list[float]]] = deque()
        self._held = [0.0] * len(self.units)

    @property
    def known_until(self) -> float:
        """The time up to which the frames so far settle the output."""
        return self._frames / self.rate + self.delay

    def mean_output(self, start: float, end: float) -> list[float]:
        """The mean of the held outputs over a step. Steps must be asked for in order."""
        mean = self._held
        while self._coming and self._coming[0][0] < end - SAME_INSTANT:
            time, output = self._coming.popleft()
            share = 1.0 if time < start + SAME_INSTANT else (end - time) / (end - start)
            mean = [m + share * (new - old) for m, new, old in zip(mean, output, self._held, strict=True)]
            self._held = output
        return mean

    def sample(self, times: Sequence[float], measured: Floats) -> None:
        """Take the frames that are due by these times, at which the engine gave these measures."""
        read = np.empty((len(times) + 1, len(self._names)))
        self._bank.read(measured, read[1:])
        first, read[0] = self._last or (times[0], read[1])
        if self._wrapping:
            read[:, self._wrapping] = np.unwrap(read[:, self._wrapping], axis=0)
        times, self._last, row = [first, *times], (times[-1], read[-1]), 1
        values = (read * self._scales + self._offsets).tolist()
        while (stamp := self._frames / self.rate) <= times[-1] + SAME_INSTANT:
            while times[row] + SAME_INSTANT < stamp:
                row += 1
            frame = values[row]
            if (early := times[row] - stamp) > SAME_INSTANT:
                share = early / (times[row] - times[row - 1])
                frame = [b + share * (a - b) for a, b in zip(values[row - 1], frame, strict=True)]
            asked = self._ask(stamp, frame) if next(self._arrivals) else None
            self._coming.append((stamp + self.delay, self._fader.output(asked)))
            self._frames += 1

    def _ask(self, stamp: float, frame: list[float]) -> list[float]:
        answer = self._law(stamp, dict(zip(self._names, frame, strict=True)))
        changes = [float(answer)] if isinstance(answer, float) else self._in_order(answer)
        if len(changes) != len(self.units) or not all(map(math.isfinite, changes)):
            names = listing(unit.name for unit in self.units)
            raise SettingError(
                "controller",
                f"at {stamp:.3f} s its law returned {answer!r}, and not a number for each of {names}.",
            )
        return [min(max(change, -self._limit), self._limit) for change in changes]

    def _in_order(self, answer: object) -> list[float]:
        """An answer as a list by unit, or an empty one if it cannot be read. A dict may leave a unit out."""
        if isinstance(answer, Mapping):
            given = {name_key(name): change for name, change in answer.items()}
            answer = [given.pop(name_key(unit.name), 0.0) for unit in self.units] + list(given.values())
        try:
            return [float(change) for change in np.ravel(np.asarray(answer, dtype=float))]
        except (TypeError, ValueError):
            return []
