"""What the page keeps, and what it draws from that."""

import base64

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wam
from wam.monitor.page import Desk, archive, desk
from wam.monitor.page.series import MOST_POINTS, joined, thinned
from wam.monitor.page.traces import Wish
from wam.recording import Quality

MANY = [f"P{number}" for number in range(300)]


@pytest.fixture(autouse=True)
def _always_fresh(monkeypatch):
    monkeypatch.setattr(desk, "_FRESH_SECONDS", 0)


def panels(monitor, **wish):
    return {panel["name"]: panel for panel in monitor.desk.view(Wish(**wish))["traces"]["panels"]}


def decoded(series):
    return tuple(np.frombuffer(base64.b64decode(series[column])) for column in ("time", "value"))


def test_an_alarm_of_hours_ago_has_its_channels_their_predictions_and_others(puppet):
    monitor = puppet(MANY).play(100)
    number = monitor.alarm("disturbance", "P250", "P7")
    monitor.play(1500)
    size = monitor.archive.nbytes
    monitor.play(7200)
    assert monitor.archive.nbytes == pytest.approx(size, rel=0.01)
    drawn = panels(monitor, end=140, alarm=number)
    assert list(drawn) == ["P250", "P7", "P0", "P1"]
    times, values = decoded(drawn["P250"]["samples"])
    assert times[0] <= 80 < 140 <= times[-1]
    np.testing.assert_allclose(values, 250 + np.sin(4 * times) / 10, atol=1e-4)
    assert decoded(drawn["P250"]["predicted"])[0][0] <= 100
    assert not panels(monitor, end=140, channels=("P299",))["P299"]["empty"]
    assert panels(monitor, end=1000, channels=("P299",))["P299"]["empty"]


def test_memory_is_bounded_and_grid_alarms_outlive_bad_data(puppet, monkeypatch):
    monkeypatch.setattr(archive, "ALL_CLIPS_BYTES", 2_000_000)
    monitor = puppet(MANY).play(50)
    grid, first = monitor.alarm("disturbance", "P250"), monitor.play(250).alarm("data", "P251")
    for time in range(300, 1800, 50):
        monitor.play(time).alarm("data", "P9")
    assert monitor.archive.nbytes < 6000 * 1208 + 2_000_000 + 22 * 63_000
    assert not panels(monitor, end=90, alarm=grid)["P250"]["empty"]
    assert panels(monitor, end=290, alarm=first)["P251"]["empty"]


def test_a_short_ring_and_a_new_configuration_still_leave_clips(puppet, monkeypatch):
    monkeypatch.setattr(archive, "RECENT_BYTES", 400 * 1208)
    monitor = puppet(MANY).play(100)
    first = monitor.alarm("disturbance", "P250")
    second = monitor.play(300).alarm("disturbance", "P251")
    monitor.play(305).configure(["A", "B"])
    monitor.play(400)
    for number, name, time in ((first, "P250", 100), (second, "P251", 300)):
        times, _ = decoded(panels(monitor, end=time + 40, alarm=number)[name]["samples"])
        assert times[0] < time - 10 < time + 4 < times[-1]


def test_present_alarms_have_their_channels_drawn_first(puppet):
    monitor = puppet(MANY).play(100)
    number = monitor.alarm("oscillation", "P200")
    monitor.alarm("data", "P100")
    assert list(panels(monitor))[:3] == ["P200", "P100", "P0"]
    assert [panels(monitor)[name]["alarms"] for name in ("P100", "P0")] == [[100, 100], [100]]
    assert list(panels(monitor, channels=("P5",))) == ["P5", "P200"]
    monitor.book.clear(number, 101)
    assert "P200" in panels(monitor)
    assert "P200" not in panels(monitor.play(170))


def test_a_model_s_channel_is_in_its_units_or_else_in_the_stream_s(puppet):
    monitor = puppet(["NORTH:F", "EAST:F"], model={"dw_G1": "NORTH:F"}).play(100)
    assert (monitor.desk.view(None), monitor.desk.channels())[1] == ["dw_G1", "NORTH:F", "EAST:F"]
    drawn = panels(monitor, channels=("dw_G1", "NORTH:F"))
    assert [(panel["title"], panel["unit"]) for panel in drawn.values()] == [
        ("dw_G1", "pu"),
        ("NORTH:F", "Hz"),
    ]
    assert decoded(drawn["dw_G1"]["samples"])[1].mean() == pytest.approx(-5, abs=0.1)
    monitor.archive._forecasts.clear()
    old = panels(monitor, end=30, span=20)["dw_G1"]
    assert (old["title"], old["unit"], old["empty"]) == ("NORTH:F", "Hz", False)


def test_lost_values_and_lost_frames_are_gaps(puppet):
    monitor = puppet().play(10).play(11, Quality.DROPOUT).play(12, Quality.FROZEN)
    times, values = decoded(panels(monitor)["G2"]["samples"])
    np.testing.assert_array_equal(np.isnan(values), (times > 10.05) & (times < 11.05))
    pieces = [(times, times) for times in (np.arange(3.0), np.arange(1.0, 4), np.arange(9.0, 11))]
    np.testing.assert_array_equal(joined(pieces, 0, 20)[1], [0, 1, 2, 3, np.nan, 9, 10])


@given(st.integers(1, 15000), st.integers(0, 1000))
def test_thinning_keeps_the_peaks_and_a_lone_gap(length, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=length + 1)
    gap = random.integers(len(values))
    values[gap] = np.nan
    keep = thinned(values).tolist()
    assert len(keep) <= MOST_POINTS + 1
    assert keep == sorted(set(keep))
    assert {gap, np.nanargmin(values), np.nanargmax(values)} <= set(keep)


def test_it_follows_a_real_monitor_and_changes_no_alarm():
    own = Desk()
    result = wam.run_monitor(on_start=own.attach)
    assert result.alarms == wam.run_monitor().alarms
    trip = result.alarms[0]
    panel = own.view(Wish(end=trip.time + 40, alarm=trip.id))["traces"]["panels"][0]
    assert (panel["name"], panel["alarms"][0]) == (trip.channels[0], trip.time)
    for series in ("samples", "predicted"):
        assert np.isfinite(decoded(panel[series])[1]).sum() > 550
    assert own.acknowledge(own.run, trip.id)
