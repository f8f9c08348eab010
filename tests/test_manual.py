"""The examples in the README and the manual, each page in a folder that holds the files that they name."""

import json
import re
import runpy
import shlex
import shutil
import tomllib
from importlib.resources import files
from pathlib import Path

import pytest
import scipy.io
import typer
from markdown.extensions.toc import slugify

import wam
from wam.cli.main import app
from wam.identify.refined import design_search

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
GUIDES = [page for page in PAGES if page != TUTORIAL and EXAMPLE.search(page.read_text(encoding="utf-8"))]
TESTED_ELSEWHERE = re.compile(
    r"^wam (reproduce|sweep|stream)\b|^wam monitor(?!.*--no-page)|run_sweep\(|results\.csv"
    r"|^wam train --case|train\(case=",
    re.M,
)
"""These wait for a peer or take minutes. Here a command's options are parsed, and Python is compiled."""


@pytest.fixture(scope="module")
def stock(tmp_path_factory, public_data):
    folder = tmp_path_factory.mktemp("stock")
    for seed, name in enumerate(("train", "test", "recording", "export", "event")):
        duration, rate = {"recording": (300, 10), "export": (60, 30)}.get(name, (60, 10))
        recording = wam.simulate("kundur", duration=duration, rate=rate, seed=seed, noise=0.01)
        recording.save(folder / f"{name}.csv")
    scipy.io.savemat(folder / "event.mat", {"time": recording.time, "NORTH_F": 60 * (1 + recording["dw_G1"])})
    wam.train(wam.simulate("kundur", duration=25, amplitude=0.01)).save(folder / "model.npz")
    for ours, theirs in (("grid.raw", "ieee14.raw"), ("grid.dyr", "ieee14.dyr")):
        shutil.copy(str(files("andes") / "cases/ieee14" / theirs), folder / ours)
    shutil.copy(public_data / "pmu/c37118/C37.118_2PMUsInSync_TCP.pcap", folder / "capture.pcap")
    shutil.copytree(ROOT / "data", folder / "data")
    return folder


def run_examples(page, cli):
    names = {"wam": wam}
    for language, text in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            code = compile(text, page.name, "exec")
            if not TESTED_ELSEWHERE.search(text):
                exec(code, names)
            continue
        for line in re.split(r"\n| && ", text.replace("\\\n", " ")):
            program, *arguments = shlex.split(line, comments=True) or [""]
            if program == "wam" and TESTED_ELSEWHERE.search(line):
                command = typer.main.get_command(app).commands[arguments[0]]
                command.make_context(arguments[0], arguments[1:])
            elif program == "wam":
                outcome = cli(*arguments)
                assert outcome.code == 0, f"{line}\n{outcome.err}"


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_the_examples_run(page, stock, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(stock, tmp_path / "work"))
    monkeypatch.setattr(design_search, "_TRIAL_ITERATIONS", 7)  # How well they train is not the point here.
    monkeypatch.setattr(design_search, "_FINAL_ITERATIONS", 7)
    run_examples(page, cli)


def test_the_tutorial_needs_no_files_and_its_story_is_true(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    run_examples(TUTORIAL, cli)
    pictures = set(re.findall(r"\(images/(.*?)\)", TUTORIAL.read_text(encoding="utf-8")))
    assert {name for name in pictures if not Path(name).exists()} == {"monitor.png"}

    true = min(wam.load_case("kundur", transfer=510).modes, key=lambda mode: mode.frequency_hz)
    assert (round(true.frequency_hz, 2), round(true.damping_ratio, 3)) == (0.61, 0.142)
    low, high = wam.estimate_modes("ambient.csv", window=0).modes[0].damping_interval
    assert low < true.damping_ratio < high
    lines = map(json.loads, Path("alarms.jsonl").read_text(encoding="utf-8").splitlines())
    (alarm,) = (line for line in lines if line["kind"] != "status")
    assert alarm["kind"] == "disturbance"
    assert 60 < alarm["time"] <= 60.5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.M)
            assert anchor in [slugify(heading, "-") for heading in headings]


@pytest.mark.parametrize("contents", ["README.md", "docs/index.md"])
def test_the_contents_list_every_page(contents):
    text = (ROOT / contents).read_text(encoding="utf-8")
    listed = re.findall(r"^\| \[.*?\]\((?:docs/)?(.*?)\)", text, re.M)
    assert sorted([*listed, "index.md"]) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_every_install_command_installs_the_clone_with_extras_that_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    text = "\n".join(file.read_text(encoding="utf-8") for file in (*PAGES, *ROOT.glob("wam/**/*.py")))
    targets = re.findall(r"pip install \"?([^\s\"`]+)", text)
    assert targets
    for target in targets:
        source, *extras = re.findall(r"[^\[\],]+", target)
        assert source == "."
        assert set(extras) <= set(project["optional-dependencies"])


def test_the_table_of_models_is_that_of_the_library():
    tool = runpy.run_path(str(ROOT / "docs" / "tools" / "models.py"))
    assert tool["page_with_table"]() == tool["PAGE"].read_text(encoding="utf-8")
