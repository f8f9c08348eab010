"""Tuning as users call it, with the written case judged by `load_case`, `simulate` and `screen`."""

import json
import pickle
import shutil
from importlib.resources import files

import numpy as np
import pytest

import wam
from wam.grid.screening import Screener

pytestmark = pytest.mark.xdist_group("tuning")


def least_damping(case, below=2.5):
    return min(mode.damping_ratio for mode in case.modes if mode.frequency_hz < below)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    tuning = wam.tune_damping("kundur", transfers=[400, 458], outages=["7-8:1"])
    tuning.save(path := tmp_path_factory.mktemp("tuned") / "tuned.json")
    return tuning, path


@pytest.mark.parametrize("outages", [[], ["7-8:1"]])
def test_the_damping_doubles_between_the_points_that_were_tuned_for(tuned, outages):
    before, after = (wam.load_case(case, transfer=430, outages=outages) for case in ("kundur", tuned[1]))
    assert least_damping(before) < 0.17
    assert least_damping(after) > 0.28
    old, new = Screener(before), Screener(after)
    for fault in ("8-9:1 at 8", "8-9:1 at 9", "bus 7", "bus 9", "G1"):
        assert new.critical_clearing(fault).seconds >= 0.95 * old.critical_clearing(fault).seconds


def test_the_settings_are_those_that_a_plant_would_accept(tuned):
    tuning, path = tuned
    assert [each.unit for each in tuning.stabilisers] == ["G1", "G2", "G3", "G4"]
    old, new = wam.load_case("kundur").records, wam.load_case(path).records
    assert [table for table in old if old[table] != new[table]] == ["IEEEST"]
    for row in new["IEEEST"]:
        assert 0 < row["KS"] <= 50
        assert row["KS"] * max(row["T1"] / row["T2"], 1) * max(row["T3"] / row["T4"], 1) <= 200
        assert row["T5"] == row["T6"] == 10
        assert -0.2 <= row["LSMIN"] < 0 < row["LSMAX"] <= 0.2


def test_the_result_tabulates_pickles_and_reports(tuned, tmp_path):
    tuning = pickle.loads(pickle.dumps(tuned[0]))
    table = tuning.to_pandas()
    assert list(table.index) == ["400 MW", "400 MW, 7-8:1 out", "458 MW", "458 MW, 7-8:1 out"]
    assert table.before["400 MW"] == pytest.approx(least_damping(wam.load_case("kundur", transfer=400)))
    assert tuning.contributions.both > tuning.contributions.start
    tuning.save(tmp_path / "page.html")
    assert "Critical clearing times" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_an_unstable_case_with_no_stabiliser_gets_one(tmp_path):
    records = {name: rows for name, rows in wam.load_case("kundur").records.items() if name != "IEEEST"}
    (tmp_path / "bare.json").write_text(json.dumps(records))
    tuning = wam.tune_damping(tmp_path / "bare.json", transfers=[510], add=2)
    assert tuning.before < 0.01
    assert [each.before for each in tuning.stabilisers] == [None] * len(tuning.added)
    tuning.save(tmp_path / "tuned.json")
    assert least_damping(wam.load_case(tmp_path / "tuned.json", transfer=510)) >= tuning.after - 1e-6 > 0.05


def test_a_dyr_file_comes_back_with_only_the_tuned_records_altered(public_data, tmp_path, cli):
    folder = shutil.copytree(public_data / "census" / "brazil7", tmp_path / "case")
    raw, dyr, output = folder / "case.raw", folder / "case.dyr", tmp_path / "tuned.dyr"
    given = dyr.read_bytes()
    outcome = cli("tune", raw, "--dyr", dyr, "-o", output, "--json")
    assert outcome.code == 0, outcome.err
    report = json.loads(outcome.out)
    assert dyr.read_bytes() == given

    def others(content):
        return [record.strip() for record in content.split(b"/") if b"IEEEST" not in record]

    assert others(output.read_bytes()) == others(given)
    before, after = (least_damping(wam.load_case(raw, dyr=each)) for each in (dyr, output))
    assert report["operating_points"][0]["before"] == pytest.approx(before, abs=1e-6)
    assert after >= report["after"] - 1e-6 > 3 * before
    # The best settings for the intact grid alone make it unstable with this line out.
    assert least_damping(wam.load_case(raw, dyr=output, outages=["1-3:1"])) > 0.05
    refused = cli("tune", raw, "--dyr", dyr, "-o", dyr)
    assert refused.code
    assert dyr.read_bytes() == given


@pytest.fixture(scope="module")
def wide_area(tmp_path_factory):
    path = tmp_path_factory.mktemp("wide") / "wide.json"
    wam.tune_damping("kundur", wide_area=True).save(path)
    return path


@pytest.mark.parametrize("delay", [0.05, 0.09, 0.16, 0.2])
def test_the_wide_area_controller_damps_the_inter_area_mode_at_every_delay(wide_area, delay):
    assert least_damping(wam.load_case(wide_area, delay=delay), below=1) >= 0.2


def test_a_nonlinear_ringdown_confirms_it_and_a_lost_signal_does_no_harm(wide_area):
    def swing(case, **link):
        run = wam.simulate(case, amplitude=0, duration=12, rate=30, faults=["8@1+0.05"], **link)
        return (run["dw_G1"] + run["dw_G2"] - run["dw_G3"] - run["dw_G4"])[run.time > 3]

    def decay(values):
        """The damping ratio at 0.6 Hz that the fall in energy over two cycles implies."""
        return np.log(np.linalg.norm(values[:100]) / np.linalg.norm(values[100:200])) / (4 * np.pi)

    without = swing("kundur")
    assert decay(without) == pytest.approx(0.143, abs=0.02)
    for delay in (0.05, 0.2):
        damped = swing(wide_area, delay=delay)
        assert decay(damped) > 0.2
        assert np.abs(damped).max() < np.abs(without).max()
    assert swing(wide_area, signal_losses=["0"]) == pytest.approx(without, abs=0.01 * np.abs(without).max())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--sites", "G9"], "--sites"),
        (["--target", "10"], "such as 0.1 for 10%"),
        (["--max-gain", "0"], "must be above 0"),
        (["--delays", "0.05,0.2"], "belongs to a wide-area controller"),
        (["--wide-area", "--delays", "50,200"], "from 0 to 1 s"),
        (["--wide-area", "--delays", "short"], "two times in seconds"),
        (["--outage", "7-99"], "99"),
        (["--report", "tuned.docx"], ".html"),
    ],
)
def test_a_bad_request_names_its_cause_and_writes_nothing(cli, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    outcome = cli("tune", "kundur", "-o", "tuned.json", *arguments)
    assert outcome.code
    assert words in outcome.err
    assert not list(tmp_path.iterdir())


@pytest.fixture
def bare(public_data):
    """A two-area system with no stabilisers and 1.8% damping."""
    folder = public_data / "cases" / "kundur11"
    return {"case": folder / "11BUS_KUNDUR.raw", "dyr": folder / "11BUS_KUNDUR_TGOV.dyr"}


def test_a_wide_area_design_does_not_upset_an_outage_that_was_not_asked_for(bare, tmp_path):
    tuning = wam.tune_damping(**bare, wide_area=True, add=1)
    tuning.save(tmp_path / "wide.dyr")
    assert tuning.after > 0.1
    for outage in ("7-8:1", "8-9:2"):
        for delay in (0.05, 0.2):
            case = wam.load_case(bare["case"], dyr=tmp_path / "wide.dyr", outages=[outage], delay=delay)
            assert case.stable
            assert least_damping(case) > 0.023

    again = wam.tune_damping(bare["case"], dyr=tmp_path / "wide.dyr", add=1)
    again.save(tmp_path / "both.dyr")
    case = wam.load_case(bare["case"], dyr=tmp_path / "both.dyr")
    assert not case.wide_area
    assert least_damping(case) >= again.after - 1e-6 > 0.07
    assert "design them again" in again.notes[0]


def test_a_stabiliser_that_is_off_or_overridden_is_left_alone(tmp_path):
    records = json.loads(json.dumps(wam.load_case("kundur").records))
    for row in records["IEEEST"][:2]:
        row["KS"] = 0
    (path := tmp_path / "off.json").write_text(json.dumps(records))
    tuning = wam.tune_damping(path, overrides=["G3.pss.KS=25"], add=0)
    assert [each.unit for each in tuning.stabilisers] == ["G4"]
    with pytest.raises(wam.SettingError, match="an override sets the KS of G3's stabiliser"):
        wam.tune_damping(path, overrides=["G3.pss.KS=25"], sites=["3"])
    needed = wam.tune_damping(path, overrides=["G3.pss.KS=0.1", "G4.pss.KS=0.1"], add=1)
    assert needed.after > needed.before + 0.03
    assert any("is now on" in note for note in needed.notes)


def test_a_slow_drift_is_named_and_not_chased():
    folder = files("andes") / "cases" / "npcc"
    tuning = wam.tune_damping(str(folder / "npcc.raw"), dyr=str(folder / "npcc_full.dyr"))
    assert not tuning.stabilisers
    assert any("stays unstable" in note and "IEEEX1 23_2" in note for note in tuning.notes)
