"""An override or a unit's outage gives the case that an edit of its files would give."""

import json
import shutil
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wam
from wam.core.resources import bundled
from wam.grid.case_files import read_case
from wam.grid.overrides import Overrides
from wam.study.sweep.sweep_file import SweepFile

KUNDUR = bundled("grid_models", "kundur.json")
RAW, DYR = (files("andes") / f"cases/ieee14/ieee14.{ending}" for ending in ("raw", "dyr"))


def modes(case):
    return [figure for mode in case.modes for figure in (mode.frequency_hz, mode.damping_ratio)]


def saved(records, folder):
    (folder / "edited.json").write_text(json.dumps(records))
    return folder / "edited.json"


def test_overrides_are_the_edited_file(tmp_path, cli):
    records = json.loads(KUNDUR.read_text())
    records["GENROU"][0] |= {"M": 8, "Td10": 7}
    records["SEXS"] = [row | {"K": 100} for row in records["SEXS"]]
    records["PQ"][0]["p0"] *= 1.02
    records["Shunt"][1]["b"], records["PV"][0]["p0"], records["PV"][1]["v0"] = 3.0, 6.5, 1.02
    next(row for row in records["Line"] if row["idx"] == "7-8:2")["x"] = 0.12
    del records["IEEEST"][3]
    texts = ["G1.GENROU.H=4", "g1.t'do = 7", "G*.exciter.KA=100", "7.load.P*=1.02", "9.shunt.B=300"]
    texts += ["G1.P=650", "2.VS=1.02", "8-7:2.X=0.12", "G4.pss.status=0"]
    found = json.loads(cli("check", "kundur", *(f"--set={text}" for text in texts), "--json").out)
    figures = [mode[key] for mode in found["modes"] for key in ("frequency_hz", "damping_ratio")]
    assert figures == pytest.approx(modes(wam.load_case(saved(records, tmp_path))), abs=1e-6)
    listed = [device for finding in found["findings"] for device in finding["devices"]]
    assert {"G1.GENROU.H (6.5 to 4)", "G3.SEXS.K (200 to 100)", "G1.generator.PG (700 to 650 MW)"} <= {
        *listed
    }


def test_an_override_mends_a_dyr_record_and_is_checked_as_one(tmp_path):
    good = "1 'GENROU' 1 8 0.03 0.4 0.05 4 0 1.8 1.7 0.3 0.55 0.25 0.2 0 0 /\n"
    (tmp_path / "good.dyr").write_text(good)
    (tmp_path / "bad.dyr").write_text(good.replace("0.25", "0.1").replace(" 4 ", " 9 "))
    mended = read_case(RAW, tmp_path / "bad.dyr", overrides=Overrides(["1_1.X''d=0.25", "GENROU.h=4"]))
    assert mended == read_case(RAW, tmp_path / "good.dyr")
    with pytest.raises(wam.SettingError, match=r"'1.machine.Xl=0.35': at 1_1, GENROU's Xd1 must be above Xl"):
        wam.load_case(RAW, dyr=tmp_path / "good.dyr", overrides={"1.machine.Xl": 0.35})


def test_an_overridden_voltage_outlasts_a_transfer():
    case = wam.load_case("kundur", transfer=400, overrides={"G2.V": 1.01})
    run = wam.simulate(case, duration=0.2, amplitude=0, record="voltage:1,2")
    assert (run["v_1"][0], run["v_2"][0]) == pytest.approx((1.03, 1.01))


@given(st.floats(0.1, 20), st.floats(0.5, 2), st.sampled_from(["G2.H", "2.machine.h", "g2.genrou.H", "G?.H"]))
def test_overrides_act_in_order(value, factor, name):
    records, _ = read_case(KUNDUR, None, overrides=Overrides([f"{name}={value}", f"G2.H*={factor}"]))
    assert records["GENROU"][1]["M"] == pytest.approx(2 * value * factor)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("H=4", "write it as"),
        ("G1.H=four", "must be one number"),
        ("G11.GENROU.H=4", "no device 'G11'. Did you mean 'G1'"),
        ("G1.GENRUO.H=4", "Did you mean 'GENROU'"),
        ("G1.SEXS.EMAXX=4", "Did you mean 'EMAX'"),
        ("G1.T1=4", "G1.IEEEST.T1 or G1.TGOV1.T1"),
        ("7-8.X=0.1", "7-8:1.line.X or 7-8:2.line.X"),
        ("G3.P=600", "slack"),
        ("G1.status=0", "outage"),
        ("G1.V=0", "VS must be above 0"),
    ],
)
def test_a_bad_override_is_refused(text, message, cli):
    outcome = cli("check", "kundur", "--set", text)
    assert outcome.code
    assert f"--set: '{text}'" in outcome.err
    assert message in outcome.err


def test_a_sweep_varies_a_parameter(tmp_path):
    (tmp_path / "sweep.toml").write_text(
        '[grid]\ncase = "kundur"\nduration = 2\noverrides = { G2.H = 5 }\n[sweep]\nproduce = "dataset"\n'
        "[sweep.vary]\ngrid.overrides.G1.H = { from = 3, to = 4, step = 1 }\n"
    )
    table = wam.run_sweep(tmp_path / "sweep.toml", out=tmp_path / "out", workers=1).to_pandas()
    case = wam.load_case("kundur", overrides=["G2.H=5", "G1.H=4.0"])
    assert table["damping_ratio"].iloc[1] == pytest.approx(min(modes(case)[1::2]), rel=1e-5)
    assert SweepFile(tmp_path / "sweep.toml").keys == ("grid.overrides.G1.H",)


def test_a_unit_s_outage_is_the_case_with_it_deleted_and_the_rest_redispatched(tmp_path):
    lighter = {"7.load.P": 500, "9.load.P": 1300, "G1.P": 500, "G2.P": 300, "G4.P": 600}
    intact = wam.simulate("kundur", overrides=lighter, duration=0.2, amplitude=0, record="power")
    room = {unit: 900 - intact[f"pe_{unit}"][0] for unit in ("G1", "G3", "G4")}
    records = json.loads(KUNDUR.read_text())
    for model in ("PV", "GENROU", "SEXS", "IEEEST", "TGOV1"):
        del records[model][1]
    for row, unit in zip(records["PV"], ("G1", "G4"), strict=True):
        row["p0"] = (900 - room[unit] + 300 * room[unit] / sum(room.values())) / 100
    records["PQ"][0]["p0"], records["PQ"][1]["p0"] = 5, 13
    out = wam.load_case("kundur", overrides=lighter, outages=["g2"])
    assert modes(out) == pytest.approx(modes(wam.load_case(saved(records, tmp_path))), abs=1e-6)


def test_the_slack_unit_can_go_out_at_a_transfer():
    case = wam.load_case("kundur", outages=["G3"], transfer=400)
    assert case.trusted
    assert case.machines == ("G1", "G2", "G4")
    run = wam.simulate(case, duration=2, amplitude=0, record=["speed", "flow:7-8:1,7-8:2"])
    assert run["p_7-8:1"] + run["p_7-8:2"] == pytest.approx(400, abs=0.01)


def test_a_unit_of_a_public_case_goes_out_as_in_its_raw_file(public_data, tmp_path):
    folder = public_data / "census/savnw"
    out = wam.load_case(folder / "case.raw", dyr=folder / "case.dyr", outages=["3018_1"])
    lines = (folder / "case.raw").read_text().splitlines()
    at = next(
        i for i, line in enumerate(lines) if line.split(",")[0].strip() == "3018" and line.count(",") > 16
    )
    (tmp_path / "case.raw").write_text("\n".join(lines[:at] + lines[at + 1 :]))
    dispatch = {f"{row['idx']}.p0": row["p0"] for row in out.records["PV"]}
    edited = wam.load_case(
        tmp_path / "case.raw", dyr=shutil.copy(folder / "case.dyr", tmp_path), overrides=dispatch
    )
    assert "3018_1" not in out.machines
    assert modes(out) == pytest.approx(modes(edited), abs=1e-6)
