"""The settings of a screening that decide its results."""

from dataclasses import dataclass
from typing import SupportsFloat

from wam.core.errors import SettingError, check_type
from wam.grid.simulation.engines import EngineName
from wam.grid.simulation.experiment import Experiment

LONGEST_CLEARING = 1.0
"""In seconds. Even remote backup protection clears a fault sooner."""
_LONGEST_DURATION = 60.0
"""In seconds. Beyond it, tap changers and other slow controls would act, and no case models them."""
_SHORTEST_STEP, _LONGEST_STEP = 1e-4, 0.02
"""In seconds. With the longest, the later steps still follow a swing at 2 Hz with ten in a period."""


@dataclass(frozen=True)
class ScreenSettings:
    """How each contingency is simulated. `wam.screen_contingencies` documents each setting."""

    clearing: float = 0.1
    duration: float = 10.0
    fault_reactance: float = 1e-4
    both_ends: bool = False
    step: float = 0.01
    engine: EngineName | None = None

    def __post_init__(self) -> None:
        for name in ("clearing", "duration", "fault_reactance", "step"):
            check_type(SupportsFloat, **{name: getattr(self, name)})
            object.__setattr__(self, name, float(getattr(self, name)))
        if cause := bad_clearing(self.clearing):
            raise SettingError("clearing", cause)
        if not 1 <= self.duration <= _LONGEST_DURATION:
            raise SettingError(
                "duration", f"must be from 1 to {_LONGEST_DURATION:g} s, not {self.duration:g}."
            )
        if not _SHORTEST_STEP <= self.step <= _LONGEST_STEP:
            raise SettingError(
                "step", f"must be from {_SHORTEST_STEP:g} to {_LONGEST_STEP:g} s, not {self.step:g}."
            )
        object.__setattr__(self, "engine", self.experiment.engine)

    @property
    def experiment(self) -> Experiment:
        """The settings that a screening shares with a simulation, which validates them."""
        return Experiment(
            amplitude=0, fault_reactance=self.fault_reactance, step=self.step, engine=self.engine
        )


def bad_clearing(seconds: float) -> str:
    """Why this cannot be a clearing time, or nothing if it can."""
    if 0 <= seconds <= LONGEST_CLEARING:
        return ""
    return f"must be from 0 to {LONGEST_CLEARING:g} s, not {seconds:g}. Six cycles at 60 Hz are 0.1."
