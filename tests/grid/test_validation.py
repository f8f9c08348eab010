"""The guards against ANDES's traps, and the store of checked cases."""

import json
import subprocess
import sys
from pathlib import Path

import andes
import numpy as np
import openpyxl
import pytest

import wam
from wam.core import pencil
from wam.core.progress import silent
from wam.grid import cache
from wam.grid.andes_adapter.system import build_system, initialise, quiet_andes
from wam.grid.power_flow import solve_power_flow
from wam.grid.records import case_file
from wam.grid.small_signal.equations import jacobian
from wam.grid.validation.validate import validate_case

SHIPPED = Path(andes.__file__).parent / "cases"
MACHINES = ("G1", "G2", "G3", "G4")


def two_area(tmp_path, **tables):
    """The bundled case. A dict changes every row of a table, and a list replaces the table."""
    records = json.loads(case_file("kundur").read_text())
    for model, change in tables.items():
        records[model] = [row | change for row in records[model]] if isinstance(change, dict) else change
    path = tmp_path / "case.json"
    path.write_text(json.dumps(records))
    return path


def started(case):
    with quiet_andes():
        system = build_system(case.records, "case")
        solve_power_flow(system, "case")
        initialise(system, "case")
    return system


def test_a_failed_initialisation_names_the_devices_and_the_limit(tmp_path):
    case = wam.load_case(two_area(tmp_path, SEXS={"EMIN": 3}))
    assert (case.initialised, case.stable, case.modes) == (False, None, ())
    with pytest.raises(
        wam.WamError, match=r"does not start at rest.*AVR1 \(on EMIN\).*failed-initialisation"
    ):
        case.require_trust(["unstable"])
    assert case.require_trust(["failed-initialisation"])


def test_a_widened_limit_is_reported_and_is_no_instability(tmp_path):
    case = wam.load_case(two_area(tmp_path, TGOV1={"VMAX": 0.5}))
    assert case.stable
    assert "TGOV1 starts beyond its limit VMAX" in case.notes[0]
    assert "GOV1 (0.5 to 0.779" in case.notes[0]


def test_an_unknown_model_is_a_dropped_one(tmp_path):
    with pytest.raises(wam.WamError, match=r"no SEXZ.*Did you mean 'SEXS'"):
        wam.load_case(two_area(tmp_path, SEXZ=[{"idx": "X", "syn": "G1"}])).require_trust()


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"SEXS": {"K": "high"}}, "SEXS AVR1: K must be a number"),
        ({"PQ": {"bus": 99}}, "bus = 99, which the case lacks"),
        ({"TGOV1": {"idx": "GOV"}}, "another device has the idx GOV"),
        ({"Slack": []}, "the case lacks"),
        ({"PQ": {"p0": 90}}, "does not converge"),
        ({"Bus": [{"idx": n} for n in range(20_001)]}, "20,001 buses"),
    ],
)
def test_bad_data_is_refused(tmp_path, tables, message):
    with pytest.raises(wam.WamError, match=message):
        wam.load_case(two_area(tmp_path, **tables))


def test_a_zero_time_constant_gives_the_modes_of_a_tiny_one(tmp_path):
    zero, tiny = (wam.load_case(two_area(tmp_path, SEXS={"TE": te})).modes for te in (0, 1e-4))
    assert len(zero) == 3
    assert [m.damping_ratio for m in zero] == pytest.approx([m.damping_ratio for m in tiny], abs=2e-4)


def test_the_search_in_large_cases_finds_the_same_growth_and_modes(tmp_path, monkeypatch):
    path = two_area(tmp_path, IEEEST=[], TGOV1=[])
    whole = wam.load_case(path).spectrum
    monkeypatch.setattr(pencil, "MOST_DENSE_STATES", 0)
    part = validate_case("case", (path,), None, None, None, silent, {}).spectrum
    assert not part.complete
    assert part.growth.rate == pytest.approx(whole.growth.rate)
    assert [m.frequency_hz for m in part.modes] == pytest.approx([m.frequency_hz for m in whole.modes])


def test_the_field_ceiling_of_exst1_holds(tmp_path):
    exciters = [{"syn": name, "KA": 200, "VRMAX": 3, "KC": 0, "KF": 0, "VIMAX": 9} for name in MACHINES]
    system = started(wam.load_case(two_area(tmp_path, SEXS=[], IEEEST=[], EXST1=exciters)))
    system.EXST1.vref0.v[:] += 0.2
    system.TDS.config.tf, system.TDS.config.no_tqdm = 0.3, 1
    with quiet_andes():
        system.TDS.run()
    assert system.EXST1.LR_y.v.min() > 4
    assert system.GENROU.vf.v == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "values", "output", "expected"),
    [
        (
            "HYGOV",
            {"R": 0.05, "r": 0.4, "Tr": 6, "Tf": 0.05, "Tg": 0.5, "Tw": 1.5, "At": 1.2, "qNL": 0.08},
            "pout",
            # The governor, the servo, and the water column about its flow q, on a machine of 900 MVA.
            lambda s, q: (
                -9
                / (0.05 + 0.4 * 6 * s * (1 + 0.05 * s) / (1 + 6 * s))
                / (1 + 0.5 * s)
                * 1.2
                * (1 - (q - 0.08) * 1.5 * s)
                / (1 + q * 1.5 * s / 2)
            ),
        ),
        (
            "IEEEST",
            dict.fromkeys(("A3", "A4"), 0)
            | {"A1": 1, "A2": 0.02, "A5": 0.7, "A6": 0.1}
            | dict.fromkeys(("T1", "T2", "T3", "T4", "T5", "T6", "KS"), 1),
            "vsout",
            lambda s, q: (1 + 0.7 * s + 0.1 * s**2) / (1 + s + 0.02 * s**2) * s / (1 + s),
        ),
    ],
)
def test_repaired_controllers_have_their_textbook_response(tmp_path, model, values, output, expected):
    hydro = {"TGOV1": [], "HYGOV": [values | {"syn": "G1"}]}
    system = started(wam.load_case(two_area(tmp_path, **(hydro if model == "HYGOV" else {model: values}))))
    dae, device, s = system.dae, system.models[model], 2j
    pencil = jacobian(system).toarray() - s * np.diag([*dae.Tf, *np.zeros(dae.m)])
    speed = system.GENROU.omega.a[0]
    response = np.linalg.solve(pencil, np.eye(len(pencil))[speed])
    gain = response[dae.n + getattr(device, output).a[0]] / response[speed]
    assert gain == pytest.approx(expected(s, system.GENROU.tm0.v[0] / 9 / 1.2 + 0.08), rel=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "ieee14/ieee14_esac1a.xlsx",
        "ieee14/ieee14_esdc1a.xlsx",
        "ieee14/ieee14_solar.xlsx",
        "ieee39/ieee39_full.xlsx",
        "wecc/wecc_gencls.xlsx",
    ],
)
def test_shipped_cases_are_trusted(name):
    assert wam.load_case(SHIPPED / name).problems == ()


def test_the_linearisation_includes_the_loops_that_run_through_services():
    system = started(wam.load_case(SHIPPED / "ieee14/ieee14_solar.xlsx"))
    dae, models = system.dae, system.exist.pflow_tds
    matrix, at_rest = jacobian(system), dae.xy.copy()

    def equations(point):
        dae.x[:], dae.y[:] = point[: dae.n], point[dae.n :]
        system.vars_to_models()
        dae.clear_fg()
        for update in (system.s_update_var, system.f_update, system.g_update):
            update(models)
        system.fg_to_dae()
        return dae.fg.copy()

    move = 1e-6 * np.random.default_rng(0).standard_normal(len(at_rest))
    move[dae.n + system.REECA1.VDL1_y.a] = 0  # It equals Imax, so their minimum has a corner here.
    assert matrix @ move == pytest.approx(
        (equations(at_rest + move) - equations(at_rest - move)) / 2, abs=1e-9
    )


def test_npcc_grows_slowly():
    case = wam.load_case(SHIPPED / "npcc/npcc.raw", dyr=SHIPPED / "npcc/npcc_full.dyr")
    assert case.spectrum.growth.rate == pytest.approx(0.011, abs=5e-4)
    assert [problem.problem for problem in case.problems] == ["unstable"]


def test_own_events_are_off_and_the_load_model_is_recorded():
    case = wam.load_case(SHIPPED / "kundur/kundur_full.xlsx", load_model="current,impedance")
    assert any("own timed events" in note for note in case.notes)
    assert case.load_model == "P constant current, Q constant impedance"
    system = started(case)
    assert (system.Toggle.n, system.PQ.config.p2i, system.PQ.config.p2z) == (0, 1, 0)


def test_no_setting_is_read_from_the_folder_and_no_file_is_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("andes.rc").write_text("[System]\nmva = 1000\n")
    case = validate_case("case", (two_area(tmp_path),), None, None, None, silent, {})
    assert case.transfer_mw == pytest.approx(400.3, abs=0.1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["andes.rc", "case.json"]


def test_a_kept_case_is_the_same_and_a_damaged_or_outdated_one_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    path = two_area(tmp_path, IEEEST=[], TGOV1=[])
    first = wam.load_case(path)
    assert wam.load_case(path) == first
    (entry,) = (tmp_path / "cases").iterdir()
    whole = entry.read_text()
    for damaged in (whole[:100], whole.replace("400.", "401.")):
        entry.write_text(damaged)
        assert wam.load_case(path) == first
    assert wam.load_case(two_area(tmp_path)).stable != first.stable


def test_a_warm_load_imports_nothing_heavy():
    wam.load_case("kundur")
    code = "import sys, wam; wam.load_case('kundur'); print({'andes', 'scipy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_own_events_are_offered_as_options(tmp_path, cli):
    tables = json.loads(case_file("kundur").read_text())
    tie = [line["idx"] for line in tables["Line"] if {line["bus1"], line["bus2"]} == {7, 8}][1]
    toggles = [
        ("Line", tie, 1.1),
        ("Line", tie, 2),
        ("SynGen", "G2", 2.5),
        ("PQ", tables["PQ"][0]["idx"], 2.5),
    ]
    path = two_area(
        tmp_path,
        Toggle=[{"idx": n, "model": model, "dev": dev, "t": t} for n, (model, dev, t) in enumerate(toggles)],
        Fault=[{"idx": "F", "bus": 8, "tf": 1, "tc": 1.1, "xf": 0.01}, {"u": 0, "bus": 7, "tf": 1, "tc": 2}],
    )
    options = "--fault 8@1+0.1 --fault-reactance 0.01 --trip 7-8:2@1.1 --trip G2@2.5 --load-step 7@2.5-967MW"
    assert wam.load_case(path).notes[0].endswith(f"give {options}. No option does the same as Toggle 1.")
    run = ["--duration", 2.7, "--amplitude", 0, "--load-model", "impedance", "-o", tmp_path / "a.csv"]
    assert cli("simulate", path, *run, *options.split()).code == 0


def test_a_dyr_files_own_event_is_offered_as_an_option():
    case = wam.load_case(SHIPPED / "kundur/kundur.raw", dyr=SHIPPED / "kundur/kundur_full.dyr")
    assert any(note.endswith("give --trip 8-9:1@2.") for note in case.notes)


def test_what_is_on_a_bus_with_no_branch_is_switched_off():
    case = wam.load_case(SHIPPED / "ieee14/ieee14_island.xlsx")
    assert case.trusted
    assert case.machines == ("1_1", "2_1", "3_1", "6_1")
    assert not {8, 14} & {*case.buses, *(load.bus for load in case.loads)}
    reported = {device for finding in case.findings for device in finding.devices}
    assert {"8", "14", "PQ PQ_11", "GENROU GENROU_5", "ESST3A ESST3A_5"} <= reported
    assert 0 < case.power_flow.generation_mw - case.power_flow.load_mw < 5


def test_a_case_with_no_branch_is_refused(tmp_path):
    with pytest.raises(wam.WamError, match="no branch is in service"):
        wam.load_case(two_area(tmp_path, Line={"u": 0}))


def test_a_misspelt_bundled_case_is_suggested():
    with pytest.raises(wam.WamError, match="Did you mean 'kundur'"):
        wam.load_case("kundr")


@pytest.mark.parametrize("given", ["setting", "meter", "machines"])
def test_a_stabiliser_reads_the_true_frequency_at_50_hz(tmp_path, given):
    tables = {"GENROU": {"fn": 50}, "IEEEST": {"MODE": 2, "KS": 1}}
    if given != "machines":
        settings = json.loads(case_file("kundur").read_text())["_config"]
        tables["_config"] = [*settings, {"section": "System", "key": "freq", "value": 50}]
    if given == "meter":
        tables["BusFreq"] = [{"idx": "F", "bus": 1, "fn": 60}]
    case = wam.load_case(two_area(tmp_path, **tables))
    assert started(case).BusFreq.iwn.v == pytest.approx([1 / (100 * np.pi)] * 4)
    settings = {"amplitude": 0, "load_steps": "7@1+100MW", "record": "speed,frequency"}
    settled = wam.simulate(case, duration=300, **settings).to_pandas().iloc[-1]
    assert settled.f_1 - 50 == pytest.approx(50 * settled.dw_G1, rel=1e-3)


def edited_workbook(tmp_path, sheet, column, change):
    book = openpyxl.load_workbook(SHIPPED / "kundur/kundur_full.xlsx")
    cells = next(cells for cells in book[sheet].columns if cells[0].value == column)
    cells[1].value = change(cells[1].value)
    book.save(tmp_path / "case.xlsx")
    return tmp_path / "case.xlsx"


def test_an_empty_cell_is_not_silently_given_a_default(tmp_path):
    case = wam.load_case(edited_workbook(tmp_path, "GENROU", "M", lambda _: None))
    with pytest.raises(wam.WamError, match="GENROU has no value for M, which becomes 6: 1"):
        case.require_trust()


def test_a_bus_number_stored_as_text_is_the_same_bus(tmp_path):
    case = wam.load_case(edited_workbook(tmp_path, "Bus", "idx", str))
    assert case.hash == wam.load_case(SHIPPED / "kundur/kundur_full.xlsx").hash


@pytest.mark.parametrize(
    ("rows", "trusted"),
    [
        ([["About this case"], ["Saved for the summer peak."], ["Revision", 3]], True),
        ([["Bus", "K"], [1, 20]], False),
        ([["New exciters"], ["idx", "syn", "K"], [1, 1, 20]], False),
    ],
)
def test_a_sheet_of_notes_is_no_dropped_model_but_one_of_devices_is(tmp_path, rows, trusted):
    book = openpyxl.load_workbook(SHIPPED / "kundur/kundur_full.xlsx")
    sheet = book.create_sheet("Read me", 0)
    for row in rows:
        sheet.append(row)
    book.save(tmp_path / "case.xlsx")
    case = wam.load_case(tmp_path / "case.xlsx")
    assert case.trusted == trusted
    assert any("Read me" in finding.text for finding in case.findings)
