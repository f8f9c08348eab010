"""Participation factors, observability and residues, against finite differences."""

import json

import numpy as np
import pytest

import wam
from wam.core import pencil
from wam.core.progress import silent
from wam.grid.validation.validate import validate_case

NUDGE = 1e-5


def pole(mode):
    return 2 * np.pi * mode.frequency_hz * (1j - mode.damping_ratio / np.sqrt(1 - mode.damping_ratio**2))


def slope(a, change, mode):
    """How the mode's eigenvalue moves as this is added to A."""
    sides = (np.linalg.eigvals(a + sign * NUDGE * change) for sign in (1, -1))
    above, below = (values[np.abs(values - pole(mode)).argmin()] for values in sides)
    return (above - below) / (2 * NUDGE)


@pytest.fixture(scope="module", params=["kundur", "unstable", "savnw", "brazil7"])
def case(request):
    if request.param in ("kundur", "unstable"):
        overrides = ["pss.KS=-2"] * (request.param == "unstable")
        loaded = wam.load_case("kundur", overrides=overrides)
        assert loaded.stable == (not overrides)
        return loaded
    folder = request.getfixturevalue("public_data") / "census" / request.param
    return wam.load_case(folder / "case.raw", dyr=folder / "case.dyr")


def test_participation_is_the_sensitivity_to_a_state_s_own_feedback(case):
    model = case.linearise()
    for mode in case.modes[:3]:
        for state, factor in list(mode.state_participation.items())[:4]:
            own = np.diag([float(name == state) for name in model.states])
            assert factor == pytest.approx(slope(model.A, own, mode), rel=1e-4)
        speeds = {unit: model.C[model.outputs.index(f"dw_{unit}")] for unit in mode.participation}
        sizes = np.array([abs(slope(model.A, np.diag(row), mode)) for row in speeds.values()])
        assert list(mode.participation.values()) == pytest.approx(sizes / sizes.max(), abs=1e-4)


def test_a_residue_is_the_sensitivity_to_feedback_and_its_lead_only_damps(case):
    model = case.linearise()
    for mode in case.modes[:3]:
        for unit, residue in list(mode.residues.items())[:4]:
            b, c = model.B[:, model.inputs.index(f"dvref_{unit}")], model.C[model.outputs.index(f"dw_{unit}")]
            assert residue == pytest.approx(slope(model.A, np.outer(b, c), mode), rel=1e-3, abs=1e-7)
            lead = np.exp(1j * np.radians(mode.phase_lead(unit)))
            assert slope(model.A, lead * np.outer(b, c), mode) == pytest.approx(
                -abs(residue), rel=1e-3, abs=1e-7
            )


def test_observability_is_the_mode_s_swing_in_the_channels_that_swing_most(case):
    model = case.linearise(outputs=["dw_*", "f_*", "theta_*", "p_*"])
    values, vectors = np.linalg.eig(model.A)
    for mode in case.modes:
        swings = dict(
            zip(model.outputs, model.C @ vectors[:, np.abs(values - pole(mode)).argmin()], strict=True)
        )
        scale = swings[f"dw_{max(mode.shape, key=lambda unit: abs(mode.shape[unit]))}"]
        assert mode.observability == pytest.approx(
            {n: swings[n] / scale for n in mode.observability}, rel=1e-4, abs=1e-6
        )
        for best in mode.best_signals()[::2]:
            alike = [abs(swing) for name, swing in swings.items() if name[:2] == best[:2]]
            assert abs(swings[best]) == pytest.approx(max(alike))


def test_participation_foretells_the_effect_of_a_machine_s_damping():
    mode, more, less = (wam.load_case("kundur", overrides={"G1.D": 1 + d}).modes[0] for d in (0, 0.01, -0.01))
    factor = mode.state_participation["omega GENROU G1"]
    assert (pole(more) - pole(less)) / 0.02 == pytest.approx(-factor / (2 * 6.5), rel=1e-3)


def test_the_search_of_a_large_case_finds_the_same_causes(monkeypatch):
    whole = wam.load_case("kundur")
    monkeypatch.setattr(pencil, "MOST_DENSE_STATES", 10)
    searched = validate_case("kundur", whole.files, None, None, None, silent, {})
    assert not searched.spectrum.complete
    for ours, theirs in zip(searched.modes, whole.modes, strict=True):
        assert ours.residues == pytest.approx(theirs.residues, rel=1e-4)
        assert ours.participation == pytest.approx(theirs.participation, rel=1e-4)


def test_check_reports_the_causes(cli):
    mode, found = (
        wam.load_case("kundur").modes[0],
        json.loads(cli("check", "kundur", "--json").out)["modes"][0],
    )
    assert found["participation"] == mode.participation
    assert found["residues"]["G2"]["phase_lead_deg"] == mode.phase_lead("G2")
    assert "f_3 against f_1" in cli("check", "kundur").out
