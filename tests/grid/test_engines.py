import json
import os
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import wam
from wam.grid import cache
from wam.grid.simulation import engines
from wam.grid.simulation.engines import Control, Measure, compiled
from wam.grid.simulation.engines.compiled import engine as compiled_engine
from wam.grid.simulation.engines.compiled import functions, trapezoid
from wam.grid.simulation.engines.compiled.engine import CompiledEngine
from wam.grid.simulation.engines.compiled.equations import Equations
from wam.grid.simulation.engines.compiled.expressions import per_device
from wam.grid.simulation.engines.compiled.limiters import prevent_windup
from wam.grid.simulation.engines.compiled.program import build_program
from wam.grid.simulation.engines.compiled.reduction import reduce_equations
from wam.grid.simulation.engines.compiled.sparse_lu import Factoriser
from wam.grid.simulation.engines.compiled.terminals import connect


def shipped(name):
    return wam.load_case(str(files("andes") / "cases" / name))


def difference(ours, theirs, prefix):
    names = [name for name in theirs.names if name.startswith(prefix)]
    got, wanted = (record.take(names) - record.take(names)[0] for record in (ours, theirs))
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize(
    "name",
    [
        "ieee14/ieee14_esst1a.xlsx",
        "ieee14/ieee14_wt3.xlsx",
        "ieee14/ieee14_pvd1.xlsx",
        "ieee14/ieee14_fload.json",
        "kundur/kundur_coi.xlsx",
        "ieee39/ieee39_full.xlsx",
    ],
)
def test_away_from_limits_the_engines_agree(name):
    case = shipped(name)
    bus = max(case.loads, key=lambda load: load.mw).bus
    settings = {"duration": 2, "amplitude": 0.002, "load_steps": f"{bus}@0.5+1%", "allow": "unstable"}
    ours, theirs = (
        wam.simulate(case, record=["speed", "voltage"], engine=engine, **settings)
        for engine in (None, "andes")
    )
    assert (ours.origin["engine"], theirs.origin["engine"]) == ("compiled", "andes")
    assert max(difference(ours, theirs, "dw_"), difference(ours, theirs, "v_")) < 1e-4


@pytest.mark.parametrize(
    ("name", "bus"),
    [("kundur/kundur_full.xlsx", 8), ("kundur/kundur_esdc2a.xlsx", 8), ("ieee14/ieee14_solar.xlsx", 4)],
    ids=["fixed limits", "moving limits", "rate limits"],
)
def test_on_limits_they_agree_within_the_steps_own_error(name, bus):
    settings = {"duration": 1.5, "faults": f"{bus}@0.2+0.08", "fault_reactance": 0.02, "allow": "unstable"}
    case = shipped(name)
    ours, theirs, finer = (
        wam.simulate(case, engine=engine, step=step, **settings)
        for engine, step in (("compiled", 0.01), ("andes", 0.01), ("compiled", 0.0025))
    )
    assert difference(ours, theirs, "dw_") < difference(ours, finer, "dw_")


def test_what_the_compiled_engine_lacks_goes_to_andes_with_the_reason():
    case = shipped("ieee14/ieee14_shuntsw.xlsx")
    origin = wam.simulate(case, duration=0.3, allow="unstable").origin
    assert origin["engine"] == "andes"
    assert "ShuntSw" in origin["engine_reason"]
    with pytest.raises(wam.WamError, match="lacks the shunt switching of ShuntSw"):
        wam.simulate(case, duration=0.3, allow="unstable", engine="compiled")


@pytest.mark.parametrize(
    "name",
    [
        "kundur/kundur_coi.xlsx",
        "kundur/kundur_esdc2a.xlsx",
        "ieee14/ieee14_solar.xlsx",
        "ieee14/ieee14_wt3.xlsx",
        "ieee14/ieee14_fload.json",
        "ieee39/ieee39_full.xlsx",
    ],
)
def test_loops_agree_with_straight_line_code(name, monkeypatch):
    case = shipped(name)
    bus = max(case.loads, key=lambda load: load.mw).bus
    settings = {"duration": 2, "amplitude": 0.002, "faults": f"{bus}@0.5+0.05", "fault_reactance": 0.1}
    settings |= {"load_steps": f"{bus}@1+5%", "record": ["speed", "voltage", "flow"], "allow": "unstable"}
    straight = wam.simulate(case, engine="compiled", **settings)
    finer = wam.simulate(case, engine="compiled", step=0.005, **settings)
    monkeypatch.setattr(compiled, "MOST_BUSES_IN_STRAIGHT_LINE", 0)
    looped = wam.simulate(case, engine="compiled", **settings)
    for prefix in ("dw_", "v_", "p_"):  # A limiter may act a step sooner in one than in the other.
        assert difference(looped, straight, prefix) < difference(finer, straight, prefix) / 4


@pytest.mark.parametrize("in_lanes", [False, True], ids=["straight line", "loops"])
def test_one_program_serves_every_site_and_agrees_with_andes(in_lanes, monkeypatch):
    case = wam.load_case("kundur", transfer=200)
    monkeypatch.setattr(compiled, "MOST_BUSES_IN_STRAIGHT_LINE", 0 if in_lanes else 100)
    settings = {"duration": 0.8, "amplitude": 0, "fault_reactance": 5, "record": ["speed", "flow"]}
    first = {"faults": "8@0.1+0.05", "load_steps": "7@0.2+2%", "trips": ["7-8:1@0.3", "G2@0.69"]}
    other = {"faults": "6@0.1+0.05", "load_steps": "9@0.2+2%", "trips": ["8-9:2@0.68", "G4@0.69"]}
    wam.simulate(case, **settings, **first)
    settings |= {"fault_resistance": 2} | ({"record": ["speed", "power", "flow:6-7"]} if in_lanes else {})
    theirs = wam.simulate(case, engine="andes", **settings, **other)
    monkeypatch.setattr(engines, "Wiring", None)  # Without it, nothing can be compiled.
    ours = wam.simulate(case, **settings, **other)
    # The trips drive the exciters to their limits, where the engines differ by the step's own error.
    assert max(difference(ours, theirs, "dw_"), difference(ours, theirs, "p_")) < 0.02


@pytest.mark.parametrize(
    "fault",
    [
        {"faults": "4@0.1+0.08"},
        {"faults": ["16@0.1+0.05", "3@0.1+0.05"], "fault_resistance": 0.01, "trips": "3-4@0.15"},
    ],
)
def test_a_leap_lands_where_the_stages_of_a_fault_do(fault, monkeypatch):
    case = shipped("ieee39/ieee39_full.xlsx")
    settings = {
        "duration": 0.3,
        "rate": 100,
        "amplitude": 0,
        "record": ["voltage", "phase"],
        "allow": "unstable",
    }
    monkeypatch.setattr(compiled_engine, "_LEAST_LEAPING", np.inf)
    staged = wam.simulate(case, **settings, **fault)
    monkeypatch.setattr(compiled_engine, "_LEAST_LEAPING", 0)
    landed, leap = [], compiled_engine.leap
    monkeypatch.setattr(compiled_engine, "leap", lambda *state: landed.append(leap(*state)) or landed[-1])
    leapt = wam.simulate(case, **settings, **fault)
    assert landed
    assert all(landed)
    assert max(difference(leapt, staged, "v_"), difference(leapt, staged, "theta_")) < 1e-4
    # A leap that fails leaves no trace.
    monkeypatch.setattr(compiled_engine, "leap", lambda *state: leap(*state) and False)
    assert difference(wam.simulate(case, **settings, **fault), staged, "v_") < 1e-8


@pytest.mark.parametrize("least_leaping", [0, np.inf], ids=["at once", "when a stage fails"])
def test_a_fault_behind_a_series_capacitor_gives_the_thevenin_voltage(least_leaping, tmp_path, monkeypatch):
    monkeypatch.setattr(compiled_engine, "_LEAST_LEAPING", least_leaping)
    records = json.loads((files("wam._grid_models") / "kundur.json").read_text())
    line = next(line for line in records["Line"] if (line["bus1"], line["bus2"]) == (7, 8))
    records["Bus"].append(records["Bus"][6] | {"idx": 12, "name": "capacitor"})
    records["Line"].append(line | {"idx": "capacitor", "bus2": 12, "r": 0, "x": -0.08, "b": 0})
    line |= {"bus1": 12, "x": line["x"] + 0.08}
    (tmp_path / "case.json").write_text(json.dumps(records))
    case = wam.load_case(tmp_path / "case.json")

    def before_and_in_fault(reactance):
        settings = {"duration": 0.3, "amplitude": 0, "record": "voltage,phase:12", "allow": "unstable"}
        record = wam.simulate(case, faults="12@0.0999+0.02", fault_reactance=reactance, **settings)
        size, degrees = record.take(["v_12", "theta_12"]).T
        assert size[2] > 0.9
        return (size * np.exp(1j * np.radians(degrees)))[:2]

    before, mild = before_and_in_fault(2.0)
    thevenin = 2j * (before / mild - 1)
    assert thevenin.imag < -0.02
    # The machines are not quite linear, since they saturate and are salient.
    assert before_and_in_fault(0.001)[1] == pytest.approx(before * 0.001j / (0.001j + thevenin), rel=0.03)


def test_on_a_large_case_with_many_models_the_engines_agree(public_data):
    folder = public_data / "census/wecc240_v34"
    case = wam.load_case(folder / "case.raw", dyr=folder / "case.dyr")
    settings = {"duration": 0.6, "rate": 20, "amplitude": 0.002, "record": ["speed", "voltage", "power"]}
    settings |= {
        "faults": "3802@0.1+0.05",
        "fault_reactance": 0.2,
        "trips": "2030_E@0.3",
        "allow": "unstable",
    }
    ours, theirs = (wam.simulate(case, engine=engine, **settings) for engine in ("compiled", "andes"))
    assert max(difference(ours, theirs, prefix) for prefix in ("dw_", "v_", "pe_")) < 1e-4


def engine_for(equations, slots, step=0.01):
    """An engine whose controls are added to these inputs, and which returns every lane of every measure."""
    reduce_equations(equations)
    program = build_program(equations)
    readings = list(range(len(program.measures)))
    directory = {
        "vref": json.dumps([slots, [[[at], 1] for at in slots]]),
        "field 0": json.dumps([readings, [[number, 1, 0] for number in readings]]),
    }
    controls, measures = [Control("vref", at) for at in slots], [Measure("field", n) for n in readings]
    return CompiledEngine(program, connect(program, directory, controls, measures), step, "")


def mixture(f, x, y):
    wave = x * y * (2 * f["cos"](30 * x - y) - f["sin"](30 * x - y)) + f["sin"](f["cos"](1000 * y))
    size = f["abs"](x * f["exp"](1j * y) / (1 + 2j) - 3j) + (2 + x**2) ** -0.5 + (1 + y**2) ** 0.3
    return wave + size + f["select"]([f["less"](x, y), True], [f["arctan2"](y, x), f["tan"](y / 4)])


@given(st.floats(-3, 3), st.floats(-3, 3), st.sampled_from([1, 3, 8, 13]))
def test_compiled_code_computes_what_numpy_does(x, y, width):
    equations = Equations([width])
    state = equations.variable(equations.add_variable(0.0, mass=1.0))
    equations.rows[0] = -state
    slots = [equations.add_input(0.0), equations.add_input(0.0)]
    shift = np.arange(width) / 8
    given = (equations.given(slots[0]) + per_device(shift), equations.given(slots[1]))
    equations.measures = [(0, mixture(functions.NAMESPACE, *given) + state)]
    x, y = x + 0.0, y + 0.0  # No negative zero, which is no change of a control.
    engine = engine_for(equations, [first + lane for first in slots for lane in range(width)])
    got = engine.advance(np.zeros(1), np.repeat([[x, y]], width, axis=1))
    assert got[0] == pytest.approx([mixture(vars(np), x + one, y) for one in shift], abs=1e-10)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("exp", [-np.inf, -800, -700, -20.3, -1e-9, 0, 0.34, 0.35, 1, 55.5, 700, 800, np.inf, np.nan]),
        ("log", [-1, 0, 1e-300, 1e-5, 0.7, 0.71, 1 - 1e-9, 1, 1.41, 1.42, 3e200, np.inf, np.nan]),
    ],
)
def test_vector_functions_hold_over_the_whole_range(name, values):
    equations = Equations([len(values)])
    equations.rows[0] = -equations.variable(equations.add_variable(0.0, mass=1.0))
    argument = equations.given(equations.add_input(per_device(np.array(values))))
    equations.measures = [(0, functions.NAMESPACE[name](argument) + equations.variable(0))]
    got = engine_for(equations, []).advance(np.zeros(1), np.zeros((1, 0)))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(got[0], getattr(np, name)(values), rtol=2e-15)


def test_a_limited_lag_follows_its_exact_solution_on_and_off_the_limit():
    equations = Equations()
    state, slot = equations.add_variable(0.0, mass=0.5), equations.add_input(0.0)
    equations.rows[state] = equations.given(slot) - equations.variable(state)
    prevent_windup(equations, state, -1.0, 1.0)
    equations.measures = [(0, equations.variable(state))]
    inputs = np.repeat([[2.0], [0.0]], 10, axis=0)
    got = engine_for(equations, [slot], 0.001).advance(np.full(20, 0.1), inputs)[:, 0]
    decay = np.exp(-np.arange(1, 11) * 0.1 / 0.5)
    assert got == pytest.approx([*np.minimum(2 * (1 - decay), 1), *decay], abs=1e-6)


@given(st.integers(0, 10**6))
def test_the_factors_solve_a_sparse_system(seed):
    random = np.random.default_rng(seed)
    dense = random.normal(size=(12, 12)) * (random.random((12, 12)) < 0.2) + 4 * np.eye(12)
    matrix = scipy.sparse.csc_array(dense[random.permutation(12)] if seed % 2 else dense)
    factoriser = Factoriser(matrix.indices, matrix.indptr)
    # Pivots that were chosen for other values serve again, unless they have become too small.
    assert factoriser.factorise(random.normal(size=matrix.nnz) * 10.0 ** random.integers(-3, 3, matrix.nnz))
    factors = factoriser.factorise(matrix.data)
    wanted = random.normal(size=12)
    residual = matrix @ wanted
    for target, source, weight in zip(factors.targets, factors.sources, factors.weights, strict=True):
        residual[target] -= weight * residual[source]
    pivoted = residual[factors.pivots] if len(factors.pivots) else residual
    assert factors.scales * pivoted == pytest.approx(wanted, abs=1e-6)


def test_a_pivot_that_vanishes_is_replaced_and_a_singular_matrix_has_no_factors():
    factoriser = Factoriser(np.array([0, 1, 0, 1]), np.array([0, 2, 4]))
    assert not len(factoriser.factorise(np.array([2.0, 1, 1, 2])).pivots)
    assert len(factoriser.factorise(np.array([0.0, 1, 1, 0])).pivots)
    assert factoriser.factorise(np.ones(4)) is None


def test_a_kept_program_gives_the_same_record_and_is_made_again_when_damaged_or_outdated(
    tmp_path, monkeypatch
):
    case = wam.load_case("kundur")
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    first = wam.simulate(case, duration=5).values
    (entry,) = (tmp_path / "programs").iterdir()
    whole = entry.read_bytes()
    for content in (whole, whole[:500], whole[:2000] + bytes(100) + whole[2100:]):
        entry.write_bytes(content)
        assert np.array_equal(wam.simulate(case, duration=5).values, first)
    monkeypatch.setattr(cache, "_code_digest", lambda: "a later release")
    wam.simulate(case, duration=5)
    assert len(list(entry.parent.iterdir())) == 2


def test_records_that_are_edited_in_place_get_a_new_program():
    case = wam.load_case("kundur")
    first = wam.simulate(case, duration=2)
    case.records["GENROU"][0]["M"] *= 2
    second = wam.simulate(case, duration=2)
    assert first.origin["case_hash"] != second.origin["case_hash"]
    assert difference(second, first, "dw_") > 0.01


def test_two_first_runs_at_once_share_a_cache_and_write_nothing_into_the_install(tmp_path):
    install = Path(trapezoid.__file__).parents[4]
    before = set(install.rglob("*.nb?"))
    wam.load_case("kundur")
    for folder in cache.cache_folder().glob("andes-*"):  # Generating ANDES's code again is slow.
        shutil.copytree(folder, tmp_path / "cache" / folder.name)
    environment = os.environ | {"WAM_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "wam", "simulate", "kundur", "--duration", "5", "-o"]
    runs = [subprocess.Popen([*command, tmp_path / name], env=environment) for name in ("a.csv", "b.csv")]
    assert [run.wait() for run in runs] == [0, 0]
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert json.loads((tmp_path / "a.csv.json").read_text())["origin"]["engine"] == "compiled"
    assert list((tmp_path / "cache").rglob("*.nbi"))
    assert set(install.rglob("*.nb?")) == before


def test_machine_code_that_the_collector_frees_does_not_crash_the_process():
    script = """
import gc
from wam.grid.simulation.engines.compiled.machine_code import LoadedFunction, compile_assembly
code = compile_assembly("define void @evaluate() { ret void }")
for _ in range(50):
    cycle = [LoadedFunction(code)]
    cycle.append(cycle)
    del cycle
    gc.collect()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
