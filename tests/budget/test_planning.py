import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from wam import WamError, plan_budget
from wam.budget.estimation.covariance import Covariance
from wam.budget.sites import Sites
from wam.core.errors import InfeasibleError, InputError, SettingError
from wam.papers.boltzmann_experiment import Convergence, compare_machines
from wam.papers.figures import plot_convergence
from wam.papers.synthetic_budgets import random_history

KS = [0.3, 0.5, 0.7, 1.0]
YEARS = ["2021", "2022", "2023", "2024", "2025"]
MEANS = pd.DataFrame({"site": ["a", "b"], "mean": [1.0, 2.0], "channel": ["p", "q"]})
SIGMA = pd.DataFrame({"site": ["b", "a"], "a": [0.0, 1.0], "b": [4.0, 0.0]})


def shares(table, **options):
    return plan_budget(table, **{"direction": "benefit", "max_sites": 4} | options).to_pandas()


def test_the_limit_of_four_binds_at_each_k_and_risk_rises_with_k(history):
    plans = plan_budget(history, direction="benefit", k=KS, max_sites=4).plans
    assert all(plan.site_limit_binds for plan in plans)
    assert (np.diff([[plan.variance, plan.expected_return] for plan in plans], axis=0) > 0).all()
    unlimited = plan_budget(history, direction="benefit", k=1).plans[0]
    (just,) = plan_budget(history, direction="benefit", k=1, max_sites=len(unlimited.funded)).plans
    assert not just.site_limit_binds


@pytest.mark.parametrize(
    ("options", "b"),
    [
        # By hand: ½(a² + 4b²) ∓ K(a + 2b) is least at b = (1 ± K)/5.
        ({"direction": "benefit", "k": 0.5}, 0.3),
        ({"direction": "cost", "k": 0.5}, 0.1),
        ({"direction": "benefit", "min_return": 1.7}, 0.7),
        ({"direction": "cost", "min_return": 1.1}, 0.1),
        # The default: b − ¼·√(a² + 4b²) rises all the way to b = 1.
        ({"direction": "benefit"}, 1),
        ({"direction": "benefit", "k": 0, "max_sites": 1}, 0),
        ({"direction": "benefit", "k": 0, "max_sites": 1, "upper_k": 10}, 1),
    ],
)
def test_two_sites_by_hand(options, b):
    (plan,) = plan_budget(MEANS, covariance=SIGMA, **options).plans
    assert plan.shares["b"] == pytest.approx(b)
    assert plan.expected_return == pytest.approx(1 + b)
    assert plan.variance == pytest.approx((1 - b) ** 2 + 4 * b**2)


@pytest.mark.parametrize(("direction", "means"), [("benefit", [0.5, 3]), ("cost", [2, 4 / 3])])
def test_swings_about_the_mean_scale_benefits_up_and_costs_down(direction, means):
    wave = np.tile([1.0, -1.0], 20)
    recording = pd.DataFrame({"time": np.arange(40) / 10, "p": 60 + wave, "q": 60 + 3 * wave})
    budget = plan_budget(MEANS, covariance=SIGMA, direction=direction, recording=recording, k=0)
    assert dict(budget.weights) == pytest.approx({"a": 0.5, "b": 1.5})
    assert budget.sites.mean == pytest.approx(means)
    assert budget.sites.covariance.diagonal == pytest.approx([1, 4])
    assert budget.unweighted.plans[0].shares["b"] == pytest.approx(0.2)
    assert len(budget.plot().subfigs) == 2


def test_order_and_unit_change_nothing(history):
    shuffled = history.sample(frac=1, random_state=0)[["site", *YEARS[::-1]]]
    pd.testing.assert_frame_equal(shares(shuffled, k=KS), shares(history, k=KS), check_exact=True)
    for unit in (1e-7, 1e6):
        scaled = history.assign(**{year: history[year] * unit for year in YEARS})
        assert shares(scaled, k=0.3 * unit).values == pytest.approx(shares(history, k=0.3).values, abs=1e-9)


def test_totals_are_neither_sites_nor_periods(history):
    table = history.assign(**{"Total 2021-25": history[YEARS].sum(axis=1), "voltage": 132})
    table.loc[15] = ["Grand total", "", *table.iloc[:, 2:].sum()]
    pd.testing.assert_frame_equal(shares(table), shares(history))
    with pytest.raises(WamError, match="'Gesamt' is the sum of the other rows"):
        shares(table.replace("Grand total", "Gesamt"))


def test_the_frontier_rises_and_no_plan_beats_it(history):
    budget = plan_budget(history, direction="benefit", k=KS, max_sites=4)
    frontier = budget.frontier
    assert (np.diff(frontier.variance) >= -1e-12).all()
    assert frontier.expected_return[-1] == pytest.approx(budget.sites.mean.max())
    for plan in budget.plans:
        assert (
            frontier.variance[frontier.expected_return <= plan.expected_return].max() <= plan.variance + 1e-9
        )


def test_results_survive_pickling_and_show_names_as_text(history):
    table = history.assign(site="<i>B" + history["site"])
    budget = plan_budget(table, direction="benefit", total=1e6, k=1, max_sites=4)
    for other in (pickle.loads(pickle.dumps(budget)), copy.deepcopy(budget)):
        assert other.to_dict(explained=True) == budget.to_dict(explained=True)
    for result in (budget, budget.plans[0], budget.explain()[0]):
        assert "&lt;i&gt;B" in result._repr_html_()
        assert len(repr(result)) < 80


def test_errors_keep_their_facts(history, tmp_path):
    with pytest.raises(InfeasibleError) as conflict:
        shares(history, max_share=0.2, k=1)
    assert conflict.value.rules == ("max-sites is 4", "max-share is 0.2", "the shares add up to 1")
    with pytest.raises(SettingError) as setting:
        shares(history, k=1, upper_k=-1)
    assert setting.value.setting == "upper_k"
    (path := tmp_path / "rules.csv").write_text("site,mandatory\nSubstation A,perhaps\n")
    with pytest.raises(InputError) as cell:
        shares(history, rules=path)
    assert (cell.value.source, cell.value.line, cell.value.column) == (str(path), 2, "mandatory")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"direction": ""}, "never guessed"),
        (None, {"max_share": 0.2, "k": 1}, "max-sites is 4\n  - max-share is 0.2"),
        (None, {"min_share": 0.4, "max_share": 0.45, "k": 1}, "min-share is 0.4\n  - max-share is 0.45"),
        (None, {"min_return": 99}, "min_return 99 is out of reach"),
        (None, {"k": float("nan")}, "K must be"),
        (None, {"solver": "exat"}, "Did you mean 'exact'"),
        (lambda t: t.replace("Substation B", "substation a"), {}, "'substation a' is repeated"),
        (lambda t: t.drop(columns="site"), {}, "no column names the sites"),
        (lambda t: t.iloc[:, :4], {"k": 1}, "at least 3 periods"),
        (lambda t: t.iloc[[0] * 20_001].assign(site=range(20_001)), {}, "20,001 sites"),
        (lambda t: MEANS, {"covariance": SIGMA.replace("a", "c")}, "row 'c' is not a site"),
        (lambda t: MEANS, {"covariance": SIGMA.replace(0.0, 3.0)}, "not positive semidefinite"),
        (lambda t: MEANS, {"covariance": SIGMA.assign(a=[0.5, 1])}, "symmetric"),
    ],
)
def test_refusals(history, change, options, message):
    with pytest.raises(WamError, match=message):
        shares(change(history) if change else history, **options)


@given(st.integers(0, 999), st.integers(4, 25), st.integers(4, 8), st.floats(0, 0.25), st.floats(0.25, 1))
def test_every_plan_keeps_its_limits(seed, sites, most, least, greatest):
    table = pd.DataFrame(random_history(np.random.default_rng(seed), sites), columns=YEARS)
    table.insert(0, "site", [f"s{i}" for i in range(sites)])
    for x in shares(table, k=[0, 1], max_sites=most, min_share=least, max_share=greatest).values.T:
        assert abs(x.sum() - 1) <= 1e-9
        assert np.count_nonzero(x) <= most
        assert max(least - 1e-9, 0) <= x[x != 0].min() <= x.max() <= greatest + 1e-9


def test_both_machines_improve_with_more_updates():
    result = compare_machines(4, sites=8, max_sites=2)
    assert (result.gaps[:, -1].mean(axis=(1, 2)) < result.gaps[:, 0].mean(axis=(1, 2))).all()
    assert json.loads(json.dumps(result.to_dict()))["problems"] == 4
    assert len(plot_convergence(result).axes) == 2


@pytest.mark.parametrize(("gaps", "verdict"), [((1, 0), "held"), ((0, 1), "not held"), ((0, 0), "undecided")])
def test_the_verdict_follows_the_gaps(gaps, verdict):
    assert Convergence(np.multiply.outer(gaps, np.ones((2, 9, 3))), (32, 64), 15, 4, 0).verdict == verdict


def test_the_number_of_threads_changes_no_plan():
    table = pd.DataFrame(random_history(np.random.default_rng(3), 300), columns=YEARS)
    table.insert(0, "site", [f"S{number}" for number in range(300)])
    with threadpool_limits(1):
        alone = shares(table, k=KS)
    with threadpool_limits(4):
        pd.testing.assert_frame_equal(shares(table, k=KS), alone, check_exact=True)


def test_names_that_look_alike_are_one_site():
    means = MEANS.assign(site=["Pe\u0301rez", "North\nyard"])
    sigma = SIGMA.assign(site=["North yard", "Pérez"]).rename(columns={"a": "Pérez", "b": "North yard"})
    (plan,) = plan_budget(means, covariance=sigma, direction="benefit", k=0.5).plans
    assert plan.shares == pytest.approx({"Pérez": 0.7, "North yard": 0.3})
    with pytest.raises(WamError, match="repeated"):
        plan_budget(means.assign(site=["Pe\u0301rez", "Pérez"]), covariance=sigma, direction="benefit")


def test_a_recording_is_not_taken_for_a_history():
    speeds = np.random.default_rng(0).normal(size=(20, 4))
    recording = pd.DataFrame(speeds, columns=[f"dw_G{i}" for i in range(1, 5)])
    recording.insert(0, "time", np.arange(20) / 10)
    with pytest.raises(WamError, match="no column names the sites"):
        plan_budget(recording, direction="cost")


@given(st.lists(st.floats(1e-6, 1e6), min_size=2, max_size=2), st.sampled_from(["benefit", "cost"]))
def test_no_swings_beat_the_bound_on_weighted_figures(swings, direction):
    means = np.array([1.0, 2.0, 3.0, 2.5])
    sites = Sites(tuple("abcd"), direction, means, Covariance.of_matrix(np.eye(4)), ("p", "p", "q", ""))
    weighted = sites.weighted(sites.swing_weights(dict(zip("pq", swings, strict=True))))
    # By hand: p's weight stays under 3/2, and q's under 3.
    assert sites.best_under_any_swings() == pytest.approx(9 if direction == "benefit" else 2 / 3)
    assert (sites.sign * (weighted.mean - sites.best_under_any_swings()) <= 1e-12).all()
