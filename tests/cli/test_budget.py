import json
import re
import shutil

import pandas as pd
import pytest

from wam.resources import bundled

TABLE = bundled("data", "substations.csv")


def test_json_holds_a_plan_for_each_k(cli):
    outcome = cli("budget", TABLE, "--direction", "benefit", "-K", 0.3, "-K", 1, "--max-sites", 4, "--json")
    plans = json.loads(outcome.out)["plans"]
    assert [plan["k"] for plan in plans] == [0.3, 1]
    for plan in plans:
        assert sum(plan["shares"].values()) == pytest.approx(1, abs=1e-9)
        assert sum(share > 0 for share in plan["shares"].values()) == 4


def test_the_direction_is_required_and_printed(cli):
    refused = cli("budget", TABLE)
    assert refused.code == 1
    assert "--direction" in refused.err
    assert "Direction: cost" in cli("budget", TABLE, "--direction", "Cost").out


def test_the_printed_table_holds_the_plan(cli):
    arguments = ("budget", TABLE, "--direction", "benefit", "-K", 1, "--max-sites", 4)
    (plan,) = json.loads(cli(*arguments, "--json").out)["plans"]
    printed = {
        site: float(share) / 100 for site, share in re.findall(r"(Substation \w) +(.+)%", cli(*arguments).out)
    }
    assert printed == pytest.approx({site: s for site, s in plan["shares"].items() if s}, abs=5e-5)


def test_a_saved_name_stays_text(cli, tmp_path):
    table = tmp_path / "sites.csv"
    table.write_text(TABLE.read_text().replace("Substation A", "=1+1"))
    cli("budget", table, "--direction", "benefit", "-o", tmp_path / "plan.csv")
    assert pd.read_csv(tmp_path / "plan.csv").site[0] == "'=1+1"


def test_the_input_is_never_overwritten(cli, tmp_path):
    table = shutil.copy(TABLE, tmp_path / "sites.csv")
    assert cli("budget", table, "--direction", "benefit", "-o", table).code == 1
    assert table.read_bytes() == TABLE.read_bytes()
