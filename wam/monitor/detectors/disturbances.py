"""Turns the detectors' evidence into one alarm for each disturbance, and measures it until it is over."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import listing
from wam.monitor.alarms import Alarm, AlarmBook, two_digits
from wam.monitor.detectors import BRIDGED, Tick
from wam.monitor.watched import LEAST_HZ, Watched

_OVER_AFTER_SECONDS = 10.0
"""Governors arrest a fall within this time, so a disturbance is over after so long with nothing new."""
_APART_SECONDS, _COMPARABLE = 2.0, 0.3
"""Swings take this long to cross an interconnection, and fade. A later and comparable onset is another event."""
_FADE_SECONDS = 25.0
"""The time constant of a poorly damped inter-area mode: 3% at 0.2 Hz."""
_ROCOF_SECONDS = 0.5
_MOST_NAMED = 5
_KEPT = 40
_LIMITS = {
    "frequency": "The frequency is beyond its limit",
    "rocof": "The frequency is changing faster than its limit",
    "voltage": "The voltage is beyond its limit",
}


class Evidence(NamedTuple):
    cause: str
    channels: list[int]
    """The strongest first."""
    confirmed: bool
    age: int
    """The samples since the last that was undisturbed."""
    abruptness: float = 0.0
    """The departure within a second of that, in floors. It is 0 for evidence that cannot mark a new onset."""
    before: Floats | None = None
    """The undisturbed values, with NaN where they are those before the onset."""


@dataclass
class _Standing:
    cause: str
    onset: float
    before: Floats
    last: float
    id: int = 0
    confirmed: bool = False
    abruptness: float = 0.0
    channels: list[int] = field(default_factory=list)
    told: tuple[float, float, bool] = (0.0, 0.0, False)
    """When it was last announced, with what size, and whether it was confirmed."""
    grown: float = 0.0
    """When its size last grew."""
    extremes: Floats = field(default_factory=lambda: np.empty(0))
    """By channel: the lowest and highest value, and the fastest fall and rise."""


class Disturbances:
    """Its `step` comes after those of the detectors that report to it."""

    def __init__(self, watched: Watched, rate_hz: float, book: AlarmBook) -> None:
        self._watched, self._rate, self._book = watched, rate_hz, book
        self._recent: deque[Floats] = deque(maxlen=_KEPT)
        self._frames: deque[Floats] = deque(maxlen=_KEPT // 4)
        self._next = 0
        self._standing: _Standing | None = None
        self.muted = False
        """Whether evidence is ignored, as it is from a baseline."""
        self.latest = -math.inf
        """When the latest disturbance was raised."""

    @property
    def stands(self) -> bool:
        return self._standing is not None

    def report(self, tick: Tick, evidence: Evidence) -> None:
        if self.muted:
            return
        event, onset = self._standing, tick.now - evidence.age / self._rate
        if (
            event
            and onset > event.onset + _APART_SECONDS
            and evidence.abruptness
            > _COMPARABLE * event.abruptness * math.exp((event.onset - onset) / _FADE_SECONDS)
        ):
            self.finish(tick.now)
        if (event := self._standing) is None:
            earlier = [*self._recent][: max(len(self._recent) - evidence.age + 1, 1)] or [tick.values]
            event = self._standing = _Standing(evidence.cause, onset, _middle(earlier[-5:]), tick.now)
            if evidence.before is not None:
                event.before = np.where(np.isnan(evidence.before), event.before, evidence.before)
            event.extremes = np.array([event.before, event.before, 0 * event.before, 0 * event.before])
        if onset <= event.onset + _APART_SECONDS:
            event.abruptness = max(event.abruptness, evidence.abruptness)
        event.last = tick.now
        event.channels += [c for c in evidence.channels if c not in event.channels]
        event.confirmed |= evidence.confirmed

    def step(self, tick: Tick) -> None:
        if tick.number > self._next + BRIDGED:
            self._recent.clear()
        self._next = tick.number + 1
        self._recent.append(tick.values)
        self._frames.append(tick.frames)
        if (event := self._standing) is None:
            return
        # A running median of half a second leaves out the blips that a shift of phase puts in a frequency.
        recent, span = [*self._recent], max(round(_ROCOF_SECONDS * self._rate), 1)
        now, earlier = _middle(recent[-span:]), _middle(recent[-2 * span : -span] or recent)
        level = np.where(self._watched.is_frequency, now, tick.values)
        slope, extremes = (now - earlier) * self._rate / span, event.extremes
        extremes[::2], extremes[1::2] = (
            np.fmin(extremes[::2], [level, slope]),
            np.fmax(extremes[1::2], [level, slope]),
        )
        if event.id and tick.number % span:
            return
        # A short sag is deeper than its samples show. Two frames must agree, so that a spike does not count.
        frames, sags = np.concatenate(self._frames), self._watched.is_voltage
        if len(frames) > 1:
            extremes[0, sags] = np.fmin.reduce([extremes[0], *np.maximum(frames[1:], frames[:-1])])[sags]
        if (
            tick.now <= event.onset + _APART_SECONDS
        ):  # Where frames are lost, the forecasts see only part of it.
            fastest = np.fmax.reduce((np.abs(extremes[2:]) * self._watched.hertz).ravel(), initial=0)
            event.abruptness = max(event.abruptness, fastest / LEAST_HZ)
        facts = self._facts(event)
        size, (told_at, told_size, told_confirmed) = abs(facts["size"] or 0), event.told
        if not event.id:
            event.id = self._book.raise_(Alarm(tick.now, "disturbance", event.cause, **facts))
            event.told, self.latest = (tick.now, size, event.confirmed), tick.now
            return
        if size > 1.02 * abs(self._book[event.id].size or 0):
            event.last = event.grown = tick.now
        # Its size is told as it grows by half, and again once it has come to rest.
        growth = 1.1 if tick.now > event.grown + _OVER_AFTER_SECONDS else 1.5
        if tell := event.confirmed != told_confirmed or (
            size > growth * told_size and tick.now >= told_at + 1
        ):
            event.told = tick.now, size, event.confirmed
        self._book.update(event.id, tick.now, tell, **facts)
        if tick.now > event.last + _OVER_AFTER_SECONDS:
            self.finish(tick.now)

    def finish(self, now: float) -> None:
        if self._standing and self._standing.id:
            self._book.clear(self._standing.id, now, **self._facts(self._standing))
        self._standing = None

    def _facts(self, event: _Standing) -> dict[str, Any]:
        watched, (lowest, highest, fall, rise) = self._watched, event.extremes
        change = np.nan_to_num(
            np.where(event.before - lowest > highest - event.before, lowest, highest) - event.before
        )
        names = tuple(watched.names[c] for c in event.channels[:_MOST_NAMED])
        then = f", then at {listing(names[1:])}" if names[1:] else ""
        text = f"{_LIMITS.get(event.cause, 'The forecast failed')} first at {names[0]}{then}."
        facts: dict[str, Any] = {"channels": names, "confirmed": event.confirmed, "size": None}
        of_event = np.isin(watched.pmus, watched.pmus[event.channels]) & ~watched.offset
        swings = np.abs(
            change * watched.hertz, where=of_event & watched.is_frequency, out=np.zeros_like(change)
        )
        if (swings > 0).any() and watched.is_frequency[event.channels].any():
            c = int(np.nanargmax(swings))
            unit, rocof = watched.unit(c), float(max(fall[c], rise[c], key=abs))
            facts |= {"size": float(change[c]), "unit": unit, "nadir": float(lowest[c]), "rocof": rocof}
            word, extreme = ("nadir", lowest[c]) if change[c] < 0 else ("peak", highest[c])
            turn = f"{word} {extreme:.5g}" if watched.nominal[c] else f"{word} {two_digits(extreme):g}"
            pace = f"at up to {two_digits(rocof):+g} {unit}/s"
            text += f" Change {two_digits(change[c]):+g} {unit}, {turn} {unit}, {pace}."
        others = [c for c in event.channels if not watched.is_frequency[c] and event.before[c]]
        if others:
            c = max(others, key=lambda c: abs(change[c] / event.before[c]))
            share, amount = change[c] / abs(event.before[c]), f"{two_digits(change[c]):+g} {watched.unit(c)}"
            text += f" {watched.names[c]} changed by {f'{share:+.1%}' if watched.is_voltage[c] else amount.strip()}."
            if facts["size"] is None:
                facts |= {"size": float(change[c]), "unit": watched.channels[c].unit}
        return facts | {"message": text + " Unconfirmed: one PMU alone has seen it." * (not event.confirmed)}


def _middle(rows: list[Floats]) -> Floats:
    """Each channel's median, without its missing values."""
    ordered = np.sort(rows, axis=0)  # NaN sorts last.
    middle: Floats = ordered[
        np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0) // 2, np.arange(ordered.shape[1])
    ]
    return middle
