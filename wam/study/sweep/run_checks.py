"""Checks a sweep's runs before any work, for unknown names and impossible values.

A problem that depends on the operating point is not refused here. It becomes that run's status in the table.
"""

import json
from collections.abc import Sequence
from typing import Any

from wam import budget, grid
from wam.core.errors import CaseError
from wam.core.progress import Progress
from wam.grid.inventory import label
from wam.grid.loading import find_outages
from wam.grid.simulation.channels import plan_meters
from wam.grid.simulation.device_names import Devices
from wam.grid.simulation.events import event_labels, plan_switchings
from wam.grid.simulation.probing import probed_units
from wam.grid.simulation.run import check_link_is_used
from wam.study.preflight import require_speeds
from wam.study.scenario import Purpose, ScenarioFile

_LABEL_COLUMNS = {"forced_sources": "forced", "tripped": "trip"}


class RunChecker:
    """Checks each distinct set of settings once. If the case file is varied, the workers check the records."""

    def __init__(self, varied: Sequence[str], progress: Progress) -> None:
        self._one_case = not {"grid.case", "grid.dyr"} & {key for keys in varied for key in keys.split(", ")}
        self._progress = progress
        self._devices: dict[str, Devices] = {}
        self._seen: set[int] = set()

    def check(self, scenario: ScenarioFile) -> None:
        for purpose, experiment in scenario.experiments.items() if self._one_case else ():
            loading = scenario.loading(purpose) | {"transfer": None}
            if not self._is_new(loading, experiment.to_dict() | {"seed": 0}):
                continue
            with scenario.in_section(f"grid.{purpose}"):
                devices = self._devices_of(scenario, purpose)
                find_outages(devices.case, loading["outages"] or ())
                plan_switchings(experiment, devices)
                check_link_is_used(devices.case, experiment)
                meters = plan_meters(experiment, devices, bool(probed_units(experiment, devices)))
                if scenario.for_models and purpose != "modes":
                    require_speeds(meter.channel for meter in meters)
        if scenario.for_models and scenario.settings.budget:
            with scenario.in_section("budget"):
                self._check_budget(scenario.planning())

    def labels(self, scenario: ScenarioFile) -> dict[str, Any]:
        """The cells that say what is forced and tripped in each record of a checked run."""
        cells: dict[str, Any] = {}
        for purpose, experiment in scenario.experiments.items():
            devices = self._devices_of(scenario, purpose) if self._one_case else None
            for kind, events in event_labels(experiment, devices).items():
                for number, event in enumerate(events, 1):
                    prefix = f"{purpose}_{_LABEL_COLUMNS[kind]}" + f"_{number}" * (number > 1)
                    if event.get("bus") is not None:  # As a number in a column with gaps, 7 would read 7.0.
                        event["bus"] = label(event["bus"])
                    cells |= {f"{prefix}_{field}": value for field, value in event.items()}
        return cells

    def _devices_of(self, scenario: ScenarioFile, purpose: Purpose) -> Devices:
        """The devices of a record's case, with every line in service."""
        loading: dict[str, Any] = scenario.loading(purpose) | {
            "transfer": None,
            "outages": None,
            "delay": None,
        }
        # Overrides of the same parameters leave the same devices, so the first of their values stands for all.
        parameters = [text.partition("=")[0] for text in loading["overrides"]]
        if (name := repr(loading | {"overrides": parameters})) not in self._devices:
            try:
                case = grid.load_case(**loading, progress=self._progress)
            except CaseError:  # These values have no power flow, which is that run's status.
                loading["overrides"] = None
                case = grid.load_case(**loading, progress=self._progress)
            self._devices[name] = Devices(case)
        return self._devices[name]

    def _check_budget(self, planning: dict[str, Any]) -> None:
        budget.Objectives(tuple(planning.pop("k")), planning.pop("min_return"), planning.pop("upper_k"))
        budget.Solver(
            *map(planning.pop, ("solver", "seed")), **{k: planning.pop(k) for k in ("prove", "time_limit")}
        )
        if self._is_new(planning):
            table, rules = planning.pop("table"), planning.pop("rules")
            columns, keep_outliers = planning.pop("columns") or {}, planning.pop("keep_outliers")
            budget.read_inputs(table, None, rules, planning, columns, None, keep_outliers)

    def _is_new(self, *settings: Any) -> bool:
        before = len(self._seen)
        self._seen.add(hash(json.dumps(settings, default=str)))
        return len(self._seen) > before
