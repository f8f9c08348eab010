"""The pipeline of a study: its stages, their settings, and which stage needs which.

A single study runs these stages in its own process. A sweep gives the same stages to its workers, and stores
their results. To add a stage, write its function, list it in `STAGES`, and connect it in `Pipeline`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from wam import grid, identify
from wam.api.budget import plan_budget
from wam.budget import Budget
from wam.core.files import PathLike
from wam.core.mode import Mode
from wam.core.progress import Progress, silent
from wam.modes import Modes, measure_modes
from wam.recording import Recording
from wam.study.scenario import Purpose, ScenarioFile

Evaluations = dict[str, dict[str, identify.Evaluation]]
"""Scores on the test record, by method and then by step of training."""

_NO_TIME_LIMIT = 1e6
_ONLY_IF_USED = (
    "forced",
    "pmu_noise",
    "pmu_bias",
    "overrides",
    "delay",
    "frame_rate",
    "lost_frames",
    "signal_losses",
)
"""A dataset's records are named by a digest of their settings. Stored ones lack these, and keep their names."""


@dataclass(frozen=True, eq=False)
class Stage:
    """One piece of a study's work: `STAGES[kind](runtime, *inputs, **settings)`."""

    kind: str
    section: str
    """The section of the scenario that an error in this stage comes from."""
    settings: dict[str, Any]
    """Plain JSON values, so that a sweep can tell when two stages are the same."""
    inputs: tuple[Stage | PathLike | Recording, ...]
    """Earlier stages, whose results are passed in their place, and the files and recordings that it reads."""


class Runtime(NamedTuple):
    """How a stage is run. It has no effect on the result."""

    progress: Progress = silent
    threads: int | None = None


class Pipeline:
    """The stages of one scenario.

    With `for_table`, they leave out what a sweep's table does not show: the scores after the first step of
    training, and the tracking of modes over time. The budget then has no time limit unless the scenario sets
    one, so that a plan does not depend on the speed of its worker.
    """

    def __init__(self, scenario: ScenarioFile, *, for_table: bool = False) -> None:
        self.cases = {purpose: _case_stage(scenario, purpose) for purpose in scenario.purposes}
        self.records = {p: _record_stage(scenario, p, case) for p, case in self.cases.items()}
        self.models: tuple[Stage, ...] = ()
        self.analyses: dict[str, Stage] = {}
        """The last stages, by kind, in the order of their columns in a sweep's table."""
        if not scenario.for_models:
            return
        training, testing = self.records["training"], self.records["testing"]
        methods = dict.fromkeys(scenario.settings.predictor.methods)
        self.models = tuple(Stage("model", "predictor", scenario.training(m), (training,)) for m in methods)
        self._add("scores", "predictor", {"every_step": not for_table}, testing, *self.models)
        if record := self.records.get("modes"):
            self._add("modes", "grid.modes", {"track": not for_table}, self.cases["modes"], record)
        if section := scenario.settings.budget:
            settings = scenario.planning()
            if for_table and "time_limit" not in section.model_fields_set:
                settings["time_limit"] = _NO_TIME_LIMIT
            files = (settings.pop("table"), *settings.pop("rules"))
            self._add("budget", "budget", settings, *files, *[training] * section.weigh_by_swing)

    def _add(self, kind: str, section: str, settings: dict[str, Any], *inputs: Stage | PathLike) -> None:
        self.analyses[kind] = Stage(kind, section, settings, inputs)


def _case_stage(scenario: ScenarioFile, purpose: Purpose) -> Stage:
    settings = scenario.loading(purpose)
    files = (settings.pop("case"), settings.pop("dyr"))
    settings["outages"] = sorted(settings["outages"] or ())
    return Stage("case", f"grid.{purpose}", _as_stored(settings), tuple(filter(None, files)))


def _record_stage(scenario: ScenarioFile, purpose: Purpose, case: Stage) -> Stage:
    settings = scenario.experiments[purpose].settings()
    probe = settings.pop("probe")
    inputs = (case,) if probe is None else (case, probe)
    return Stage("record", f"grid.{purpose}", _as_stored(settings), inputs)


def _as_stored(settings: dict[str, Any]) -> dict[str, Any]:
    unused = {name for name in _ONLY_IF_USED if not settings.get(name)}
    if settings.get("delay") is not None:  # No delay is not the same as the usual one.
        unused.discard("delay")
    return {name: value for name, value in settings.items() if name not in unused}


def _load(runtime: Runtime, case: PathLike, dyr: PathLike | None = None, **settings: Any) -> grid.Case:
    return grid.load_case(case, dyr=dyr, progress=runtime.progress, **settings)


def _simulate(runtime: Runtime, case: grid.Case, probe: Any = None, **settings: Any) -> Recording:
    return grid.simulate(case, grid.Experiment.from_settings(probe=probe, **settings), runtime.progress)


def _train(runtime: Runtime, record: Recording, **settings: Any) -> identify.Predictor:
    return identify.train([record], threads=runtime.threads, progress=runtime.progress, **settings)


def _score(_: Runtime, test: Recording, *models: identify.Predictor, every_step: bool) -> Evaluations:
    skip = max(model.forecaster.warmup for model in models)  # All models are scored on the same rows.
    return {
        model.method: {
            name: identify.evaluate(trained, test, skip=skip)
            for name, trained in (model.stages() if every_step else {"final": model}).items()
        }
        for model in models
    }


def _find_modes(
    runtime: Runtime, case: grid.Case, record: Recording, *, track: bool
) -> tuple[Modes, Mode | None]:
    """Estimate the record's modes, and pick out the one that matches the case's least damped mode."""
    found = measure_modes(record, window=None if track else 0, progress=runtime.progress)
    weakest = least_damped_mode(case)
    return found, weakest and weakest.closest(found.modes)


def least_damped_mode(case: grid.Case) -> Mode | None:
    return min(case.modes, key=lambda mode: mode.damping_ratio, default=None)


def _plan(runtime: Runtime, table: PathLike, *others: Any, **settings: Any) -> Budget:
    """Plan the budget. `others` are the files of rules, and the record that weights the sites if there is one."""
    record = next((given for given in others if isinstance(given, Recording)), None)
    rules = [given for given in others if given is not record]
    return plan_budget(table, rules=rules, recording=record, progress=runtime.progress, **settings)


STAGES: Mapping[str, Callable[..., Any]] = {
    "case": _load,
    "record": _simulate,
    "model": _train,
    "scores": _score,
    "modes": _find_modes,
    "budget": _plan,
}
