"""Each kind of reason, tested by removing its cause and planning afresh."""

import numpy as np
import pandas as pd
import pytest

import wam
from wam import plan_budget


def random_budget(seed, **options):
    random = np.random.default_rng(seed)
    figures = random.uniform(0.7, 2, (8, 1)) + random.uniform(0, 0.9, (8, 1)) * random.normal(size=(8, 4))
    table = pd.DataFrame(figures, columns=["2022", "2023", "2024", "2025"]).assign(site=list("abcdefgh"))
    table["cost"] = random.integers(10, 40, 8)
    table["needs"], table["alternative group"] = ["b", *[""] * 7], ["", "", "x", "x", "", "", "", ""]
    table["mandatory"], table["region"] = [""] * 7 + ["x"], list("nnnnsssn")
    if seed % 2:
        table["failure rate"] = random.uniform(0.05, 0.5, 8)
    limits = pd.DataFrame({"group": ["s"], "min sites": [1]})
    options = {"direction": "benefit", "total": 100, "rules": limits, "max_sites": 4} | options
    return table, options, plan_budget(table, **options)


def without(budget, sentence):
    """The plan under every rule that the sentence does not quote."""
    rules = budget.rules
    kept = [item for item in rules.items if rules.label(item) not in sentence]
    assert len(kept) < len(rules.items)
    return budget.planner.with_rules(rules.keeping(kept)).solve(budget.plans[0].objective)


def test_every_cause_is_one_whose_removal_turns_the_decision():
    seen = set()
    for seed in range(14):
        table, options, budget = random_budget(seed)
        for reason in budget.explain()[0].reasons:
            seen.add((reason.cause, reason.funded))
            row = table["site"] == reason.site
            if reason.cause == "rule":
                other = without(budget, reason.sentence)
            elif reason.cause == "risk":
                other = plan_budget(table, **options, risk_premium=0).plans[0]
            elif reason.cause == "weight":
                other = plan_budget(table.drop(columns="failure rate"), **options).plans[0]
            elif reason.cause == "displaced":  # With no rivals, and no rule to stand in its way.
                alone = table[row].drop(columns=["needs", "alternative group"])
                other = plan_budget(
                    alone,
                    direction="benefit",
                    total=100,
                    risk_premium=0,
                    half_life=budget.assumptions[0].value,
                ).plans[0]
            elif reason.cause == "return" and reason.accuracy == "solved":
                changed = table.copy()
                changed.loc[row, ["2022", "2023", "2024", "2025"]] = -40 if reason.funded else 40
                other = plan_budget(changed, **options, keep_outliers=True).plans[0]
            else:
                continue
            assert (reason.site in other.funded) != reason.funded, (seed, reason)
    assert {cause for cause, _ in seen} >= {"rule", "risk", "weight", "displaced", "return"}
    assert {("rule", True), ("rule", False)} <= seen


@pytest.mark.parametrize("k", [None, 0.01, 0.5])
def test_the_template_blames_no_rule_that_changes_nothing(tmp_path, k):
    budget = plan_budget(wam.init_study(tmp_path)[-1], k=k)
    blamed = [reason for reason in budget.explain()[0].reasons if reason.cause == "rule"]
    assert blamed
    for reason in blamed:
        assert (reason.site in without(budget, reason.sentence).funded) != reason.funded, reason


def test_the_cost_of_forcing_is_that_of_a_fresh_plan():
    table, options, budget = random_budget(2)
    for at, reason in enumerate(budget.explain()[0].reasons[:7]):
        forced = table.assign(barred="")
        forced.loc[at, "barred" if reason.funded else "mandatory"] = "x"
        fresh = plan_budget(forced, **options).plans[0]
        assert reason.cost == pytest.approx(budget.plans[0].score - fresh.score, abs=1e-6)


def test_rules_of_thumb_keep_the_caps_and_never_beat_the_plan():
    for seed in range(0, 12, 2):
        _, _, budget = random_budget(seed, rules=(), risk_premium=0)
        for way in budget.baselines[1:]:
            assert not way.broken
            assert way.outcome.net_benefit <= budget.plans[0].net_benefit + 1e-9
