"""Plans under random rules, against an enumeration that shares no code with the solvers."""

import os
import signal
import threading
from dataclasses import replace
from decimal import Decimal
from itertools import product

import daqp
import numpy as np
import pytest
from scipy.optimize import linprog

from wam.budget.constraints.audit import broken_rules
from wam.budget.constraints.rules import (
    Alternatives,
    CrewHours,
    Deadline,
    GroupLimit,
    Prerequisite,
    Rules,
    SiteRule,
)
from wam.budget.estimation.covariance import Covariance
from wam.budget.objective import Objective
from wam.budget.planners.mean_variance import MeanVariancePlanner
from wam.budget.sites import Sites
from wam.budget.solvers.dispatch import Solver
from wam.core.errors import WamError
from wam.papers.synthetic_budgets import random_history


def some_sites(count, seed=0, direction="benefit"):
    names = [f"S{site:03}" for site in range(count)]
    history = random_history(np.random.default_rng(seed), count)
    return Sites.from_history(names, direction, history, tuple("12345"))


def random_rules(random, names, years=1, per_site_only=False):
    total = float(random.choice([1000.01, 987_654.32, 3e9]))

    def money(low, high):
        return round(random.uniform(low, high) * total, 2)

    def some(count):
        return tuple(random.choice(names, count, replace=False).tolist())

    stated, projects = [], random.random() < 0.4 and not per_site_only
    for name in names:
        if projects and random.random() < 0.6:
            stated.append(SiteRule(name, "cost", money(0.1, 0.5)))
        else:
            stated += [
                SiteRule(name, "minimum", money(0.02, 0.2)),
                SiteRule(name, "maximum", money(0.3, 0.8)),
            ]
    stated += [SiteRule(*some(1), kind) for kind in ("mandatory", "barred") if random.random() < 0.4]
    hours = tuple((name, round(random.uniform(0.01, 0.03), 4)) for name in names)
    linking = [
        Alternatives(some(2)),
        Prerequisite(*some(2)),
        GroupLimit("north", some(2), "floor", money(0.1, 0.6)),
        GroupLimit("old", some(3), "cap", round(random.uniform(0.3, 0.8), 3), "share"),
        GroupLimit("rural", some(3), str(random.choice(["floor", "cap"])), 2, "count"),
        CrewHours(money(0.015, 0.03) / years, hours, ((names[0], money(0, 0.004)),)),
    ]
    stated += [rule for rule in linking if random.random() < 0.4 and not per_site_only]
    rules = Rules(int(random.integers(2, 6)), total=total, stated=tuple(stated))
    if years > 1:
        return replace(
            rules,
            total=None,
            years=(("2030", money(0.4, 0.6)), ("2031", money(0.4, 0.6))),
            discount_rate=0.08,
        )
    return rules


def selections(rules, names):
    """For each way to give sites a year that the rules allow: the years, and rows × shares ≤ caps."""
    totals = np.array([money for _, money in rules.years] or [rules.total])
    whole, eye = totals.sum(), np.eye(len(names))
    for when in map(np.array, product(range(-1, len(totals)), repeat=len(names))):
        year, funded = dict(zip(names, when, strict=True)), when >= 0
        allowed = 0 < funded.sum() <= (rules.max_sites or len(names))
        lower, upper = np.zeros(len(names)), 1.0 * funded
        rows = [(1.0 * (when == y), total / whole) for y, total in enumerate(totals)]
        for rule in rules.stated:
            members = np.array([name in rule.named for name in names]) & funded
            if isinstance(rule, SiteRule):
                allowed &= {"mandatory": members.any(), "barred": not members.any()}.get(rule.kind, True)
                lower[members & (rule.kind in ("minimum", "cost"))] = rule.money / whole
                upper[members & (rule.kind in ("maximum", "cost"))] = rule.money / whole
            elif isinstance(rule, Alternatives):
                allowed &= members.sum() <= 1
            elif isinstance(rule, Prerequisite):
                allowed &= year[rule.site] < 0 or 0 <= year[rule.needs] <= year[rule.site]
            elif isinstance(rule, CrewHours):
                for y in range(len(totals)):
                    fixed = sum(hours for name, hours in rule.per_project if year[name] == y)
                    rows.append(((when == y) * [h for _, h in rule.per_money], (rule.cap - fixed) / whole))
            else:
                sign = 1 if rule.side == "cap" else -1
                if rule.measure == "count":
                    allowed &= sign * (members.sum() - rule.amount) <= 0
                else:
                    rows.append(
                        (sign * members, sign * rule.amount / (whole if rule.measure == "money" else 1))
                    )
        matrix = np.vstack([[row for row, _ in rows], eye, -eye])
        caps = np.concatenate([[cap for _, cap in rows], upper, -lower])
        if allowed and np.all(np.minimum(matrix * lower, matrix * upper).sum(axis=1) <= caps + 1e-12):
            yield when, matrix, caps


def brute_force(sites, rules, k):
    """The least energy, or None where the rules cannot hold."""
    everyone = np.arange(len(sites.names))
    sigma, ways = sites.covariance.block(everyone, everyone), list(selections(rules, sites.names))
    years = len(rules.years) or 1

    def least(spending):
        energies = []
        for when, matrix, caps in ways:
            discount = (1 + rules.discount_rate) ** -np.maximum(when, 0.0)
            rows, limits = spending(matrix[:years], caps[:years])
            hessian, slope = sigma * np.outer(discount, discount), -k * sites.sign * sites.mean * discount
            rows, limits = np.vstack([matrix, -rows]), np.append(caps, -limits)
            _, energy, status, _ = daqp.solve(hessian, slope, rows, limits + 1e-9, primal_tol=1e-10)
            energies += [energy] * (status > 0)
        return min(energies, default=None)

    part = 0.95 if any(getattr(rule, "kind", "") == "cost" for rule in rules.stated) else 1
    if (energy := least(lambda rows, totals: (rows, part * totals))) is not None:
        return energy
    most = max((-(linprog(-np.ones(len(everyone)), *way[1:]).fun or 0) for way in ways), default=0)
    return least(lambda rows, _: (rows.sum(axis=0), most)) if most else None


@pytest.mark.parametrize("seed", range(75))
def test_plans_under_random_rules_are_the_best_that_keep_them(seed):
    random = np.random.default_rng(seed)
    years = 2 if seed % 3 == 2 else 1
    sites = some_sites(4 if years > 1 else 6, seed, "cost" if seed % 4 == 0 else "benefit")
    rules, k = random_rules(random, sites.names, years, per_site_only=seed % 3 == 0), random.uniform(0, 2)
    planner, least = MeanVariancePlanner(sites, rules, Solver()), brute_force(sites, rules, k)
    plan = planner.solve(Objective(k))
    if least is None:
        assert plan is None
        labels = planner.conflict()
        core = tuple(rule for rule in rules.stated if rule.label in labels)
        most = rules.max_sites if rules.label("max_sites") in labels else None
        assert planner.with_rules(replace(rules, stated=core, max_sites=most)).conflict()
        for spared in core:
            rest = tuple(rule for rule in core if rule != spared)
            assert planner.with_rules(replace(rules, stated=rest, max_sites=most)).solve(Objective(k))
        return
    energy = plan.variance / 2 - k * sites.sign * plan.expected_return
    assert energy == pytest.approx(least, abs=1e-5 + 100 / sum(rules.totals))
    assert not planner.breaches(plan)
    assert all(len(own) == 1 for own in (plan.schedule or {}).values())
    assert (sum(plan.money.values()) + plan.unspent) * 100 == sum(rules.totals)
    assert bool(plan.unspent) == any("unspent" in note for note in plan.notes)
    assert planner.is_quick or seed % 3
    assert (
        MeanVariancePlanner(sites, replace(rules, stated=rules.stated[::-1]), Solver()).solve(Objective(k))
        == plan
    )
    if seed < 12:
        for point in planner.frontier(4):
            assert point.min_return is None or sites.sign * (point.expected_return - point.min_return) > -1e-3


@pytest.mark.parametrize("seed", range(4))
def test_the_machine_agrees_with_scip_under_limits_for_each_site(seed):
    sites = some_sites(25, seed)
    rules = random_rules(np.random.default_rng(seed), sites.names, per_site_only=True)
    planner = MeanVariancePlanner(sites, rules, Solver())
    min_risk, max_return = planner.frontier(2)
    for aim in (
        Objective(0.3),
        Objective(min_return=(min_risk.expected_return + max_return.expected_return) / 2),
    ):
        plan, best = planner.solve(aim), MeanVariancePlanner(sites, rules, Solver("exact")).solve(aim)
        assert (plan.solver, best.gap) == ("two-layer", 0)
        assert plan.variance == pytest.approx(best.variance, rel=1e-4)


@pytest.mark.parametrize("solver", ["two-layer", "exact"])
def test_ties_fall_the_same_way_in_any_order_of_rows_columns_and_rules(solver):
    history = np.tile(random_history(np.random.default_rng(0), 3), (3, 1))
    names, plans = np.array(list("ABCDEFGHI")), []
    for seed in range(4):
        random = np.random.default_rng(seed)
        rows, columns = random.permutation(9), random.permutation(5)
        periods = tuple(str(2020 + column) for column in columns)
        sites = Sites.from_history(names[rows].tolist(), "benefit", history[rows][:, columns], periods)
        rules = Rules(4, total=100.01, stated=tuple(SiteRule(name, "maximum", 40) for name in names[rows]))
        plans.append(dict(MeanVariancePlanner(sites, rules, Solver(solver)).solve(Objective(0.1)).money))
    assert all(plan == plans[0] for plan in plans)


@pytest.mark.parametrize(
    "rule",
    [
        SiteRule("C", "mandatory"),
        SiteRule("A", "barred"),
        SiteRule("A", "minimum", 60.01),
        SiteRule("A", "maximum", 59.99),
        SiteRule("B", "cost", 40.01),
        Alternatives(("A", "B")),
        Prerequisite("A", "B"),
        Prerequisite("A", "C"),
        Deadline("B", "1"),
        GroupLimit("g", ("A", "C"), "floor", 60.01),
        GroupLimit("g", ("A",), "cap", 0.99, "share", "1"),
        GroupLimit("g", ("A", "B"), "floor", 2, "count", "2"),
        CrewHours(30.99, (("A", 0.5),), (("A", 1.0),)),
    ],
)
def test_the_checker_sees_each_kind_of_rule_broken_by_a_hair(rule):
    rules = Rules(years=(("1", 60), ("2", 40)), stated=(rule,))
    assert broken_rules(rules, {"A": {"1": Decimal(60)}, "B": {"2": Decimal(40)}}) == [rule.label]


def test_a_cent_too_much_in_millions_is_a_conflict_in_the_users_names():
    costs = [SiteRule("S000", "cost", 6e6), SiteRule("S001", "cost", 4e6 + 0.01, where="row 3")]
    needed = (*costs, SiteRule("S000", "mandatory"), Prerequisite("S000", "S001"))
    rules = Rules(5, total=1e7, stated=(*needed, SiteRule("S002", "barred")))
    planner = MeanVariancePlanner(some_sites(8), rules, Solver())
    assert set(planner.conflict()) == {rule.label for rule in needed} | {"the total is 10,000,000.00"}
    with pytest.raises(WamError, match=r"'S001' costs 4,000,000.01, all or nothing \(row 3\)"):
        planner.best_return()


def test_rules_that_allow_less_spend_the_most_and_say_so():
    plan = MeanVariancePlanner(some_sites(8), Rules(3, max_share=1 / 3, total=100), Solver()).solve(
        Objective(0.3)
    )
    assert plan.unspent == Decimal("0.01")
    assert "rules allow no more" in plan.notes[0]


def hard(solver):
    loads = np.random.default_rng(0).normal(size=(120, 130))
    sites = replace(some_sites(120), covariance=Covariance.of_matrix(loads @ loads.T))
    return MeanVariancePlanner(sites, Rules(12, 0.02), solver)


def test_a_proof_is_given_on_request_and_a_time_limit_is_reported(capfd):
    assert MeanVariancePlanner(some_sites(15), Rules(3), Solver()).solve(Objective()).gap is None
    assert MeanVariancePlanner(some_sites(15), Rules(3), Solver(prove=True)).solve(Objective()).gap == 0
    plan = hard(Solver(prove=True, time_limit=0.3)).solve(Objective())
    assert not plan.proven_optimal
    assert plan.gap != 0
    assert "time limit of 0.3 s" in plan.notes[0]
    assert capfd.readouterr() == ("", "")


def test_ctrl_c_stops_scip_silently(capfd):
    planner = hard(Solver("exact", time_limit=1e6))
    timer = threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            planner.solve(Objective())
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
    assert capfd.readouterr() == ("", "")
