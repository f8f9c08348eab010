"""Reasons and comparisons, against hand calculations and plans made afresh under the changed rule."""

from dataclasses import replace

import numpy as np
import pytest

from wam.budget.constraints.rules import Alternatives, GroupLimit, Prerequisite, Rules, SiteRule
from wam.budget.estimation.covariance import Covariance
from wam.budget.estimation.risk import RiskModel
from wam.budget.objective import Objective
from wam.budget.planners.mean_variance import MeanVariancePlanner
from wam.budget.sensitivity.explain import explain
from wam.budget.sites import Sites
from wam.budget.solvers.dispatch import Solver
from wam.papers.synthetic_budgets import random_history


def given(means, variances, direction="benefit"):
    names = tuple("abcdefgh"[: len(means)])
    covariance = Covariance.of_matrix(np.diag(np.array(variances, float)))
    return Sites(names, direction, np.array(means, float), covariance, ("",) * len(names))


def sites_of(history, order=slice(None)):
    names = np.array([f"s{site:03}" for site in range(len(history))])
    return Sites.from_history(names[order].tolist(), "benefit", history[order], list("vwxyz"))


def explained(sites, rules, aim):
    planner = MeanVariancePlanner(sites, rules, Solver())
    plan = planner.solve(aim)
    found = explain(planner, plan, RiskModel(sites))
    return plan, found, {reason.site: reason for reason in found.reasons}


@pytest.mark.parametrize(("direction", "sign"), [("benefit", 1), ("cost", -1)])
def test_reasons_and_comparisons_by_hand(direction, sign):
    sites = given(sign * np.array([5, 5, 1, 4.9]), [1, 1, 1, 1], direction)
    plan, found, why = explained(sites, Rules(max_sites=2, min_share=0.5), Objective(1))
    assert plan.funded == ("a", "b")
    assert (why["c"].cause, why["d"].cause) == ("return", "rule")
    assert [why[site].cost for site in "abcd"] == pytest.approx([0.05, 0.05, 2, 0.05])
    assert why["c"].return_change == pytest.approx(-2 * sign)
    assert why["a"].displaces == ("d",)
    assert "max-sites is 2" in why["d"].sentence
    assert (found.equal_split.expected_return, found.equal_split.variance) == pytest.approx(
        (sign * 3.975, 0.25)
    )
    assert "max-sites is 2" in found.equal_split.broken
    assert (dict(found.ranked.shares), found.ranked.broken) == ({"a": 1}, ())
    assert (why["a"].picked, found.more_money) == (None, None)


def test_a_rule_that_decides_is_named():
    stated = (
        SiteRule("a", "barred", where="row 2"),
        SiteRule("b", "mandatory"),
        Alternatives(("c", "d")),
        Prerequisite("c", "e"),
        Prerequisite("f", "a"),
    )
    _, _, why = explained(
        given([9, 1, 8, 7, 1, 9], [1] * 6), Rules(min_share=0.05, stated=stated), Objective(1)
    )
    assert [why[site].cause for site in "abcdef"] == ["rule", "rule", "return", "displaced", "rule", "rule"]
    assert "at most one" not in why["d"].sentence  # It would get nothing without that rule either.
    words = {
        "a": "barred (row 2)",
        "b": "mandatory",
        "e": "'c' needs 'e'",
        "f": "'f' needs 'a'",
    }
    assert all(text in why[site].sentence for site, text in words.items())
    assert (why["f"].accuracy, why["f"].cost) == ("impossible", None)


def test_other_totals_by_hand():
    costs = tuple(SiteRule(site, "cost", cost) for site, cost in zip("abc", (60, 40, 10), strict=True))
    _, found, _ = explained(given([3, 2, 1], [1] * 3), Rules(total=100, stated=costs), Objective(10))
    assert set(found.more_money.shares) == set("abc")
    assert "+0.00" in found.more_money.sentence
    assert "adds c" in found.more_money.sentence
    assert "drops b" in found.less_money.sentence
    assert dict(found.ranked.shares) == pytest.approx({"a": 0.6, "b": 0.4})


def test_a_large_table_is_tested_in_part_and_says_so():
    sites = sites_of(random_history(np.random.default_rng(0), 400))
    plan, found, why = explained(sites, Rules(max_sites=3, min_share=0.1), Objective(5))
    assert all(why[site].accuracy == "solved" for site in plan.funded)
    assert f"other {sum(reason.cost is None for reason in found.reasons)} sites were not" in found.notes[0]


def test_later_years_are_discounted_in_comparisons_too():
    rules = Rules(years=(("2030", 50), ("2031", 50)), discount_rate=0.25)
    plan, found, _ = explained(given([4, 2], [1, 1]), rules, Objective(10))
    assert found.ranked.expected_return == pytest.approx(4 * 0.5 + 2 * 0.5 / 1.25)
    assert found.risk.variance == pytest.approx(plan.variance)
    assert found.ranked.broken == found.equal_split.broken == ()


CAP = GroupLimit("north", tuple(f"s{site:03}" for site in range(6)), "cap", 0.3, "share")


@pytest.mark.parametrize("stated", [(), (CAP,)])
@pytest.mark.parametrize("floor", [False, True])
def test_costs_agree_with_exact_plans(stated, floor):
    sites = sites_of(random_history(np.random.default_rng(3), 12))
    rules = Rules(max_sites=4, min_share=0.1, max_share=0.6, stated=stated)
    aim = Objective(min_return=float(np.quantile(sites.mean, 0.6))) if floor else Objective(2)
    plan, _, solved = explained(sites, rules, aim)
    for site in sites.names:
        rule = SiteRule(site, "barred" if plan.shares[site] else "mandatory")
        other = MeanVariancePlanner(sites, replace(rules, stated=(*stated, rule)), Solver("exact")).solve(aim)
        cost = (other.variance - plan.variance) / 2 - aim.k * (other.expected_return - plan.expected_return)
        assert solved[site].cost == pytest.approx(cost, abs=0.02 * plan.variance)


def test_firm_picks_stand_out_and_row_order_changes_nothing():
    history = np.random.default_rng(0).normal(5, 1, (10, 5))
    history[0] += 10
    history[1] -= 10
    history[2, :4] = np.nan
    rules = Rules(max_sites=3, min_share=0.2, max_share=0.4, total=1000)
    _, found, why = explained(sites_of(history), rules, Objective(1))
    assert (why["s000"].picked, why["s001"].picked) == (1, 0)
    assert sum(reason.picked for reason in found.reasons) == pytest.approx(3)
    assert all(
        0 < why[site].picked < 1 for site in ("s004", "s007", "s008")
    )  # Their averages are within 0.2.
    assert why["s008"].cause == "risk"  # It returns more than s007, which is funded.
    assert "figures for 1 of 5 periods" in why["s002"].sentence
    assert (
        explained(sites_of(history, slice(None, None, -1)), rules, Objective(1))[1].to_dict()
        == found.to_dict()
    )


def projects(count):
    random = np.random.default_rng(0)
    sites = sites_of(random_history(random, count))
    costs = (SiteRule(site, "cost", round(random.uniform(50, 600), 2)) for site in sites.names)
    return sites, Rules(total=60.0 * count, stated=tuple(costs))


def test_a_brief_search_ends_at_a_count_of_nodes_and_not_by_the_clock():
    sites, rules = projects(60)
    solver = Solver().brief(20_000)
    assert solver.time_limit == Solver().time_limit
    first, second = (MeanVariancePlanner(sites, rules, solver).solve(Objective(0)) for _ in range(2))
    assert not first.proven_optimal
    assert (first.money, first.gap) == (second.money, second.gap)


def test_the_frontier_lists_a_plan_once():
    plans = MeanVariancePlanner(*projects(8), Solver()).frontier(12)
    assert len({plan.funded for plan in plans}) == len(plans)
