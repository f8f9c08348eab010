"""Tracks the modes, and raises the alarms for sustained and for poorly damped oscillations."""

from collections import deque
from concurrent.futures import Executor, Future
from typing import Any

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import WamError
from wam.core.mode import SAME_FREQUENCY
from wam.modes import EstimatedMode, Oscillation, measure_modes
from wam.modes.sustained import WINDOW_SECONDS
from wam.monitor.alarms import Alarm, AlarmBook, same_frequency
from wam.monitor.detectors import Tick
from wam.monitor.detectors.disturbances import Disturbances
from wam.monitor.detectors.swings import Swings
from wam.monitor.snapshot import MOST_MODE_READINGS, ModeReading
from wam.monitor.watched import Watched
from wam.recording import Channel, Recording

_SHORTEST_SECONDS, _WINDOW_SECONDS = 60, 300
_EVERY_SECONDS = 30
_DUE_AFTER_SECONDS = 2
"""Modes are estimated in the background, and read this much later in stream time, so that runs repeat."""
_AFTER_EVENT_SECONDS = 10
_LOW_IN_A_ROW, _GOOD_IN_A_ROW = 2, 5
"""Successive estimates share most of their data. Five of them span the window once."""
_SWELL = 4.0
"""Load noise swells a mode to this many times its RMS amplitude with a chance of e⁻¹⁶. Less is the alarm on its
damping over again."""
_LEAST_HZ = 5e-4
"""A smaller line is under a PMU's resolution of 1 mHz from peak to peak."""
_LEAST_SHARE = 1.5e-3
"""A smaller line in a voltage is under the 0.3% from peak to peak at which flicker can be seen (IEC 61000-4-15)."""


class OscillationDetector:
    def __init__(
        self, watched: Watched, rate_hz: float, damping_limit: float, disturbances: Disturbances, book: AlarmBook,
        worker: Executor,
    ) -> None:  # fmt: skip
        self._watched, self._disturbances, self._book = watched, disturbances, book
        channels = watched.channels[watched.outputs]
        self._channels = tuple(Channel(c.name, c.unit, "output", c.kind) for c in channels)
        self._rate, self._limit, self._worker = rate_hz, damping_limit, worker
        self._second = max(1, round(rate_hz))
        numbers = np.arange(len(watched.names))
        self._outputs = Swings(watched, numbers[watched.outputs], rate_hz, book)
        further = numbers[watched.is_voltage & (numbers >= watched.outputs.stop)]
        self._voltages = Swings(watched, further, rate_hz, book, relative=True)
        self._ring = np.full((_WINDOW_SECONDS * self._second, len(channels)), np.nan)
        self._count = self._usable_from = 0
        self._running: tuple[int, float, Future[tuple[EstimatedMode, ...]]] | None = None
        self._low: list[tuple[float, int]] = []
        """The frequency of each poorly damped mode, and how many estimates in a row have found it so."""
        self._poorly_damped: dict[int, int] = {}
        """For each standing alarm on damping, how many estimates in a row have not borne it out."""
        self._usual: dict[float, float] = {}
        """The usual amplitude, in hertz, of each mode that was found poorly damped."""
        self.modes: tuple[ModeReading, ...] = ()
        self.history: deque[ModeReading] = deque(maxlen=MOST_MODE_READINGS)

    def step(self, tick: Tick) -> None:
        tick = tick.mended()
        now, size = tick.now, len(self._ring)
        self._outputs.add(tick)
        self._voltages.add(tick)
        if tick.number > self._count:
            self._ring[np.arange(max(self._count, tick.number - size), tick.number) % size] = np.nan
        self._ring[tick.number % size], self._count = tick.values[self._watched.outputs], tick.number + 1
        if now == self._disturbances.latest:  # It may have changed the grid's modes.
            self._usable_from = self._count + _AFTER_EVENT_SECONDS * self._second
        if tick.number % self._second:
            return
        self._sustained(now)
        if self._running and self._count >= self._running[0]:
            self.collect(now)
        rows = min(self._count - self._usable_from, size)
        every = _EVERY_SECONDS * self._second * (1 + (rows == size))
        if tick.number % every == 0 and rows >= _SHORTEST_SECONDS * self._second:
            window = Recording(self._latest(rows), self._channels, self._rate)
            due = self._count + _DUE_AFTER_SECONDS * self._second
            self._running = due, now, self._worker.submit(_estimate, window)

    def finish(self, now: float) -> None:
        for number in self._poorly_damped:
            self._book.clear(number, now)
        self._outputs.finish(now)
        self._voltages.finish(now)

    def collect(self, now: float) -> None:
        """Wait for the running mode estimate, if there is one, and keep the alarms on damping up to date."""
        if self._running is None:
            return
        (_, time, future), self._running = self._running, None
        self.modes = tuple(
            ModeReading(time, m.frequency_hz, m.damping_ratio, m.damping_interval, m.strongest)
            for m in future.result()
        )
        self.history.extend(self.modes)
        low, book = [], self._book
        self._poorly_damped = {number: missed + 1 for number, missed in self._poorly_damped.items()}
        for mode in self.modes:
            hz = mode.frequency_hz
            # A recorder's own faint lines look undamped too.
            if (
                not mode.damping_ratio < self._limit
                or (usual := self._usual_hertz(mode.strongest, hz)) < _LEAST_HZ
            ):
                continue
            self._usual = {f: size for f, size in self._usual.items() if not same_frequency(hz, f)} | {
                hz: usual
            }
            message = (
                f"The mode at {hz:.2f} Hz has {mode.damping_ratio:.1%} damping, under the limit of "
                f"{self._limit:.1%}. It is strongest at {mode.strongest}."
            )
            facts: dict[str, Any] = {
                "channels": (mode.strongest,),
                "frequency_hz": hz,
                "damping_ratio": mode.damping_ratio,
            }
            if number := next(
                (n for n in self._poorly_damped if same_frequency(hz, book[n].frequency_hz or 1)), 0
            ):
                self._poorly_damped[number] = 0
                book.update(number, now, False, message=message, **facts)
            elif mode.damping_interval and mode.damping_interval[1] < self._limit:
                low.append(
                    (hz, 1 + max((n for other, n in self._low if same_frequency(hz, other)), default=0))
                )
                if low[-1][1] >= _LOW_IN_A_ROW:
                    self._poorly_damped[
                        book.raise_(Alarm(now, "oscillation", "damping", message, **facts))
                    ] = 0
        self._low = low
        for number in [n for n, missed in self._poorly_damped.items() if missed >= _GOOD_IN_A_ROW]:
            del self._poorly_damped[number]
            book.clear(number, now)

    def _usual_hertz(self, name: str, hz: float) -> float:
        """A channel's RMS amplitude near a frequency over the window. NaN unless the channel is a frequency."""
        channel = self._watched.names.index(name)
        samples = self._latest(min(self._count, len(self._ring)))[:, channel - self._watched.inputs]
        steps = np.nan_to_num(np.diff(samples))
        near = np.abs(np.fft.rfftfreq(len(steps), 1 / self._rate) / hz - 1) < SAME_FREQUENCY
        amplitude = np.linalg.norm(np.fft.rfft(steps)[near]) / len(steps) / np.sin(np.pi * hz / self._rate)
        return float(amplitude * self._watched.hertz[channel])

    def _sustained(self, now: float) -> None:
        """Follow a line in the outputs, and another that only the voltages show, as a plant's controls can make."""
        main, voltages = self._outputs, self._voltages
        if (found := main.look(now)) and (
            main.stands or (self._is_large(found) and not voltages.follows(found))
        ):
            main.report(now, found)
        if found := voltages.look(now):
            # An electromechanical mode is the outputs' to judge, since they show its usual size.
            is_known = main.follows(found) or any(
                same_frequency(found.frequency_hz, hz) for hz in self._usual
            )
            if voltages.stands or (found.amplitude > _LEAST_SHARE and not is_known):
                voltages.report(now, found)
        if main.stands:
            self._usable_from = self._count  # A forced oscillation would pass for an undamped mode.

    def _is_large(self, found: Oscillation) -> bool:
        hertz = found.amplitude * self._watched.hertz[self._watched.names.index(found.channel)]
        near = 2 / WINDOW_SECONDS if self._poorly_damped else 0  # The width of a line in the window
        usual = (size for hz, size in self._usual.items() if abs(hz - found.frequency_hz) < near)
        return not hertz < max(_LEAST_HZ, _SWELL * max(usual, default=0))

    def _latest(self, rows: int) -> Floats:
        return self._ring.take(np.arange(self._count - rows, self._count), axis=0, mode="wrap")


def _estimate(window: Recording) -> tuple[EstimatedMode, ...]:
    """Estimate the modes.

    Probing is treated as noise, which is thirty times quicker than fitting its response.
    """
    try:
        return measure_modes(window, every_output=True, window=0).modes
    except WamError:  # Too many gaps, or nothing moves.
        return ()
