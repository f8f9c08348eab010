"""Disturbances, oscillations and bad data in streams of frequencies and voltages, and the life of their alarms."""

import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import wam
from wam.monitor.monitor import Monitor
from wam.monitor.pipeline import MonitorSettings
from wam.pmu.c37118 import Block, Health
from wam.recording import Channel, Quality, Recording

RATE = 30


def ambient(pmus, seconds, seed=0, nominal=60.0):
    """Times, frequencies and voltages: a slow wander, a damped mode, and each PMU's own noise."""
    random, count = np.random.default_rng(seed), round(seconds * RATE)
    pole = np.exp((-0.1 + 1j) * 2 * np.pi * 0.5 / RATE)
    mode = lfilter([1], [1, -2 * pole.real, abs(pole) ** 2], random.normal(size=count))
    wander = lfilter([1], [1, -0.999], random.normal(size=count))
    common = 2e-4 * wander[:, None] + 1.5e-3 * mode[:, None] / mode.std() * np.linspace(1, -0.5, pmus)
    hertz = nominal + common + 5e-4 * random.normal(size=(count, pmus))
    return np.arange(count) / RATE, hertz, 230 * (1 + 2e-4 * random.normal(size=(count, pmus)))


def channels(pmus, voltages=True):
    kinds = (("F", "Hz"), ("VM", "kV"))[: 1 + voltages]
    return tuple(Channel(f"P{n}:{ending}", unit) for ending, unit in kinds for n in range(pmus))


def alarms_of(hertz, volts=None, **options):
    values = hertz if volts is None else np.hstack([hertz, volts])
    record = Recording(values, channels(hertz.shape[1], volts is not None), RATE)
    return wam.run_monitor(record, **options).alarms


def trip(time, at, fall=0.2, lag=3.0):
    since = (time - at).clip(0)[:, None]
    return -fall * (1 - np.exp(-since / lag))


def kinds(alarms):
    return [alarm.kind for alarm in alarms]


@pytest.mark.parametrize("pmus", [1, 2, 3, 12])
@pytest.mark.parametrize("nominal", [50.0, 60.0])
def test_a_fall_of_frequency_is_one_alarm_with_its_size_nadir_and_rate(pmus, nominal):
    time, hertz, volts = ambient(pmus, 90, pmus, nominal)
    hertz += trip(time, 40, 0.15)
    hertz[40 * RATE : 40 * RATE + 2, 0] -= 0.08  # The nearest PMU sees the shift of phase.
    (alarm,) = alarms_of(hertz, volts)
    assert (alarm.kind, alarm.state, alarm.confirmed) == ("disturbance", "cleared", pmus > 1)
    assert 40 < alarm.time <= 41
    assert (alarm.size, alarm.rocof) == pytest.approx((-0.15, -0.05), abs=0.02)
    assert alarm.nadir == pytest.approx(hertz[41 * RATE : round(alarm.changed * RATE)].min(), abs=0.004)
    assert ("Unconfirmed" in alarm.message) == (pmus == 1)


def test_what_one_pmu_of_many_sees_is_raised_unconfirmed():
    time, hertz, volts = ambient(6, 60)
    hertz[:, 2:3] += trip(time, 40, 0.1, 1)
    (alarm,) = alarms_of(hertz, volts)
    assert (alarm.kind, alarm.confirmed, alarm.channels) == ("disturbance", False, ("P2:F",))


@pytest.mark.parametrize("apart", [3, 6, 12])
def test_an_event_that_follows_another_is_raised_too(apart):
    time, hertz, _ = ambient(2, 70)
    raised = alarms_of(hertz + trip(time, 30, 0.08, 1) + trip(time, 30 + apart, 0.08, 1))
    assert [alarm.time for alarm in raised] == pytest.approx([30.5, 30.5 + apart], abs=0.5)


@pytest.mark.parametrize("first", [3, 7, 20])
def test_an_early_event_or_bad_data_is_not_learnt_as_normal(first):
    time, hertz, _ = ambient(3, 70)
    since = (time - first).clip(0)[:, None]
    hertz += 0.15 * np.exp(-since / 1.5) * np.sin(4 * since) + trip(time, 45, 0.05, 1)
    hertz[2 * RATE : 4 * RATE : 7, 1] += 3
    grid = [alarm.time for alarm in alarms_of(hertz) if alarm.kind != "data"]
    assert 45 < grid[-1] <= 46


def test_detection_starts_within_ten_seconds():
    time, hertz, _ = ambient(3, 20)
    (alarm,) = alarms_of(hertz + trip(time, 10, 0.08, 1))
    assert (alarm.cause, alarm.time) == ("prediction", pytest.approx(10.5, abs=0.5))


@pytest.mark.parametrize("cause", ["frequency", "rocof", "voltage"])
def test_plain_limits_hold_from_the_first_frames_and_can_be_set(cause):
    time, hertz, volts = ambient(2, 3)
    hertz -= {"frequency": 0.3, "rocof": 0.16 * (time[:, None] - 1).clip(0, 1)}.get(cause, 0)
    volts[RATE : RATE + 4, 0] *= 0.8 if cause == "voltage" else 1
    (alarm,) = alarms_of(hertz, volts)
    assert (alarm.kind, alarm.cause, alarm.time < 1.8) == ("disturbance", cause, True)
    assert not alarms_of(hertz, volts, **{f"{cause}_limit": math.inf})


def test_a_remote_fault_that_only_dips_the_voltage_is_raised():
    _, hertz, volts = ambient(3, 50)
    volts[40 * RATE : 40 * RATE + 3, 0] *= 0.93
    hertz[40 * RATE : 40 * RATE + 4, 0] += [0.1, 0.03, -0.04, -0.09]
    assert kinds(alarms_of(hertz, volts)) == ["disturbance"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("pmus", [2, 8])
def test_bad_data_of_every_kind_raises_no_grid_alarm(pmus, seed):
    _, hertz, volts = ambient(pmus, 400, seed)
    random = np.random.default_rng(seed)
    for at, fault in zip(range(20 * RATE, 390 * RATE, 15 * RATE), np.tile(range(7), 4), strict=False):
        pmu, size = random.integers(pmus), random.choice([-1, 1]) * 10 ** random.uniform(-2, 0.5)
        span = slice(at, at + random.integers(3, 5 * RATE))
        if fault == 0:
            hertz[at : at + random.integers(1, 4), pmu] += size
        elif fault == 1:
            volts[at, pmu] *= 1 + size / 4
        elif fault == 2:
            hertz[span, pmu] += size
        else:
            for values in (hertz, volts):
                values[span, pmu] = {3: np.nan, 4: 0, 5: values[at, pmu], 6: -9999}[fault]
    assert set(kinds(alarms_of(hertz, volts))) == {"data"}


def test_a_flaky_pmu_is_one_alarm_that_buries_nothing():
    time, hertz, _ = ambient(4, 500)
    hertz += trip(time, 30, 0.05, 1)
    hertz[(time > 60) & (time < 400) & (time % 1.5 < 0.2), 3] = np.nan
    event, flaky = alarms_of(hertz)
    assert (event.kind, flaky.cause, flaky.channels, flaky.state) == (
        "disturbance",
        "dropout",
        ("P3:F",),
        "cleared",
    )
    assert flaky.duration == pytest.approx(np.isnan(hertz).sum() / RATE)


def test_an_oscillation_stands_with_its_present_size_and_is_raised_again_when_it_returns():
    time, hertz, _ = ambient(14, 420)
    size = np.interp(time, [40, 41, 90, 91, 140, 150, 420], [0, 0.004, 0.004, 0, 0, 0.004, 0.004])
    size *= np.exp((time - 200).clip(0) / 130)
    hertz += (size * np.sin(2 * np.pi * 0.9 * time))[:, None] * np.linspace(0.1, 1, 14)
    result = wam.run_monitor(Recording(hertz, channels(14, False), RATE))
    first, second = result.alarms
    assert (first.state, second.state, second.trend) == ("cleared", "updated", "growing")
    assert (first.time < 70, 140 < second.time < 175) == (True, True)
    assert (first.size, second.size) == pytest.approx((0.004, size[-10 * RATE]), rel=0.15)
    assert second.channels == ("P13:F",)
    assert "P13:F" in [trace.name for trace in result.last.traces]


def dated(time, hertz):
    table = pd.DataFrame(hertz, columns=[channel.name for channel in channels(hertz.shape[1], False)])
    return table.assign(time=pd.Timestamp("2024-03-05 23:59:30") + pd.to_timedelta(time, "s"))


def test_the_log_counts_each_alarm_once_and_gives_its_life_and_date(tmp_path):
    time, hertz, _ = ambient(2, 80)
    wam.run_monitor(dated(time, hertz + trip(time, 40, 0.1)), log=tmp_path / "log")
    raised, *later = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert (raised["kind"], raised["state"], raised["timestamp"][:18]) == (
        "disturbance",
        "raised",
        "2024-03-06T00:00:1",
    )
    assert {(line["kind"], line["id"]) for line in later} == {("status", raised["id"])}
    assert [line["state"] for line in later[-2:]] == ["updated", "cleared"]
    assert raised["time"] < later[0]["time"] < later[-1]["time"]


def test_an_outage_gives_its_whole_length():
    time, hertz, _ = ambient(1, 90)
    kept = ~(((time > 40) & (time < 41.4)) | ((time > 42) & (time < 58)))
    raised = []
    wam.run_monitor(dated(time, hertz)[kept], on_alarm=raised.append)
    (alarm,) = raised
    assert (alarm.cause, alarm.duration) == ("dropout", pytest.approx((~kept).sum() / RATE, abs=0.01))


def test_a_timestamp_from_the_future_ends_nothing():
    time, hertz, _ = ambient(3, 100)
    hertz += trip(time, 60, 0.1, 1)
    time[30 * RATE] += 1e4
    result = wam.run_monitor(dated(time, hertz), duration=80)
    assert [(alarm.cause, round(alarm.time)) for alarm in result.alarms] == [
        ("clock", 30),
        ("prediction", 60),
    ]
    assert result.last.time == pytest.approx(80, abs=0.1)


def fed(block):
    with Monitor(MonitorSettings()) as monitor:
        monitor.feed(block)
        monitor.finish()
        return monitor.snapshot().alarms


@pytest.mark.parametrize("stated", [10.0, 25.0, 60.0])
def test_a_false_rate_is_named_and_detection_goes_on(stated):
    time, hertz, _ = ambient(3, 50)
    block = Block(
        time, hertz + trip(time, 30, 0.1, 1), None, channels(3, False), stated, Health(), changed=True
    )
    rate, event = fed(block)
    assert (rate.cause, "timestamps show 30" in rate.message, rate.time < 1) == ("rate", True, True)
    assert (event.kind, event.time) == ("disturbance", pytest.approx(30.5, abs=0.5))


def test_a_pmu_out_of_sync_is_named_and_still_watched():
    time, hertz, _ = ambient(1, 50)
    block = Block(
        time, hertz + trip(time, 30, 0.1, 1), None, channels(1, False), RATE, Health(), changed=True
    )
    flags = np.full(hertz.shape, Quality.BAD_CLOCK.value, np.uint8)
    assert [alarm.cause for alarm in fed(replace(block, flags=flags))] == ["clock", "prediction"]


def test_measured_events_are_raised_within_two_seconds_with_no_false_data_alarm(public_data):
    two_buses = wam.run_monitor(public_data / "pmu/gmlc/two_buses.csv").alarms
    assert kinds(two_buses) == ["disturbance"] * 3
    # The onsets are the first frames in which a voltage or a frequency leaves its noise.
    assert all(
        0 < alarm.time - onset < 2 for alarm, onset in zip(two_buses, (20.3, 62.35, 65.05), strict=True)
    )
    assert two_buses[-1].nadir == pytest.approx(59.77, abs=0.005)

    path = public_data / "pmu/oge/oge_2010_terminal1.csv"
    alarms, stamps = wam.run_monitor(path).alarms, pd.to_datetime(pd.read_csv(path)["Timestamp"])
    (event,) = (alarm for alarm in alarms if alarm.kind != "data")
    assert (120 < event.time < 122, event.timestamp[:18]) == (True, "2010-10-30T05:27:5")
    lost = (stamps.iloc[-1] - stamps[0]).total_seconds() - (len(stamps) - 1) / 30
    assert sum(alarm.duration for alarm in alarms if alarm.kind == "data") == pytest.approx(lost, abs=0.05)
