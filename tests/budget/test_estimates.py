"""Shrunk means, gaps in a history, honest risk, and weights from outages."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wam.budget.estimation.covariance import Covariance
from wam.budget.estimation.risk import RiskModel
from wam.budget.sites import Sites
from wam.budget.weights import LEAST_WEIGHT, harm_weights

benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "risk.py"))
random_factor_model, trial = benchmark["random_factor_model"], benchmark["trial"]


def sites_of(history, direction="benefit", **columns):
    names, periods = ([f"{i:04}" for i in range(size)] for size in history.shape)
    return Sites.from_history(names, direction, history, periods, **columns)


def drawn(seed, sites=15, periods=5):
    random = np.random.default_rng([2, seed])
    model = random_factor_model(random, sites)
    return model, model.history(random, periods), random


def test_reported_risk_is_near_the_truth_where_the_plans_own_variance_is_not():
    """A small version of benchmarks/risk.py, on other models."""
    trials = [trial(model, (0, 1), 25, random) for model, _, random in map(drawn, range(8))]
    ratios = np.array([np.median(found.true / found.reported, axis=0) for found in trials])
    assert ((ratios > 0.5) & (ratios < 2)).all()
    assert ((ratios > 0.67) & (ratios < 1.5)).mean() >= 0.85
    assert 0.83 < np.mean([found.covered for found in trials]) < 0.97
    assert np.median([found.true / found.own for found in trials]) > 2


def test_a_long_history_gives_the_true_risk_and_a_narrow_range():
    model, history, _ = drawn(0, periods=1000)
    shares = np.full(15, 1 / 15)
    risk = RiskModel(sites_of(history)).of(shares)
    assert risk.variance == pytest.approx(model.variance(shares), rel=0.12)
    assert risk.low < risk.variance < risk.high < 1.25 * risk.low


def test_shrunk_means_are_nearer_the_truth():
    shrunk = plain = 0.0
    for model, history, _ in map(drawn, range(100)):
        shrunk += (sites_of(history).mean - model.mean).var()
        plain += (history.mean(axis=1) - model.mean).var()
    assert shrunk < 0.85 * plain


def test_gaps_are_not_zeros_and_short_histories_lean_on_the_rest():
    history = 100 + np.random.default_rng(0).normal(size=(12, 5)) + np.linspace(0, 3, 12)[:, None]
    history[0], history[1], history[2, 1] = np.nan, [np.nan] * 4 + [106], np.nan
    sites = sites_of(history)
    centre = np.nanmean(history)
    assert sites.mean[0] == pytest.approx(centre, abs=0.5)
    assert centre < sites.mean[1] < 105.5
    assert sites.mean[2] == pytest.approx(np.nanmean(history[2]), abs=0.6)
    assert sites.covariance.diagonal[:2].min() > np.median(sites.covariance.diagonal[3:])
    assert sites.periods_known[:4] == (0, 1, 4, 5)
    assert "0001 (4 of 5), 0002 (1 of 5)" in sites.notes[0]
    assert "no history for 0000" in sites.notes[1]
    assert sites_of(history[:2]).shrinkage is None


@given(st.integers(0, 999), st.integers(1, 9), st.sampled_from([0, 0.5]), st.sampled_from([1e-6, 1e6]))
def test_order_and_unit_change_nothing(seed, count, missing, unit):
    _, history, random = drawn(seed, count)
    history[1:][random.random((count - 1, 5)) < missing] = np.nan
    first = sites_of(history)
    rows, columns = random.permutation(count), random.permutation(5)
    names, periods = [first.names[i] for i in rows], [first.periods[i] for i in columns]
    second = Sites.from_history(names, "benefit", history[rows][:, columns] * unit, periods)
    assert second.mean / unit == pytest.approx(first.mean)
    assert second.covariance.diagonal / unit**2 == pytest.approx(first.covariance.diagonal)
    shares = random.dirichlet(np.ones(count))
    risk = RiskModel(first).of(shares)
    assert RiskModel(second).of(shares).variance / unit**2 == pytest.approx(risk.variance, rel=1e-4)
    assert 0 < risk.low < risk.variance < risk.high


def test_figures_that_never_change_have_no_risk_and_spoil_no_others():
    assert RiskModel(sites_of(np.full((3, 5), 0.1) * [[1], [3], [7]])).of(np.full(3, 1 / 3)).high < 1e-20
    model, history, _ = drawn(1)
    history[0] = 5.1
    shares = np.append(0, np.full(14, 1 / 14))
    risk = RiskModel(sites_of(history)).of(shares)
    assert risk.low / 2 < model.variance(shares) < risk.high * 2


def test_a_given_covariance_is_used_as_given():
    sites = Sites(
        ("a", "b"), "benefit", np.array([1.0, 2.0]), Covariance.of_matrix(np.diag([4.0, 8.0])), ("", "")
    )
    risk = RiskModel(sites).of(np.array([0.5, 0.5]))
    assert (risk.low, risk.variance, risk.high, risk.allows_for_error) == (3, 3, 3, False)


@pytest.mark.parametrize("direction", ["benefit", "cost"])
def test_outage_weights_by_hand(direction):
    rates, hours = np.array([0.1, np.nan, 0.3, 0.2, 9]), np.array([10.0, 10, 20, 10, 9])
    buses = ["1", "2", "2", "3", ""]
    sites = sites_of(
        drawn(0, 5)[1], direction, buses=buses, facts={"failure rate": rates, "repair time": hours}
    )
    weights, notes = harm_weights(sites, {"1": 400, "2": 100, "3": 0})
    assert weights == pytest.approx([400 / 300, 200 / 300, 600 / 300, LEAST_WEIGHT, 1])
    assert "0001, so it is the median, 0.2" in notes[1]
    weighted, harmless = sites.weighted(weights), np.eye(5)[3]
    factor = LEAST_WEIGHT**sites.sign
    assert weighted.mean[3] == pytest.approx(sites.mean[3] * factor)
    expected = (
        RiskModel(sites).of(harmless).variance
    )  # A weight favours a site without making it look riskier.
    assert RiskModel(weighted).of(harmless).variance == pytest.approx(expected)
    assert weighted.with_history(sites.history).mean == pytest.approx(weighted.mean)
    assert (harm_weights(sites, dict.fromkeys("123", 0.0))[0] == 1).all()


def test_public_rates_with_their_zeros_give_sound_weights(public_data):
    units = pd.read_csv(public_data / "assets/rts_gmlc/gen.csv")
    loads = pd.read_csv(public_data / "assets/rts_gmlc/bus.csv", dtype={"Bus ID": str}).set_index("Bus ID")[
        "MW Load"
    ]
    buses, hours = units["Bus ID"].astype(str).tolist(), units["MTTR Hr"].to_numpy(float)
    rates = (8760 / units["MTTF Hr"]).to_numpy()
    history = drawn(0, len(units))[1]
    rates = np.where(hours > 0, rates, np.nan)
    sites = sites_of(history, "cost", buses=buses, facts={"failure rate": rates, "repair time": hours})
    weights, notes = harm_weights(sites, loads.to_dict())
    # The published forced outage rate is the fraction of time lost, so the odds are rate times repair time.
    harm = loads[buses].to_numpy() * (units["FOR"] / (1 - units["FOR"])).to_numpy()
    assert weights == pytest.approx(np.maximum(harm / harm.mean(), LEAST_WEIGHT), rel=0.02)
    assert "is 0, so an outage there does no harm" in notes[2]
