"""Saved events, their quota, and what a failing disk does to them and to the log."""

import errno
import json
import shutil
import tracemalloc
from datetime import datetime, timedelta
from io import FileIO

import numpy as np
import pandas as pd
import pytest

import wam
from wam.monitor import alarm_log, recorder
from wam.monitor.alarms import Alarm
from wam.monitor.event_folder import EventFolder
from wam.pmu import read_frames
from wam.recording import Channel, Quality, Recording

START = datetime(2024, 3, 5, 12)
CHANNELS = Channel("A:F", "Hz"), Channel("B:F", "Hz")


def grid_data(seconds=260, falls=(100,), dated=True):
    """Two PMUs at 30 frames a second, whose frequency dips by 0.3 Hz at each of `falls`."""
    times, rng = np.arange(seconds * 30) / 30, np.random.default_rng(0)
    dip = sum(np.interp(times - at, [0, 1, 10], [0, 0.3, 0]) for at in falls)
    table = {f"{place}:F": 50 - dip + rng.normal(0, 5e-4, len(times)) for place in "AB"}
    stamps = pd.Timestamp(START) + pd.to_timedelta(times, "s") if dated else times
    return pd.DataFrame({"time": stamps, **table, "A:MW": rng.normal(100, 1, len(times))})


def grid(result):
    return [alarm for alarm in result.alarms if alarm.kind != "data"]


class Rig:
    """A recorder that is fed by hand, a second at a time."""

    def __init__(self, folder, quota=1.0, is_live=False, inputs=()):
        self.notes, self.now, self.count = [], 0, 0
        self.recorder = recorder.Recorder(
            EventFolder(folder, quota, inputs), "a test", is_live, self.notes.append
        )
        self.recorder.configured(CHANNELS, 10.0)

    def run(self, seconds, width=2):
        for self.now in range(self.now + 1, self.now + seconds + 1):  # noqa: B020
            times = self.now + np.arange(-9, 1) / 10
            self.recorder.frames(times, np.tile(times[:, None], width), np.zeros((10, width), np.uint8))
            self.recorder.poll()
        return self

    def alarm(self, kind="disturbance"):
        self.count += 1
        self.recorder.alarm(Alarm(self.now, kind, "test", "Something.", id=self.count))
        return self

    def spans(self):
        self.recorder.finish()
        return [
            tuple(wam.read_recording(file, repair=False).time[[0, -1]].round(1))
            for file in self.recorder.files
        ]


def test_an_event_is_saved_as_it_came_and_the_commands_read_it(tmp_path, cli):
    table = grid_data()
    table.loc[1800, "B:F"] = 0.0
    table = table.drop(range(2100, 2130))
    result = wam.run_monitor(table, record=tmp_path / "events")
    (alarm,), (file,) = grid(result), result.recordings
    assert list(file.parent.iterdir()) == [file]
    assert file.name == f"2024-03-05T120140_disturbance_{alarm.id}.parquet"
    assert result.to_dict()["recordings"] == [str(file)]
    saved, first = wam.read_recording(file, repair=False), round(alarm.time * 30) - 1800
    expected = table.loc[first : first + 5400]
    assert (saved.names, saved.rate_hz, len(saved.segments)) == (("A:F", "B:F", "A:MW"), 30, 2)
    np.testing.assert_array_equal(saved.values, expected.iloc[:, 1:].astype(np.float32))
    np.testing.assert_allclose(saved.time, (expected.index - first) / 30, atol=1e-6)
    assert saved.quality[1800 - first, 1] == Quality.DROPOUT
    late = datetime.fromisoformat(saved.origin["start"]) - START - timedelta(seconds=first / 30)
    assert abs(late.total_seconds()) < 1e-3
    for command in (["inspect"], ["modes"], ["plot", "-o", tmp_path / "event.png"]):
        assert cli(*command, file).code == 0
    assert grid(wam.run_monitor(file))[0].timestamp[:19] == alarm.timestamp[:19]


def test_a_second_run_overwrites_nothing(tmp_path, cli):
    grid_data(40, [30], dated=False).to_csv(source := tmp_path / "a.csv", index=False)
    for _ in range(2):
        assert "Saved" in cli("monitor", source, "--no-page", "--record", tmp_path / "events").err
    one, two = sorted((tmp_path / "events").iterdir(), key=lambda path: len(path.name))
    assert two.stem == f"{one.stem}-2"


@pytest.mark.parametrize("ending", [KeyboardInterrupt, SystemExit])
def test_an_interrupted_run_saves_what_there_is(tmp_path, ending):
    def stop(_):
        raise ending

    try:
        wam.run_monitor(grid_data(), record=tmp_path, on_alarm=stop)
    except SystemExit:
        assert ending is SystemExit
    (file,) = tmp_path.iterdir()
    assert len(wam.read_recording(file, repair=False)) == 1801


def test_overlapping_events_share_a_file_and_data_alarms_have_none(tmp_path):
    rig = Rig(tmp_path).run(100).alarm().run(100).alarm("oscillation").run(400).alarm("data").run(200)
    assert rig.spans() == [(40, 320)]


def test_a_long_run_of_events_goes_on_in_another_file(tmp_path):
    rig = Rig(tmp_path)
    for _ in range(7):
        rig.run(100).alarm()
    assert rig.run(200).spans() == [(40, 640), (640.1, 820)]


def test_a_change_of_configuration_ends_the_file(tmp_path):
    rig = Rig(tmp_path).run(100).alarm().run(10)
    rig.recorder.configured(CHANNELS[:1], 10.0)
    assert rig.run(200, width=1).spans() == [(40, 110), (110.1, 220)]


def test_an_event_is_saved_when_its_stream_stays_silent(tmp_path, monkeypatch):
    rig = Rig(tmp_path, is_live=True).run(100).alarm()
    monkeypatch.setattr(recorder, "AFTER_SECONDS", -1)
    rig.recorder.poll()
    rig.recorder._writer.shutdown()
    assert len(list(tmp_path.iterdir())) == 1


def test_memory_stays_flat(tmp_path):
    rig, sizes = Rig(tmp_path), []
    tracemalloc.start()
    for _ in range(2):
        rig.run(2000)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] < 1.2 * sizes[0]


def test_the_quota_removes_only_wams_own_oldest_files(tmp_path):
    rig = Rig(tmp_path)
    for _ in range(4):
        rig.run(200).alarm()
    rig.spans()
    old, edited, watched, renamed = rig.recorder.files
    shutil.move(renamed, renamed := tmp_path / "kept_disturbance_1.parquet")
    pd.read_parquet(edited).to_parquet(edited)
    (notes := tmp_path / "notes_disturbance_2.parquet").write_text("Mine")
    later = Rig(tmp_path, quota=1e-9, inputs=[watched]).run(50).alarm().run(200).alarm()
    later.spans()
    assert set(tmp_path.iterdir()) == {edited, watched, renamed, notes, *later.recorder.files}
    assert len(later.recorder.files) == 1
    assert f"Removed the oldest saved event, {old.name}" in later.notes[0]


def test_a_full_disk_is_one_alarm_and_the_event_is_saved_later(tmp_path, monkeypatch):
    checksum, failures = Recording.checksum, iter(range(3))

    def failing(*given):
        if next(failures, None) is not None:
            raise OSError(errno.ENOSPC, "full")
        return checksum(*given)

    def poll(self, poll=recorder.Recorder.poll):
        if self._writing:
            self._writing.exception()  # Wait, so that the test does not depend on the threads' pace.
        poll(self)

    monkeypatch.setattr(Recording, "checksum", failing)
    monkeypatch.setattr(recorder, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(recorder.Recorder, "poll", poll)
    result = wam.run_monitor(grid_data(460, [30, 400]), record=tmp_path)
    (fault,) = (alarm for alarm in result.alarms if alarm.kind == "data")
    assert (fault.cause, fault.state) == ("recorder", "cleared")
    assert "disk is full" in fault.message
    assert sorted(tmp_path.iterdir()) == list(result.recordings)
    assert len(result.recordings) == len(grid(result)) == 2


def test_a_disk_that_stays_full_loses_events_but_not_the_monitor(tmp_path, monkeypatch):
    def failing(*_):
        raise OSError(errno.EIO, "broken")

    monkeypatch.setattr(Recording, "checksum", failing)
    rig = Rig(tmp_path)
    for _ in range(6):
        rig.run(200).alarm()
        assert len(rig.recorder._unsaved) <= 3
    assert (rig.spans(), list(tmp_path.iterdir())) == ([], [])
    assert sum("was not saved" in note for note in rig.notes) == 6


@pytest.mark.parametrize("options", [{"record_quota": 0}, {"record_quota": np.nan}, {"record": __file__}])
def test_bad_settings_are_refused_at_once(tmp_path, options):
    with pytest.raises(wam.WamError, match=r"above 0 GB|is a file"):
        wam.run_monitor(**{"record": tmp_path} | options)


@pytest.fixture
def disk(monkeypatch):
    """Gives the log a disk with `room` bytes free."""

    class Disk(FileIO):
        room = 50

        def write(self, data):
            if not Disk.room:
                raise OSError(errno.ENOSPC, "full")
            Disk.room -= (count := super().write(data[: Disk.room]))
            return count

    monkeypatch.setattr(alarm_log, "FileIO", Disk)
    monkeypatch.setattr(alarm_log, "_RETRY_SECONDS", 0)
    return Disk


def test_the_log_outlasts_a_full_disk_and_loses_no_line(tmp_path, disk):
    told = []

    def hear(alarm):
        told.append((alarm.id, alarm.state))
        if alarm.time > 150:
            disk.room = 10**6

    log = tmp_path / "alarms.jsonl"
    result = wam.run_monitor(grid_data(260, [30, 200]), log=log, on_alarm=hear, on_status=hear)
    assert [(a.cause, a.state) for a in result.alarms if a.kind == "data"] == [("log", "cleared")]
    assert [(line["id"], line["state"]) for line in map(json.loads, log.read_text().splitlines())] == told


def test_unwritten_lines_are_bounded_and_counted(tmp_path, disk, monkeypatch):
    monkeypatch.setattr(alarm_log, "_MOST_UNWRITTEN", 5)
    with alarm_log.open_log(path := tmp_path / "a.jsonl", []) as log:
        for number in range(1, 21):
            log.add(Alarm(1.0, "data", "test", "Something.", id=number))
        disk.room = 10**6
    assert [json.loads(line)["id"] for line in path.read_text().splitlines()] == [1, 16, 17, 18, 19, 20]
    assert log.lost == 14


def test_ids_stay_distinct_when_runs_share_a_log(tmp_path):
    log, frames = tmp_path / "alarms.jsonl", read_frames(grid_data(150, [30]))
    for _ in range(3):
        wam.run_monitor(frames, log=log)
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(line["kind"], line["id"]) for line in lines if line["state"] == "raised"] == [
        ("disturbance", number) for number in (1, 2, 3)
    ]
    assert [(line["kind"], line["id"]) for line in lines if line["state"] == "cleared"] == [
        ("status", number) for number in (1, 2, 3)
    ]
