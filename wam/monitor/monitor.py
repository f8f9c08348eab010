"""The monitor takes blocks of frames, raises alarms, and gives snapshots of its state to any thread."""

import math
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Self

from threadpoolctl import threadpool_limits

from wam.core.errors import WamError
from wam.core.results import ReadOnlyDict
from wam.monitor.alarms import Alarm, AlarmBook
from wam.monitor.detectors.outages import Outages
from wam.monitor.listener import Listener
from wam.monitor.pipeline import MonitorPipeline, MonitorSettings, Outlets
from wam.monitor.rate_check import RateCheck
from wam.monitor.snapshot import Snapshot
from wam.pmu.c37118 import Block, Health

_SILENT_SECONDS, _SILENT_FRAMES = 5.0, 3
_SWITCH_SECONDS = 1e-4
"""The longest that a frame waits for the GIL while the mode estimator or the page holds it.

Python's default of 5 ms would be paid again after each call that releases the GIL.
"""


class Monitor:
    """Runs a pipeline for each configuration of a stream. Use it in a `with` block.

    The alarms depend only on the frames, and not on their grouping or their pace. The exception is the alarm
    for a silent stream, which needs the wall clock. `on_alarm` hears of each one that is raised, updated or cleared.
    """

    def __init__(
        self,
        settings: MonitorSettings,
        on_alarm: Callable[[Alarm], object] = lambda _: None,
        on_note: Callable[[str], object] = lambda _: None,
    ) -> None:
        self._settings, self._on_alarm, self._on_note = settings, on_alarm, on_note
        self._lock, self._on_exit = threading.RLock(), ExitStack()
        self.listeners: list[Listener] = []
        """Add any before the first block is fed."""
        self._book = book = AlarmBook(self._announce)
        book.timestamp_of = self.timestamp
        worker = ThreadPoolExecutor(1, "wam-modes")
        self._outlets = Outlets(book, Outages(book), self.listeners, worker, on_note)
        self._pipeline: MonitorPipeline | None = None
        self._rate_check, self._rate = RateCheck(), 0.0
        self._health, self._heard, self._ended, self._ever_sent = Health(), math.nan, False, False
        self._time, self._offset, self._epoch = settings.first_time, 0.0, math.nan
        """The time and the offset of the last pipeline, and the date of the first frame's timestamp."""
        self._about_stream: dict[str, int] = {}
        """The standing alarms about the configuration and the rate."""

    def __enter__(self) -> Self:
        self._on_exit.enter_context(threadpool_limits(1))  # Idle threads of the linear algebra would spin.
        self._on_exit.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        with self._on_exit:
            self._outlets.worker.shutdown(cancel_futures=True)

    @property
    def time(self) -> float:
        return self._pipeline.time if self._pipeline else self._time

    @property
    def counts(self) -> Counter[str]:
        """The number of alarms of each kind."""
        return self._book.counts

    def timestamp(self, time: float) -> str | None:
        """The date and time of a moment on the monitor's axis, by the source's latest timestamps if it has dates."""
        settings, offset = self._settings, self._pipeline.offset if self._pipeline else self._offset
        if not self._ever_sent and settings.is_live:
            return datetime.now(UTC).isoformat(timespec="milliseconds")
        with suppress(ValueError, OverflowError, OSError):  # A wrong clock may be beyond any calendar.
            if settings.is_dated:
                moment = datetime.fromtimestamp(round(self._epoch + time - offset, 3), settings.zone or UTC)
                return moment.replace(tzinfo=settings.zone).isoformat(timespec="milliseconds")
        return None

    def feed(self, block: Block, until: float = math.inf) -> bool:
        """Process a block as far as the time `until`, and return whether that was reached."""
        with self._lock:
            self._health = block.health
            if not len(block):
                self._check_silence(block)
                for listener in self.listeners:
                    listener.idle()
                return False
            self._epoch, waited, self._heard = block.start, block.arrived - self._heard, block.arrived
            if self._ever_sent and not block.changed:
                self._outlets.outages.resumed(waited)
            else:
                self._outlets.outages.heard(self.time, waited)
            if block.changed or not self._ever_sent:
                self._rate = block.rate_hz
                self._configure(block, "configuration")
            return self._read(block, until)

    def report(self, cause: str, message: str) -> None:
        """Raise a data alarm for a fault of the monitor's own, such as a full disk, or clear it with no message.

        Any thread may call this. A fault that already stands is not raised again.
        """
        with self._lock:
            if message and cause not in self._about_stream:
                self._about_stream[cause] = 0  # A listener may report the same fault on hearing of it.
                self._about_stream[cause] = self._book.raise_(Alarm(self.time, "data", cause, message))
            elif not message and self._about_stream.get(cause):
                self._book.clear(self._about_stream.pop(cause), self.time)

    @contextmanager
    def book(self) -> Iterator[AlarmBook]:
        """Lend the alarms to a listener that changes them."""
        with self._lock:
            yield self._book

    def acknowledge(self, number: int) -> bool:
        """Mark the alarm with this id as seen. Any thread may call this. It returns False for an unknown id."""
        with self._lock:
            return self._book.acknowledge(number)

    def stream_name(self, name: str) -> str:
        """The stream's own name for a channel that an alarm or a trace may call by the model's."""
        return self._pipeline.stream_name(name) if self._pipeline else name

    def finish(self) -> None:
        """Mark the end of the source. Alarms that still stand stay so."""
        with self._lock:
            if self._pipeline:
                self._pipeline.finish()
            self._outlets.outages.flush()
            self._book.flush()
            self._ended = True
        for listener in self.listeners:
            listener.finish()

    def snapshot(self, names: Sequence[str] | None = None) -> Snapshot:
        """Return the present state, with the traces of these watched channels. Any thread may call this."""
        with self._lock:
            counters = {name: n for name, n in vars(self._health).items() if type(n) is int}
            snapshot = Snapshot(
                self._settings.source,
                timestamp=self.timestamp(self.time) if self._ever_sent else None,
                damping_limit=self._settings.damping_limit,
                alarms=self._book.alarms,
                alarm_count=self.counts.total(),
                health=ReadOnlyDict(counters),
            )
            snapshot = self._pipeline.describe(snapshot, names) if self._pipeline else snapshot
            return replace(snapshot, state="ended") if self._ended else snapshot

    def _read(self, block: Block, until: float) -> bool:
        """Process a block, starting again wherever its timestamps show another rate."""
        while found := self._rate_check.first_at_another_rate(block.times, self._rate):
            before, block = (_rows(block, rows) for rows in (slice(found[0]), slice(found[0], None)))
            if self._pipeline and self._pipeline.read(before, until):
                return True
            self._outlets.outages.discard()
            self._rate = found[1]
            self._configure(block, "rate")
        return bool(self._pipeline and self._pipeline.read(block, until))

    def _configure(self, block: Block, cause: str) -> None:
        settings, stated, start = self._settings, block.rate_hz, self._time
        block = replace(block, rate_hz=self._rate)
        if self._pipeline:
            self._pipeline.finish(is_replaced=True)
            self._time, self._offset = self.time, self._pipeline.offset
        if self._ever_sent:
            start = max(self._time + 1 / block.rate_hz, float(block.times[0] + self._offset))
        self._pipeline, self._time, self._offset = None, start, start - float(block.times[0])
        was_running, self._ever_sent = self._ever_sent, True
        for listener in self.listeners:
            listener.configured(block.channels, block.rate_hz)
        for old in ("configuration", "rate"):
            self.report(old, "")
        if (cause == "rate" and self._rate != stated) or not block.rate_is_stated:
            stated *= block.rate_is_stated
            words = f"The stream states {stated:g} frames a second, but its timestamps show {self._rate:g}."
            self.report("rate", f"{words} It is watched at that rate.")
        elif was_running:
            now = f"{len(block.channels)} channels at {block.rate_hz:g} frames a second"
            self.report("configuration", f"The stream now has {now}. Calibration starts again.")
            self.report("configuration", "")
        try:
            self._pipeline = MonitorPipeline(block, start, settings, self._outlets)
            self._pipeline.check(block)
        except WamError as error:
            if not (settings.is_live or was_running):
                raise
            self._pipeline, plain = (
                None,
                replace(settings, model=None, channel_map=(), outputs=None, baseline=None),
            )
            with suppress(WamError):
                self._pipeline = MonitorPipeline(block, start, plain, self._outlets)
            instead = (
                "It is watched with the default settings instead."
                if self._pipeline
                else "Nothing is watched."
            )
            self.report("configuration", f"{error} {instead}")
        if self._pipeline and self._pipeline.note:
            self._on_note(self._pipeline.note)

    def _check_silence(self, block: Block) -> None:
        if math.isnan(self._heard):
            self._heard = block.arrived
        patience = max(_SILENT_SECONDS, _SILENT_FRAMES / self._rate if self._rate else 0)
        if block.health.problem and block.arrived - self._heard > patience:
            self._outlets.outages.flush()
            self._outlets.outages.silent(self.time, block.health.problem, self._ever_sent)

    def _announce(self, alarm: Alarm) -> None:
        for listener in self.listeners:  # First, since the caller's function may end the run.
            listener.alarm(alarm)
        self._on_alarm(alarm)


def _rows(block: Block, rows: slice) -> Block:
    flags = None if block.flags is None else block.flags[rows]
    return replace(block, times=block.times[rows], values=block.values[rows], flags=flags)
