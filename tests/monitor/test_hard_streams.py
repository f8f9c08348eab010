"""Events that come with lost frames, in the voltages alone, or while another alarm stands."""

import json
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import wam

from .test_detection import RATE, alarms_of, ambient, channels, kinds, trip


def saved(folder, time, hertz, volts):
    table = pd.DataFrame(np.hstack([hertz, volts]), columns=[c.name for c in channels(hertz.shape[1])])
    table.insert(0, "time", pd.Timestamp("2026-03-01 23:59:30") + pd.to_timedelta(time, "s").round("us"))
    table.to_csv(folder / "stream.csv", index=False)
    return folder / "stream.csv"


def of_the_grid(alarms):
    return [alarm for alarm in alarms if alarm.kind != "data"]


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize("blank", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_a_trip_is_seen_through_the_loss_of_a_tenth_of_the_frames(tmp_path, seed, blank, every):
    time, hertz, volts = (part[::every] for part in ambient(3, 120, seed))
    hertz += trip(time, 100, 0.15)
    kept = np.random.default_rng(seed).random(len(time)) > 0.1
    if blank:
        hertz[~kept], kept = np.nan, slice(None)
    alarms = wam.run_monitor(saved(tmp_path, time[kept], hertz[kept], volts[kept])).alarms
    assert [(a.kind, 99.9 < a.time < 102) for a in of_the_grid(alarms)] == [("disturbance", True)]
    assert {alarm.cause for alarm in alarms if alarm.kind == "data"} == {"dropout"}


def test_a_stream_too_broken_to_calibrate_says_so():
    time, hertz, _ = ambient(1, 120)
    hertz[time % 1 > 0.3] = np.nan
    assert "calibration" in [alarm.cause for alarm in alarms_of(hertz)]


@pytest.mark.parametrize("fall", [0, 0.15])
def test_a_trip_during_an_outage_is_raised_when_the_data_return(tmp_path, fall):
    time, hertz, volts = ambient(3, 100)
    kept = (time < 60) | (time > 64)
    stream = saved(tmp_path, time[kept], (hertz + trip(time, 60.1, fall))[kept], volts[kept])
    found = of_the_grid(wam.run_monitor(stream).alarms)
    assert [(a.time, a.size) for a in found] == [pytest.approx((64.1, -fall), abs=0.04)] * bool(fall)


def test_an_oscillation_of_the_voltages_alone_is_raised():
    time, hertz, volts = ambient(3, 100)
    volts *= 1 + np.outer((time > 40) * np.sin(2 * np.pi * 1.3 * time), [0.003, 0.01, 0.005])
    (alarm,) = alarms_of(hertz, volts)
    assert (alarm.cause, alarm.channels, alarm.unit) == ("sustained", ("P1:VM",), "%")
    assert (alarm.frequency_hz, alarm.size) == pytest.approx((1.3, 1), rel=0.08)


def test_a_slow_collapse_is_raised_and_stands_while_the_voltage_is_low():
    time, hertz, volts = ambient(3, 400)
    (alarm,) = alarms_of(hertz, volts * (1 - 0.25 * ((time - 100) / 200).clip(0, 1))[:, None])
    assert (alarm.cause, alarm.nadir) == ("voltage", None)
    assert alarm.state != "cleared"
    assert alarm.time < 205


def test_a_short_sag_is_given_its_whole_depth():
    _, hertz, volts = ambient(3, 60)
    volts[40 * RATE : 40 * RATE + 2] *= 0.3
    (alarm,) = alarms_of(hertz, volts)
    assert alarm.size == pytest.approx(-0.7 * 230, rel=0.01)


def test_a_standing_island_does_not_hide_a_smaller_trip():
    time, hertz, volts = ambient(3, 160)
    hertz[:, 2:] += trip(time, 40, -0.6, 2)
    hertz[:, :2] += trip(time, 140, 0.1)
    alarms = alarms_of(hertz, volts)
    assert kinds(alarms) == ["disturbance"] * 2
    assert (alarms[1].time, alarms[1].size) == (pytest.approx(140.6, abs=0.5), pytest.approx(-0.1, abs=0.03))


def test_each_line_of_the_log_is_dated_by_its_own_time(tmp_path):
    time, hertz, volts = ambient(3, 90)
    wam.run_monitor(saved(tmp_path, time, hertz + trip(time, 20, 0.1), volts), log=tmp_path / "log.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    start = datetime(2026, 3, 1, 23, 59, 30)
    seconds = [
        (datetime.fromisoformat(n["timestamp"]).replace(tzinfo=None) - start).total_seconds() for n in lines
    ]
    assert lines[-1]["state"] == "cleared"
    assert seconds == pytest.approx([line["time"] for line in lines], abs=0.002)


def test_a_large_swing_is_no_jump():
    time, hertz, _ = ambient(4, 120)
    hertz += np.outer(
        0.1 * (time / 100).clip(0, 1) ** 2 * np.sin(2 * np.pi * 0.9 * time), [1, 0.6, -0.4, -0.3]
    )
    assert "data" not in kinds(alarms_of(hertz))
