"""wam as a user installs it, away from the checkout."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHIPPED = ("wam", "data", "grid_models", "scenarios")


def test_a_wheel_holds_every_file_and_runs_a_study_in_an_empty_folder(tmp_path):
    source, site, work = (tmp_path / name for name in ("source", "site", "work"))
    for name in SHIPPED:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    wanted = {
        Path("wam" if name == "wam" else f"wam/_{name}", file.relative_to(source / name))
        for name in SHIPPED
        for file in (source / name).rglob("*.*")
    }
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", site, source]
    subprocess.run(install, check=True, capture_output=True)
    assert {file.relative_to(site) for file in (site / "wam").rglob("*.*")} == wanted

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *arguments], cwd=work, env=environment, text=True)

    work.mkdir()
    assert str(site) in python("-c", "import wam.core.resources as r; print(r.bundled('data', 'README.md'))")
    python("-m", "wam", "init", ".")
    scenario = work / "study.toml"
    scenario.write_text(re.sub(r"duration = \d+", "duration = 30", scenario.read_text()))
    assert "Report:" in python("-m", "wam", "run", "study.toml")
    assert (work / "wam-study" / "report.html").stat().st_size > 100_000


def test_every_library_that_wam_imports_is_declared_and_pinned():
    def names(requirements):
        return {re.match(r"[\w.-]*", line)[0].lower().replace("_", "-") for line in requirements}

    modules = set()
    for file in (ROOT / "wam").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    foreign = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"wam"}
    homes = packages_distributions()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = names(project["dependencies"] + extras["cluster"] + extras["control"] + extras["live"])
    assert "numpy" in foreign
    assert {module for module in foreign if not names(homes.get(module, [module])) & declared} == set()
    assert declared - names((ROOT / "constraints.txt").read_text().splitlines()) == set()
