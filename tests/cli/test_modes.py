import json

import pytest

import wam


@pytest.fixture(scope="module")
def ambient(tmp_path_factory):
    path = tmp_path_factory.mktemp("modes") / "ambient.csv"
    wam.simulate("kundur", transfer=458, amplitude=0, ambient=0.01, noise=0.02, duration=600).save(path)
    return path


def test_modes_are_listed_and_drawn(cli, ambient, tmp_path):
    outcome = cli("modes", ambient, "-o", tmp_path / "modes.png")
    assert "dw_G1, dw_G2 against dw_G3, dw_G4" in outcome.out
    assert (tmp_path / "modes.png").read_bytes().startswith(b"\x89PNG")


def test_json_holds_the_intervals_and_the_windows(cli, ambient):
    document = json.loads(cli("modes", ambient, "--json", "--window", 300).out)
    mode = document["modes"][0]
    assert mode["frequency_hz"] == pytest.approx(0.633, rel=0.05)
    assert mode["damping_interval"][0] < mode["damping_ratio"] < mode["damping_interval"][1]
    assert [window["start"] for window in document["windows"]] == [0, 75, 150, 225, 300]


@pytest.mark.parametrize("window", [5, 601, -1, "nan"])
def test_a_window_that_cannot_work_is_refused(cli, ambient, window):
    outcome = cli("modes", ambient, "--window", window)
    assert (outcome.code, "--window: must be at least 55 s" in outcome.err) == (1, True)


def test_the_method_can_be_named(cli, ambient):
    assert "from ambient data" in cli("modes", ambient, "--method", "ambient", "--window", 0).out
    outcome = cli("modes", ambient, "--method", "probing")
    assert (outcome.code, "leave --method out" in outcome.err) == (1, True)


def test_the_large_signal_damping_stands_beside_the_small(cli, tmp_path):
    wam.simulate("kundur").save(tmp_path / "probed.csv")
    out = cli("modes", tmp_path / "probed.csv", "--window", 0).out
    assert "Large-signal" in out
    assert "The response is nonlinear" in out
