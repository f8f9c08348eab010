"""`wam screen` and `screen_contingencies`: lists, outputs, resuming and workers."""

import json
import pickle
import shutil

import pandas as pd
import pytest

import wam
from wam.core.resources import bundled
from wam.grid.screening import Screener
from wam.study.screening import driver

pytestmark = pytest.mark.xdist_group("screening")


@pytest.fixture(scope="module")
def screening():
    return wam.screen_contingencies("kundur", critical_clearing=True)


def test_every_outage_is_a_row_and_the_worst_come_first(cli, screening):
    ended = cli("screen", "kundur", "--critical-clearing", "--json")
    rows = json.loads(ended.out)["contingencies"]
    assert rows == screening.to_dict()["contingencies"]
    assert len({row["name"] for row in rows}) == 12 + 4
    assert [row["stable"] for row in rows] == [False] * 2 + [True] * 6 + [None] * 8
    assert all(bool(row["reason"]) == (row["stable"] is not True) for row in rows)
    assert [bool(row["violations"]) for row in rows[2:8]] == [True] * 2 + [False] * 4
    damping = [row["damping_ratio"] for row in rows[4:8]]
    assert damping == sorted(damping)
    # Each name and bus is spelt as `simulate` takes it, and `simulate` confirms the critical time.
    row = rows[7]

    def simulate(clearing):
        events = {"faults": f"{row['fault_bus']}@0+{clearing}", "trips": f"{row['name']}@{clearing}"}
        wam.simulate("kundur", amplitude=0, duration=10, **events)

    simulate(row["critical_clearing_s"] - 0.002)
    with pytest.raises(wam.SimulationError):
        simulate(row["critical_clearing_s"] + 0.003)


def test_the_options_reach_the_runs(cli):
    def row(*options):
        ended = cli("screen", "kundur", "--contingency", "8-7:1", "--json", *options)
        (found,) = json.loads(ended.out)["contingencies"]
        return found

    plain = row()
    assert (plain["name"], plain["violations"], "critical_clearing_s" in plain) == ("7-8:1", [], False)
    assert row("--clearing", 0.3)["stable"] is False
    assert row("--transfer", 300)["swing_deg"] < plain["swing_deg"]
    assert row("--set", "G*.GENROU.H=13")["mode_hz"] < 0.8 * plain["mode_hz"]
    assert row("--outage", "7-8:2")["status"] == "splits"
    limits = ("--min-damping", 0.3, "--max-recovery", 0.1, "--min-frequency", 60.1)
    assert row(*limits)["violations"] == ["damping", "voltage", "frequency"]


def test_a_list_gives_buses_and_times_and_a_result_reads_back_as_one(tmp_path):
    (path := tmp_path / "list.csv").write_text(
        "Contingency;Fault bus;Clearing (s)\n8-7:1;8,0;0,05\ng1;;\nat 7;;\n"
    )
    first = wam.screen_contingencies("kundur", contingency_file=path, contingencies=["G1 at 1", "8-9:2 at 8"])
    rows = {(each.name, each.fault_bus, each.clearing_s) for each in first.contingencies}
    assert (len(first), rows) == (
        4,
        {("bus 7", 7, 0.1), ("7-8:1", 8, 0.05), ("G1", 1, 0.1), ("8-9:2", 8, 0.1)},
    )
    first.save(tmp_path / "table.csv")
    again = wam.screen_contingencies("kundur", contingency_file=tmp_path / "table.csv", clearing=0.2)
    assert again.contingencies == first.contingencies
    with pytest.raises(wam.OutputError, match="also an input"):
        first.save(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name\nG1\n7-8\n", "line 3: '7-8': '7-8' could be 7-8:1 or 7-8:2"),
        ("name,fault_bus\nG1,12\n", "line 2: 'G1': kundur has no bus '12'"),
        ("name,clearing\nG1,80\n", "the clearing time must be from 0 to 1 s, not 80"),
        ("name,clearing (cycles)\nG1,1\n", "the column 'clearing (cycles)' is not known"),
        ("name,fault_bus\nbus 7,8\n", "line 2: 'bus 7': the fault cannot also be at bus 8"),
        ("name,fault_bus\n7-8:1 at 7,8\n", "the fault cannot also be at bus 8"),
        ("G1\nG2\n", "needs the column 'name'"),
    ],
)
def test_a_bad_list_is_refused_with_its_place(cli, tmp_path, text, message):
    (path := tmp_path / "list.csv").write_text(text)
    ended = cli("screen", "kundur", "--contingency-file", path)
    assert ended.code == 1
    assert message in ended.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--clearing", "5"], "--clearing: must be from 0 to 1 s"),
        (["--clearing", "nan"], "--clearing: must be from 0 to 1 s"),
        (["--contingency", "G5"], "no unit 'G5'"),
        (["--contingency", "G1@2"], "with no time"),
        (["--contingency", "G1+g1"], "tripped twice"),
        (["--min-damping", "5"], "--min-damping: must be from 0 to below 1"),
        (["--engine", "psse"], "--engine: there is no 'psse'"),
        (["--workers", "0"], "--workers: must be from 1"),
        (["-o", "table.doc"], "the name must end in"),
    ],
)
def test_a_bad_option_is_refused(cli, options, message):
    ended = cli("screen", "kundur", *options)
    assert (ended.code, ended.out) == (1, "")
    assert message in ended.err


def test_it_resumes_and_workers_give_the_same_table(tmp_path, screening, monkeypatch):
    def stop(label, done, total):
        if label.startswith("Screening") and done == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(wam.Screening, "save_folder", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        wam.screen_contingencies("kundur", critical_clearing=True, out=tmp_path, progress=stop)
    resumed = wam.screen_contingencies("kundur", critical_clearing=True, out=tmp_path, workers=2)
    assert resumed.reused == 5
    assert resumed.contingencies == screening.contingencies
    assert resumed.traces == screening.traces
    assert wam.screen_contingencies("kundur", out=tmp_path, contingencies="G1").reused == 0


def test_a_crash_is_a_row_and_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "cache_folder", lambda: tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Screener, "run", lambda *_: 1 / 0)
        (row,) = wam.screen_contingencies("kundur", contingencies="G1").contingencies
    assert (row.status, row.stable, row.reason) == ("failed", None, "ZeroDivisionError: division by zero")
    assert wam.screen_contingencies("kundur", contingencies="G1").contingencies[0].stable
    assert wam.screen_contingencies("kundur", contingencies="G1").reused == 1


def test_the_files_keep_names_as_text_and_spare_the_users_own(cli, tmp_path):
    text = bundled("grid_models", "kundur.json").read_text().replace('"G1"', '"=<b>$^$"')
    (case := tmp_path / "a<i>.json").write_text(text)
    out, listed = tmp_path / "out", ("--contingency", "=<b>$^$,1-5")
    ended = cli("screen", case, *listed, "-o", out, "-o", tmp_path / "worst.svg")
    assert ended.code == 0, ended.err
    page = (out / "report.html").read_text()
    assert "=&lt;b&gt;$^$" in page
    assert "<i>" not in page
    assert pd.read_csv(out / "results.csv")["name"].tolist() == ["'=<b>$^$", "1-5:1"]
    assert sorted(path.name for path in (out / "figures").iterdir()) == ["ranking.png", "worst-1.png"]
    shutil.copy(case, out / "results.csv")
    assert "would be lost" in cli("screen", case, *listed, "-o", out).err
    assert (out / "results.csv").read_text() == text


def test_the_result_can_be_kept_and_drawn(screening):
    assert len(screening.findings) > 3
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(screening)).to_pandas(), screening.to_pandas())
    assert "<table" in screening._repr_html_()
    assert len(screening.plot().axes) == 5
