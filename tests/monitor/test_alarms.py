"""The alarms, on synthetic streams at 458 MW. The demonstration's model was trained at 510 MW."""

import json
import math
import pickle
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from threadpoolctl import threadpool_info

import wam
from wam.core.resources import bundled
from wam.monitor.causal_resampler import CausalResampler
from wam.monitor.monitor import Monitor
from wam.monitor.pipeline import MonitorSettings
from wam.pmu import read_frames
from wam.pmu.c37118 import Block, Health, file_source
from wam.recording import Channel, Recording

DEMONSTRATION = bundled("data", "demonstration.parquet")


@pytest.fixture(scope="module")
def model():
    return wam.load_model(bundled("data", "demonstration.npz"))


@pytest.fixture(scope="module")
def case():
    return wam.load_case("kundur", transfer=458)


@pytest.fixture(scope="module")
def quiet():
    whole = wam.read_recording(DEMONSTRATION)
    return Recording(whole.values[:580], whole.channels, 10.0)


def causes(result):
    return [alarm.cause for alarm in result.alarms]


def fed(settings, blocks):
    alarms = []
    with Monitor(settings, alarms.append) as monitor:
        for block in blocks:
            monitor.feed(block)
        monitor.finish()
    return list({alarm.id: alarm for alarm in alarms}.values())


@pytest.mark.parametrize(("tie", "at"), [("7-8:1", 35.03), ("8-9:1", 47.5), ("7-8:2", 71.98)])
def test_a_trip_raises_one_alarm_within_half_a_second(model, case, tie, at):
    record = wam.simulate(case, amplitude=0.01, duration=120, seed=round(at), trips=[f"{tie}@{at}"])
    (alarm,) = wam.run_monitor(record, model=model).alarms
    assert alarm.kind == "disturbance"
    assert at < alarm.time <= at + 0.5


def test_a_quiet_stream_raises_none_and_shows_the_inter_area_mode(model, case):
    result = wam.run_monitor(wam.simulate(case, amplitude=0.01, duration=400, seed=5), model=model)
    assert not result.alarms
    assert result.last.modes[0].frequency_hz == pytest.approx(0.63, abs=0.03)
    trace = result.last.traces[0]
    assert np.std(trace.measured - trace.predicted) < 0.01 * np.std(trace.measured)


def test_a_trip_is_seen_with_no_model(case):
    settings = {"rate": 30, "amplitude": 0, "ambient": 0.005, "record": ["frequency"]}
    (alarm,) = wam.run_monitor(wam.simulate(case, duration=55, trips=["7-8:1@40"], **settings)).alarms
    assert (alarm.kind, alarm.time) == ("disturbance", pytest.approx(40.3, abs=0.2))


@pytest.mark.parametrize("columns", [slice(5, 6), slice(4, 8)])
@pytest.mark.parametrize("cause", ["spike", "frozen", "dropout"])
def test_bad_values_give_one_data_alarm(model, quiet, cause, columns):
    values = quiet.values.copy()
    if cause == "spike":
        values[450, columns] += 1e-3
    else:
        values[450:490, columns] = values[449, columns] if cause == "frozen" else np.nan
    assert causes(wam.run_monitor(replace(quiet, values=values), model=model)) == [cause]


def test_a_sensor_that_jumps_is_no_disturbance(model, quiet):
    values = quiet.values.copy()
    values[400:, 5] += 1e-3
    assert causes(wam.run_monitor(replace(quiet, values=values), model=model)) == ["jump"]


@pytest.mark.parametrize("with_model", [True, False])
@pytest.mark.parametrize("columns", [slice(5, 6), slice(4, 6)])
@pytest.mark.parametrize(
    "fault", ["three samples", "five samples", "for good", "noise", "a second late", "zero"]
)
def test_sensors_that_go_wrong_and_recover_are_no_disturbance(model, quiet, fault, columns, with_model):
    values = quiet.values.copy()
    wrong = values[450:, columns]
    if fault == "noise":
        wrong[:40] += 1e-3 * np.random.default_rng(1).normal(size=wrong[:40].shape)
    elif fault == "a second late":
        wrong[:] = quiet.values[440:-10, columns]
    elif fault == "zero":
        wrong[:30] = 0
    else:
        wrong[: {"three samples": 3, "five samples": 5}.get(fault)] += 1e-2
    alarms = wam.run_monitor(replace(quiet, values=values), model=model if with_model else None).alarms
    # A fault no larger than the probed swings could be the grid's, so it need not be called bad data.
    assert {alarm.kind for alarm in alarms} == {"data"} or (
        fault in ("noise", "a second late") and not alarms
    )


@pytest.mark.parametrize(("columns", "filler"), [(slice(None), 0), (slice(1), -9999)])
def test_a_filler_for_no_value_is_no_disturbance(model, quiet, columns, filler):
    values = quiet.values.copy()
    values[450, columns] = filler
    assert "prediction" not in causes(wam.run_monitor(replace(quiet, values=values), model=model))


@pytest.mark.parametrize("before", [0.5, 2, 3.3, 5])
def test_a_trip_soon_after_a_spike_is_still_raised(model, before):
    record = wam.read_recording(DEMONSTRATION)
    values = record.values.copy()
    values[1000 - round(10 * before), 5] += 1e-3
    alarms = wam.run_monitor(replace(record, values=values), model=model, duration=115).alarms
    # A spike that a disturbance follows so closely may have been part of it.
    assert [alarm.cause for alarm in alarms] == ["spike"] * (before >= 2) + ["prediction"]
    assert 100 < alarms[-1].time <= 100.5


def test_a_trip_under_probing_is_seen_with_no_model():
    (alarm,) = wam.run_monitor(DEMONSTRATION).alarms
    assert alarm.kind == "disturbance"
    assert 100 < alarm.time <= 100.5


def test_a_spell_of_bad_data_at_a_slow_rate_gives_one_alarm():
    values = 50 + 0.01 * np.random.default_rng(0).normal(size=(100, 2))
    values[50:80, 0] = np.nan
    assert causes(wam.run_monitor(Recording(values, (Channel("A:F", "Hz"), Channel("B:F", "Hz")), 0.5))) == [
        "dropout"
    ]


def test_the_monitor_shortens_the_switch_interval_and_restores_it():
    before = sys.getswitchinterval()
    with Monitor(MonitorSettings()):
        assert sys.getswitchinterval() < 1e-3
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}
    assert sys.getswitchinterval() == pytest.approx(before)


def test_a_result_survives_pickling_and_shows_names_as_text(quiet):
    values = quiet.values.copy()
    values[450:490, 5] = np.nan
    channels = tuple(replace(channel, name=f"<i>{channel.name}") for channel in quiet.channels)
    result = wam.run_monitor(Recording(values, channels, 10.0))
    copy = pickle.loads(pickle.dumps(result))
    assert causes(copy) == ["dropout"]
    assert copy.to_dict() == result.to_dict()
    assert copy.last.to_pandas().equals(result.last.to_pandas())
    assert copy.last.to_pandas()["<i>dw_G1 measured"].tolist() == pytest.approx(values[:, 4])
    for shown in (copy, copy.last, copy.alarms[0]):
        assert "&lt;i&gt;dw_G2" in shown._repr_html_()
        assert "<i>" not in shown._repr_html_()


def test_the_figure_marks_the_trip(tmp_path):
    figure = wam.run_monitor(duration=105).plot()
    figure.savefig(tmp_path / "run.png", dpi=30)
    assert [list(line.get_xdata()) for line in figure.axes[0].lines] == [[], [], [pytest.approx(100.3)]]
    assert figure.axes[1].get_title("left") == "dw_G1"


@pytest.mark.parametrize(
    ("rows", "shift", "cause"),
    [
        (slice(450, 451), 100, "clock"),
        (slice(450, 451), -0.1, "clock"),
        (slice(450, None), -20, "clock"),
        (slice(450, None), 1e7, "clock"),
        (slice(450, None), 5, "dropout"),
    ],
)
def test_bad_times_give_one_data_alarm(model, quiet, rows, shift, cause):
    times = quiet.time.copy()
    times[rows] += shift
    block = Block(times, quiet.values, None, quiet.channels, 10.0, Health(), changed=True)
    (alarm,) = fed(MonitorSettings(model=model), [block])
    assert (alarm.cause, alarm.time) == (cause, pytest.approx(45))


def test_a_silent_stream_gives_one_alarm(quiet):
    first = Block(quiet.time[:100], quiet.values[:100], None, quiet.channels, 10.0, Health(), arrived=0)
    silent = [replace(first.emptied(Health(problem="Lost.")), arrived=t) for t in (1, 6, 7)]
    back = replace(first, times=quiet.time[200:], values=quiet.values[200:], arrived=10)
    (alarm,) = fed(MonitorSettings(), [first, *silent, back])
    assert (alarm.cause, alarm.state, alarm.duration) == ("silence", "cleared", pytest.approx(10))


def test_low_damping_gives_one_alarm():
    pole = np.exp((-0.04 + 1j) * 2 * np.pi * 0.7 / 10)
    random = np.random.default_rng(0)
    swing = lfilter([1], [1, -2 * pole.real, abs(pole) ** 2], random.normal(size=6000))
    values = 60 + 1e-3 * (swing[:, None] * [1, -0.4] + 0.3 * random.normal(size=(6000, 2)))
    record = Recording(values, (Channel("A:F", "Hz"), Channel("B:F", "Hz")), 10.0)
    (alarm,) = wam.run_monitor(record, min_damping=0.1).alarms
    assert (alarm.cause, alarm.channels) == ("damping", ("A:F",))
    assert (alarm.frequency_hz, alarm.damping_ratio) == pytest.approx((0.7, 0.04), abs=0.025)
    assert not wam.run_monitor(record, min_damping=0.02).alarms


def test_iso_new_england_from_the_file_over_loopback_and_in_any_blocks(public_data):
    path = public_data / "pmu/isone/case3row.mat"
    blocks = list(file_source(read_frames(path)))
    alarms = tuple(fed(MonitorSettings(), blocks))
    (swing,) = (alarm for alarm in alarms if alarm.kind != "data")
    assert 35 < swing.time < 75
    assert swing.frequency_hz == pytest.approx(1.13, abs=0.02)
    assert swing.channels[0].startswith("Sub:2:")
    (flaky,) = (alarm for alarm in alarms if alarm.cause == "dropout")
    assert (flaky.channels[0], flaky.duration) == ("Sub:1:Ln:1:F", pytest.approx(63 / 30))
    assert "12 times" in flaky.message
    with wam.stream(path, speed=math.inf) as server:
        assert wam.run_monitor(f"127.0.0.1:{server.port}").alarms == alarms
    pieces = (
        replace(b, times=b.times[i : i + 7], values=b.values[i : i + 7], changed=b.changed and not i)
        for b in blocks
        for i in range(0, len(b), 7)
    )
    assert tuple(fed(MonitorSettings(), pieces)) == alarms


@pytest.mark.parametrize(("rate", "mains"), [(25, 50), (30, 60), (60, 60)])
def test_a_map_ties_frequencies_to_the_model(model, case, tmp_path, rate, mains):
    record = wam.simulate(case, rate=rate, amplitude=0, ambient=0.005, duration=45, trips=["7-8:1@40"])
    speeds = record.take(record.outputs)
    stream = Recording(mains * (1 + speeds), tuple(Channel(f"P{i}:F", "Hz") for i in range(1, 5)), rate)
    (tmp_path / "map.csv").write_text("Model;Stream\n" + "".join(f"dw_G{i};P{i}:F\n" for i in range(1, 5)))
    notes = []
    result = wam.run_monitor(stream, model=model, map=tmp_path / "map.csv", on_note=notes.append)
    assert [(a.kind, 40 < a.time <= 40.5) for a in result.alarms] == [("disturbance", True)]
    assert "probing is taken to be off" in notes[0]
    delayed = np.interp(result.last.times - 0.05, record.time, speeds[:, 0])
    assert result.last.traces[0].measured[5:] == pytest.approx(delayed[5:], abs=0.02 * np.ptp(delayed))
    with pytest.raises(wam.WamError, match="no channel for dw_G1"):
        wam.run_monitor(stream, model=model)


@pytest.mark.parametrize("rate", [12, 25, 30, 50, 60])
def test_the_filter_delays_a_ramp_by_half_a_period(rate):
    resampler, ramp = CausalResampler(1, 0, rate, 10), np.arange(300.0)[:, None] / rate
    samples = np.concatenate([resampler.run(i, ramp[i : i + 7])[1] for i in range(0, 300, 7)])[1:, 0]
    assert samples == pytest.approx(np.arange(1, len(samples) + 1) / 10 - 0.05)


def test_a_baseline_arms_the_monitor_at_once(model, case, quiet):
    record = wam.simulate(case, amplitude=0.01, duration=12, seed=9, trips=["7-8:1@6"])
    assert causes(wam.run_monitor(record, model=model, baseline=quiet)) == ["prediction"]
    with pytest.raises(wam.WamError, match="too short for a baseline"):
        wam.run_monitor(quiet, baseline=record)
    with_trip = wam.read_recording(DEMONSTRATION, end=104)
    assert causes(wam.run_monitor(record, model=model, baseline=with_trip)) == ["prediction"]


def test_the_demonstration_adds_to_a_log_and_spares_other_files(cli, tmp_path):
    log = tmp_path / "alarms.jsonl"
    seen = []
    wam.run_monitor(log=log, duration=101, on_alarm=lambda _: seen.append(log.read_text()))
    assert json.loads(seen[0])["kind"] == "disturbance"
    assert "disturbance" in cli("monitor", "--no-page", "--log", log).out
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [line["time"] for line in lines if line["kind"] != "status"] == [100.3, 100.3]
    log.write_text("Notes")
    assert "not a log of alarms" in cli("monitor", "--no-page", "--log", log).err
    assert log.read_text() == "Notes"
