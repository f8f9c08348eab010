"""One standing alarm for each PMU's spell of bad data, and for each spell of lost frames or wrong timestamps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wam.core.arrays import Ints
from wam.core.errors import listing
from wam.monitor.alarms import Alarm, AlarmBook
from wam.monitor.detectors import Tick
from wam.recording import Quality

OVER_AFTER_SECONDS = 60.0
"""A fault that comes back within a minute is the same one to an operator."""
_GOOD_SECONDS, _GOOD_FRAMES = 2.0, 5
_FAULT_SECONDS = 0.5
"""Protection clears a fault within this time, so a shorter loss of voltage is no fault of the data."""
_MOST_NAMED = 50
_FLAGS = {
    "clock": Quality.BAD_CLOCK,
    "status": Quality.BAD_STATUS,
    "dropout": Quality.DROPOUT | Quality.MISSING,
    "frozen": Quality.FROZEN,
    "no voltage": Quality.NO_VOLTAGE,
}
_WORDS = {
    "clock": "The clock is not synchronised at",
    "status": "The PMU marks its data as bad at",
    "dropout": "A dropout at",
    "frozen": "The value is frozen at",
    "no voltage": "There is no voltage to measure a frequency on at",
    "calibration": "Too many values are missing to calibrate, so only the plain limits watch",
    "spike": "A spike at",
    "jump": "A jump that no other PMU shows at",
}


@dataclass
class _Spell:
    id: int
    cause: str
    columns: list[int]
    last: float
    told: float
    times: int = 1
    seconds: float = 0.0


class BadData:
    def __init__(self, names: Sequence[str], pmus: Ints, rate_hz: float, book: AlarmBook) -> None:
        self._names, self._pmus, self._rate, self._book = names, pmus, rate_hz, book
        self._good_after = max(_GOOD_SECONDS, _GOOD_FRAMES / rate_hz)
        self._last_bad = np.full(len(names), -np.inf)
        self._dead = (0.0, -2)
        """When a voltage was lost, and the last sample without it."""
        self._spells: dict[tuple[str, int], _Spell] = {}
        """By cause and PMU. PMUs that fail together share a spell."""

    def bad_channels(self, now: float) -> tuple[str, ...]:
        return tuple(self._names[c] for c in np.flatnonzero(now - self._last_bad < self._good_after).tolist())

    def step(self, tick: Tick) -> None:
        if tick.flags.any():
            flags = tick.flags.copy()
            if (flags & Quality.NO_VOLTAGE.value).any():
                began = self._dead[0] if tick.number == self._dead[1] + 1 else tick.now
                self._dead = began, tick.number
                if tick.now < began + _FAULT_SECONDS:
                    flags &= ~np.uint8(Quality.NO_VOLTAGE.value)
            for cause, mask in _FLAGS.items():
                if (marked := (flags & mask.value) > 0).any():
                    times = tick.times[marked.any(axis=1)]
                    columns = np.flatnonzero(marked.any(axis=0)).tolist()
                    self.report(float(times[0]), float(times[-1]), cause, columns, len(times) / self._rate)
                    flags[marked] = 0
        if self._spells and tick.number % 10 == 0:
            for spell in {spell.id: spell for spell in self._spells.values()}.values():
                if tick.now > spell.last + max(OVER_AFTER_SECONDS, 5 * self._good_after):
                    self._clear(spell, tick.now)

    def report(self, first: float, last: float, cause: str, columns: list[int], seconds: float = 0.0) -> None:
        """Note that these columns of the stream were bad from `first` to `last`."""
        self._last_bad[columns] = last
        known = {
            spell.id: spell for pmu in set(self._pmus[columns]) if (spell := self._spells.get((cause, pmu)))
        }
        for spell in known.values():
            again = first > spell.last + self._good_after / 2
            spell.times, spell.seconds = spell.times + again, spell.seconds + seconds
            if again or int(last) != int(spell.last):
                tell = last >= spell.told + OVER_AFTER_SECONDS * math.sqrt(spell.times)
                spell.told = last if tell else spell.told
                self._book.update(spell.id, last, tell, **self._facts(spell))
            spell.last = last
        if fresh := [c for c in columns if (cause, self._pmus[c]) not in self._spells]:
            spell = _Spell(0, cause, fresh, last, last, 1, seconds)
            names = tuple(self._names[c] for c in fresh)
            alarm = Alarm(first, "data", cause, f"{_WORDS[cause]} {listing(names)}.", names[:_MOST_NAMED])
            spell.id = self._book.raise_(alarm)
            self._spells |= {(cause, pmu): spell for pmu in self._pmus[fresh].tolist()}

    def finish(self, now: float) -> None:
        for spell in {spell.id: spell for spell in self._spells.values()}.values():
            self._clear(spell, now)

    def _clear(self, spell: _Spell, now: float) -> None:
        self._spells = {key: other for key, other in self._spells.items() if other is not spell}
        self._book.clear(spell.id, now, **self._facts(spell))

    def _facts(self, spell: _Spell) -> dict[str, object]:
        times = f", {spell.times:,} times" * (spell.times > 1)
        length = f", for {spell.seconds:,.4g} s{' in all' * bool(times)}" * bool(spell.seconds)
        names = listing(self._names[c] for c in spell.columns)
        return {
            "message": f"{_WORDS[spell.cause]} {names}{times}{length}.",
            "duration": round(spell.seconds, 4) or None,
        }
