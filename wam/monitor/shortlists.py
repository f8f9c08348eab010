"""Adds the shortlist of sources to each grid alarm, and raises an oscillation alarm early if its source is sure."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

from loky import BrokenProcessPool

from wam.core.arrays import Flags, Floats
from wam.core.errors import WamError
from wam.locate import Location
from wam.locate.results import Candidate, LocatedEvent, LocatedOscillation, Source
from wam.monitor.alarms import Alarm, AlarmBook, has_frequency
from wam.monitor.frame_ring import FrameRing
from wam.monitor.listener import Listener
from wam.monitor.locate_worker import (
    CaseSettings,
    LocateWorker,
    frequencies,
    goes_on,
    new_lines,
    prepare,
    search,
)
from wam.monitor.monitor import Monitor
from wam.recording import Channel, Quality

_KEPT_SECONDS, _KEPT_BYTES = 120.0, 32_000_000
"""Locating measures an oscillation over no more than this time."""
_BEFORE_SECONDS = 40.0
"""A search begins this long before an alarm. That holds the 30 s over which a step's noise is measured."""
_SEARCH_SECONDS = 2.0
"""About what a search of 240 buses takes. Searches start no closer, and a file's are read this much later."""
_TRIES = {"disturbance": (2.0, 5.0, 10.0), "oscillation": (0.0, 4.0, 12.0, 28.0, 60.0)}
"""The seconds after an alarm at which it is located. The rotors' response to a step takes 1.3 s to measure, and
an oscillation's evidence grows with its length, so the waits double."""
_SLOWEST_SECONDS = 60.0
"""The wait between tries at what goes on: a standing oscillation, a line with no sure source, or a failure."""
_MISSES = 3
"""An alarm says that nothing was found after this many tries, which are all that a disturbance has."""
_QUICK_LOOKS = 4
"""A new line is searched this often at full pace, while its length doubles. After that the waits double."""
_EARLIEST_SECONDS, _LATEST_SECONDS = 3.0, 2.0
"""An alarm's event lies within these times before and after it: the forecasts' reach with the limits' delay,
and the time within which onsets count as one disturbance."""
_MOST_SPELT = 4
"""A longer shortlist would push the other alarms out of the banner, so its sentence names only the first."""
_ANY_FLAG = ~Quality(0)
"""A frozen value or a bad clock spoils a phasor as much as a missing one."""
_CAUSE = "case"

Finding = LocatedEvent | LocatedOscillation


@dataclass
class _Followed:
    alarm: Alarm
    due: float
    after: float
    """A disturbance's event is later than this, since an earlier one is the previous alarm's."""
    tries: int = 0
    was_missed: bool = False


@dataclass(frozen=True)
class _Job:
    future: Future[Any]
    until: float | None = None
    """The time of a search's last frame. None if the job prepares the case."""
    ids: tuple[int, ...] = ()
    """The alarms that were due."""


class Shortlists(Listener):
    """Keeps the latest frames, and has a worker search them. Call `close` at the end.

    One job runs at a time, and serves all the alarms that are due, so nothing queues. A live stream never waits
    for it. A file's result is read at a fixed time of the file, so that the computer's speed changes nothing.
    """

    def __init__(self, settings: CaseSettings, source: str, is_live: bool) -> None:
        self._settings, self._source, self._is_live = settings, source, is_live
        self._worker = LocateWorker()
        self._ring = FrameRing((), 1.0, 0, 0)
        self._channels: tuple[Channel, ...] = ()
        self._magnitudes: dict[str, str] = {}
        """The channel for each measured site. It is empty until the worker is prepared."""
        self._needs_preparing = False
        self._job: _Job | None = None
        self._followed: dict[int, _Followed] = {}
        self._now = self._searched = self._last_disturbance = self._paused_until = -math.inf
        self._heard = time.monotonic()
        self._next_look, self._vain_looks = -math.inf, 0
        """When to look for new lines again, and how many looks in a row found one with no sure source."""

    def check(self, channels: Sequence[Channel]) -> None:
        """Prepare for a file's channels, and raise if the case or the map is wrong."""
        self._channels = tuple(channels)
        self._magnitudes = _result(self._prepare())

    def attach(self, monitor: Monitor) -> None:
        self._monitor = monitor
        monitor.listeners.append(self)

    def close(self) -> None:
        """End the worker, and give up what is pending."""
        self._job, self._magnitudes, self._needs_preparing = None, {}, False
        self._worker.close()

    def configured(self, channels: Sequence[Channel], rate_hz: float) -> None:
        self._ring = FrameRing(channels, rate_hz, _KEPT_SECONDS, _KEPT_BYTES, _ANY_FLAG)
        if tuple(channels) != self._channels:
            self._channels, self._magnitudes, self._needs_preparing = tuple(channels), {}, True
        with self._monitor.book() as book:
            for number in list(book.provisional):
                _end(book, number, self._now)

    def frames(self, times: Floats, values: Floats, flags: Flags) -> None:
        self._ring.add(times, values, flags)
        self._now, self._heard = float(times[-1]), time.monotonic()
        self._step(lambda followed: _reached(self._now, followed.due))

    def idle(self) -> None:
        """An event may be what stopped the stream, so an alarm does not wait for frames that are overdue."""
        if self._is_live:
            is_overdue = time.monotonic() - self._heard > _SEARCH_SECONDS
            self._step(lambda followed: is_overdue and not followed.tries)

    def alarm(self, alarm: Alarm) -> None:
        if alarm.state == "raised" and alarm.kind in _TRIES:
            due = alarm.time + _TRIES[alarm.kind][0]
            self._followed[alarm.id] = _Followed(alarm, due, self._last_disturbance)
            self._last_disturbance = alarm.time if alarm.kind == "disturbance" else self._last_disturbance
        elif followed := self._followed.get(alarm.id):
            followed.alarm = alarm

    def finish(self) -> None:
        """Collect what is running, and give each alarm that has tries left its last one."""
        self._collect()
        if self._needs_preparing and self._followed:
            self._job = _Job(self._prepare())
            self._collect()
        due = [each for each in self._followed.values() if self._searched < self._now or not each.tries]
        if due and self._magnitudes:
            self._search(due)
            for each in due:
                each.tries = max(each.tries, _MISSES)
            self._collect()

    def _step(self, is_due: Callable[[_Followed], bool]) -> None:
        if (job := self._job) and (
            job.future.done()
            if self._is_live
            else job.until is None or _reached(self._now, job.until + _SEARCH_SECONDS)
        ):
            self._collect()
        self._forget()
        if self._job or self._now < self._paused_until:
            return
        if self._needs_preparing:
            self._job = _Job(self._prepare())
        elif self._magnitudes:
            due = [each for each in self._followed.values() if is_due(each)]
            # A look must not hold the worker when a new alarm's first try comes due.
            is_kept_free = any(not each.tries for each in self._followed.values())
            if due or (_reached(self._now, self._next_look) and not is_kept_free):
                self._search(due)

    def _forget(self) -> None:
        """Stop following the alarms that are over, once they have had their tries or their frames have gone."""
        for number, each in list(self._followed.items()):
            alarm = each.alarm
            if self._job and number in self._job.ids:
                continue
            if alarm.kind == "disturbance":
                is_done, last = each.tries >= len(_TRIES[alarm.kind]), alarm.time
            elif alarm.state == "cleared":
                is_done, last = alarm.verdict is not None, alarm.changed or alarm.time
            else:
                continue
            if is_done or last < self._now - _KEPT_SECONDS:
                del self._followed[number]

    def _prepare(self) -> Future[dict[str, str]]:
        self._needs_preparing = False
        return self._worker.submit(prepare, self._settings, self._channels, self._source)

    def _search(self, due: Sequence[_Followed]) -> None:
        """Start a search for these alarms or, with none, a look for new lines."""
        now, ring = self._now, self._ring
        start = min((each.alarm.time for each in due), default=now) - _BEFORE_SECONDS
        frames = ring.read(list(ring.columns), start, now)
        if not len(frames.times):
            return
        for each in due:
            later = (each.alarm.time + wait for wait in _TRIES[each.alarm.kind])
            each.due = next((at for at in later if not _reached(now, at)), now + _SLOWEST_SECONDS)
            each.tries += 1
        future = self._worker.submit(search, frames, ring.rate_hz, None if due else self._known_hz())
        self._job = _Job(future, now, tuple(each.alarm.id for each in due))
        self._next_look = max(self._next_look, now + _SEARCH_SECONDS)
        self._searched = now if due else self._searched

    def _known_hz(self) -> list[float]:
        alarms = (each.alarm for each in self._followed.values())
        return [alarm.frequency_hz for alarm in alarms if alarm.frequency_hz and alarm.state != "cleared"]

    def _collect(self) -> None:
        """Wait for the running job, if there is one, and use its result."""
        if (job := self._job) is None:
            return
        self._job = None
        try:
            result = _result(job.future)
        except Exception as error:  # Whatever befalls locating, detection must go on.
            self._fail(error, job)
            return
        if job.until is None:
            self._magnitudes = {} if self._needs_preparing else result
        else:
            with self._monitor.book() as book:
                self._use(result, job.until, job.ids, book)
        self._monitor.report(_CAUSE, "")

    def _fail(self, error: Exception, job: _Job) -> None:
        reason = str(error) if isinstance(error, WamError) else f"Locating failed: {error!r}."
        if isinstance(error, BrokenProcessPool):
            reason = "The process that locates them has stopped, and is started again."
            self._worker.close()
            self._worker, self._magnitudes, self._needs_preparing = LocateWorker(), {}, True
        if job.until is not None or isinstance(error, BrokenProcessPool):
            self._paused_until = self._now + _SLOWEST_SECONDS
        self._monitor.report(_CAUSE, f"Alarms come without their sources. {reason}")

    def _use(self, location: Location | None, until: float, ids: Sequence[int], book: AlarmBook) -> None:
        for number in ids:
            each = self._followed[number]
            if number not in book:
                continue
            each.alarm = alarm = book[number]  # Changes that were not announced count too.
            found = location and _finding(each, location)
            if found and _identity(found.fit, found.shortlist) != _identity(alarm.fit, alarm.sources or ()):
                book.annotate(number, self._now, **_facts(found))
            elif not found and alarm.verdict is None and each.tries >= _MISSES:
                what = "sudden change" if alarm.kind == "disturbance" else "lasting line at this frequency"
                verdict = f"The phasors show no {what}, so no source is named."
                book.annotate(number, self._now, sources=(), verdict=verdict)
            if number in book.provisional:
                self._keep_or_end(each, isinstance(found, LocatedOscillation) and goes_on(found, until), book)
        lines = new_lines(location, until, self._known_hz()) if location else []
        sure = [line for line in lines if line.shortlist]
        for line in sure:
            self._raise(line, book)
        self._vain_looks = self._vain_looks + 1 if len(sure) < len(lines) else 0
        doublings = min(
            max(self._vain_looks - _QUICK_LOOKS, 0), math.log2(_SLOWEST_SECONDS / _SEARCH_SECONDS)
        )
        self._next_look = until + _SEARCH_SECONDS * 2**doublings

    def _keep_or_end(self, each: _Followed, is_seen: bool, book: AlarmBook) -> None:
        """Clear a provisional alarm at the second miss in a row, since a faint line may slip one search."""
        if not is_seen and each.was_missed:
            _end(book, each.alarm.id, self._now)
        elif not is_seen:
            each.due = min(each.due, self._now + _SEARCH_SECONDS)
        each.was_missed = not is_seen

    def _raise(self, line: LocatedOscillation, book: AlarmBook) -> None:
        channel = self._magnitudes.get(line.strongest, line.strongest)
        message = f"A sustained oscillation at {line.frequency_hz:.2f} Hz, strongest at {channel}."
        alarm = Alarm(
            self._now, "oscillation", "sustained", message, (channel,), line.frequency_hz, **_facts(line)
        )
        book.provisional[book.raise_(alarm)] = frequencies(line)


def _result(future: Future[Any]) -> Any:
    while not wait([future], timeout=0.5).done:  # With no timeout, Windows would not deliver Ctrl-C.
        pass
    return future.result()


def _reached(now: float, moment: float) -> bool:
    return now >= moment - 1e-6  # Sums of frame periods are not exact.


def _end(book: AlarmBook, number: int, now: float) -> None:
    del book.provisional[number]
    book.clear(number, now, message=f"The oscillation at {book[number].frequency_hz:.2f} Hz has ended.")


def _finding(followed: _Followed, location: Location) -> Finding | None:
    """The event nearest to a disturbance alarm, or the latest line at an oscillation alarm's frequency."""
    alarm = followed.alarm
    if alarm.frequency_hz is None:
        first, last = max(alarm.time - _EARLIEST_SECONDS, followed.after), alarm.time + _LATEST_SECONDS
        events = (event for event in location.events if first < event.time < last)
        return min(events, key=lambda event: abs(event.time - alarm.time), default=None)
    hz, over = alarm.frequency_hz, alarm.changed if alarm.state == "cleared" else None
    lines = [
        line
        for line in location.oscillations
        if has_frequency(frequencies(line), hz) and line.start < (over or math.inf)
    ]
    return max(lines, key=lambda line: (round(line.end), -abs(line.frequency_hz - hz)), default=None)


def _identity(fit: str | None, shortlist: Sequence[Source | Candidate]) -> object:
    """What an operator must hear of again if it changes: the fit, the likeliest entry, and who else is listed."""
    names = [(s.device, s.bus) if isinstance(s, Source) else (s.kind, s.name) for s in shortlist]
    return fit, names[:1], set(names)


def _facts(found: Finding) -> dict[str, Any]:
    shortlist, verdict = found.shortlist, found.verdict
    if len(shortlist) > _MOST_SPELT:
        # Each of two sources keeps its likeliest entry.
        numbers = [each.number if isinstance(each, Source) else 1 for each in shortlist]
        order = sorted(range(len(numbers)), key=lambda at: numbers[:at].count(numbers[at]))
        first = ", ".join(str(shortlist[at]) for at in order[: _MOST_SPELT - 1])
        verdict = f"{len(shortlist)} candidates, led by {first}."
    return {"sources": shortlist, "fit": found.fit, "verdict": verdict}
