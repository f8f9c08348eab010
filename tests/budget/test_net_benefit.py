"""The default plan, against hand calculations, enumeration and properties that any defensible plan has."""

from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from wam import InfeasibleError, InputError, SettingError, plan_budget

TOTAL = 1e6
YEARS = ["2021", "2022", "2023", "2024", "2025"]
SHAPES = ["projects", "capped", "free"]


def history(rows, **columns):
    table = pd.DataFrame(list(rows.values()), columns=YEARS[-len(next(iter(rows.values()))) :])
    return table.assign(site=list(rows), **columns)


def projects(**rows):
    return pd.DataFrame([(name, *row) for name, row in rows.items()], columns=["project", "cost", "benefit"])


def years(*totals):
    return pd.DataFrame({"year": [str(2027 + at) for at in range(len(totals))], "total": totals})


def planned(table, **options):
    return plan_budget(table, **{"direction": "benefit", "total": TOTAL} | options).plans[0]


def money(plan):
    return np.array([float(amount) for amount in plan.money.values()])


def random_table(seed, shape, weighted=False, losses=False, sites=10):
    """Ratios about break-even, or losses of very different sizes, which share good and bad years."""
    random = np.random.default_rng([seed, SHAPES.index(shape)])
    noise = 0.6 * random.normal(size=5) + 0.8 * random.normal(size=(sites, 5))
    level, spread = random.uniform(0.3, 3.5, (sites, 1)), random.uniform(0.05, 0.4, (sites, 1))
    figures = level * (1 + spread * noise)
    if losses:
        figures = (
            TOTAL
            * random.lognormal(-2.5 if shape == "projects" else -1, 1, (sites, 1))
            * np.exp(spread * noise)
        )
    table = history({f"s{site:02}": row for site, row in enumerate(figures)})
    sizes = np.round(random.uniform(0.05, 0.25, sites) * TOTAL * (2 if shape == "projects" else 1))
    if shape != "free":
        table["cost" if shape == "projects" else "maximum"] = sizes
    if weighted:
        table["failure rate"] = random.uniform(0.05, 0.3, sites)
    return table


def test_projects_by_hand():
    table = projects(north=(400e3, 900e3), quay=(700e3, 1300e3), hill=(150e3, 420e3), paint=(200e3, 50e3))
    budget = plan_budget(table, total=TOTAL)
    (plan,) = budget.plans
    assert (plan.funded, plan.unspent, plan.proven_optimal, plan.gap) == (("quay", "hill"), 150_000, True, 0)
    outcome = plan.outcome
    assert (outcome.spent, outcome.risk_removed, outcome.risk_left) == pytest.approx((850e3, 1720e3, 950e3))
    assert (plan.net_benefit, outcome.benefit_cost_ratio) == pytest.approx((870e3, 1720 / 850))
    found = {way.label: (set(way.shares), way.outcome.net_benefit) for way in budget.baselines}
    assert found == {
        "Do nothing": (set(), 0),
        "Worst first": ({"quay", "hill"}, pytest.approx(870e3)),
        "Ranked by ratio": ({"hill", "north"}, pytest.approx(770e3)),
    }
    curve = {total: own.net_benefit for total, own in budget.benefit_curve}
    assert [curve[total] for total in (1e5, 5e5, 3e6)] == pytest.approx([0, 500e3, 1370e3])


@pytest.mark.parametrize(
    ("figures", "benefit", "net"),
    [
        ("ratio", 1.5, 50),
        ("return", 0.08, 8),
        ("money", 130, 30),
        ("yearly", 40, 40 * (1 + 0.8 + 0.64) - 100),
    ],
)
def test_each_kind_of_benefit(figures, benefit, net):
    options = {"total": 100, "figures": figures, "life": 3, "discount_rate": 0.25}
    plan = plan_budget(projects(a=(100, benefit)), **options).plans[0]
    assert plan.net_benefit == pytest.approx(max(net, 0))


def test_an_internal_rate_of_return_breaks_even_at_the_discount_rate():
    table = pd.DataFrame({"project": ["long", "poor"], "cost": 500, "IRR": ["12%", "6%"], "life": [40, 20]})
    plan = plan_budget(table, total=1000, discount_rate=0.07).plans[0]
    yearly = 500 * 0.12 / (1 - 1.12**-40)
    assert (plan.funded, plan.net_benefit) == (
        ("long",),
        pytest.approx(yearly * (1 - 1.07**-40) / 0.07 - 500),
    )


def test_more_money_never_buys_less_and_the_curve_is_that_of_fresh_plans():
    table = random_table(3, "free", losses=True)
    curve = plan_budget(table, direction="loss", total=TOTAL).benefit_curve
    fresh = [planned(table, direction="loss", total=total).net_benefit for total, _ in curve]
    assert fresh == pytest.approx([outcome.net_benefit for _, outcome in curve])
    assert (np.diff(fresh) >= 0).all()


def test_what_is_left_on_offer_counts_one_alternative_and_no_delay():
    table = projects(a=(100, 300), b=(100, 200), c=(100, 150), d=(100, 120), e=(100, 110))
    table["alternative group"] = ["", "x", "x", "y", "y"]
    assert plan_budget(table, rules=years(100, 100)).plans[0].outcome.risk_left == pytest.approx(120)


def test_a_table_in_which_nothing_pays_asks_what_was_meant():
    table = history({"a": [0.08, 0.1, 0.09], "b": [0.02, 0.01, 0.03]})
    with pytest.raises(InputError, match=r"Was that meant.*figures"):
        planned(table)
    assert planned(table, figures="return").funded[0] == "a"
    assert planned(table, figures="ratio").unspent == TOTAL


@pytest.mark.parametrize(
    ("rows", "costs", "total", "funded"),
    [
        ({"replace": [4, 6, 5], "paint": [0.2, 0.3, 0.2]}, [5e5, 5e5], 5e5, {"replace"}),
        ({"good": [5, 5.2, 4.9], "useless": [0.1, 0.3, 0.2]}, [9e5, 9.6e5], 1e6, {"good"}),
        ({"better": [3, 9, 4, 12, 5], "loses": [0.5, 0.6, 0.5, 0.4, 0.5]}, None, 1e6, {"better"}),
        ({"a": [3, 6, 2], "b": [-1, -1.1, -0.9]}, None, None, {"a"}),
    ],
)
def test_a_steady_loser_is_not_bought_for_its_steadiness(rows, costs, total, funded):
    assert set(planned(history(rows, cost=costs).dropna(axis=1), total=total).funded) == funded


def test_yearly_sums_are_not_taken_for_ratios():
    rows = {"rebuild": [300e3] * 3} | {f"relay {n}": [200e3] * 3 for n in range(4)}
    budget = plan_budget(history(rows, cost=[1e6] + [250e3] * 4), direction="benefit", total=TOTAL)
    assert len(budget.plans[0].funded) == 4
    assert budget.plans[0].net_benefit == pytest.approx(800e3 * sum(1.035**-n for n in range(20)) - 1e6)
    assert {"figures", "life", "discount_rate"} <= {made.setting for made in budget.assumptions}


def test_only_what_was_not_given_is_listed_and_giving_it_changes_nothing():
    table = random_table(0, "projects", losses=True)
    assumed = plan_budget(table, direction="loss", total=TOTAL)
    settings = {made.setting: made.value for made in assumed.assumptions}
    assert {"effectiveness", "life", "discount_rate", "risk_premium"} <= settings.keys()
    given = plan_budget(table, direction="loss", total=TOTAL, **settings)
    assert (given.assumptions, given.plans[0].money) == ((), assumed.plans[0].money)


def test_divisible_money_follows_the_smooth_curve():
    losses, tranche = np.array([4e6, 2e6, 1e6, 1e5]), 2e5
    table = history({f"s{at}": [loss] * 3 for at, loss in enumerate(losses)})
    plan = planned(table, direction="loss", tranche=tranche, effectiveness=0.4)

    def net(x):
        return (0.4 * losses * (1 - 0.5 ** (x * TOTAL / tranche))).sum() / TOTAL - x.sum()

    within = {"type": "ineq", "fun": lambda x: 1 - x.sum()}
    best = minimize(lambda x: -net(x), np.zeros(4), bounds=[(0, 1)] * 4, constraints=within)
    assert net(money(plan) / TOTAL) == pytest.approx(-best.fun, rel=0.01)
    assert plan.net_benefit == pytest.approx(-best.fun * TOTAL, rel=0.02)
    assert plan.outcome.risk_removed + plan.outcome.risk_left == pytest.approx(losses.sum())


def test_a_failure_rate_and_lost_load_by_hand():
    table = pd.DataFrame(
        {"site": ["a"], "failure rate": [0.2], "lost load": [30], "repair time": [5], "cost": [1e5]}
    )
    plan = plan_budget(table, total=TOTAL, voll=4000, life=2, discount_rate=0).plans[0]
    each = 30 * 5 * 4000
    assert plan.outcome.by_year == pytest.approx([0.1 * each] * 2)
    assert plan.net_benefit == pytest.approx(0.2 * each - 1e5)
    assert plan.outcome.deviation == pytest.approx(each * 0.2**0.5)  # Poisson, with 0.2 failures left in all


def test_minutes_under_cost_are_losses_and_rates_are_not():
    rows = {"worst": [90, 120, 100], "middle": [30, 35, 25], "best": [4, 5, 3]}
    as_cost, as_loss = (planned(history(rows), direction=word) for word in ("cost", "loss"))
    assert as_cost.money == as_loss.money
    assert as_loss.money["worst"] > as_loss.money["middle"] > as_loss.money["best"]
    assert planned(history(rows), direction="cost", figures="ratio").funded == ("best",)
    rates = planned(history({"dear": [2.6, 2.1, 2.7], "cheap": [1.2, 1.2, 1.2]}), direction="cost")
    assert (rates.funded, rates.expected_return) == (("cheap",), pytest.approx(1.2))


@pytest.mark.parametrize("direction", ["benefit", "loss"])
def test_a_rising_history_draws_more_than_a_falling_one(direction):
    rows = {"rising": [1, 2, 4, 8, 16], "falling": [16, 8, 4, 2, 1], "steady": [3, 3.2, 2.9, 3.1, 3]}
    got = planned(history(rows), direction=direction).money
    assert got["rising"] > got["steady"] > got["falling"]


def test_maintenance_recurs_and_projects_do_not():
    table = history({"a": [2, 2.2, 2.1], "b": [1.9, 2, 2.1], "p": [9, 9, 9]}, cost=[None, None, 50])
    plan = planned(table, total=None, rules=years(100, 100, 100))
    assert (plan.schedule["p"], plan.unspent) == ({"2027": 50}, 0)
    assert {"2028", "2029"} <= plan.schedule["a"].keys() & plan.schedule["b"].keys()


def test_deadlines_and_ranges():
    table = projects(big=(100, 900), due=(100, 150)).assign(deadline=[None, 2027])
    assert plan_budget(table, rules=years(100, 100)).plans[0].years == {"due": "2027", "big": "2028"}
    assert plan_budget(table.drop(columns="deadline"), rules=years(100, 100)).plans[0].years["big"] == "2027"
    table = projects(sure=(100, 200), wild=(100, 210)).assign(low=[190, 10], high=[210, 410])
    assert plan_budget(table, total=100).plans[0].funded == ("sure",)
    assert plan_budget(table, total=100, risk_premium=0).plans[0].funded == ("wild",)


def test_a_conflict_is_named_and_k_needs_a_history():
    table = projects(a=(60, 90), b=(50, 90), c=(10, 20)).assign(mandatory=["x", "x", ""])
    with pytest.raises(InfeasibleError) as conflict:
        plan_budget(table, total=100)
    assert [label[:9] for label in conflict.value.rules] == [
        "'a' costs",
        "'b' costs",
        "'a' is ma",
        "'b' is ma",
        "the total",
    ]
    with pytest.raises(SettingError, match="risk_premium"):
        plan_budget(table, total=200, k=1)


def affordable_plans(table, random):
    """Every affordable set of projects or, for divisible sites, many corners of what the caps allow."""
    if "cost" in table:
        plans = np.array(list(product([0, 1], repeat=len(table)))) * table["cost"].to_numpy()
        return plans[plans.sum(axis=1) <= TOTAL]
    caps = table["maximum"].to_numpy() * (random.random((3000, len(table))) < 0.7)
    order = np.argsort(-(table[YEARS].mean(axis=1).to_numpy() + random.normal(0, 0.5, caps.shape)), axis=1)
    ranked = np.take_along_axis(caps, order, axis=1)
    np.put_along_axis(caps, order, np.clip(TOTAL - ranked.cumsum(axis=1) + ranked, 0, ranked), axis=1)
    return caps


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_no_plan_wins_every_year_and_nearly_the_best_net_benefit_is_had(shape, weighted):
    near = []
    for seed in range(60):
        table = random_table(seed, shape, weighted)
        budget = plan_budget(table, direction="benefit", total=TOTAL)
        weights = np.array(list(budget.weights.values())) if weighted else np.ones(len(table))
        net = table[YEARS].to_numpy() - 1
        net *= np.where(net.mean(axis=1) > 0, weights, 1 / weights)[:, None]
        own, others = money(budget.plans[0]) @ net, affordable_plans(table, np.random.default_rng(seed)) @ net
        assert not (others > own + 1).all(axis=1).any(), seed
        near.append(own.mean() >= 0.95 * others.mean(axis=1).max())
    assert np.mean(near) >= 0.95


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_losers_get_nothing_and_a_slack_cap_or_the_unit_of_money_changes_nothing(shape, weighted):
    for seed in range(15):
        table = random_table(seed, shape, weighted)
        plan = planned(table, total=3 * TOTAL)
        assert not money(plan)[(table[YEARS] < 1).all(axis=1)].any()
        slack = min(1.02 * max(plan.shares.values()), 1)
        assert money(planned(table, total=3 * TOTAL, max_share=slack)) == pytest.approx(money(plan), abs=300)
        scaled = table.assign(**{name: table[name] * 1000 for name in ("cost", "maximum") if name in table})
        assert money(planned(scaled, total=3000 * TOTAL)) / 1000 == pytest.approx(money(plan), abs=300)


@pytest.mark.parametrize("kind", ["weights", "losses", "weighted losses", "failures"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_more_critical_site_never_gets_less(shape, kind):
    for seed in range(12):
        table = random_table(seed, shape, weighted=kind != "losses", losses=kind != "weights")
        if kind == "failures":
            table = table.assign(consequence=5 * table["2021"]).drop(columns=YEARS)
        direction, site = "benefit" if kind == "weights" else "loss", seed % len(table)
        raised = (
            YEARS
            if kind == "losses"
            else ["consequence" if kind == "failures" and seed % 2 else "failure rate"]
        )
        got = []
        for factor in (1, 1.1, 1.5, 3):
            table.loc[site, raised] *= factor
            got.append(money(planned(table, direction=direction))[site])
        assert (np.array(got[1:]) >= 0.99 * np.array(got[:-1])).all(), (seed, got)


def test_criticality_draws_money_under_a_k_too():
    rows = {"A": [1.2, 1.6, 1.4, 1.1, 1.7], "B": [1.6, 1.1, 1.7, 1.4, 1.2], "C": [1.4, 1.2, 1.1, 1.7, 1.6]}
    for k in (None, 0.001, 0.01, 1):
        tables = (history(rows, bus=9, **{"failure rate": [rate, 0.05, 0.05]}) for rate in (0.02, 0.06, 1))
        low, middle, high = (planned(table, case="kundur", k=k).money["A"] for table in tables)
        assert low < middle <= high


@pytest.mark.parametrize("seed", range(25))
def test_projects_over_years_against_enumeration(seed):
    random = np.random.default_rng(seed)
    cost, hours = random.integers(20, 70, 6).astype(float), random.integers(1, 9, 6)
    benefit, spread = cost * random.uniform(0.7, 2.5, 6), random.uniform(0, 40, 6)
    table = projects(**{f"p{i}": (cost[i], benefit[i]) for i in range(6)})
    table = table.assign(
        low=benefit - 1.2815 * spread, high=benefit + 1.2815 * spread, needs=["p1", *[""] * 5]
    )
    table["crew hours"], table["alternative group"] = hours, ["", "", "g", "g", "", ""]
    plan = plan_budget(table, rules=years(90, 70).assign(**{"crew hours": 11}), discount_rate=0.1).plans[0]

    def score(when):
        within = all(cost[when == y].sum() <= (90, 70)[y] and hours[when == y].sum() <= 11 for y in (0, 1))
        if not within or when[1] > when[0] or max(when[2:4]) < 2:
            return -np.inf
        discount = (when < 2) / 1.1**when
        return (benefit - cost) @ discount - 0.25 * np.linalg.norm(spread * discount)

    assert plan.score == pytest.approx(max(map(score, map(np.array, product(range(3), repeat=6)))), abs=1e-6)
    assert plan.proven_optimal


def test_cents_add_up_under_overlapping_limits():
    table = random_table(1, "free").assign(region=list("aaabbbcccc"), **{"class": list("xyxyxyxyxy")})
    table["crew hours per 1000"] = np.linspace(1, 3, 10) / 3
    limits = pd.DataFrame(
        {"group": ["a", "b", "x"], "min share": [1 / 3, 1 / 7, None], "max share": [None, None, 0.3]}
    )
    rules = [limits, years(333_333.33, 777_777.77).assign(**{"crew hours": 333})]
    budget = plan_budget(table, direction="benefit", rules=rules, min_share=0.011)
    assert all(check.holds for check in budget.checks[0])
    assert sum(budget.plans[0].money.values()) + budget.plans[0].unspent == Decimal("1111111.10")


def test_public_tables_plan_with_options_alone(public_data):
    columns = {"site": "edb", "year": "disc_yr", "value": "saidi_unplanned_defective_equipment"}
    path = public_data / "assets/nz/networks.csv"
    got = plan_budget(path, direction="loss", total=5e7, columns=columns).plans[0].to_pandas()["share"]
    minutes = pd.read_csv(path).groupby("edb")[columns["value"]].mean()
    assert minutes.corr(got.reindex(minutes.index, fill_value=0), method="spearman") > 0.9

    columns = {
        "site": "UID",
        "failure rate": "Perm OutRate",
        "repair time": "Duration",
        "lost load": "Cont Rating",
    }
    path = public_data / "assets/rts_gmlc/branch.csv"
    plan, lines = plan_budget(path, total=5e7, columns=columns).plans[0], pd.read_csv(path, index_col="UID")
    energy = lines["Perm OutRate"] * lines["Duration"] * lines["Cont Rating"]
    assert plan.outcome.risk_removed + plan.outcome.risk_left == pytest.approx(1e4 * energy.sum())
    assert plan.shares[energy.idxmax()] == pytest.approx(max(plan.shares.values()))
