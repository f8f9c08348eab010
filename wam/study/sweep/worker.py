"""Runs one task of a sweep on a worker, and reduces its result to what the sweep keeps.

A worker may share no disk with the sweep, so it gets the content of files, never their paths.
"""

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import wam
from wam import grid, identify
from wam.budget import Budget
from wam.core.errors import WamError, shortage
from wam.core.mode import Mode
from wam.core.resources import source_digest
from wam.grid.islands import least_damping
from wam.modes import Modes
from wam.recording import Recording
from wam.study.scenario import scenario_key
from wam.study.screening.tasks import TASKS
from wam.study.stages import STAGES, Evaluations, Runtime, least_damped_mode

Cells = dict[str, Any]
"""Cells of the sweep's table, by column."""

_COMPUTING_PARTS: tuple[str, ...] = ("api", "budget", "core", "grid", "identify", "modes", "pmu", "recording")
_COMPUTING_PARTS += (
    "tables",
    "study/scenario",
    "study/stages",
    "study/screening/tasks",
    "study/sweep/worker",
)
"""All the code that a task can run. A change to any of it makes the stored results stale."""
_WORK = {**STAGES, **TASKS}


@dataclass(frozen=True)
class Failure:
    """The result of a task that failed. Every task that needs it gives the same failure."""

    status: str
    """`unstable`, `unsolvable`, `failed`, or `crashed` where the settings are not to blame."""
    reason: str
    section: str = ""

    @classmethod
    def crash(cls, error: BaseException) -> "Failure":
        cause = shortage(error)
        return cls("crashed", cause[0].upper() + cause[1:] if cause else f"{type(error).__name__}: {error}")


WORKERS_DIED = Failure("crashed", "Every worker that tried it died, perhaps for want of memory.")


@cache
def release() -> str:
    """Identify this code by its version and a digest of the source that results depend on."""
    return f"{wam.__version__} ({source_digest(*_COMPUTING_PARTS)})"


def perform(kind: str, arguments: str, threads: int | None, *inputs: Any) -> Any:
    """Do one task, whose `arguments` are JSON. Any error is returned as a `Failure`."""
    if failure := next((given for given in inputs if isinstance(given, Failure)), None):
        return failure
    settings = json.loads(arguments)
    section = settings.pop("section", "")
    with TemporaryDirectory(prefix="wam-") as name:
        folder = Path(name)
        try:
            if kind == "record" and (reason := _instability(inputs[0], settings["allow"])):
                return Failure("unstable", reason, section)
            values = [_unpack(given, folder / str(place)) for place, given in enumerate(inputs)]
            # A point or a partition is no stage. It only stores its input in another form.
            result = (
                _WORK[kind](Runtime(threads=threads), *values, **settings) if kind in _WORK else values[0]
            )
            return _REDUCTIONS[kind](result, folder) if kind in _REDUCTIONS else result
        except WamError as error:
            by_machine = shortage(error) or isinstance(error.__cause__, OSError)
            status = "crashed" if by_machine else "unsolvable" if kind == "case" else "failed"
            reason = error.describe(partial(scenario_key, section or "grid.testing"))
        except Exception as error:
            status, reason = "crashed", Failure.crash(error).reason
        return Failure(status, _without_folder(reason, folder), section)


def _instability(case: grid.Case, allowed: list[str]) -> str:
    """Describe the case's instability, if nothing else keeps it from being simulated."""
    stopping = [found for found in case.problems if found.problem not in allowed]
    return " ".join(f.text for f in stopping) if all(f.problem == "unstable" for f in stopping) else ""


def _unpack(given: Any, folder: Path) -> Any:
    """Turn a file's name and content back into a path, and a stored model back into a predictor."""
    if isinstance(given, bytes):
        return identify.load_model(_unpack(("model.npz", given), folder))
    if not isinstance(given, tuple):
        return given
    folder.mkdir()
    (path := folder / given[0]).write_bytes(given[1])
    return path


def _without_folder(text: str, folder: Path) -> str:
    return re.sub(re.escape(f"{folder}{os.sep}") + r"(\d+[\\/])?", "", text)


def _portable_case(case: grid.Case, folder: Path) -> grid.Case:
    findings = tuple(replace(found, text=_without_folder(found.text, folder)) for found in case.findings)
    return replace(case, name=Path(case.name).name, files=(), findings=findings)


def _saved(name: str, result: Recording | identify.Predictor, folder: Path) -> bytes:
    result.save(folder / name)
    return (folder / name).read_bytes()


def _point_cells(case: grid.Case, _: Path) -> Cells:
    mode, damping = least_damped_mode(case), least_damping(case.spectrum)
    hertz = mode and mode.frequency_hz
    if case.spectrum and case.spectrum.growth and (mode is None or mode.damping_ratio != damping):
        hertz = case.spectrum.growth.frequency_hz  # The growing mode is not a rotor mode.
    return {
        "transfer_mw": case.transfer_mw and round(case.transfer_mw, 2),
        "mode_hz": hertz,
        "damping_ratio": damping,
    }


def _score_cells(evaluations: Evaluations, _: Path) -> Cells:
    cells: Cells = {}
    for method, by_step in evaluations.items():
        found = by_step["final"]
        names = dict(zip((method, "repeat_last", "arx"), found.predictors, strict=True))
        for horizon in found.horizons:
            ending = horizon.removesuffix(" ahead").replace("1 s", "1s").replace(" ", "_")
            for name, predictor in names.items():  # The baselines are the first model's, as in a study.
                cells.setdefault(f"{name}_nmse_{ending}", found.mean("nmse", horizon, predictor))
            cells[f"{method}_coverage_{ending}"] = found.mean("coverage", horizon)
    return cells


def _mode_cells(found: tuple[Modes, Mode | None], _: Path) -> Cells:
    mode = found[1]
    return {
        "measured_mode_hz": mode and mode.frequency_hz,
        "measured_damping_ratio": mode and mode.damping_ratio,
    }


def _budget_cells(budget: Budget, _: Path) -> Cells:
    cells: Cells = {}
    for number, plan in enumerate(budget.plans, 1):
        name = "budget" if len(budget.plans) == 1 else f"budget_{number}"
        if plan.net_benefit is not None:
            cells[f"{name}_net_benefit"] = plan.net_benefit
        cells[f"{name}_expected_return"] = plan.expected_return
        cells[f"{name}_variance"] = plan.variance
        cells[f"{name}_sites"] = "; ".join(site for site, share in plan.shares.items() if share > 0)
    return cells


_REDUCTIONS: Mapping[str, Callable[[Any, Path], Any]] = {
    "case": _portable_case,
    "point": _point_cells,
    "partition": partial(_saved, "record.parquet"),
    "model": partial(_saved, "model.npz"),
    "scores": _score_cells,
    "modes": _mode_cells,
    "budget": _budget_cells,
}
"""For each kind of task, the function that reduces its result, given a temporary folder."""
