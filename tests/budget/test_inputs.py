import numpy as np
import openpyxl
import pandas as pd
import pyarrow.csv
import pytest

from wam import WamError
from wam.budget import read_inputs

FIGURES = [[1200.5, -300, 0.05], [np.nan, 2, 3], [4, 9, 6]]
HISTORY = [["Site", 2021, 2022, 2023], ["A", 1, 5, 2], ["B", 4, 2, 3], ["C, new", 4, 9, 6]]
LOSS = {"direction": "loss"}
OPTIONS = {"direction": "benefit", "total": 10_000.0}


@pytest.fixture
def read(tmp_path):
    """Read a CSV's text or a workbook's sheets, and perhaps the text of a file of rules."""

    def reader(table, rules=None, options=OPTIONS, **more):
        if isinstance(table, str):
            (path := tmp_path / "sites.csv").write_text(table, encoding="utf-8")
        else:
            book = openpyxl.Workbook(write_only=True)
            for title, rows in table.items():
                sheet = book.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            book.save(path := tmp_path / "sites.xlsx")
        (rules_path := tmp_path / "rules.csv").write_text(rules or "", encoding="utf-8")
        return read_inputs(path, None, [rules_path] if rules else [], options, **more)

    return reader


def with_column(header, *cells):
    return {"History": [[*row, cell] for row, cell in zip(HISTORY, (header, *cells), strict=True)]}


def texts(inputs):
    return sorted(rule.text for rule in inputs.rules.stated)


@pytest.mark.parametrize(
    "text",
    [
        'site,2021,2022,2023,Total\nA,"$1,200.50",(300),5%,9\nB,,2,3,5\nC,4,9,6,19\nTotal,see,note,1,1\n',
        "Site;FY2023;FY2021;FY2022 (est.)\nC;6;4;9\nB;3;-;2\nA;0,05;1.200,50 €;-300\n",
        "Year,Site,Value\n2022,A,-300\n2021,A,1200.5\n2023,a,0.05\n2022,B,2\n2023,B,3\n2021,C,4\n2022,C,9\n2023,C,6\n"
        "Total,C,19\n",
    ],
)
def test_a_history_as_people_save_it(read, text):
    sites = read(text).sites
    assert sites.names == ("A", "B", "C")
    np.testing.assert_array_equal(sites.history, FIGURES)


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("Must fund?", ("X", "no", None), ["'A' is mandatory"]),
        ("Excluded", (False, True, "-"), ["'B' is barred"]),
        ("MinSpend (€)", ("€1,000.00", None, None), ["'A' gets nothing or at least 1,000.00"]),
        ("max_budget", (None, 900, None), ["'B' gets at most 900.00"]),
        ("Max share (%)", (None, 20, None), ["'B' gets at most 2,000.00"]),
        ("Cost", (None, None, 70), ["'C, new' costs 70.00, all or nothing"]),
        ("Total cost ($k)", (1.1, None, None), ["'A' costs 1,100.00, all or nothing"]),
        ("Annual maximum", (50, None, None), ["'A' gets at most 50.00"]),
        ("Deadline", ("31/03/2028", None, None), ["'A' is done by 2028 or not at all"]),
        ("Depends on", ("b; C, new", None, None), ["'A' needs 'B'", "'A' needs 'C, new'"]),
        ("Alternative", ("pump", "Pump", None), ["at most one of 'A', 'B'"]),
        ("Alternative", ("B", "A", None), ["at most one of 'A', 'B'"]),
    ],
)
def test_a_rule_reads_alike_as_a_column_a_sheet_and_a_file(read, header, cells, expected):
    rows = [[row[0], cell] for row, cell in zip(HISTORY, (header, *cells), strict=True)]
    text = "\n".join(",".join(f'"{"" if cell is None else cell}"' for cell in row) for row in rows)
    assert texts(read(with_column(header, *cells))) == expected
    assert texts(read({"Rules": [["Our rules"], [], *rows], "Sheet1": HISTORY})) == expected
    assert texts(read({"History": HISTORY}, text)) == expected


def test_settings_years_limits_and_crew_hours(read):
    sheets = {
        "Data": [
            [*row, *more]
            for row, more in zip(HISTORY, (("Zone", "Crew hours"), ("N", 5), ("n",), ("S",)), strict=True)
        ],
        "Settings": [["Direction:", "Lower is better"], [], ["Discount rate", "5%"], ["Max no. of sites", 2]],
        "Years": [["Year", "Budget", "Crew hours"], [2028, "$400", 9], [2027, 600], ["Total", 1000]],
        "Regions": [["Zone", "Min spend", "Cap", "Year"], ["N", 100], ["S", None, "40%", 2027]],
        "Alternatives": [["Group", "Site"]],
    }
    inputs = read(sheets, options={})
    rules = inputs.rules
    assert (inputs.sites.direction, rules.discount_rate, rules.max_sites) == ("cost", 0.05, 2)
    assert rules.years == (("2027", 600), ("2028", 400))
    assert texts(inputs) == [
        "'N' gets at least 100.00",
        "'S' gets at most 40% of the total in 2027",
        "at most 9 crew hours in 2028",
    ]
    assert rules.stated[0].sites == ("A", "B")


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        (
            with_column("Mandatroy", 1, 0, 0),
            "'Mandatroy' is not one that wam knows. Did you mean 'mandatory'",
        ),
        (with_column("Maximun", 1, 2, 3), "Did you mean 'maximum'"),
        (with_column("mandtory", "x", None, None), "Did you mean 'mandatory'"),
        (with_column("Max spend 2024", 1, 2, 3), "'Max spend 2024' is not one"),
        (with_column("Outlay 2024", 1, 2, 3), "is not headed like the period '2021'"),
        (with_column("Mandatory", "maybe", None, None), "row 2, column 'Mandatory': 'maybe' is neither"),
        (with_column("Maximum", "20%", None, None), "looks like a share"),
        (with_column("Maximum", "#N/A", None, None), "is not a number"),
        (with_column("Maximum", 0.2, None, None), "looks like a share"),
        (with_column("Deadline", "soon", None, None), "'soon' is no year or date"),
        (with_column("MTTF", 5, 6, 7), "unit of the mttf is not clear"),
        (with_column("Failure rate (per km)", 5, 6, 7), "unit of the failure rate is not clear"),
        (with_column("Needs", "D", None, None), "row 2, column 'Needs': 'D' is not a site"),
        (with_column("Alternative group", "one", "onee", None), "only site among these alternatives"),
        ({"History": [*HISTORY, ["a", 1, 2, 3]]}, r"row 5: site 'a' is repeated \(first at .*row 2"),
        ({"Limts": [["a", "b"], [1, 2]]}, "sheet 'Limts' looks like rules.*Did you mean 'Limits'"),
        ({"Regeln": [["Site", "Barred"], ["A", "x"]]}, "sheet 'Regeln' looks like rules"),
        (
            {"Rules": [["Site", "Barred"], ["D", "x"]]},
            "sheet 'Rules', row 2, column 'Site': 'D' is not a site",
        ),
        ({"Rules": [["Site", "Barred"], ["A", "x"], ["A", "no"]]}, "repeated"),
        ({"Rules": [["Site", "Barred", "Obergrenze"], ["A", "x", 5]]}, "'Obergrenze' is not one"),
        (
            {"Settings": [["Setting", "Value"], ["Direction", "cost"]]},
            "cost here, but benefit in direction",
        ),
        ({"Settings": [["Setting", "Value"], ["Total", 5]]}, "5 here, but 10,000 in total"),
        ({"Settings": [["Setting", "Value"], ["Totl", 5]]}, "Did you mean 'total'"),
        ({"Settings": [["Total", 5]]}, "5 here, but 10,000|no rows under the header"),
        ({"Limits": [["Group", "Cap"], ["North", 5]]}, "no site is in the group 'North'"),
    ],
)
def test_refusals(read, sheets, message):
    with pytest.raises(WamError, match=message):
        read({"History": HISTORY} | sheets)


def test_what_is_left_out_is_named(read):
    notes = read(with_column("Voltage", 132, 33, 11) | {"Photos": [["a"], ["b"]]}).sites.notes
    assert "Photos" in notes[0]
    assert "Voltage" in notes[1]


def test_the_direction_is_never_guessed(read):
    with pytest.raises(WamError, match="direction: it is missing"):
        read("site,year,cost\nA,1,1\nA,2,2\nA,3,4\n", options={})


def test_a_long_table_gives_each_figure_and_rule_once(read):
    with pytest.raises(WamError, match="line 4: 'A' in 2 is repeated"):
        read("site,year,value\nA,1,1\nA,2,2\nA,2,4\n")
    with pytest.raises(WamError, match="'A' has '6' here and '5' at line 2"):
        read("site,year,value,maximum\nA,1,1,5\nA,2,2,\nA,3,4,6\n")
    with pytest.raises(WamError, match="look like one site"):
        read("site,year,value\nSt A,1,1\nSt A,2,2\nSt. A,3,4\n")


def test_too_many_sites_are_refused_before_any_figure_is_read(read):
    with pytest.raises(WamError, match="20,001 sites"):
        read("site,2021,2022,2023\n" + "".join(f"S{i},1,2,oops\n" for i in range(20_001)))


@pytest.mark.parametrize(
    ("header", "text"), [("Minimum", "NaN"), ("Mandatory", "nan"), ("Needs", "NaN"), ("Cost", "n/a")]
)
def test_a_failed_formula_or_an_unknown_cost_drops_no_rule(read, header, text):
    with pytest.raises(WamError, match=f"row 2, column '{header}': '{text}'"):
        read(with_column(header, text, None, None))


def test_na_is_no_rule_unless_it_names_a_site_or_a_region(read):
    table = "site,2021,2022,2023,needs,minimum,region\nA,1,5,2,NA,n/a,NA\nNA,4,2,3,n/a,,EU\n"
    inputs = read(table, "region,maximum\nNA,500\n")
    assert texts(inputs) == ["'A' needs 'NA'", "'NA' gets at most 500.00"]


def test_a_rule_names_its_file_and_no_folder(read):
    rules = read(with_column("Barred", "x", None, None), "setting,value\nmax sites,2\n").rules
    assert rules.stated[0].where == "sites.xlsx, row 2, column 'Barred'"
    assert rules.label("max_sites") == "max-sites is 2 (rules.csv, line 2)"


@pytest.mark.parametrize(
    "text",
    [
        "B,site,A\n0.5,A,2\n3,B,0.5\n",
        ",site,A,B\n,A,2,0.5\n,B,0.5,3\n",
        "site,A,B,Remarks\nA,2,0.5,new\nB,0.5,3,\nTotal,2.5,3.5,\n",
    ],
)
def test_a_covariance_as_people_save_it(tmp_path, text):
    (means := tmp_path / "means.csv").write_text("site,mean\nA,1\nB,2\n")
    (matrix := tmp_path / "matrix.csv").write_text(text)
    covariance = read_inputs(means, matrix, [], OPTIONS).sites.covariance
    np.testing.assert_allclose(covariance.block(np.arange(2), np.arange(2)), [[2, 0.5], [0.5, 3]])


@pytest.mark.parametrize("header", ["Max demand (MW)", "Indoor", "Min Up Time Hr", "Consequence", "High"])
def test_an_ordinary_column_is_named_as_unused(read, header):
    assert header in read(with_column(header, "yes", "no", "yes")).sites.notes[0]


def test_a_site_may_be_named_like_a_summary(read):
    names = ["All Saints", "Mean Creek", "Total Gas", "All sites", "Grand total"]
    text = "site,2021,2022,2023\n" + "".join(f"{name},{at + 1},5,2\n" for at, name in enumerate(names))
    assert read(text).sites.names == tuple(names[:3])


@pytest.mark.parametrize(
    ("periods", "a_year"),
    [
        (["FY99", "FY00", "FY01"], 1),
        (["2009/10", "2010/11", "2011/12"], 1),
        (["Nov 2022", "Dec 2022", "Jan 2023"], 12),
        (["Nov-22", "Dec-22", "Jan-23"], 12),
        (["2011-11", "2011-12", "2012-01"], 12),
        (["Q3 2022", "Q4 2022", "Q1 2023"], 4),
        (["30/09/2022", "31/12/2022", "31/03/2023"], 4),
        (["Year 8", "Year 9", "Year 10"], 1),
    ],
)
def test_periods_are_in_order_of_time_in_every_layout(read, periods, a_year):
    a, b, c = periods
    for text in (
        f"site,{c},{a},{b}\nA,4,1,2\n",
        f"site,date,value\nA,{c},4\nA,{a},1\nA,{b},2\n",
        f"year,A\n{c},4\n{a},1\n{b},2\n",
    ):
        sites = read(text).sites
        assert (sites.periods, sites.periods_a_year) == ((a, b, c), a_year)
        assert (sites.names, sites.history.tolist()) == (("A",), [[1, 2, 4]])


def test_years_as_rows_keep_their_places(read):
    with pytest.raises(WamError, match="line 3, column 'B': 'oops'"):
        read("Year,A,B,Notes\n2021,1,2,\n2022,3,oops,storm\n2023,2,2,\n")


def test_a_short_history_has_plain_means_and_no_risk(read):
    for text, periods in (("site,2022,2023\nA,1,3\nB,5,\n", 2), ("site,value\nA,2\nB,5\n", 1)):
        sites = read(text, options=LOSS).sites
        assert (sites.kind, sites.mean.tolist(), len(sites.periods)) == ("history", [2, 5], periods)
        assert sites.shrinkage is None
        assert not sites.covariance.diagonal.any()


@pytest.mark.parametrize(
    ("word", "direction"), [("Cost", "benefit"), ("Benefit", "cost"), ("Benefit", "loss")]
)
def test_headers_must_not_contradict_the_direction(read, word, direction):
    with pytest.raises(WamError, match=f"headed '{word} 2023', but the direction is {direction}"):
        read(f"site,{word} 2023,{word} 2024,{word} 2025\nA,1,2,4\n", options={"direction": direction})


def test_a_total_of_yearly_costs_is_no_project_cost(read):
    assert not read("site,Cost 2023,Cost 2024,Cost 2025,Total cost\nA,1,2,4,7\n", options=LOSS).rules.stated


def test_a_weight_moves_only_the_mean_and_always_favours(read):
    sites = read("site,2021,2022,2023\nA,3,4,6\nB,-3,-4,-5\n").sites
    weighted = sites.weighted(np.array([2.0, 2.0]))
    assert weighted.mean == pytest.approx(sites.mean * [2, 0.5])
    assert weighted.covariance is sites.covariance
    assert weighted.with_history(-sites.history).mean == pytest.approx(-sites.mean * [0.5, 2])


@pytest.mark.parametrize(
    ("header", "cell", "mean", "unit", "is_net"),
    [
        ("Benefit", "2", 2, "", False),
        ("Benefit", "$2", 2, "money", False),
        ("PV of benefits £m", "2", 2e6, "money", False),
        ("NPV ($000)", "-2", -2e3, "money", True),
        ("net_benefit_kUSD", "2", 2e3, "money", True),
        ("Annual savings", "2", 2, "yearly", False),
        ("Benefit ($k/yr)", "2", 2e3, "yearly", False),
        ("Benefit-cost ratio", "2", 2, "ratio", False),
        ("IRR (%)", "12", 0.12, "irr", False),
        ("IRR", "12", 0.12, "irr", False),
        ("Internal rate of return", "0.12", 0.12, "irr", False),
        ("ROI", "12%", 0.12, "percent", False),
        ("BCR", "80%", 0.8, "ratio", False),
        ("Benefit/cost", "80%", 0.8, "ratio", False),
        ("Return", "12%", 0.12, "percent", False),
        ("Savings (MWh)", "2", 2, "other", False),
    ],
)
def test_a_project_list_shows_its_unit(read, header, cell, mean, unit, is_net):
    inputs = read(f"Project,Initial investment,{header}\nA,70,{cell}\n", options={"total": 99})
    sites = inputs.sites
    assert (sites.kind, sites.direction, sites.unit, sites.is_net) == ("projects", "benefit", unit, is_net)
    assert sites.mean == pytest.approx([mean])
    assert texts(inputs) == ["'A' costs 70.00, all or nothing"]


def test_a_project_list_beside_its_rules(read):
    header = ["Project", "Cost", "Benefit ($k)", "Low", "High ($m)", "Life", "Max per year", "BCR"]
    sheets = {
        "Projects": [["Our plan"], [], header, ["B", 5, 20, 10, 0.03, 40, 7, 4], ["A", 6, 9]],
        "Settings": [
            ["Setting", "Value"],
            ["Value of lost load ($/kWh)", 20],
            ["Figures", "Money"],
            ["Half-life", 3],
        ],
        "Years": [["Year", "Total (£k)"], [2028, 1], [2027, 2]],
    }
    inputs = read(sheets, options={"risk_premium": 0.1, "life": None})
    assert inputs.settings == {"risk_premium": 0.1, "voll": 20_000, "figures": "money", "half_life": 3}
    assert inputs.rules.years == (("2027", 2000), ("2028", 1000))
    assert {name: values[1] for name, values in inputs.sites.facts.items()} == {
        "life": 40,
        "low": 1e4,
        "high": 3e4,
    }
    assert "'B' gets at most 7.00 in 2028" in texts(inputs)
    assert "BCR" in inputs.sites.notes[0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,5,,\n", "line 2, column 'benefit': the figure is missing"),
        ("A,,5,\n", "line 2, column 'cost': the figure is missing"),
        ("A,5,6,7\n", "column 'low': this is on the wrong side of 'benefit'"),
        ("A,5,6,\nB,3,6,\nTotal programme,8,12,\n", "'Total programme' costs the sum of the others"),
    ],
)
def test_a_project_list_is_refused_by_cell(read, rows, message):
    with pytest.raises(WamError, match=message):
        read("project,cost,benefit,low\n" + rows)


def test_a_failure_table_in_its_own_units(read):
    text = "Asset,MTBF (years),MTTR days,CoF ($k),Lost load (kW),Effectiveness,Usual spend\n"
    text += "A,4,2,3,500,40%,9\nB,0,,,,,\n"
    sites = read(text, options={}).sites
    assert (sites.kind, sites.direction) == ("failures", "loss")
    expected = {"failure rate": 0.25, "repair time": 48, "consequence": 3000, "lost load": 0.5}
    assert {m: v[0] for m, v in sites.facts.items()} == expected | {"effectiveness": 0.4, "tranche": 9}
    assert all(np.isnan(values[1]) for values in sites.facts.values())
    with pytest.raises(WamError, match="read as failures, so give loss"):
        read(text)


def test_a_register_with_chosen_columns(read):
    rows = "".join(f"T{n},Quay,33kV transformer,{30 + n},North,2020-01-0{n}\n" for n in range(1, 5))
    text = "Asset ID,Substation,Kit,Yrs,Region,Inspection date\n" + rows
    columns = {"type": "kit", "age": "Yrs", "site": "Substation"}
    inputs = read(text, "region,maximum\nNorth,5000\n", {"total": 1e6, "horizon": 12}, columns=columns)
    assert (inputs.sites.kind, inputs.register.failures.shape) == ("register", (4, 12))
    assert set(inputs.sites.names) == set(inputs.register.table.texts(0))
    assert "'North' gets at most 5,000.00" in texts(inputs)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y %H:%M", "%m/%d/%y", "%d-%b-%y", "%b %d %Y", "%Y%m%d", "%Y"]
)
def test_a_log_is_summed_by_site_and_year(read, form):
    events = [("A", "2023-01-14", 1), ("A", "2023-06-01", 2), ("B", "2023-08-02", 3), ("a", "2025-11-30", 4)]
    rows = [(f"W{n}", s, pd.Timestamp(d).strftime(form), c, n) for n, (s, d, c) in enumerate(events)]
    frame = pd.DataFrame(rows, columns=["Work order", "Substation", "Date", "Cost ($k)", "Crew hours"])
    sites = read(frame.to_csv(index=False), options=LOSS).sites
    assert (sites.periods, sites.unit) == (("2023", "2024", "2025"), "money")
    assert sites.history.tolist() == [[3000, 0, 4000], [3000, 0, 0]]
    assert "Summed 'Cost ($k)' over 4 rows" in sites.notes[0]
    for table, columns in ((frame.iloc[:, :3], {}), (frame, {"value": "count"})):
        counted = read_inputs(table, None, [], LOSS, columns).sites
        assert (counted.history.tolist(), counted.unit) == ([[2, 0, 1], [1, 0, 0]], "other")


def test_a_part_of_a_year_does_not_pass_for_a_good_year():
    frame = pd.DataFrame(
        {"site": "A", "date": pd.date_range("2020-11-01", "2023-08-31", freq="D"), "amount": 1}
    )
    sites = read_inputs(frame, None, [], LOSS).sites
    assert sites.periods == ("2021", "2022", "2023")
    assert sites.history[0] == pytest.approx(365, rel=0.01)
    assert sites.notes[1:] == (
        "The log covers only 17% of 2020, so that year is left out.",
        "The log covers only 66% of 2023, so its sums are scaled to a whole year.",
    )


def test_a_log_names_its_incomplete_rows_and_refuses_wrong_dates(read):
    text = "site,date,amount\nA,2023-01-04,1\nA,2023-05-04,\n,2023-06-04,1\nB,,1\nB,2024-12-01,2\n"
    assert "no site, date or figure: line 3, 4, 5." in read(text, options=LOSS).sites.notes[1]
    for date in ("1900-01-01", "2023-13-45", "pending"):
        with pytest.raises(WamError, match=f"line 7, column 'date': '{date}'"):
            read(f"{text}B,{date},1\n", options=LOSS)


def test_a_gap_in_a_panel_of_losses_stays_unknown(read):
    sites = read("site,year,amount\nA,2021,1\nA,2022,2\nA,2023,4\nB,2023,4\n", options=LOSS).sites
    assert sites.periods_known == (3, 1)


def test_a_chosen_column_displaces_another_and_keeps_its_unit(read):
    text = "Ref,Scheme,Cost,Outturn (£k),Gain\n1,A,1,2,3000\n"
    inputs = read(text, columns={"site": "scheme", "cost": "OUTTURN (£k)", "npv": "Gain"})
    assert texts(inputs) == ["'A' costs 2,000.00, all or nothing"]
    assert inputs.sites.is_net
    with pytest.raises(WamError, match=r"columns: .* no column 'Gian'\. Did you mean 'Gain'"):
        read(text, columns={"benefit": "Gian"})
    with pytest.raises(WamError, match=r"columns: 'benfit' .* Did you mean 'benefit'"):
        read(text, columns={"benfit": "Gain"})


def test_a_slip_of_the_unit_is_refused_unless_confirmed(read):
    text = "site,2021,2022,2023\nA,1,2,3\nB,2,2400,3\nC,4,3,5\n"
    with pytest.raises(WamError, match=r"line 3, column '2022': .* 800 times .* keep_outliers"):
        read(text)
    assert read(text, keep_outliers=True).sites.history.max() == 2400


@pytest.mark.parametrize("sites", [5, 50, 500])
def test_heavy_tails_and_noise_near_zero_are_seldom_taken_for_slips(sites):
    random, refused = np.random.default_rng(sites), 0
    for _ in range(10):
        shape = (sites, 5)
        sparse = random.lognormal(0, 2, shape) * (random.random(shape) < 0.5)
        for figures in (random.pareto(1.2, shape), random.normal(size=shape), sparse):
            frame = pd.DataFrame(figures, columns=range(2020, 2025)).rename_axis("site")
            try:
                read_inputs(frame, None, [], LOSS)
            except WamError:
                refused += 1
    assert refused <= 1


@pytest.mark.parametrize("value", ["saidi_unplanned_defective_equipment", "saidi_unplanned"])
def test_public_networks_read_with_columns_alone(public_data, value):
    path, columns = public_data / "assets/nz/networks.csv", {"site": "edb", "year": "disc_yr", "value": value}
    inputs = read_inputs(path, None, [], LOSS, columns)
    expected = pd.read_csv(path).pivot(index="edb", columns="disc_yr", values=value)
    np.testing.assert_allclose(inputs.sites.history, expected.loc[list(inputs.sites.names)])
    assert (inputs.sites.unit, inputs.rules.stated) == ("other", ())


def test_public_failure_rates_read_with_columns_alone(public_data):
    folder = public_data / "assets/rts_gmlc"
    columns = {"site": "UID", "failure rate": "Perm OutRate", "repair time": "Duration", "bus": "To Bus"}
    lines = read_inputs(folder / "branch.csv", None, [], {}, columns).sites
    assert (len(lines.names), lines.buses[0], lines.facts["failure rate"][0]) == (120, "102", 0.24)
    units = read_inputs(folder / "gen.csv", None, [], {}, {"site": "GEN UID", "lost load": "PMax MW"}).sites
    assert {m: v[0] for m, v in units.facts.items()} == {
        "failure rate": 8760 / 450,
        "repair time": 50,
        "lost load": 20,
    }


def test_a_log_with_a_spreadsheets_dates_and_a_misspelt_site(read):
    sites = read("site,date,amount\nSt A,44930,1\nSt A,45098.5,2\nSt. A,45600,4\n", options=LOSS).sites
    assert (sites.periods, sites.history.tolist()) == (("2023", "2024"), [[3, 0], [0, 4]])
    assert "'St. A' and 'St A' are read as two sites" in sites.notes[-1]


def test_a_row_of_units_counts(read):
    sites = read("site,failure rate,lost load\n,,kW\nA,0.1,500\n", options={}).sites
    assert sites.facts["lost load"] == [0.5]


YEARS = "Year,Total\n2027,100\n2028,100\n2029,100\n"


@pytest.mark.parametrize("header", ["Earliest year", "Not before", "Earliest start"])
def test_overdue_work_is_due_at_once_and_other_work_may_have_to_wait(read, header):
    text = f"Project,Cost,Benefit,Deadline,{header}\nA,5,9,2026,\nB,5,9,,2029\nC,5,9,1999,\nD,5,9,2028,\n"
    inputs = read(text, YEARS, {})
    years = ["2027", "2028", "2029"]
    dated = {r.site: (r.year, r.missed_in(years)) for r in inputs.rules.stated if hasattr(r, "earliest")}
    due = ("2027", years[1:])
    assert dated == {"A": due, "B": ("2029", years[:2]), "C": due, "D": ("2028", years[2:])}
    assert inputs.sites.notes == ("These are overdue, so their deadline is taken as 2027: A, C.",)
    assert "earliest years limit nothing" in read(text).sites.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Cost (€),Benefit ($)\nA,5,9", r"in \$ and €"),
        ("Cost (GBP),Benefit\nA,5,$9", r"in \$ and £"),
        ("Cost ($m),NPV\nA,5,1.5\nB,2,-0.5", r"such as \(\$m\), or head it 'BCR'"),
        ("Cost ($k),Benefit\nA,500,1500", "under a hundredth"),
        ("Cost 2027,Cost 2028,Benefit\nA,1,2,9", "falls in one year.*'needs'"),
        ("Capex FY27,Capex FY28,Capex FY29,NPV\nA,1,2,3,9", "falls in one year"),
        ("Cost,Benefit,Maximum\nA,,9,", "a 'maximum' or a ratio"),
        ("Cost,Benefit\nA,0,9", "If it is free, write 0.01"),
        ("Cost,Benefit,Mandatory\nA,5,,no", "the figure is missing"),
    ],
)
def test_a_doubtful_project_list_is_refused_with_its_cure(read, text, message):
    with pytest.raises(WamError, match=message):
        read(f"Project,{text}\n")


@pytest.mark.parametrize(
    ("text", "mean", "rules"),
    [
        ("Cost,Savings,Maximum per year\nA,,9,4", 9, ["'A' gets at most 4.00"]),
        ("Cost,BCR\nA,,2", 2, []),
        ("Cost (USD),Benefit ($)\nA,5,9", 9, ["'A' costs 5.00, all or nothing"]),
        ("Cost,Benefit,Mandatory\nA,5,,yes", 0, ["'A' costs 5.00, all or nothing", "'A' is mandatory"]),
        ("Cost,NPV,Mandatory\nA,5,,yes", -5, ["'A' costs 5.00, all or nothing", "'A' is mandatory"]),
    ],
)
def test_blanks_and_signs_that_a_project_list_may_have(read, text, mean, rules):
    inputs = read(f"Project,{text}\n")
    assert (inputs.sites.mean.tolist(), texts(inputs)) == ([mean], rules)


@pytest.mark.parametrize(("header", "yearly"), [("CMI saved per year", True), ("CMI saved", False)])
def test_a_benefit_that_is_not_money_may_be_yearly(read, header, yearly):
    sites = read(f"Project,Cost,{header}\nA,5,9\n", columns={"benefit": header}).sites
    assert (sites.unit, sites.is_yearly) == ("other", yearly)


def test_a_log_counts_only_the_rows_that_it_sums(read):
    text = "site,date,amount\nA,2023-01-04,1\nA,2023-05-04,NA\nB,NA,1\nC,2024-12-01,2\n"
    sites = read(text, options=LOSS).sites
    assert "over 2 rows" in sites.notes[0]
    assert "line 3, 4." in sites.notes[1]


def test_arrows_threads_hold_no_python_callback_that_could_abort_the_exit(read, monkeypatch):
    calls, read_csv = [], pyarrow.csv.read_csv

    def spy(source, reading, parsing, converting):
        calls.append((reading.use_threads, parsing.invalid_row_handler is not None))
        return read_csv(source, reading, parsing, converting)

    monkeypatch.setattr(pyarrow.csv, "read_csv", spy)
    rows = "".join(f"P{n},5,9\n" for n in range(2000))
    assert len(read(f"Project,Cost,Benefit\n{rows}Wide,5,9,,\n").sites.names) == 2001
    assert set(calls) == {(True, False), (False, True)}
