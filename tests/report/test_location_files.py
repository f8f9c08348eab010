"""The files of `wam locate -o`, and its page in headless Chromium."""

import json
from dataclasses import replace

import pandas as pd
import pytest

import wam
from wam.locate import Candidate, LocatedEvent

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    path = tmp_path_factory.mktemp("forced") / "record.csv"
    forced = {"forced": "governor:G3@10,0.8Hz,10MW", "record": "voltage,phase,current"}
    wam.simulate("kundur", amplitude=0, duration=40, ambient=0.002, **forced).save(path)
    return path


@pytest.fixture(scope="module")
def location(record):
    return wam.locate_sources(record, case="kundur")


def test_the_command_writes_each_kind_of_file(cli, record, tmp_path):
    starts = {
        "png": b"\x89PNG",
        "svg": b"<?xml",
        "PDF": b"%PDF",
        "html": b"<!DOC",
        "json": b"{",
        "csv": b"time,",
    }
    options = [part for suffix in starts for part in ("-o", tmp_path / f"out.{suffix}")]
    outcome = cli("locate", record, "--case", "kundur", "--json", *options)
    assert outcome.code == 0
    assert outcome.err.count("Wrote") == len(starts)
    for suffix, start in starts.items():
        assert (tmp_path / f"out.{suffix}").read_bytes().startswith(start)
    assert json.loads((tmp_path / "out.json").read_text()) == json.loads(outcome.out)
    assert pd.read_csv(tmp_path / "out.csv").loc[0, ["kind", "name"]].tolist() == ["governor", 3]


def test_outputs_are_checked_before_the_work_and_never_replace_an_input(cli, record, location, tmp_path):
    assert "must end in one of" in cli("locate", tmp_path / "absent.csv", "-o", tmp_path / "out.txt").err
    (names := tmp_path / "map.csv").write_text("channel,measures\n")
    for output in (record, names):
        assert "also an input" in cli("locate", record, "--case", "kundur", "--map", names, "-o", output).err
    with pytest.raises(wam.OutputError, match="also an input"):
        location.save(record)


def test_the_page_is_self_contained_and_names_stay_text(chromium, location, tmp_path):
    name = "=<b>$x_{$</b>"
    unit = Candidate("unit", name, (1,), True, 0, 700, 0)
    event = LocatedEvent(
        time=5, is_fault=False, strongest=name, fit="good", model_error=0, candidates=(unit,)
    )
    location = replace(location, source=name, events=(event,), notes=(name,))
    location.save(page := tmp_path / "page.html")
    chromium.get(page.as_uri())
    text = chromium.execute_script("return document.body.innerText")
    assert "Oscillation at 0.800 Hz. The governor at bus 3." in text
    assert f"A trip of unit {name} (700 MW)." in text
    images = chromium.execute_script(
        "return [...document.images].map(i => [i.src.slice(0, 5), i.naturalWidth])"
    )
    assert images == [["data:", 1350]] * 2
    location.save(table := tmp_path / "table.csv")
    assert pd.read_csv(table)["name"].iloc[-1] == f"'{name}"


@pytest.mark.parametrize("changes", [{}, {"fit": "poor"}, {"case": None, "fit": None, "network": None}])
def test_a_quiet_record_has_every_file_and_says_so(location, tmp_path, changes):
    quiet = replace(location, oscillations=(), events=(), **changes)
    for suffix in ("csv", "json", "png", "html"):
        quiet.save(path := tmp_path / f"quiet.{suffix}")
    assert "no source to name" in path.read_text(encoding="utf-8")
