"""Checks that refuse a study before its first simulation, so that a mistake costs no long wait."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from wam import budget
from wam.core.errors import InputError, SettingError, listing
from wam.grid.simulation.run import Simulation
from wam.recording import Channel
from wam.study.scenario import ScenarioFile
from wam.study.stages import Pipeline, Stage


def preflight(file: ScenarioFile, pipeline: Pipeline, run: Callable[[Stage], Any]) -> None:
    """Check the budget, the operating points and the experiments, with `run` doing the stages that this takes."""
    sites = _try_budget(file, pipeline.analyses.get("budget"), run)
    channels = {}
    for purpose, stage in pipeline.cases.items():
        case = run(stage)
        with file.in_section(stage.section):
            channels[purpose] = Simulation(case, file.experiments[purpose]).channels
    with file.in_section("grid"):
        require_speeds(channels["training"])
        if odd := sorted(channel.name for channel in {*channels["training"]} ^ {*channels["testing"]}):
            if len({run(pipeline.cases[purpose]).units for purpose in ("training", "testing")}) > 1:
                cause = f"only one of the records has {listing(odd)}. Take the same units out in both."
                raise SettingError("outages", cause)
            raise SettingError(
                "probe", f"only one of the records has {listing(odd)}. Probe the same machines in both."
            )
    if sites is not None:
        _check_sites(file, sites, [channel.name for channel in channels["training"]])


def _try_budget(file: ScenarioFile, stage: Stage | None, run: Callable[[Stage], Any]) -> budget.Sites | None:
    """Plan without the training record. Returns the sites, if that record is still to weight them."""
    if stage is None or (section := file.settings.budget) is None:
        return None
    if not section.weigh_by_swing:
        run(stage)
        return None
    # The weights change which returns can be reached, so the floor is checked against the best of any weights.
    trial = replace(stage, settings=stage.settings | {"min_return": None}, inputs=stage.inputs[:-1])
    sites: budget.Sites = run(trial).sites
    if (floor := section.min_return) is not None:
        with file.in_section("budget"):
            budget.Objectives(tuple(section.k), floor, section.upper_k)  # Refuses objectives that conflict.
            if sites.sign * (floor - (best := sites.best_under_any_swings())) > 0:
                cause = f"{floor:g} is out of reach: no weights could give better than {best:.4g}."
                raise SettingError("min_return", f"{cause} Ask for less.")
    return sites


def require_speeds(channels: Iterable[Channel]) -> None:
    if not any(channel.name.startswith("dw_") for channel in channels):
        raise SettingError("record", "a study predicts speeds. Add 'speed'.")


def _check_sites(file: ScenarioFile, sites: budget.Sites, recorded: list[str]) -> None:
    with file.in_section("budget"):
        if not any(sites.channels):
            raise SettingError("weigh_by_swing", f"{sites.source} names no channel. Add a 'channel' column.")
        for site, channel in zip(sites.names, sites.channels, strict=True):
            if channel and channel.casefold() not in map(str.casefold, recorded):
                # The nearest name is not suggested, since on another case it may be another machine's.
                speeds_first = sorted(recorded, key=lambda name: not name.startswith("dw_"))
                raise InputError(
                    sites.source,
                    f"{site} names the channel '{channel}', which is not recorded. "
                    f"Set weigh_by_swing = false, or choose from: {listing(speeds_first)}.",
                )
