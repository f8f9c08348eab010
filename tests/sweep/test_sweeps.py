import copy
import json
import pickle
import re
import sqlite3
from collections import Counter
from contextlib import closing

import grimp
import numpy as np
import pandas as pd
import pytest

import wam
from wam.core.errors import Setting, WamError
from wam.core.resources import bundled
from wam.core.result_folders import MANIFEST, ResultFolder
from wam.study.sweep import driver, runners, scheduling, store, worker
from wam.study.sweep.sweep_file import SweepFile

STUDY = """
[grid]
case = "kundur"
amplitude = 0.02
training = { duration = 10 }
testing = { duration = 10 }
[predictor]
methods = ["pso-qi"]
iterations = 5
"""
BUDGET = '[budget]\ntable = "substations"\ndirection = "benefit"\nk = 0.5\nweigh_by_swing = true\n'


@pytest.fixture
def write(tmp_path):
    def written(sweep, study=STUDY):
        (tmp_path / "sweep.toml").write_text(f"{study}\n{sweep}", encoding="utf-8")
        return tmp_path / "sweep.toml"

    return written


@pytest.fixture
def work(monkeypatch):
    """How many tasks of each kind were done."""
    done = Counter()

    def counted(kind, *arguments):
        done[kind] += 1
        return worker.perform(kind, *arguments)

    monkeypatch.setattr(scheduling, "perform", counted)
    return done


def test_a_row_holds_what_the_same_study_finds(write, tmp_path):
    study = STUDY.replace("[predictor]", "modes = { duration = 60 }\n[predictor]") + BUDGET
    file = write("[sweep.vary]\nseed = [3]\ngrid.testing.outages = [['7-8:1']]", study)
    sweep = wam.run_sweep(file, workers=1)
    row = sweep.to_pandas().iloc[0]
    study = study.replace("testing = {", "testing = { outages = '7-8:1',")
    alone = wam.run_study(write("", f"seed = 3\n{study}"))
    scores = list(alone.evaluations["pso-qi"].values())[-1]
    expected = {
        "pso-qi_nmse_1s": scores.mean("nmse", "1 s ahead"),
        "arx_nmse_one_step": scores.mean(predictor="ARX"),
        "repeat_last_nmse_free_run": scores.mean("nmse", "free run", "Repeat last"),
        "damping_ratio": min(mode.damping_ratio for mode in alone.cases["testing"].modes),
        "measured_damping_ratio": alone.modes.modes[0].damping_ratio,
        "budget_expected_return": alone.budget.plans[0].expected_return,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)
    assert row["damping_ratio"] != row["training_damping_ratio"]

    for name, result in (("sweep", sweep), ("study", alone)):
        document = result.to_dict()  # This caches the report's page, which a copy must do without.
        for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
            assert json.dumps(twin.to_dict()) == json.dumps(document)
            assert "<table" in twin._repr_html_()
        assert twin.save(tmp_path / name).is_file()


def test_stored_results_go_stale_with_any_code_that_a_task_can_run():
    imports = grimp.build_graph("wam", exclude_type_checking_imports=True, cache_dir=None)
    modules = {name.replace(".", "/") + "/" for name in imports.find_upstream_modules(worker.__name__)}
    covered = tuple(f"wam/{part}/" for part in (*worker._COMPUTING_PARTS, "plot", "report"))
    assert "wam/study/stages/" in modules
    assert {name for name in modules if not name.startswith(covered)} == {"wam/"}


def test_a_failure_spells_a_setting_as_its_key(write, monkeypatch):
    def refuse(*_):
        raise WamError("Give ", Setting("load_model"), " or ", Setting("fault_reactance"), ".")

    monkeypatch.setattr(worker.grid, "simulate", refuse)
    row = wam.run_sweep(write("[sweep.vary]\nseed = [0]"), workers=1).to_pandas().iloc[0]
    assert row["reason"] == "[grid.testing] Give grid.load_model or fault_reactance."
    with pytest.raises(WamError, match=r"\[grid\.training\]: Give grid\.load_model or fault_reactance\.$"):
        wam.run_study(write(""))


def test_shared_work_is_done_once_and_only_what_changed_again(write, tmp_path, work, monkeypatch):
    case = tmp_path / "mine.json"
    case.write_bytes(bundled("grid_models", "kundur.json").read_bytes())
    monkeypatch.setattr(driver, "write_results", lambda *_: None)

    def run(noises):
        work.clear()
        sweep = f"[sweep.vary]\ngrid.testing.noise = {noises}\nbudget.k = [0.3, 1]"
        return wam.run_sweep(
            write(sweep, STUDY.replace("kundur", "mine.json") + BUDGET), tmp_path / "out", workers=1
        )

    everything = {"case": 1, "point": 1, "record": 3, "model": 1, "scores": 2, "budget": 2}
    first = run([0, 0.1]).to_pandas()
    assert work == everything
    assert run([0, 0.1]).reused == 4
    assert not work
    pd.testing.assert_frame_equal(run([0, 0.2]).to_pandas()[:2], first[:2])
    assert work == {"case": 1, "record": 1, "scores": 1}
    case.write_text(case.read_text() + "\n")
    run([0, 0.1])
    assert work == everything
    monkeypatch.setattr(store, "release", lambda: "another")
    run([0, 0.1])
    assert work == everything


def test_where_damping_is_never_enough_the_report_says_so_once(write):
    sweep = "[sweep]\nmin_damping = 0.5\n[sweep.vary]\ngrid.testing.transfer = [300, 400]"
    findings = wam.run_sweep(write(sweep), workers=1).findings
    (finding,) = (text for text in findings if "damping" in text.lower())
    assert "in 0 of 2 runs" in finding


def test_failures_are_rows_and_the_report_says_where(write, tmp_path, cli):
    records = json.loads(bundled("grid_models", "kundur.json").read_text())
    (tmp_path / "=<b>.json").write_text(
        json.dumps(records | {"IEEEST": [row | {"KS": -row["KS"]} for row in records["IEEEST"]]})
    )
    sweep = "[sweep.vary]\ngrid.case = ['kundur', '=<b>.json']\ngrid.testing.transfer = [300, 400, 900]"
    ended = cli("sweep", write(sweep), "--out", tmp_path / "out", "--workers", 1, "--json")
    table = pd.read_csv(tmp_path / "out" / "results.csv")
    assert table["status"].tolist() == ["ok", "ok", "unsolvable", "unstable", "unstable", "unsolvable"]
    assert table["damping_ratio"][4] < 0
    assert table["grid.case"][3] == "'=<b>.json"
    assert table["reason"][2].startswith("[grid.testing] kundur.json: no power flow carries 900 MW")
    assert (
        "With the case set to kundur, damping is enough with the transfer in the test record from 300 to 400 MW, "
        "and runs out at 900 MW." in json.loads(ended.out)["findings"]
    )
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "<b>.json" not in page
    assert page.count('src="data:image') == 3


def test_a_point_where_a_drift_grows_has_no_damping(write):
    sweep = "[sweep.vary]\ngrid.load_model = ['power']\ngrid.testing.outages = ['7-8:1']\ngrid.testing.transfer = [500]"
    row = wam.run_sweep(write(sweep), workers=1).to_pandas().iloc[0]
    assert "a drift grows" in row["reason"]
    assert (row["status"], row["mode_hz"], row["damping_ratio"]) == ("unstable", 0, 0)


def test_a_crash_is_a_row_that_is_tried_again(write, tmp_path, monkeypatch):
    file = write("[sweep.vary]\nseed = [0]")
    with monkeypatch.context() as patch:
        patch.setattr(worker.identify, "train", lambda *_, **__: 1 / 0)
        row = wam.run_sweep(file, tmp_path, workers=1).to_pandas().iloc[0]
    assert (row["status"], row["reason"]) == ("crashed", "[predictor] ZeroDivisionError: division by zero")
    assert wam.run_sweep(file, tmp_path, workers=1).to_pandas()["status"][0] == "ok"


def test_a_dataset_holds_each_record_once_and_none_that_is_stale(write, tmp_path, work):
    def run(amplitudes):
        sweep = f"[sweep]\nproduce = 'dataset'\nvary.grid.testing.amplitude = {amplitudes}"
        table = wam.run_sweep(write(sweep), tmp_path, workers=1).to_pandas()
        data = pd.read_parquet(tmp_path / "dataset")
        assert set(data["record"]) == {*table["training_record"], *table["testing_record"]}
        assert len(data) == 100 * (1 + len(amplitudes))
        return table, data

    table, _ = run([0, 0.01, 0.03])
    (tmp_path / "dataset" / f"record={table['training_record'][0]}" / "part-0.parquet").write_text("cut")
    work.clear()
    table, data = run([0.03])
    assert work["record"] == 1
    alone = wam.simulate("kundur", duration=10, amplitude=0.03, seed=1)
    assert np.array_equal(data["dw_G1"][data["record"] == table["testing_record"][0]], alone["dw_G1"])


def test_a_dataset_labels_each_run_and_record_with_its_cause(write, tmp_path):
    sweep = """[sweep]
        produce = "dataset"
        vary.grid.forced = [[], "governor:g1@1,0.7Hz,20MW", ["load:7@2,1Hz,1%", "exciter:G3@1,0.4Hz,0.01pu"]]
        vary.grid.trips = [[], "8-7:1@3"]
        vary.grid.pmu_noise = [0.001]
        vary.grid.pmu_bias = [0.002]"""
    file = write(sweep, "[grid]\ncase = 'kundur'\nduration = 5\nrecord = 'voltage'")
    table = wam.run_sweep(file, tmp_path, workers=1).to_pandas().astype(object).fillna("")
    fields = ("device", "name", "frequency_hz", "size")
    labels = table[[f"training_forced_{field}" for field in fields]].to_numpy().tolist()
    assert labels[::2] == [[""] * 4, ["governor", "G1", 0.7, 20], ["exciter", "G3", 0.4, 0.01]]
    assert list(table["training_forced_2_device"][::2]) == ["", "", "load"]
    assert list(table["training_trip_name"]) == ["", "7-8:1"] * 3
    origin = wam.read_recording(next(tmp_path.glob(f"dataset/*{table['training_record'][3]}/*"))).origin
    assert [origin["forced_sources"][0][field] for field in fields] == labels[3]
    assert origin["tripped"] == [{"device": "line", "name": "7-8:1", "time": 3}]
    assert wam.run_sweep(file, tmp_path, workers=1).reused == 6


def test_a_probe_travels_as_content(write, tmp_path):
    probe = wam.simulate("kundur", duration=10, seed=7)
    probe.save(tmp_path / "probe.csv")
    file = write(
        "[sweep]\nproduce = 'dataset'\nvary.seed = [1]", "[grid]\ncase = 'kundur'\nprobe = 'probe.csv'"
    )
    wam.run_sweep(file, tmp_path, workers=1)
    assert np.allclose(pd.read_parquet(tmp_path / "dataset")["dw_G3"], probe["dw_G3"], rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("", "nothing is varied"),
        ("vary.grid.testing.transfr = [1]", "Did you mean 'grid.testing.transfer'"),
        ("vary.'grid.tseting.transfer' = [1]", "Did you mean 'grid.testing.transfer'"),
        ("sampels = 3", "Did you mean 'samples'"),
        ("vary.seed = 3", "'seed': give a list"),
        ("vary.seed = [1]\nsample.seed = [2]\nsamples = 1", "varied twice"),
        ("sample.seed = [2]", "go together"),
        ("vary.seed = { from = 0, to = 1000000000000 }", "'seed': 1e+12 values"),
        (
            "vary.seed = { from = 1, to = 9000 }\nvary.predictor.hidden = { from = 1, to = 20 }",
            "180,000 runs",
        ),
        ("vary.grid.noise = { from = 0, to = 1 }", "either a 'step'"),
        ("vary.grid.noise = { from = 0, to = 1, stp = 1 }", "Did you mean 'step'"),
        ("vary.grid.noise = [0, 7]", "with grid.noise = 7"),
        ("vary.grid.testing.transfer = ['400']", "'grid.testing.transfer' cannot be '400'"),
        ("vary.grid.outages = ['7-8:1', '7-9']", "no line '7-9'"),
        ("vary.grid.testing.trips = ['7-8:1@99']", "not before the record's last sample"),
        ("vary.grid.load_model = ['powr']", "'powr' is not impedance"),
        ("vary.grid.case = ['kundur', 'absent.raw']", "absent.raw: no such file"),
        ("vary.predictor.methods = ['pso', 'adam']", "methods: cannot be 'adam'"),
        ("vary.budget.max_share = [0.5, -1]", "with budget.max_share = -1"),
        ("vary.budget.k = [-1]", "with budget.k = -1"),
    ],
)
def test_a_bad_sweep_is_refused_by_name_before_any_work(write, tmp_path, sweep, message):
    with pytest.raises(wam.WamError, match=re.escape(message)):
        wam.run_sweep(write(f"[sweep]\n{sweep}", STUDY + BUDGET), tmp_path / "out", workers=1)
    assert not (tmp_path / "out").exists()


def test_ranges_and_samples(write):
    def choices(sweep):
        return pd.DataFrame(SweepFile(write(f"[sweep]\n{sweep}")).choices())

    assert choices("vary.grid.noise = { from = 0, to = 0.3, step = 0.1 }")["grid.noise"].tolist() == [
        0,
        0.1,
        0.2,
        0.3,
    ]
    logs = choices("vary.grid.noise = { from = 0.01, to = 1, count = 3, log = true }")
    assert logs["grid.noise"].tolist() == [0.01, 0.1, 1]
    drawn = "sample.grid.testing.transfer = { from = 100, to = 500 }\nsample.seed = { from = 1, to = 3 }\n"
    many = choices(f"{drawn}samples = 2000\nsample.grid.signal = ['prbs', 'chirp']")
    assert many["grid.testing.transfer"].quantile([0, 0.5, 1]).tolist() == pytest.approx(
        [100, 300, 500], abs=15
    )
    assert many["seed"].value_counts(normalize=True).to_dict() == pytest.approx(
        dict.fromkeys((1, 2, 3), 1 / 3), abs=0.04
    )
    assert choices(f"{drawn}samples = 5").equals(many.drop(columns="grid.signal")[:5])
    assert not choices(f"{drawn}samples = 5\nseed = 1").equals(many.drop(columns="grid.signal")[:5])


def test_a_sweep_builds_on_a_study_and_moves_keys_together(tmp_path):
    wam.init_study(tmp_path)
    assert SweepFile(tmp_path / "sweep.toml").size >= 24
    (tmp_path / "own.toml").write_text(
        "[grid.testing]\nduration = 30\n[sweep]\nstudy = 'study.toml'\n"
        "vary.'grid.testing.transfer, grid.modes.transfer' = [123]"
    )
    file = SweepFile(tmp_path / "own.toml")
    grid = file.scenario(next(file.choices())).settings.grid
    assert (grid.training.transfer, grid.testing.transfer, grid.modes.transfer) == (510, 123, 123)
    assert grid.testing.duration == 30


def test_only_a_scheduler_needs_dask(write, monkeypatch):
    monkeypatch.setattr(runners, "find_spec", lambda name: None)
    with pytest.raises(wam.WamError, match=r'pip install "\.\[cluster\]"'):
        wam.run_sweep(write("[sweep.vary]\nseed = [0]"), scheduler="tcp://127.0.0.1:0")


def contents(folder):
    """What a user sees there, but for the journal."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith((".", "finished"))}


DATASET = "[sweep]\nproduce = 'dataset'\nvary.seed = {}"


def test_a_folder_in_use_is_refused(write, tmp_path):
    file = write("[sweep.vary]\nseed = [0]")
    with (
        store.open_store(ResultFolder(tmp_path, "sweep", ())),
        pytest.raises(wam.WamError, match="another sweep is using it"),
    ):
        wam.run_sweep(file, tmp_path, workers=1)


@pytest.mark.parametrize(
    "name", ["results.csv", "report.html", "figures/sweep-damping.png", "finished.sqlite"]
)
def test_a_users_file_is_refused_before_any_work(write, tmp_path, work, name):
    (own := tmp_path / "out" / name).parent.mkdir(parents=True)
    own.write_text("mine" * 100)
    with pytest.raises(wam.WamError, match="would be lost"):
        wam.run_sweep(write("[sweep.vary]\nseed = [0]"), tmp_path / "out", workers=1)
    assert not work
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == [own]
    assert own.read_text() == "mine" * 100


def test_a_users_database_is_not_taken_for_a_journal(write, tmp_path):
    with closing(sqlite3.connect(own := tmp_path / "finished.sqlite")) as database:
        database.execute("CREATE TABLE jobs (name)")
    before = own.read_bytes()
    with pytest.raises(wam.WamError, match="not a sweep's journal"):
        wam.run_sweep(write("[sweep.vary]\nseed = [0]"), tmp_path, workers=1)
    assert own.read_bytes() == before


def test_a_damaged_journal_heals(write, tmp_path, work, monkeypatch):
    monkeypatch.setattr(driver, "write_results", lambda *_: None)
    file, journal = write(DATASET.format([0])), tmp_path / "finished.sqlite"
    expected = wam.run_sweep(file, tmp_path, workers=1).to_pandas()
    good = journal.read_bytes()
    assert b'"damping_ratio": 0.1' in good
    wrong = good.replace(b'"damping_ratio": 0.1', b'"damping_ratio": 0.9')
    random = np.random.default_rng(0)
    scrambled = [good[:at] + random.bytes(40) + good[at + 40 :] for at in (16, 100, 4050, 4096, 8100, 8192)]
    for damaged in (b"", b"not a database" * 20, good[:5000], wrong, *scrambled):
        journal.write_bytes(damaged)
        pd.testing.assert_frame_equal(wam.run_sweep(file, tmp_path, workers=1).to_pandas(), expected)
    assert wam.run_sweep(file, tmp_path, workers=1).reused == 1


def test_old_results_stay_whole_until_the_new_ones_are(write, tmp_path, work):
    out = tmp_path / "out"
    wam.run_sweep(write(DATASET.format([0])), out, workers=1)
    before = contents(out)

    def interrupt(label, done, total):
        if label == "Running the sweep" and done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        wam.run_sweep(write(DATASET.format([1, 2])), out, workers=1, progress=interrupt)
    assert contents(out) == before
    work.clear()
    result = wam.run_sweep(write(DATASET.format([1, 2])), out, workers=1)
    assert work["record"] == 1
    after = contents(out)
    assert len([name for name in after if name.startswith("dataset")]) == 4
    assert {path.name for path in out.glob(".*")} == {MANIFEST}
    result.save(out)
    assert contents(out) == after


@pytest.mark.parametrize("listed", [True, False], ids=["with a manifest", "without"])
def test_only_its_own_sweep_replaces_a_dataset(write, tmp_path, listed):
    out, other = tmp_path / "out", tmp_path / "other.toml"
    wam.run_sweep(write(DATASET.format([0])), out, workers=1)
    if not listed:
        (out / MANIFEST).unlink()
    (out / "dataset" / "_notes.txt").write_text("mine")
    before = contents(out)
    other.write_text(STUDY + DATASET.format([1]))
    for file in (other, write("[sweep.vary]\nseed = [0]")):
        with pytest.raises(wam.WamError, match=r"another sweep's dataset, made from sweep\.toml"):
            wam.run_sweep(file, out, workers=1)
    with pytest.raises(wam.WamError, match="results of a sweep"):
        wam.run_study(write(""), out)
    part = next(out.glob("dataset/*/part-0.parquet"))
    pd.read_parquet(part).assign(label=1).to_parquet(part)
    with pytest.raises(wam.WamError, match="changed after wam wrote it"):
        wam.run_sweep(write(DATASET.format([1])), out, workers=1)
    part.write_bytes(before[part.relative_to(out).as_posix()])
    assert contents(out) == before
    wam.run_sweep(write(DATASET.format([1])), out, workers=1)
    assert not part.parent.exists()
    assert (out / "dataset" / "_notes.txt").read_text() == "mine"
