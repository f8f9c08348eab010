"""The guards against ANDES's traps, and the store of checked cases."""

import json
import subprocess
import sys
from pathlib import Path

import andes
import numpy as np
import pytest

import wam
from wam.grid import cache, small_signal
from wam.grid.andes_system import build_system, initialise, quiet_andes
from wam.grid.checking import check_case
from wam.grid.operating_point import solve_power_flow
from wam.grid.records import case_file
from wam.progress import silent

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
    monkeypatch.setattr(small_signal, "MOST_DENSE_STATES", 0)
    part = check_case("case", (path,), None, None, None, silent).spectrum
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
    pencil = small_signal.jacobian(system).toarray() - s * np.diag([*dae.Tf, *np.zeros(dae.m)])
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
    matrix, at_rest = small_signal.jacobian(system), dae.xy.copy()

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
    case = check_case("case", (two_area(tmp_path),), None, None, None, silent)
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
