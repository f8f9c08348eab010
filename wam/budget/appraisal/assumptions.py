"""The settings of an appraisal, with a record of each one that the user left to wam."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from wam.core.errors import SettingError, suggestion

FIGURES = {
    "ratio": "a benefit for each unit of money, so 1 breaks even",
    "return": "a rate of return, so 0 breaks even",
    "money": "a sum that is gained once",
    "yearly": "a sum that is gained each year",
}
_RANGES = {
    "effectiveness": (1e-6, 1), "life": (1, 100), "horizon": (1, 100), "half_life": (0.1, math.inf),
    "voll": (0, 1e9), "loss_value": (1e-12, 1e15), "tranche": (0.01, 1e13), "risk_premium": (0, 3),
    "repair_time": (0, 1e5),
}  # fmt: skip


class Assumption(NamedTuple):
    """Something that a plan rests on and the user did not give. `setting` names its argument, if it has one."""

    setting: str
    value: float | str | None
    sentence: str


class Assumptions:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = {name: value for name, value in given.items() if value is not None}
        self.made: dict[str, Assumption] = {}
        for name, (low, high) in _RANGES.items():
            if not low <= self.given.get(name, low) <= high:
                raise SettingError(name, f"must be from {low:,g} to {high:,g}, not {self.given[name]:g}.")
        if (figures := self.given.get("figures", "ratio")) not in FIGURES:
            raise SettingError("figures", f"'{figures}' is not a kind. {suggestion(figures, FIGURES)}")

    def take(self, name: str, default: Any, sentence: str) -> Any:
        """The user's value or else the default, which then stands for {} in the sentence that reports it."""
        if name not in self.given:
            self.made[name] = Assumption(name, default, sentence.format(default))
        return self.given.get(name, default)

    def settled(self) -> "Assumptions":
        """The same values, all taken as given, so that a resampled history is read in the same way."""
        return Assumptions({name: made.value for name, made in self.made.items()} | self.given)
