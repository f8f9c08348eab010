"""A monitor whose alarms the test itself raises, so that the page's tests do not rest on the detectors."""

import threading
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from wam.monitor.alarms import Alarm, AlarmBook
from wam.monitor.page import Desk
from wam.monitor.snapshot import MOST_TRACES, ModeReading, Snapshot, Trace
from wam.recording import Channel


class Puppet:
    """Channel number n reads n + sin(4 t) / 10. `model` gives a model's names for channels, in other units."""

    def __init__(self, names=("G1", "G2"), rate=10, model=None, source="synthetic"):
        self.listeners, self.time, self.count, self.rate, self.source = [], 0.0, 0, rate, source
        self.model, self.changes, self.lock = model or {}, {}, threading.RLock()
        self.book = AlarmBook(lambda alarm: self.archive.alarm(alarm))
        self.book.timestamp_of, self.acknowledge = self.timestamp, self.book.acknowledge
        self.desk = Desk()
        self.desk.attach(self)
        (self.archive,) = self.listeners
        self.configure(names)

    def configure(self, names):
        self.names = list(names)
        self.archive.configured([Channel(name, "Hz", kind="frequency") for name in names], self.rate)

    def play(self, until, flag=0):
        while self.time < until:
            stop = min(self.count + max(1, round(5 * self.rate)), round(until * self.rate) + 1)
            times = np.arange(self.count, stop) / self.rate
            values = np.arange(len(self.names)) + np.sin(4 * times[:, None]) / 10
            with self.lock:
                self.count, self.time = stop, float(times[-1])
                self.archive.frames(times, values, np.full(values.shape, flag, np.uint8))
        return self

    def alarm(self, kind, *channels, cause="prediction", message="Something happened.", **facts):
        return self.book.raise_(Alarm(self.time, kind, cause, message, channels, **facts))

    def timestamp(self, time):
        moment = datetime(2024, 3, 5, 23, 58, tzinfo=UTC) + timedelta(seconds=time)
        return moment.isoformat(timespec="milliseconds")

    def stream_name(self, name):
        return self.model.get(name, name)

    def snapshot(self, names=None):
        with self.lock:
            time, count, watched = self.time, self.count, tuple(self.model or self.names)
        times = np.arange(max(count - round(60 * self.rate), 0), count) / self.rate
        traces = []
        for name in [name for name in (watched if names is None else names) if name in watched][:MOST_TRACES]:
            unit, level = ("pu", -5) if self.model else ("Hz", self.names.index(name))
            traces.append(Trace(name, unit, level + np.sin(4 * times) / 10, level + np.sin(4 * times) / 14))
        history = tuple(
            ModeReading(when, hertz, damping, (damping - 0.01, damping + 0.01), watched[0])
            for when in (time - 10, time - 5, time)
            for hertz, damping in ((0.62, 0.021), (1.1, 0.09))
        )
        fields = {
            "source": self.source,
            "time": time,
            "timestamp": self.timestamp(time),
            "state": "watching",
            "rate_hz": self.rate,
            "channels": len(self.names),
            "watched": watched,
            "times": times,
            "traces": tuple(traces),
            "residual": 0.5 * np.abs(np.sin(times)),
            "modes": history[-2:],
            "mode_history": history,
            "alarms": self.book.alarms,
            "alarm_count": self.book.counts.total(),
            "health": {"frames": count, "bad_crcs": 3},
        }
        return Snapshot(**fields | self.changes)


@pytest.fixture
def puppet():
    return Puppet
