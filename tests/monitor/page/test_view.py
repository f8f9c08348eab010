"""The words and the order in which the page and the figure show a monitor's state."""

import pytest

from wam.monitor.alarms import Alarm
from wam.monitor.figure import plot_monitor_result
from wam.monitor.page import desk
from wam.monitor.page.alarm_rows import moment
from wam.monitor.page.view import view_of
from wam.monitor.snapshot import ModeReading, Snapshot
from wam.plot.style import BLUE, GREY, VERMILION


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(desk, "monotonic", lambda: now[0])
    return now


def test_standing_alarms_come_first_and_by_seriousness(puppet):
    monitor = puppet().play(10)
    monitor.alarm("oscillation", "G1", size=0.2, unit="Hz", trend="growing")
    monitor.alarm("disturbance", "G1", size=-0.1, unit="Hz", confirmed=True)
    monitor.alarm("disturbance", "G1", confirmed=False)
    monitor.alarm("data", cause="clock")
    monitor.alarm("data", "G1")
    monitor.book.clear(monitor.alarm("disturbance"), 22)
    rows = view_of(monitor.play(200).snapshot())["alarms"]
    assert [row["id"] for row in rows] == [1, 2, 3, 4, 5, 6]
    assert [row["facts"] for row in rows[:3]] == ["±0.2 Hz, growing", "-0.1 Hz", "unconfirmed"]
    assert [row["life"] for row in rows[-2:]] == ["standing for 3 min", "cleared after 12 s"]


def test_a_moment_has_its_date_if_there_is_one():
    assert moment(1234.5, None) == "1,234.5 s"
    assert moment(1, "2024-03-05T23:58:01.000") == "2024-03-05 23:58:01.0 (1.0 s)"
    assert moment(1, "2024-03-05T23:58:01.000-05:00") == "2024-03-05 23:58:01.0 -05:00 (1.0 s)"


@pytest.mark.parametrize("period", [2, 10, 120])
def test_a_slow_source_is_not_silent_until_it_has_long_stood_still(puppet, clock, period):
    monitor = puppet(rate=1 / period)
    for clock[0] in range(4 * period):
        assert not monitor.play(clock[0] // period * period).desk.view(None)["silent"]
    clock[0] += 60 + 5 * period
    assert monitor.desk.view(None)["silent"]


def test_silence_is_over_as_soon_as_frames_move(puppet, clock):
    monitor = puppet().play(10)
    monitor.alarm("data", cause="silence", message="Cannot connect.")
    assert monitor.desk.view(None)["silent"], "also for the first viewer"
    clock[0] += 1
    view = monitor.play(11).desk.view(None)
    assert (view["silent"], view["alarms"][0]["stands"]) == (False, False)


def test_earlier_readings_take_the_look_of_their_mode(puppet):
    monitor = puppet()
    history = tuple(ModeReading(1, hertz, 0.05, None, "G1") for hertz in (1.08, 0.3, 0.63, float("nan")))
    monitor.changes = {"mode_history": history}
    assert view_of(monitor.snapshot())["readings"]["colour"] == [VERMILION, GREY, BLUE]


def test_the_figure_shows_how_long_each_alarm_stood():
    alarms = [
        Alarm(10, "data", "frozen", "", state="cleared", changed=40),
        Alarm(20, "data", "frozen", "", state="updated", changed=30),
    ]
    bars = plot_monitor_result(alarms, Snapshot(time=100)).axes[0].collections[0].get_segments()
    assert [list(bar[:, 0]) for bar in bars] == [[10, 40], [20, 100]]
    assert bars[0][0, 1] != bars[1][0, 1]
