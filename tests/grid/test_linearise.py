"""A case's linear model has its eigenvalues, and answers small inputs as the nonlinear simulation does."""

import copy
import doctest
import pickle
import sys
from dataclasses import replace
from pathlib import Path

import andes
import control
import numpy as np
import pytest
import scipy.signal
import scipy.sparse

import wam
from wam.core.descriptor import Descriptor
from wam.grid.simulation.channels import QUANTITIES
from wam.plot.style import save_figure

CENSUS = (
    "brazil7", "pes_two_area", "australia14", "nets68", "savnw", "hawaii40", "saudi", "activsg500", "ieee9_v23",
    "wecc179_v30", "wecc240_v34",
)  # fmt: skip


@pytest.fixture
def load(request):
    def named(name):
        if name == "kundur":
            return wam.load_case(name)
        if "/" in name:
            return wam.load_case(Path(andes.__file__).parent / "cases" / name)
        folder = request.getfixturevalue("public_data") / "census" / name
        return wam.load_case(folder / "case.raw", dyr=folder / "case.dyr")

    return named


@pytest.fixture(scope="module")
def kundur():
    return wam.load_case("kundur")


def eigenvalue(mode):
    return 2 * np.pi * mode.frequency_hz * (1j - mode.damping_ratio / np.sqrt(1 - mode.damping_ratio**2))


@pytest.mark.parametrize("name", ["kundur", "ieee39/ieee39_full.xlsx", "wecc/wecc_full.xlsx", *CENSUS])
def test_the_state_matrix_has_the_cases_modes(load, name):
    case = load(name)
    model = case.linearise()
    values = np.linalg.eigvals(model.A)
    assert max(np.abs(values - eigenvalue(mode)).min() for mode in case.modes) < 1e-7
    assert values.real.max() < 1e-4
    assert len(set(model.states)) == len(values)
    direct = model.C @ np.linalg.solve(4j * np.eye(len(values)) - model.A, model.B) + model.D
    assert np.abs(model.frequency_response(2 / np.pi) - direct).max() < 1e-7 * np.abs(direct).max()


def test_a_large_case_is_sparse_and_has_its_modes(load):
    case = load("activsg2000")
    model, mode = case.linearise(), min(case.modes, key=lambda mode: mode.damping_ratio)
    assert all(map(scipy.sparse.issparse, (model.A, model.B, model.C, model.D)))
    assert model.A.nnz < 0.1 * len(model.states) ** 2
    shifted = model.A - (eigenvalue(mode) + 1e-6) * scipy.sparse.eye_array(len(model.states))
    solve = scipy.sparse.linalg.splu(shifted.tocsc()).solve
    vector = solve(solve(np.ones(len(model.states), dtype=complex)))
    assert np.linalg.norm(model.A @ vector - eigenvalue(mode) * vector) < 1e-5 * np.linalg.norm(vector)


def assert_follows(model, run, drive, order_zero):
    """Every channel is within 2% of the largest swing of its kind."""
    _, linear, _ = scipy.signal.lsim(
        (model.A, model.B, model.C, model.D), drive, run.time, interp=not order_zero
    )
    simulated = run.take(model.outputs)
    simulated = simulated - simulated[0]
    # A sample at the instant of a step may be from either side of it.
    errors = np.abs(simulated - linear)[np.abs(run.time - 0.5) > 1e-6]
    kinds = np.array([name.partition("_")[0] for name in model.outputs])
    for kind in set(kinds):
        assert errors[:, kinds == kind].max() <= 0.02 * np.abs(simulated[:, kinds == kind]).max() + 1e-9, kind


@pytest.mark.parametrize("name", ["kundur", "ieee39/ieee39_full.xlsx", "savnw"])
@pytest.mark.parametrize("kind", ["vref step", "load step", "governor", "exciter", "load"])
def test_every_output_follows_a_small_simulation(load, name, kind):
    case = load(name)
    unit = next(unit.name for unit in case.units if unit.exciter is not None)
    bus = max(case.loads, key=lambda load: load.mw).bus
    source, size, event = {
        "vref step": (f"dvref_{unit}", 2e-4, {"vref_steps": f"{unit}@0.5+0.0002"}),
        "load step": (f"dload_{bus}", 0.05, {"load_steps": f"{bus}@0.5+0.05MW"}),
        "governor": (f"dpm_{unit}", 0.05, {"forced": f"governor:{unit}@0.5,0.7Hz,0.05MW"}),
        "exciter": (f"dvref_{unit}", 2e-4, {"forced": f"exciter:{unit}@0.5,0.7Hz,0.0002pu"}),
        "load": (f"dload_{bus}", 0.05, {"forced": f"load:{bus}@0.5,0.7Hz,0.05MW"}),
    }[kind]
    run = wam.simulate(case, amplitude=0, duration=5, rate=100, step=0.002, record=QUANTITIES, **event)
    model, stepped = case.linearise(source, "*"), "step" in kind
    recorded = {c.name: c.unit for c in run.channels if not c.name.startswith("dvref")}
    assert {name: model.units[name] for name in model.outputs} == recorded
    shape = 1 if stepped else np.sin(2 * np.pi * 0.7 * (run.time - 0.5))
    assert_follows(model, run, size * shape * (run.time > 0.499), stepped)


@pytest.mark.parametrize("name", ["ieee14/ieee14_solar.xlsx", "hawaii40"])
def test_converters_follow_too_and_a_governor_on_its_lower_limit_is_held(load, name):
    case = load(name)
    bus = max(case.loads, key=lambda load: load.mw).bus
    run = wam.simulate(
        case, amplitude=0, duration=3, rate=100, step=0.002, record=QUANTITIES, load_steps=f"{bus}@0.5-0.05MW"
    )
    assert_follows(case.linearise(f"dload_{bus}", "*"), run, -0.05 * (run.time > 0.499), True)


def test_the_default_is_from_each_vref_to_each_speed(kundur):
    model = kundur.linearise()
    assert model.inputs == ("dvref_G1", "dvref_G2", "dvref_G3", "dvref_G4")
    assert model.outputs == ("dw_G1", "dw_G2", "dw_G3", "dw_G4")
    assert model.C[2, model.states.index("omega GENROU G3")] == pytest.approx(1)
    assert not model.D.any()


def test_names_and_patterns_keep_their_order_and_give_one_end_of_a_line(kundur):
    model = kundur.linearise(["DLOAD_9", "dpm_G1", "dload_?"], ["p_8-*", "p_7-8:1"])
    assert model.inputs == ("dload_9", "dpm_G1", "dload_7")
    assert model.outputs == ("p_8-9:1", "p_8-9:2", "p_8-7:1", "p_8-7:2", "p_7-8:1")
    assert model.D[2, 0] == pytest.approx(-model.D[4, 0], rel=0.1)
    assert len(kundur.linearise(outputs="p_*").outputs) == len(kundur.branches)


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        ({"inputs": "vref_G2"}, "inputs: nothing is named 'vref_G2'. Did you mean 'dvref_G2'"),
        ({"inputs": "dload_8"}, "Did you mean 'dload_"),
        ({"outputs": "p_7-8"}, "Did you mean 'p_7-8:"),
        ({"outputs": ["speed"]}, r"Choose from: dw_\*, delta_\*"),
        ({"outputs": [7]}, "outputs: must be text"),
        ({"inputs": 7}, "inputs: must be a list"),
    ],
)
def test_a_bad_name_gets_a_suggestion(kundur, chosen, words):
    with pytest.raises(wam.SettingError, match=words):
        kundur.linearise(**chosen)


def test_an_unstable_case_with_no_exciter_has_a_model_with_no_input(load):
    model = load("ieee145_v23").linearise()
    assert model.B.shape == (100, 0)
    assert np.linalg.eigvals(model.A).real.max() > 1
    assert set(model.to_pandas()["matrix"]) == {"A", "C"}
    with pytest.raises(wam.CaseError, match="needs an input"):
        model.plot()


def test_another_problem_must_be_allowed(kundur):
    finding = wam.grid.Finding("dropped", "A model was dropped.", problem="dropped-models")
    case = replace(kundur, findings=(finding,))
    with pytest.raises(wam.CaseError, match="A model was dropped"):
        case.linearise()
    assert case.linearise(allow="dropped-models").states


def test_singular_algebraic_equations_are_refused(kundur, monkeypatch):
    reduce = Descriptor.state_space
    monkeypatch.setattr(Descriptor, "state_space", lambda d: reduce(replace(d, jacobian=0 * d.jacobian)))
    with pytest.raises(wam.CaseError, match="no state-space form"):
        kundur.linearise()


def test_python_control_gets_the_same_model(kundur, monkeypatch):
    model = kundur.linearise("dpm_*", ["dw_G1", "p_7-8:1"])
    system = model.to_control()
    assert isinstance(system, control.StateSpace)
    assert (system.state_labels, system.output_labels) == (list(model.states), list(model.outputs))
    np.testing.assert_allclose(system(2j * np.pi), model.frequency_response(1), rtol=1e-7)
    assert replace(model, outputs=("a.b", "c")).to_control().output_labels == ["a_b", "c"]
    monkeypatch.setitem(sys.modules, "control", None)
    with pytest.raises(wam.WamError, match=r"pip install \"\.\[control\]\""):
        model.to_control()


def test_a_model_is_a_result_like_the_others(kundur, tmp_path):
    model = kundur.linearise(outputs=["dw_*", "v_*"])
    table = model.to_pandas().set_index(["matrix", "row", "column"])["value"]
    assert table["A", "delta GENROU G1", "omega GENROU G1"] == pytest.approx(120 * np.pi)
    assert len(table) == sum(map(np.count_nonzero, (model.A, model.B, model.C, model.D)))
    assert "<table" in model._repr_html_()
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert twin.to_pandas().equals(model.to_pandas())
        np.testing.assert_array_equal(twin.frequency_response([1, 2]), model.frequency_response([1, 2]))
    figure = model.plot("dvref_G3")
    assert figure.axes[0].get_title("left") == "Response to dvref_G3, in the 6 largest of 15 outputs"
    save_figure(figure, tmp_path / "bode.png")
    with pytest.raises(wam.SettingError, match="above 0"):
        model.frequency_response(0)


def test_the_docstrings_example_runs():
    example = doctest.DocTestParser().get_doctest(wam.Case.linearise.__doc__, {}, "linearise", None, 0)
    assert not doctest.DocTestRunner().run(example).failed
