"""The shortlist of sources that a case adds to the monitor's alarms."""

import json
import math
import os
import signal
from concurrent.futures import Future
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import wam
from wam.core.errors import InputError, SettingError, WamError
from wam.locate import Location
from wam.locate.results import Candidate, LocatedEvent, LocatedOscillation, Source
from wam.monitor import locate_worker
from wam.monitor.alarms import Alarm
from wam.monitor.monitor import Monitor
from wam.monitor.pipeline import MonitorSettings
from wam.monitor.shortlists import Shortlists
from wam.pmu import read_frames
from wam.pmu.c37118.replay import Replay
from wam.pmu.c37118.server import Server
from wam.recording import Channel

PHASORS = {"amplitude": 0, "ambient": 0.002, "seed": 1, "record": ["voltage,phase,current"]}


@pytest.fixture(scope="module")
def tripped(tmp_path_factory):
    path = tmp_path_factory.mktemp("shortlists") / "trip.parquet"
    wam.simulate("kundur", duration=32, trips=["7-8:1@20"], **PHASORS).save(path)
    return path


def watch(source, **options):
    told = []
    result = wam.run_monitor(source, on_alarm=told.append, on_status=told.append, **options)
    return [alarm for alarm in result.alarms if alarm.kind != "data" or alarm.cause == "case"], told


def renamed(path):
    """The recording under names that say nothing, and the map that ties them to the case."""
    recording = wam.read_recording(path)
    channels = tuple(replace(c, name=f"point {n}") for n, c in enumerate(recording.channels))
    pairs = {new.name: old.name for new, old in zip(channels, recording.channels, strict=True)}
    return replace(recording, channels=channels), {
        new: old for new, old in pairs.items() if "vref" not in old
    }


def test_a_trip_is_named_by_an_update_and_its_alarm_is_not_delayed(tripped, tmp_path, cli):
    log = tmp_path / "alarms.jsonl"
    printed = cli("monitor", tripped, "--case", "kundur", "--no-page", "--log", log).out
    raised, *later = map(json.loads, log.read_text().splitlines())
    (plain,), _ = watch(tripped)
    assert raised["time"] == pytest.approx(plain.time)
    assert "sources" not in raised
    first = next(line for line in later if "sources" in line)
    assert (first["kind"], first["id"], first["fit"]) == ("status", raised["id"], "good")
    assert first["time"] - raised["time"] <= 4.1
    assert first["sources"][0]["kind"] == "line"
    assert first["sources"][0]["name"].startswith("7-8")
    assert f"source     #1 {first['verdict']}" in printed


def test_a_map_ties_other_names_and_the_end_of_a_file_finishes_the_work(tripped):
    recording, pairs = renamed(tripped)
    (alarm,), _ = watch(recording, case=wam.load_case("kundur"), map=pairs, duration=21.8)
    assert alarm.sources[0].name.startswith("7-8")


def test_a_forced_oscillation_has_one_alarm_and_the_quiet_time_before_it_has_none():
    recording = wam.simulate("kundur", duration=95, forced=["governor:G3@60,0.8Hz,20MW"], **PHASORS)
    alarms, told = watch(recording, case="kundur")
    (alarm,) = (alarm for alarm in alarms if alarm.kind == "oscillation")
    (plain,) = (alarm for alarm in watch(recording)[0] if alarm.kind == "oscillation")
    assert told[0].time > 60
    assert alarm.time <= min(75, plain.time)
    assert (alarm.verdict, alarm.size) == ("The governor at bus 3.", plain.size)


def test_a_file_is_refused_at_the_start_for_a_bad_case_or_map(tripped, tmp_path):
    log = tmp_path / "alarms.jsonl"
    with pytest.raises(WamError, match=r"absent\.raw"):
        wam.run_monitor(tripped, case=tmp_path / "absent.raw", log=log)
    with pytest.raises(InputError, match="no voltage phasor is at a bus"):
        wam.run_monitor(renamed(tripped)[0], case="kundur", log=log)
    assert not log.exists()
    for setting in ({"dyr": "a.dyr"}, {"net_user_models": True}, {"case_map": {}}):
        with pytest.raises(SettingError, match="goes with a case"):
            wam.run_monitor(tripped, **setting)


def test_a_stream_needs_no_map_and_outlives_a_bad_case(tripped, tmp_path):
    def follow(case):
        with Server(Replay.of(read_frames(tripped), math.inf), "127.0.0.1", 0) as server:
            return watch(f"127.0.0.1:{server.port}", case=case)[0]

    (alarm,) = follow("kundur")
    assert alarm.sources[0].name.startswith("7-8")
    alarms = {alarm.kind: alarm for alarm in follow(tmp_path / "absent.raw")}
    assert "absent.raw" in alarms["data"].message
    assert alarms["disturbance"].sources is None


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_a_worker_that_dies_is_reported_and_replaced(tripped, monkeypatch):
    monkeypatch.setattr("wam.monitor.shortlists._SLOWEST_SECONDS", 4.0)

    def kill_worker(monitor):
        os.kill(monitor.listeners[0]._worker.submit(os.getpid).result(), signal.SIGKILL)

    (fault, alarm), _ = watch(tripped, case="kundur", on_start=kill_worker)
    assert (fault.cause, fault.state) == ("case", "cleared")
    assert alarm.sources[0].name.startswith("7-8")


@pytest.mark.parametrize(
    ("number", "bus", "device"), [(1, 1431, "governor"), (9, 6533, "governor"), (13, 4010, "load")]
)
def test_the_contest_s_sources_are_shown_soon_after_the_onset(public_data, number, bus, device):
    case = {
        "case": public_data / "cases/wecc240/240busWECC_2018_PSS32_fixed_shunts.raw",
        "dyr": public_data / "cases/wecc240/240busWECC_2018_PSS.dyr",
    }
    _, told = watch(public_data / f"contest/case{number}.parquet", duration=45, **case)
    (alarm,) = (alarm for alarm in told if alarm.kind == "oscillation" and alarm.state == "raised")
    assert 30 < alarm.time <= 45
    assert (bus, device) in [(source.bus, source.device) for source in alarm.sources]


class Bench:
    """A monitor whose worker is the test: `answer(now)` gives each search's findings, or a future of them."""

    def __init__(self, monkeypatch, answer, is_live=False):
        self.answer, self.searches, self.told, self.count = answer, [], [], 0
        monkeypatch.setattr("wam.monitor.shortlists.LocateWorker", lambda: self)
        self.monitor = Monitor(MonitorSettings(), self.told.append)
        self.shortlists = Shortlists(locate_worker.CaseSettings("kundur"), "synthetic", is_live)
        self.shortlists.attach(self.monitor)
        self.shortlists.configured([Channel("v_1")], 10)

    def submit(self, job, *arguments):
        result = {"1": "v_1"}
        if job is locate_worker.search:
            self.searches.append(now := float(arguments[0].times[-1]))
            if isinstance(found := self.answer(now), Future):
                return found
            lines, events = (
                [f for f in found if isinstance(f, kind)] for kind in (LocatedOscillation, LocatedEvent)
            )
            result = Location("synthetic", "kundur", tuple(lines), tuple(events), "good", (1,), ())
        future = Future()
        future.set_result(result)
        return future

    def play(self, until):
        while self.count <= 10 * until:
            self.shortlists.frames(np.array([self.count / 10]), np.ones((1, 1)), np.zeros((1, 1), np.uint8))
            self.count += 1

    def disturb(self, time):
        self.play(time)
        with self.monitor.book() as book:
            return book.raise_(Alarm(time, "disturbance", "prediction", "Something happened."))


def event(time, *names, mw=50.0):
    candidates = tuple(Candidate("unit", name, (1,), True, 0.0, mw, 0.0) for name in names)
    return LocatedEvent(time=time, is_fault=False, strongest="1", fit="good", candidates=candidates)


def line(start, end, growth=0.0, fit="good"):
    sources = (Source(3, "governor", ("G3",), True, 0.0, 10.0, "MW"),) * (fit == "good")
    return LocatedOscillation(
        frequency_hz=0.8, start=start, end=end, harmonics_hz=(), growth=growth, flows=(), strongest="1", fit=fit,
        sources=sources,
    )  # fmt: skip


def test_each_alarm_gets_its_own_event_and_is_told_only_of_changes(monkeypatch):
    bench = Bench(
        monkeypatch, lambda now: [event(9.9, "G1", *["G2"] * (now < 14), mw=now), event(29.8, *"ABCDE")]
    )
    for time in (10, 12.5, 30):
        bench.disturb(time)
    bench.play(60)
    verdicts = [(alarm.id, alarm.verdict) for alarm in bench.told if alarm.verdict]
    assert [number for number, _ in verdicts] == [1, 1, 2, 3]
    assert verdicts[0][1].startswith("Either")
    assert verdicts[1][1].startswith("A trip of unit G1")
    assert "no sudden change" in verdicts[2][1]
    assert verdicts[3][1].startswith("5 candidates, led by a trip of unit A")


def test_a_slow_worker_neither_holds_up_a_stream_nor_gathers_a_queue(monkeypatch):
    slow = Future()
    bench = Bench(monkeypatch, lambda now: slow if now > 10 else [], is_live=True)
    number = bench.disturb(10)
    with bench.monitor.book() as book:
        book.clear(number, 11)
    for time in range(20, 300, 10):
        bench.disturb(time)
    assert sum(time > 10 for time in bench.searches) == 1
    assert len(bench.shortlists._followed) <= 14
    slow.set_result(Location("synthetic", "kundur", (), (event(9.9, "G1"),), "good", (1,), ()))
    bench.shortlists.idle()
    assert (bench.told[-1].id, bench.told[-1].state, bench.told[-1].fit) == (number, "cleared", "good")
    assert bench.monitor.snapshot().alarms[0].changed == 11


def test_an_alarm_is_located_when_the_stream_stops_at_the_event(monkeypatch):
    bench = Bench(monkeypatch, lambda now: [event(9.9, "G1")], is_live=True)
    bench.disturb(10)
    monkeypatch.setattr("wam.monitor.shortlists._SEARCH_SECONDS", 1e-9)
    bench.shortlists.idle()
    bench.shortlists.idle()
    assert bench.told[-1].fit == "good"


def test_an_alarm_that_no_detector_takes_over_clears_when_its_line_has_gone(monkeypatch):
    bench = Bench(monkeypatch, lambda now: [line(10, min(now, 40))] * (now > 19))
    bench.play(200)
    assert [(alarm.id, alarm.state) for alarm in bench.told] == [(1, "raised"), (1, "cleared")]
    assert bench.told[0].channels == ("v_1",)
    assert bench.told[0].verdict == "The governor at bus 3."


@pytest.mark.parametrize(
    "answer",
    [lambda now: [line(now - 9, now, growth=-0.05)], lambda now: [line(now - 9, now), event(now - 9, "G1")]],
    ids=["decaying", "just after an event"],
)
def test_a_ringdown_raises_no_early_alarm(monkeypatch, answer):
    bench = Bench(monkeypatch, answer)
    bench.play(30)
    assert not bench.told


def test_a_line_with_no_sure_source_raises_nothing_and_is_searched_ever_more_rarely(monkeypatch):
    bench = Bench(monkeypatch, lambda now: [line(0, now, fit="poor")])
    bench.play(250)
    waits = [round(later - earlier) for earlier, later in pairwise(bench.searches)]
    assert not bench.told
    assert waits == sorted(waits)
    assert waits[-1] == 60
