"""Merges the pipelines of a sweep's runs into one graph of tasks.

A task is a stage whose key is a digest of all that it depends on. Runs that share a stage therefore share one
task, and a stored result is reused only while nothing behind it has changed.
"""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from wam.core.errors import WamError
from wam.core.files import PathLike, existing_file
from wam.core.progress import Progress
from wam.grid.records import case_file
from wam.recording import Recording
from wam.study.scenario import Purpose, ScenarioFile
from wam.study.stages import Pipeline, Stage
from wam.study.sweep.run_checks import RunChecker
from wam.study.sweep.sweep_file import SweepFile, cell
from wam.study.sweep.task import Task


class SweepRun(NamedTuple):
    choice: tuple[Any, ...]
    """The varied settings, as the table shows them."""
    points: dict[Purpose, Task]
    results: tuple[Task, ...]
    """The models, and the tasks whose results go into the run's row."""
    labels: dict[str, Any]
    """For a dataset, the cells that say what is forced and tripped."""


class TaskGraph:
    """The tasks of all runs. Every run is validated on construction, and each input file is read once."""

    def __init__(self, file: SweepFile, progress: Progress) -> None:
        self.file = file
        self.runs: list[SweepRun] = []
        self.inputs: set[PathLike | None] = {file.path, file.study_path}
        self.methods: dict[str, None] = {}
        self._tasks: dict[str, Task] = {}
        self._files: dict[PathLike, Task] = {}
        checker = RunChecker(file.keys, progress)
        for number, choice in enumerate(file.choices(), 1):
            try:
                scenario = file.scenario(choice)
                points, results = self._tasks_of(scenario)
                checker.check(scenario)
                labels = {} if scenario.for_models else checker.labels(scenario)
                self.runs.append(SweepRun(tuple(map(cell, choice.values())), points, results, labels))
            except WamError as error:
                values = ", ".join(f"{k} = {json.dumps(v, default=str)}" for k, v in choice.items())
                error.parts += (f"\nThis is run {number} of {file.path}, with {values}.",)
                raise
            self.inputs.update(scenario.inputs)
            progress("Checking the runs", number, file.size)

    def wanted(self, lanes: int) -> list[Task]:
        """List the tasks whose results are kept, in the order in which to start them.

        Runs that share a model stay together, so that it can soon be dropped. `lanes` such groups are
        interleaved, so that no worker idles while another trains.
        """
        groups: dict[Task, list[SweepRun]] = {}
        for run in self.runs:
            groups.setdefault(run.results[0], []).append(run)
        places = {
            (number // lanes, place, number): run
            for number, group in enumerate(groups.values())
            for place, run in enumerate(group)
        }
        ordered = (places[place] for place in sorted(places))
        return list(dict.fromkeys(task for run in ordered for task in (*run.points.values(), *run.results)))

    def _tasks_of(self, scenario: ScenarioFile) -> tuple[dict[Purpose, Task], tuple[Task, ...]]:
        pipeline = Pipeline(scenario, for_table=True)
        tasks: dict[Stage, Task] = {}

        def task_of(stage: Stage | PathLike | Recording) -> Task:
            if not isinstance(stage, Stage):
                return self._probe(stage) if isinstance(stage, Recording) else self._file(stage)
            if stage not in tasks:
                # Records at one operating point share their case, so it belongs to no section.
                section = {} if stage.kind == "case" else {"section": stage.section}
                tasks[stage] = self._task(stage.kind, stage.settings | section, *map(task_of, stage.inputs))
            return tasks[stage]

        points = {p: self._task("point", {}, task_of(case)) for p, case in pipeline.cases.items()}
        self.methods |= dict.fromkeys(model.settings["method"] for model in pipeline.models)
        if scenario.for_models:
            results = [task_of(stage) for stage in (*pipeline.models, *pipeline.analyses.values())]
        else:
            records = pipeline.records.values()
            results = [self._task("partition", {"section": r.section}, task_of(r)) for r in records]
        return points, tuple(results)

    def _probe(self, probe: Recording) -> Task:
        probe = replace(probe, source=Path(probe.source).name, origin={})
        content = json.dumps([probe.source, probe.header()]).encode() + probe.values.tobytes()
        return self._shared(Task.keyed("given", content, probe))

    def _file(self, name: PathLike) -> Task:
        if name not in self._files:
            path = existing_file(name) if isinstance(name, Path) else case_file(name)  # A bundled case.
            content = path.read_bytes()
            identity = ascii(path.name).encode() + content
            self._files[name] = self._shared(Task.keyed("given", identity, (path.name, content)))
        return self._files[name]

    def _task(self, kind: str, settings: dict[str, Any], *needs: Task) -> Task:
        return self._shared(Task.of(kind, settings, *needs))

    def _shared(self, task: Task) -> Task:
        return self._tasks.setdefault(task.key, task)
