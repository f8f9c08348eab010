"""CNAIM's worked examples, and asset registers as utilities keep them."""

import numpy as np
import pandas as pd
import pytest

import wam
from wam.budget.assets import cnaim
from wam.budget.assets.register import is_register, read_register
from wam.budget.constraints.rules import Alternatives, GroupLimit, Prerequisite, SiteRule
from wam.core.errors import InputError
from wam.core.resources import bundled
from wam.tables import read_table

POLE_LIFE = 50 / 1.2
TRANSFORMER = "33 kV transformer"


@pytest.fixture
def read(tmp_path):
    def read(text, types=None):
        for name, content in (("register.csv", text), ("types.csv", types or "")):
            (tmp_path / name).write_text(content + "\n", encoding="utf-8")
        own = read_table(tmp_path / "types.csv") if types else None
        return read_register(read_table(tmp_path / "register.csv"), own, 2027, 5, 30)

    return read


@pytest.mark.parametrize(
    ("age", "factor", "collar", "healths", "failures"),
    [
        (1, 1, 0.5, (0.52962, 0.70620), (0.00827, 0.00827)),
        (50, 1, 0.5, (5.5, 6.45340), (0.01753, 0.02614)),
        (25, 1.4, 5.5, (5.5, 7.57208), (0.01753, 0.03945)),
    ],
)
def test_worked_examples_of_poles(age, factor, collar, healths, failures):
    now = cnaim.current_health(age, POLE_LIFE, factor, collar)
    both = np.array([now, cnaim.future_health(now, age, POLE_LIFE, 5)])
    assert both == pytest.approx(healths, abs=1e-5)
    # These examples round the K of poles, which is 0.0285%.
    assert cnaim.failure_rate(both, 0.00029, 1.087) == pytest.approx(failures, abs=5e-6)


def test_worked_examples_of_transformers(read):
    register = read(
        f"asset,type,age,location factor,duty factor\nA,{TRANSFORMER},40,1.1,\nB,{TRANSFORMER},40,1.1,0.9",
        f"type,life from 1980\n{TRANSFORMER},60",
    )
    assert register.facts["Health"] == pytest.approx([2.90174, 2.43382], abs=1e-5)
    assert register.facts["Health index"] == ["HI1", "HI1"]
    assert cnaim.current_health(40, 60 / 1.1, 1.5 + 0.2 / 1.5, 0.5) == pytest.approx(4.73950, abs=1e-5)
    assert cnaim.current_health(40, 60 / 1.1, 1.5 + 0.2 / 1.5, 5.5) == 5.5


def test_limits_on_health_and_ageing():
    assert cnaim.current_health(90, 50, 2.5, 0.5) == 10
    assert cnaim.current_health(90, 50, 1, 8, cap=5.4) == 8
    assert cnaim.future_health(8, 1, 50, 3) == pytest.approx(8 * 11 ** (2 * 3 / 50 / 1.5))
    assert cnaim.future_health(8, 1, 50, 30) == 15
    assert cnaim.future_health(0.5, 20, 50, 50) == pytest.approx(5.5)


def test_work_counts_from_its_year_and_replacement_gives_a_new_asset(read):
    register = read(f"asset,type,installed,condition\nT1,{TRANSFORMER},1965,very poor")
    assert register.table.texts(0) == ["T1: replace", "T1: refurbish"]
    assert register.table.numbers(1).tolist() == [398_629, 99_700]
    assert (register.reference_cost[0], register.direct_cost[0]) == (157_188, 157_188 - 28_940)
    (nothing,), (replaced, refurbished) = register.failures, register.failures_after
    assert replaced.shape == (5, 30)
    assert replaced[3, :3].tolist() == refurbished[3, :3].tolist() == nothing[:3].tolist()
    assert replaced[3, 3:] == pytest.approx(float(cnaim.failure_rate(4, 0.000454, 1.087)))
    assert refurbished[0, 0] == pytest.approx(cnaim.failure_rate(8 - 2.5, 0.000454, 1.087))
    assert (refurbished <= nothing).all()


def test_transformers_from_1980_have_the_shorter_life(read):
    register = read(f"asset,type,installed\nA,{TRANSFORMER},1979\nB,{TRANSFORMER},01/06/1980")
    assert register.facts["Health"] == pytest.approx([0.5 * 11 ** (48 / 60), 0.5 * 11 ** (47 / 50)])


def test_every_bundled_type_is_found_by_each_of_its_names():
    types = pd.read_csv(bundled("data", "asset_types.csv"), skiprows=1, keep_default_na=False)
    named = [
        (kind, f"{kind.partition(' kV')[0]} kV {name}" if " kV" in kind else f"LV {name}")
        for kind, others in zip(types["type"], types["other names"], strict=True)
        for name in filter(None, [kind, *others.split(" or ")])
    ]
    frame = pd.DataFrame({"asset": [f"A{i:03}" for i in range(len(named))], "age": 30})
    register = read_register(read_table(frame.assign(type=[text for _, text in named])), None, 2027, 1, 1)
    assert register.facts["Type"] == [kind for kind, _ in named]


@pytest.mark.parametrize(
    ("kind", "volts", "meant"),
    [
        ("Power Transformer", "132/33", "132 kV transformer"),
        ("TX 33/11kV 24MVA", "", TRANSFORMER),
        ("RMU", "11000 V", "11 kV ring main unit"),
        ("Poles", "13.8", "11 kV wood pole"),
        ("outdoor AIS breaker", "115kV", "132 kV outdoor air-insulated circuit breaker"),
        ("33kV CB (Gas Insulated Busbars)(ID)(GM)", "", "33 kV indoor gas-insulated circuit breaker"),
    ],
)
def test_types_in_other_words(read, kind, volts, meant):
    assert read(f"Asset ID,Equipment Type,Voltage,Age\nA,{kind},{volts},30").facts["Type"] == [meant]


@pytest.mark.parametrize(
    ("header", "row", "words"),
    [
        ("type,age", "circuit breaker,3", "several types.*asset_types"),
        ("type,age", "33 kV breaker,3", "several types.*33 kV indoor air"),
        ("type,age", "33 kV current transformer,3", f"not a type.*{TRANSFORMER}"),
        ("type,age", "400 kV transformer,3", "not a type"),
        ("type,age", "11 kV cable,3", "not a type"),
        ("type,age", ",3", "not a type"),
        ("type,age", f"{TRANSFORMER},", "give this asset an age"),
        ("type,age", f"{TRANSFORMER},1975", "not from 0 to 125"),
        ("type,installed", f"{TRANSFORMER},1/6/75", "four-digit year"),
        ("type,installed", f"{TRANSFORMER},1900-01-01", "from 1902 to 2027"),
        ("type,age,condition", f"{TRANSFORMER},3,4", "not on a scale.*very poor"),
        ("type,health score", f"{TRANSFORMER},85", "not from 0.5 to 15"),
        ("type,health index", f"{TRANSFORMER},85", "not on a scale"),
        ("type,age,length (furlongs)", "33 kV cable,3,4", "give lengths in"),
        ("type,age,needs", f"{TRANSFORMER},3,A", "Name the work"),
    ],
)
def test_refusals_name_the_place(read, header, row, words):
    with pytest.raises(InputError, match=f"line 2.*{words}"):
        read(f"asset,{header}\nA,{row}")


def test_health_may_be_given_without_an_age(read):
    register = read(f"asset,type,health score,HI\nA,{TRANSFORMER},5.5,\nB,{TRANSFORMER},,HI4")
    assert (register.facts["Health"], register.facts["Age"][0]) == ([5.5, 7.25], pytest.approx(50))
    assert any("'age'" in sentence for sentence in register.assumptions)


def test_length_and_quantity_scale_failures_and_default_costs(read):
    register = read("asset,type,age,Length (m),qty\nA,33 kV cable,9,,\nB,33 kV cable,9,2500,2")
    assert register.failures[1] == pytest.approx(5 * register.failures[0])
    assert register.table.numbers(1).tolist() == [316_440, 5 * 316_440]
    assert any("'length'" in sentence and "1 of 2" in sentence for sentence in register.assumptions)


def test_rules_and_other_columns_follow_the_asset(read):
    register = read(
        "Asset ID,Substation,type,age,mandatory,needs,region\n"
        f"T,Elm,{TRANSFORMER},9,yes,P: replace,North\nP,Elm,LV pole,9,x,,South\nTotal,,,,,,"
    )
    work = register.table
    assert work.columns == ("site", "cost", "Substation", "region")
    assert (work.texts(3), work.lines.tolist()) == (["South", "North", "North"], [3, 2, 2])
    assert register.asset.tolist() == [0, 1, 1]
    assert [*map(type, register.rules)] == [Alternatives, SiteRule, GroupLimit, Prerequisite, Prerequisite]


def test_own_types_override_cells_and_add_rows(read):
    header = "type,other names,life,K,failure cost,replacement cost,refurbishment cost"
    register = read(
        "asset,type,age\nA,big one,9\nB,400 kV reactor,9",
        f"{header}\n33kV Transformer,big one,,,7000,,0\n400 kV reactor,,40,0.05%,9000,500,0",
    )
    assert register.reference_cost.tolist() == register.direct_cost.tolist() == [7000, 9000]
    assert register.table.numbers(1).tolist() == [398_629, 500]
    with pytest.raises(InputError, match="new type, so give its K"):
        read("asset,type,age\nA,reactor,9", "type,life\nreactor,40")


def test_the_example_is_worth_replacing_refurbishing_and_mostly_leaving(tmp_path):
    wam.init_study(tmp_path)
    assert not is_register(read_table(tmp_path / "projects.csv").columns)
    table = read_table(tmp_path / "register.csv")
    assert is_register(table.columns)
    register = read_register(table, read_table(tmp_path / "asset_types.csv"), 2027, 5, 30)
    avoided = (register.failures[register.asset] - register.failures_after[:, 0]) @ 1.035 ** -np.arange(30)
    net = avoided * register.reference_cost[register.asset] - register.table.numbers(1)
    best = {register.asset[at]: register.table.texts(0)[at] for at in np.argsort(net) if net[at] > 0}
    assert {site.split()[-1] for site in best.values()} == {"replace", "refurbish"}
    assert len(best) < len(register.names) / 2


def test_costs_in_other_money_scale_refurbishment_and_need_their_own_consequences(read):
    header, row = "asset,type,age,replacement cost (¥)", f"A,{TRANSFORMER},70,80000000"
    with pytest.raises(InputError, match=r"in GBP\. Give a column 'consequence'"):
        read(f"{header}\n{row}")
    with pytest.raises(InputError, match="in £ and ¥"):
        read(f"{header},consequence\n{row},£5")
    typed = read(f"asset,type,age\nA,{TRANSFORMER},70", f"type,replacement cost\n{TRANSFORMER},8e7")
    for register in (read(f"{header},consequence\n{row},3e7"), typed):
        assert register.table.numbers(1) == pytest.approx([8e7, 2e7], rel=1e-3)
