"""What all kinds of event share: parsing, timing, and the switchings that carry an event out."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, SupportsFloat

from wam.core.errors import Setting, SettingError, check_type
from wam.grid.inventory import label
from wam.grid.simulation.engines import Control

if TYPE_CHECKING:
    from wam.grid.simulation.device_names import Devices
    from wam.grid.simulation.experiment import Experiment

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
AT_TIME = rf"\s*@\s*(?P<time>{NUMBER})\s*s?"


class Switching(NamedTuple):
    """A control takes a new value at a position in time, which is counted in samples."""

    position: float
    control: Control
    value: float


class Event(ABC):
    """Something that happens to the grid at a set time. Each kind is a frozen dataclass.

    Its `float` fields are held as numbers and the rest as text, so `Fault(8, ...)` equals `Fault("8", ...)`.
    `str(event)` is the event as a user would type it, and `parse` reads that text back.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    setting: ClassVar[str]
    """The argument of `simulate`, and the scenario's key, that lists events of this kind."""
    pattern: ClassVar[str]
    """A regular expression for the text, with a named group for each field. Optional ones may be absent."""
    form: ClassVar[str]
    """The text's form and an example, for error messages."""
    remedy: ClassVar[str]
    """What to try if the grid does not survive an event of this kind."""
    time: float

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is float:
                check_type(SupportsFloat, **{field.name: value})
            object.__setattr__(self, field.name, float(value) if field.type is float else label(value))
        if not self.time >= 0:
            raise self.error("the time must be 0 s or later.")

    @classmethod
    def parse(cls, text: object) -> Self:
        """Read an event from its text. An event of this kind is returned as it is."""
        if isinstance(text, cls):
            return text
        if isinstance(text, Event):
            raise SettingError(cls.setting, f"{text!r} belongs in ", Setting(text.setting), ".")
        if not (match := re.fullmatch(cls.pattern, str(text).strip(), re.I)):
            raise SettingError(cls.setting, f"'{text}': write it as {cls.form}.")
        found = [(field, match[field.name]) for field in fields(cls) if match[field.name] is not None]
        return cls(**{f.name: float("".join(part.split())) if f.type is float else part for f, part in found})

    @classmethod
    @abstractmethod
    def switchings(cls, experiment: Experiment, devices: Devices) -> Iterator[Switching]:
        """Check the experiment's events of this kind against the case, and yield their switchings."""

    @classmethod
    def in_order(cls, experiment: Experiment) -> list[Self]:
        """The experiment's events of this kind, in order of time."""
        events = [event for event in experiment.events if isinstance(event, cls)]
        return sorted(events, key=lambda event: event.position(experiment))

    def error(self, cause: str) -> SettingError:
        """An error that quotes this event."""
        return SettingError(self.setting, f"'{self}': {cause}")

    def position(self, experiment: Experiment, delay: float = 0.0) -> float:
        """The event's time, or a moment `delay` seconds later, in samples. It must lie within the record."""
        position = in_samples(self.time + delay, experiment)
        if position >= experiment.samples - 1:
            raise self.error(
                f"{self.time + delay:g} s is not before the record's last sample, at "
                f"{(experiment.samples - 1) / experiment.rate:g} s. Make it earlier, or the duration longer."
            )
        return position


def in_samples(seconds: float, experiment: Experiment) -> float:
    """A time in samples. It is rounded, so that 1 + 0.1 s and 1.1 s are the same instant, and on a sample."""
    return round(seconds * experiment.rate, 6)


def exact(number: float, sign: str = "") -> str:
    """The shortest text that reads back as this very number."""
    return f"{number:{sign}z}".removesuffix(".0")
