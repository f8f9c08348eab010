"""The design's algebra, against finite differences, whole models and plain transfer functions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wam
from wam.control.candidates import GainLimits, present_stabiliser
from wam.control.compensator import SETTINGS, Limits, SearchSpace, encode, rounded, state_space
from wam.control.loops import PlantModes, close_loops, damping_ratios
from wam.control.objective import Criterion, DampingProblem
from wam.control.reduction import reduce_plant
from wam.core.plant import Compensator
from wam.grid.stabilisers.plant import stabiliser_plant
from wam.grid.stabilisers.settings import find_stabilisers

pytestmark = pytest.mark.xdist_group("tuning")
BAND = (0.1, 2.5)


@pytest.fixture(scope="module")
def opened():
    """The two-area system with its four stabilisers opened, and the problem of setting them."""
    case = wam.load_case("kundur")
    known = list(find_stabilisers(case).values())
    plant = stabiliser_plant(case, known)
    loops = [present_stabiliser([plant], e.unit, e.compensator, GainLimits(), e.unit) for e in known]
    criterion = Criterion.of(BAND, [PlantModes.of(stabiliser_plant(case)).values])
    problem = DampingProblem([reduce_plant(PlantModes.of(plant), loops)], loops, [0.0], criterion)
    return case, plant, loops, problem


def near_the_present(problem, seed):
    moves = np.random.default_rng(seed).normal(0, 0.3, len(problem.unchanged))
    return problem.space.admit(problem.unchanged + moves)


def test_closing_the_opened_loops_gives_back_the_modes_of_the_case(opened):
    case, plant, loops, problem = opened
    values = PlantModes.of(close_loops(plant, loops, problem.unchanged, 0)).values
    for mode in case.modes:
        nearest = values[np.argmin(abs(values.imag / (2 * np.pi) - mode.frequency_hz))]
        assert -nearest.real / abs(nearest) == pytest.approx(mode.damping_ratio, abs=1e-6)


def test_with_no_stabiliser_the_inter_area_mode_is_barely_damped(opened):
    values = PlantModes.of(opened[1]).values
    weakest = values[np.argmin(damping_ratios(values))]
    assert weakest.imag / (2 * np.pi) == pytest.approx(0.61, abs=0.02)  # Kundur, example 12.6
    assert abs(damping_ratios(values).min()) < 0.015


@pytest.mark.parametrize("seed", range(4))
def test_the_reduced_plant_gives_the_damping_of_the_whole(opened, seed):
    _, plant, loops, problem = opened
    settings = near_the_present(problem, seed)
    whole = PlantModes.of(close_loops(plant, loops, settings, 0)).values
    least = Criterion.of(BAND, [whole]).least_damping([whole])
    assert problem.least_damping(settings) == pytest.approx(least, abs=0.001)


@pytest.mark.parametrize("seed", range(3))
def test_the_slopes_are_those_of_finite_differences(opened, seed):
    problem = opened[3]
    settings = near_the_present(problem, seed)
    cost, slopes = problem.cost_and_slopes(settings)
    nudges = 1e-5 * np.eye(len(settings))
    differences = [(problem.cost(settings + each) - problem.cost(settings - each)) / 2e-5 for each in nudges]
    assert cost == pytest.approx(problem.cost(settings))
    assert slopes == pytest.approx(differences, abs=1e-3 * np.abs(differences).max())


def response(compensator, s):
    return compensator.gain * np.prod(
        [(1 + s * t1) / (1 + s * t2) for t1, t2 in compensator.lead_lags], axis=0
    )


def test_a_compensator_is_a_gain_and_two_lead_lags():
    compensator, s = Compensator(20, ((0.05, 0.02), (3, 5.4))), 3.8j
    a, b, c, d = state_space(encode([compensator]))
    assert (c @ np.linalg.solve(s * np.eye(len(a)) - a, b) + d).item() == pytest.approx(
        response(compensator, s)
    )


@given(st.lists(st.floats(-9, 9), min_size=15, max_size=15), st.floats(0.1, 100), st.floats(0.1, 400))
def test_any_settings_are_brought_within_the_limits_and_a_group_is_set_alike(settings, gain, peak):
    space = SearchSpace([Limits(gain, peak)] * 3, ["a", "b", "a"])
    assert len(settings) == 3 * SETTINGS
    first, second, third = rounded(space.admit(np.array(settings)), space)
    assert first == third
    for each in (first, second):
        assert 0 < each.gain <= gain * (1 + 1e-9)
        assert np.abs(response(each, 1j * np.geomspace(1e-3, 1e4, 200))).max() <= peak * (1 + 1e-9)
        assert all(0.02 <= time <= 10 for stage in each.lead_lags for time in stage)


def test_a_design_that_harms_a_mode_outside_the_band_is_no_improvement():
    def mode(hertz, ratio):
        return 2 * np.pi * hertz * (1j - ratio / np.sqrt(1 - ratio**2))

    before = np.array([mode(0.6, 0.03), mode(4, 0.2)])
    criterion = Criterion.of(BAND, [before])
    assert criterion.improves(before, np.array([mode(0.6, 0.1), mode(4, 0.19)]))
    assert not criterion.improves(before, np.array([mode(0.6, 0.1), mode(4, -0.01)]))
    assert not criterion.improves(before, before)
