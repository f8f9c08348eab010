"""The search for the most net benefit, against enumeration and the optima of public knapsacks."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog, minimize
from scipy.sparse import csr_array

from wam.budget.solvers.portfolio.program import Program
from wam.budget.solvers.portfolio.relaxation import Relaxation
from wam.budget.solvers.portfolio.search import solve


def knapsack(value, rows, caps, choices=None):
    value, rows = np.array(value, float), np.array(rows, float).reshape(len(caps), len(value))
    choices = len(value) if choices is None else choices
    sizes = np.abs(rows).max(axis=1, initial=1e-300)
    limits = csr_array(rows / sizes[:, None]), np.array(caps) / sizes
    no_risk = np.zeros(0), csr_array((0, len(value)))
    return Program(value, np.arange(choices), np.zeros(choices, bool), *limits, *no_risk)


def random_program(seed, sites=5, divisible=False):
    """Two years, with money, a floor, a count, alternatives, a prerequisite, and perhaps a divisible site."""
    random, choices = np.random.default_rng(seed), 2 * sites
    size = choices + 4 * divisible
    owner, year = np.r_[np.arange(choices) // 2, np.full(size - choices, -1)], np.arange(size) % 2
    cost = random.uniform(0.2, 1, size) / sites
    value = cost * random.uniform(-0.3, 1.5, size)
    if divisible:
        cost[:2] = value[:2] = 0
    rows = [(cost * (year == t), random.uniform(0.15, 0.4)) for t in (0, 1)]
    rows += [(-cost * (owner % 2 == 0), -random.uniform(0, 0.2)), (1.0 * (owner >= 0), sites - 2)]
    rows += [(1.0 * np.isin(owner, (1, 2)), 1)]
    rows += [((1.0 * (owner == 3) - (owner == 4)) * (year <= t), 0) for t in (0, 1)]
    if divisible:
        rows += [((cost * (owner < 0) * (year == t)) - (owner == 0) * (year <= t), 0) for t in (0, 1)]
        rows += [(0.6 / sites * (owner == 0) - cost * (owner < 0), 0)]
    exposure = (
        np.vstack([random.normal(0, 0.1, (3, size)), 0.15 * (owner == np.arange(sites)[:, None])]) * cost
    )
    return replace(
        knapsack(value, *zip(*rows, strict=True)),
        owner=owner[:choices],
        required=random.random(sites) < 0.15,
        offset=-exposure.sum(axis=1) * (seed % 2),
        exposure=csr_array(exposure),
    )


def best_spend(program, chosen):
    rows = program.rows.toarray()
    left, rest = program.caps - rows[:, : len(chosen)] @ chosen, rows[:, len(chosen) :]
    if (np.minimum(rest, 0).sum(axis=1) > left + 1e-12).any():
        return -np.inf
    if not rest.size:
        return program.objective(chosen)
    linear = linprog(-program.value[len(chosen) :], rest, left, bounds=(0, 1))
    if not linear.success:
        return -np.inf
    return -minimize(
        lambda x: -program.objective(np.r_[chosen, x]),
        linear.x,
        method="SLSQP",
        bounds=[(0, 1)] * rest.shape[1],
        constraints={"type": "ineq", "fun": lambda x: left + 1e-12 - rest @ x, "jac": lambda x: -rest},
        tol=1e-12,
    ).fun


def enumerated(program):
    options = [[(1, 0), (0, 1)] + [(0, 0)] * (not required) for required in program.required]
    return max(best_spend(program, np.ravel(each) * 1.0) for each in itertools.product(*options))


def assert_holds(program, answer):
    chosen = answer.v[: len(program.owner)]
    taken = np.bincount(program.owner, chosen, len(program.required))
    assert set(chosen) <= {0, 1}
    assert ((program.required <= taken) & (taken <= 1)).all()
    assert (program.rows @ answer.v <= program.caps + (1e-12 if len(chosen) == len(answer.v) else 1e-8)).all()
    assert program.objective(answer.v) <= answer.bound


@pytest.mark.parametrize(("seed", "divisible"), [(seed, seed >= 40) for seed in range(60)])
def test_small_plans_are_optimal(seed, divisible):
    program = random_program(seed, divisible=divisible)
    best = enumerated(program)
    for options in ({}, {"exact": True}, {"quick": True, "start": np.ones(len(program.value))}):
        answer = solve(program, **options)
        if best == -np.inf:
            assert answer is None
            continue
        assert_holds(program, answer)
        assert answer.bound >= best - 1e-6
        assert answer.proven or "quick" in options
        if answer.proven:
            assert program.objective(answer.v) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"quick": True}])
@pytest.mark.parametrize(("over", "expected"), [(0, [1, 1, 1, 0]), (0.01, [1, 1, 0, 1])])
def test_a_cent_decides(options, over, expected):
    program = knapsack([5, 4, 3, 0.1], [[3_333_333.33, 3_333_333.33, 3_333_333.34 + over, 2e6]], [1e7])
    assert solve(program, **options).v.tolist() == expected


def test_programs_without_choices_or_rows():
    answer = solve(knapsack([3, 2, -1], [[1, 1, 1]], [1.5], choices=0))
    assert (answer.v.tolist(), answer.proven, answer.solver) == ([1, 0.5, 0], True, "convex")
    assert solve(knapsack([1, -1], [], [])).v.tolist() == [1, 0]
    assert solve(knapsack([], [], [])).proven


def test_a_floor_that_only_fractions_meet_is_infeasible():
    assert solve(knapsack([1, 1], [[2, 3], [-2, -3]], [4.5, -3.5])) is None


def test_the_machine_alone_finds_nearly_every_small_optimum():
    programs = [random_program(seed, sites=12) for seed in range(40)]
    pairs = [(each, solve(each, quick=True), solve(each, exact=True)) for each in programs]
    same = [each.objective(quick.v) > exact.bound - 1e-6 for each, quick, exact in pairs if exact]
    assert np.mean(same) >= 0.9
    assert sum(quick.solver == "two-layer" for _, quick, exact in pairs if exact) >= len(same) / 2


def test_a_seed_gives_one_plan():
    program = random_program(3, sites=300)
    first, second = solve(program, 7), solve(program, 7)
    assert_holds(program, first)
    assert (first.v.tolist(), first.solver) == (second.v.tolist(), "two-layer")


def test_a_slack_row_leaves_divisible_spend_alone():
    random = np.random.default_rng(0)
    value, risk = random.uniform(0.4, 0.5, 20), {"offset": np.zeros(20), "exposure": csr_array(np.eye(20))}
    plain = solve(replace(knapsack(value, [np.ones(20)], [4], choices=0), **risk))
    capped = solve(replace(knapsack(value, [np.ones(20), value], [4, 30], choices=0), **risk))
    assert plain.v == pytest.approx(capped.v, abs=1e-4)


@pytest.mark.parametrize("index", [3, 13, 23])
def test_chu_and_beasleys_knapsacks(public_data, index):
    folder = public_data / "knapsack" / "mkp"
    figures = np.array((folder / "mknapcb2.txt").read_text().split()[1:], float).reshape(30, -1)[index]
    best = float((folder / "best.tsv").read_text().splitlines()[1 + index].split()[3])
    program = knapsack(figures[3:253], figures[253:-5], figures[-5:])
    answer = solve(program, quick=True)
    assert_holds(program, answer)
    assert 0.995 * best <= program.objective(answer.v) <= best <= answer.bound


@pytest.mark.parametrize("seed", range(6))
def test_the_spend_of_a_few_chosen_sites_is_that_of_the_whole_program(seed):
    """Sixty sites of four steps, each open only to a chosen site, with a floor that some choices cannot meet."""
    random, sites = np.random.default_rng(seed), 60
    site, cost = np.repeat(np.arange(sites), 4), random.uniform(0.05, 0.2, 4 * sites)
    links = np.c_[-1.0 * (site[:, None] == np.arange(sites)), np.eye(len(site))]
    money, floor = (np.r_[np.zeros(sites), row] for row in (cost, -cost * (site % 2)))
    value = money * random.uniform(-0.2, 1.5, len(money))
    program = replace(
        knapsack(value, [*links, money, floor], [*np.zeros(len(site)), 1, -0.1], sites),
        offset=random.normal(0, 0.02, 3),
        exposure=csr_array(random.normal(0, 0.2, (3, len(money))) * money),
    )
    odd, even = (random.choice(np.arange(first, sites, 2), 3, replace=False) for first in (1, 0))
    chosen = 1.0 * np.isin(np.arange(sites), [odd[0], *even])
    plan = Relaxation(program).complete(chosen)
    assert (program.rows @ plan <= program.caps + 1e-8).all()
    assert program.objective(plan) == pytest.approx(Relaxation(program).solve(chosen, chosen).bound, abs=1e-7)
    assert Relaxation(program).complete(1.0 * np.isin(np.arange(sites), even)) is None
