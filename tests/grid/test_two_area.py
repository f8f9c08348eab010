"""The two-area system against Kundur's book and against an independent run of the same data."""

import json

import numpy as np
import pytest

import wam
from wam.grid.records import case_file


def without(tmp_path, *models):
    records = json.loads(case_file("kundur").read_text())
    path = tmp_path / "part.json"
    path.write_text(json.dumps({model: rows for model, rows in records.items() if model not in models}))
    return path


def assert_modes(case, inter_area, damping, *local):
    assert [mode.frequency_hz for mode in case.modes] == pytest.approx([inter_area, *local], abs=0.005)
    assert case.modes[0].damping_ratio == pytest.approx(damping, abs=0.003)
    assert case.modes[0].describe() == "G1, G2 against G3, G4"


@pytest.mark.parametrize(
    ("transfer", "moved_mw", "modes"),
    [(510, 109.3, (0.611, 0.142, 1.327, 1.374)), (458, 56.9, (0.633, 0.144, 1.335, 1.384))],
)
def test_operating_points(transfer, moved_mw, modes):
    case = wam.load_case("kundur", transfer=transfer)
    assert case.transfer_mw == pytest.approx(transfer, abs=0.01)
    assert [100 * load["p0"] for load in case.records["PQ"]] == pytest.approx(
        [967 - moved_mw, 1767 + moved_mw], abs=0.1
    )
    assert {row["v0"] for row in case.records["PV"] + case.records["Slack"]} == {1.03}
    assert case.stable
    assert_modes(case, *modes)


@pytest.mark.parametrize(
    ("removed", "modes"),
    [
        (("TGOV1", "IEEEST", "SEXS"), (0.544, 0.035, 1.074, 1.104)),
        (("TGOV1", "IEEEST"), (0.610, -0.006, 1.128, 1.159)),
        (("TGOV1",), (0.618, 0.136, 1.313, 1.363)),
    ],
)
def test_modes_as_controllers_are_added(tmp_path, removed, modes):
    case = wam.load_case(without(tmp_path, *removed))
    assert case.transfer_mw == pytest.approx(400.3, abs=0.1)
    assert_modes(case, *modes)


def test_with_exciters_alone_it_is_unstable_and_not_simulated(tmp_path):
    case = wam.load_case(without(tmp_path, "IEEEST", "TGOV1"), transfer=510)
    assert not case.stable
    with pytest.raises(wam.WamError, match="unstable"):
        wam.simulate(case, duration=1)


@pytest.mark.parametrize(("amplitude", "most_error"), [(0.01, 0.005), (0.05, 0.03)])
def test_response_is_close_to_a_run_at_a_quarter_of_the_step(amplitude, most_error):
    case = wam.load_case("kundur", transfer=510)
    coarse, fine = (
        wam.simulate(case, duration=20, amplitude=amplitude, step=step) for step in (0.01, 0.0025)
    )
    error = coarse.take(coarse.outputs) - fine.take(fine.outputs)
    assert 0 < np.linalg.norm(error) < most_error * np.linalg.norm(fine.take(fine.outputs))


def test_with_no_probing_it_stays_at_rest():
    recording = wam.simulate("kundur", transfer=458, duration=2, amplitude=0)
    assert np.abs(recording.values).max() < 1e-9


def test_rows_lie_on_an_exact_grid_and_inputs_act_after_their_row():
    recording = wam.simulate("kundur", duration=1, rate=30)
    assert recording.names == tuple(f"{kind}_G{i}" for kind in ("dvref", "dw") for i in (1, 2, 3, 4))
    assert recording.time.tolist() == [k / 30 for k in range(30)]
    speeds = recording.take(recording.outputs)
    assert not speeds[0].any()
    assert speeds[1].all()


def test_a_transfer_beyond_the_ties_is_refused():
    with pytest.raises(wam.WamError, match="no power flow carries 900 MW"):
        wam.load_case("kundur", transfer=900)
