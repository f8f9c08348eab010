"""Weighs the channels' departures from their forecasts: a disturbance, or bad samples.

PMUs fail independently, and a disturbance reaches many. So a second PMU confirms it, and one PMU is enough for
an unconfirmed alarm. A departure is called bad data only where the grid could not have caused it.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from wam.core.arrays import Bools, Floats
from wam.monitor.detectors import BRIDGED, Tick, forecast_test
from wam.monitor.detectors.bad_data import BadData
from wam.monitor.detectors.disturbances import Disturbances, Evidence
from wam.monitor.detectors.forecast_test import DRIFTING, HELD, LINGERING, MOVED
from wam.monitor.watched import LEAST_HZ, LEAST_SHARE, Watched

_FINEST = 1 / 50
"""No channel's noise is taken to be under this part of its floor. For a frequency that is 0.1 mHz."""
_SHIFTED = 10
"""A step of this many floors (50 mHz) that no other PMU shows would slip a pole in 20 s, so it is the sensor's."""
_LEAP_SECONDS = 0.1
"""Rotors cannot make half of such a step in this time. At a slow rate, a leap must be that much larger."""
_SHARP, _PACE_SAMPLES = 3, 20
"""A swing's largest step is π/2 times its mean one, so a leap must be well over that."""
_WAIT_SECONDS = 2.0
"""Swings cross an interconnection in this time. Only after it can a lone departure be called bad data."""
_TOGETHER = 4
"""Departures within this many samples are simultaneous. It is also how long one takes to show its course."""
_TWINS_EVERY = 6000
_CALIBRATED_BY = 900
"""The samples in a whole window of calibration."""
_TICKS_KEPT = 2 * _TOGETHER


@dataclass
class _Suspect:
    """A frequency that has moved with no disturbance."""

    time: float
    number: int
    before: float
    cause: str | None = None
    """It is "spike", "jump" or "" once its course has been seen."""


class DepartureDetector:
    def __init__(
        self, watched: Watched, rate_hz: float, disturbances: Disturbances, bad_data: BadData
    ) -> None:
        self._watched, self._disturbances, self._bad_data = watched, disturbances, bad_data
        self._leap = _SHIFTED / 2 * max(1, 1 / (_LEAP_SECONDS * rate_hz))
        self._state = forecast_test.State.of(len(watched.names))
        self._floors = np.full(len(watched.names), np.inf)
        self._last = np.full(len(watched.names), np.nan)
        self._pace = np.zeros(len(watched.names))
        """Each channel's mean step of late."""
        self._onset, self._stirred = np.full((2, len(watched.names)), -np.inf)
        """The first and the latest sample of each channel's last departure, of any size."""
        self._at_buses = watched.is_frequency & ~watched.is_speed
        self._finest = np.zeros(len(watched.names))
        self._frames: deque[Floats] = deque(maxlen=_TICKS_KEPT)
        self._next = self._count = self._shift = 0
        self._suspects: dict[int, _Suspect] = {}
        self.score = np.nan
        """The largest held departure over its threshold."""

    @property
    def calibrated(self) -> bool:
        return bool(np.isfinite(self._state.sigmas[:, 0]).any())

    @property
    def predicted(self) -> Floats:
        return forecast_test.predicted(self._state, self._next - 1)

    def begin_again(self) -> None:
        """Keep the calibration, and take the next sample as the first of another record."""
        self._shift = self._next + forecast_test.HORIZON
        self._last[:] = np.nan

    def step(self, tick: Tick) -> None:
        watched, state, number = self._watched, self._state, tick.number + self._shift
        tick = tick.mended()
        if number > self._next + BRIDGED:
            forecast_test.skip(state, self._next, number)
            self._count, self._next = self._count + number - self._next, number
        for lost in range(self._next, number):
            count = self._count + lost + 1 - self._next
            forecast_test.test(state, lost, count, tick.values * np.nan, self._floors, self._finest)
        if state.missing.max() >= forecast_test.ABRUPT and not self._disturbances.muted:
            self._across_gap(tick)
        self._count, self._next = self._count + number + 1 - self._next, number + 1
        self._frames.append(tick.frames)
        if self._count % 10 == 1:
            self._set_floors(tick.values)
        if self._count > _CALIBRATED_BY and self._count % 10 == 1:
            blind = watched.measured & np.isnan(state.sigmas[:, 0]) & np.isfinite(tick.values)
            if blind.any():
                self._bad_data.report(tick.now, tick.now, "calibration", watched.columns[blind].tolist())
        if self._count % _TWINS_EVERY == forecast_test.FIRST_FIT:
            watched.join_twins(state.values)
        gravest = forecast_test.test(state, number, self._count, tick.values, self._floors, self._finest)
        self.score = state.scores[:, 0].max() if self._count > forecast_test.FIRST_FIT else np.nan
        if gravest and not self._disturbances.muted:
            self._weigh(tick)
        # A leap needs no forecast to be seen, so it is followed also at the start and after a gap.
        steps = np.abs(tick.values - self._last)
        least = np.maximum(self._leap * self._floors, _SHARP * self._pace)
        leapt = self._at_buses & (steps > least)
        np.add(
            self._pace, (np.minimum(steps, least) - self._pace) / _PACE_SAMPLES, self._pace, where=steps >= 0
        )
        if leapt.any() and not self._disturbances.muted:
            self._suspect(tick, leapt, self._last)
        np.copyto(self._last, tick.values, where=np.isfinite(tick.values))
        if self._suspects or watched.offset.any():
            self._follow_suspects(tick)

    def _set_floors(self, values: Floats) -> None:
        watched = self._watched
        floors = np.where(
            watched.is_frequency, LEAST_HZ / watched.hertz, LEAST_SHARE * np.abs(values) + 1e-12
        )
        self._finest = np.where(
            np.isfinite(floors), floors * np.where(watched.is_frequency, _FINEST, 1e-4), self._finest
        )
        # A dead line or a sequence voltage is all noise, and an input is no measurement.
        idle = ~watched.measured | (watched.is_voltage & (self._state.sigmas[:, 0] > floors / 3))
        self._floors = np.where(idle, np.inf, np.where(np.isfinite(floors), floors, self._floors))

    def _across_gap(self, tick: Tick) -> None:
        """Report a change of level during an outage that no forecast spans. Errors grow at most in proportion."""
        state, pmus = self._state, self._watched.pmus
        usual = state.sigmas[:, -1] * np.maximum(state.missing / forecast_test.HORIZON, 1)
        excess = np.abs(tick.values - self._last) / np.maximum(forecast_test.THRESHOLD * usual, self._floors)
        back = (state.missing >= forecast_test.ABRUPT) & np.isfinite(excess) & ~self._watched.offset
        moved = np.flatnonzero(back & (excess > 1))
        # Had one PMU alone been away, the others would have seen the event.
        if len(moved) and 2 * len(set(pmus[moved])) > len(set(pmus[np.isfinite(self._floors)])):
            order = moved[np.argsort(-excess[moved])].tolist()
            self._disturbances.report(
                tick, Evidence("prediction", order, len(set(pmus[moved])) > 1, 1, before=self._last)
            )

    def _weigh(self, tick: Tick) -> None:
        watched, (kinds, is_off, ages), scores = self._watched, self._state.found.T, self._state.scores
        frequency = watched.is_frequency
        usable = np.isfinite(self._floors + self._state.sigmas[:, 0] + tick.values)
        watched.offset[kinds == DRIFTING] = False  # It may be an island.
        self._onset[(is_off > 0) & (tick.number - self._stirred > _TOGETHER)] = tick.number
        self._stirred[is_off > 0] = tick.number
        stirred = tick.number - self._stirred <= _TOGETHER

        def pmus(channels: Bools) -> set[int]:
            return set(watched.pmus[channels & ~watched.offset].tolist())

        # A fault or a switching shifts the phase as it steps the voltage, so both of a PMU's readings move.
        onsets = [
            {*zip(watched.pmus[own], self._onset[own], strict=True)}
            for own in (stirred & frequency, stirred & ~frequency)
        ]
        both = {pmu for pmu, at in onsets[0] if {(pmu, at - 1), (pmu, at), (pmu, at + 1)} & onsets[1]}
        twofold = np.isin(watched.pmus, list(both)) | ~np.isin(watched.pmus, watched.pmus[frequency])
        stepped = (kinds >= MOVED) & ~frequency & (twofold | (len(pmus(stirred & ~frequency)) > 1))
        if stepped.any():
            stepped[stepped] = self._frames_off(stepped, self._floors[stepped]) > 1
        held, shaken, everyone = pmus(kinds >= HELD), pmus(stirred), pmus(usable)
        # Faults of the data also coincide by chance, in a pair out of many PMUs but not in three or in half.
        # A shift of phase can step the frequencies of just half. Rotors that are truly stepped go on to drift.
        enough = len(everyone) + bool(watched.is_speed[stirred].all())
        is_widespread = len(held) > 2 or (2 * len(shaken) >= enough and len(shaken) > 1)
        seen = (kinds == DRIFTING) | stepped | ((kinds >= LINGERING) & frequency & twofold)
        # A channel that never moved before may only have thawed.
        seen &= ~self._state.still
        seen |= kinds >= (LINGERING if is_widespread else HELD if len(everyone) == 1 else math.inf)
        if (seen := seen & ~watched.offset).any():
            named = np.flatnonzero(seen | ((kinds >= HELD) & ~watched.offset))
            order = named[np.lexsort((-scores[named, 1], ~frequency[named]))]
            abruptness = max(scores[seen, 2].max(), scores[stepped, 1].max(initial=0))
            confirmed = is_widespread or len(set(watched.pmus[named])) > 1
            evidence = Evidence(
                "prediction", order.tolist(), confirmed, int(ages[seen].min()) + 1, abruptness
            )
            self._disturbances.report(tick, evidence)
        self._suspect(tick, watched.is_speed & (kinds >= MOVED) & (ages == 0), self.predicted)

    def _suspect(self, tick: Tick, channels: Bools, before: Floats) -> None:
        for c in np.flatnonzero(channels & ~self._watched.offset).tolist():
            if c not in self._suspects or self._suspects[c].cause == "":
                self._suspects[c] = _Suspect(tick.now, tick.number, float(before[c]))

    def _frames_off(self, channels: Bools, floors: Floats) -> Floats:
        """How many of the latest frames are over a floor away from where the channels were before."""
        frames = np.concatenate(self._frames)[:, channels]
        before = np.nanmedian(np.vstack([frames[: len(frames) // 2], frames[-1:]]), axis=0)
        counts: Floats = (np.abs(frames - before) > floors).sum(axis=0)
        return counts

    def _follow_suspects(self, tick: Tick) -> None:
        """Set aside a frequency that has stepped alone, and believe it again when it rejoins the others."""
        watched = self._watched
        deviation = (tick.values - watched.nominal) * watched.hertz
        trusted = np.isfinite(deviation) & ~watched.offset
        trusted[list(self._suspects)] = False
        apart = np.abs(deviation - np.median(deviation[trusted])) if trusted.any() else np.nan * deviation
        if self._disturbances.stands:
            self._suspects.clear()
        for c, suspect in self._suspects.items():
            if suspect.cause is None and tick.number >= suspect.number + _TOGETHER:
                frames, large = np.concatenate(self._frames)[:, c], _SHIFTED * self._floors[c]
                off = np.abs(frames - suspect.before) > large
                # A PMU's filter spreads a true shift of phase over several frames, and a rotor cannot step at all.
                is_false = off.sum() == 1 or (np.abs(frames - suspect.before) > 10 * large).any()
                came_back = not off[off.argmax() :].all()
                suspect.cause = "spike" * bool(watched.is_speed[c] or (is_false and came_back))
                if off[-2:].all() and apart[c] > _SHIFTED * LEAST_HZ / 2:
                    suspect.cause, watched.offset[c] = "jump", True
        self.finish(tick.now, _WAIT_SECONDS)
        watched.offset[apart < _SHIFTED * LEAST_HZ / 2] = False
        for c in np.flatnonzero(watched.offset).tolist() if tick.number % 10 == 0 else ():
            if c not in self._suspects:
                self._bad_data.report(tick.now, tick.now, "jump", [int(watched.columns[c])])

    def finish(self, now: float, wait: float = 0.0) -> None:
        """Raise the alarms for the bad samples that no disturbance has followed within `wait`."""
        due = {
            c: suspect
            for c, suspect in self._suspects.items()
            if now >= suspect.time + wait and (suspect.cause is not None or not wait)
        }
        self._suspects = {c: suspect for c, suspect in self._suspects.items() if c not in due}
        for cause in ("spike", "jump") if due else ():
            if channels := [c for c, suspect in due.items() if suspect.cause == cause]:
                self._bad_data.report(
                    due[channels[0]].time, now, cause, self._watched.columns[channels].tolist()
                )
