"""A forced oscillation in a governor, an exciter, a load or a converter."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any, Self

from wam.core.errors import Setting, SettingError, listing, suggestion
from wam.grid.inventory import Unit, label
from wam.grid.simulation.device_names import Devices
from wam.grid.simulation.engines import LEAST_STEPS_IN_PERIOD, Control, Forcing
from wam.grid.simulation.events.event import NUMBER, Event, Switching, exact, in_samples
from wam.grid.simulation.events.load_step import loads_at
from wam.grid.simulation.events.trip import trip_position

if TYPE_CHECKING:
    from wam.grid.simulation.experiment import Experiment

_UNITS = {"governor": ("MW",), "exciter": ("pu",), "load": ("MW", "%"), "converter": ("MW", "Mvar")}
_SHAPES = ("sine", "square")
_PARTS = (
    (r"(?P<device>[a-z]+)\s*:\s*(?P<name>[^@]*[^@\s])", "a device and its name, such as governor:G1"),
    (rf"\s*@\s*(?P<time>-?{NUMBER})\s*s?", "a time, such as @10"),
    (rf"\s*,\s*(?P<frequency>-?{NUMBER})\s*Hz", "a frequency, such as 0.7Hz"),
    (rf"\s*,\s*(?P<size>[-+]?{NUMBER})\s*(?P<unit>MW|Mvar|pu|%)", "a size in MW, Mvar, pu or %"),
    (
        rf"(?:\s*,\s*(?P<shape>sine|square))?(?:\s*,\s*(?P<duration>-?{NUMBER})\s*s)?\s*$",
        "only square and then a duration, such as 40s",
    ),
)
"""The pattern of each part of the text, and how an error describes it."""


@dataclass(frozen=True)
class ForcedOscillation(Event):
    """A periodic disturbance inside one device. Its text is `governor:G1@10,0.7Hz,20MW[,square][,40s]`.

    It begins with its positive half, and adds to the probing, the load noise and the steps.

    Attributes
    ----------
    device : str
        `"governor"` adds to a machine's mechanical power, `"exciter"` to its voltage reference, `"load"` to a
        bus's load at a constant power factor, and `"converter"` to a converter's output.
    name : str or int
        The unit, or the bus of a load.
    time : float
        When it begins, in seconds.
    frequency : float
        In Hz.
    size : float
        From zero to the peak.
    unit : str
        That of the size: MW for a governor, pu for an exciter, MW or % for a load, and MW or Mvar for a
        converter. By default the first of these.
    shape : str
        `"sine"` or `"square"`.
    duration : float
        The seconds until it stops. By default it lasts until the record ends or its unit trips.
    """

    device: str
    name: str | int
    time: float
    frequency: float
    size: float
    unit: str = ""
    shape: str = "sine"
    duration: float = math.inf

    setting = "forced"
    pattern = "".join(part for part, _ in _PARTS)
    form = "DEVICE:NAME@TIME,FREQUENCYHz,SIZE[,square][,DURATIONs], as in governor:G1@10,0.7Hz,20MW"
    remedy = "make the forced oscillation smaller"

    def __post_init__(self) -> None:
        for name in ("device", "shape"):
            object.__setattr__(self, name, str(getattr(self, name)).strip().lower())
        units = _UNITS.get(self.device, ("",))
        spelt = (unit for unit in units if str(self.unit).lower() in ("", unit.lower()))
        object.__setattr__(self, "unit", next(spelt, self.unit))
        super().__post_init__()
        for what, given, known in (("device", self.device, _UNITS), ("shape", self.shape, _SHAPES)):
            if given not in known:
                raise self.error(f"there is no {what} '{given}'. {suggestion(given, known)}")
        if self.unit not in units:
            raise self.error(f"the {self.device}'s size must be in {' or '.join(units)}, not {self.unit}.")
        for name in ("frequency", "size"):
            if not 0 < getattr(self, name) < math.inf:
                raise self.error(f"the {name} must be above 0.")
        if not self.duration > 0:
            raise self.error("the duration must be above 0 s.")
        if self.unit == "pu" and self.size > 1:
            raise self.error("the size must be at most 1 pu (0.02 is 2%).")

    def __str__(self) -> str:
        parts = [f"{self.device}:{self.name}@{exact(self.time)}", f"{exact(self.frequency)}Hz"]
        parts += [f"{exact(self.size)}{self.unit}", *[self.shape] * (self.shape != "sine")]
        return ",".join(parts + [f"{exact(self.duration)}s"] * (self.duration != math.inf))

    @classmethod
    def parse(cls, text: object) -> Self:
        """Read a forced oscillation from its text. An error names the first part that is wrong."""
        if isinstance(text, str):
            done = ""
            for parts, (_, wanted) in enumerate(_PARTS, 1):
                if not (match := re.match("".join(p for p, _ in _PARTS[:parts]), text.strip(), re.I)):
                    place = f"after '{done}'" if done else "at the start"
                    raise SettingError(
                        cls.setting, f"'{text}': expected {wanted}, {place}. Write {cls.form}."
                    )
                done = match[0]
        return super().parse(text)

    def label(self, devices: Devices | None) -> dict[str, Any]:
        """The fields as plain JSON values. With a case, the name is spelt as there, and the bus is known."""
        name, bus = self.name, None
        if devices and self.device == "load":
            name = bus = devices.bus(self.name, self.error)
        elif devices:
            name, bus = (unit := self._unit(devices)).name, unit.bus
        return {
            "device": self.device,
            "name": label(name),
            "bus": bus,
            "time": self.time,
            "frequency_hz": self.frequency,
            "size": self.size,
            "unit": self.unit,
            "shape": self.shape,
            "duration": None if self.duration == math.inf else self.duration,
        }

    @classmethod
    def switchings(cls, experiment: "Experiment", devices: Devices) -> Iterator[Switching]:
        """Switch a sine's amplitude on and off, or a square wave's level at each of its edges."""
        for number, forced in enumerate(cls.in_order(experiment)):
            forced._check_step(experiment)
            start = forced.position(experiment)
            end = min(in_samples(forced.time + forced.duration, experiment), experiment.samples - 1)
            if forced.device != "load":
                if (tripped := trip_position(forced._unit(devices), experiment, devices)) <= start:
                    raise forced.error(f"{forced.name} has tripped by then. Begin it earlier.")
                end = min(end, tripped)
            hertz = forced.frequency if forced.shape == "sine" else 0.0
            kind, targets, peak = forced._targets(devices)
            for target in targets:
                control = Control(kind, target, forcing=Forcing(number, hertz, start / experiment.rate))
                for position, sign in forced._edges(end, experiment):
                    yield Switching(position, control, sign * peak)
                yield Switching(end, control, 0.0)

    def _edges(self, end: float, experiment: "Experiment") -> Iterator[tuple[float, int]]:
        """The positions before `end` at which the control changes, each with its new sign."""
        for half in count() if self.shape == "square" else [0]:
            position = in_samples(self.time + half / (2 * self.frequency), experiment)
            if half and position >= end:
                return
            yield position, (-1) ** half

    def _check_step(self, experiment: "Experiment") -> None:
        longest = 1 / (self.frequency * LEAST_STEPS_IN_PERIOD)
        if experiment.fitted_step > longest * (1 + 1e-9):
            raise SettingError(
                self.setting,
                f"'{self}': a step of {experiment.fitted_step:.3g} s is too long to follow "
                f"{self.frequency:g} Hz. Lower the frequency, or set ",
                Setting("step"),
                f" to {0.95 * longest:.2g} or less.",  # The margin keeps rounding from going past the limit.
            )

    def _unit(self, devices: Devices) -> Unit:
        """The unit that is named, which must have the device."""

        def has_device(unit: Unit) -> bool:
            part = {"governor": unit.machine, "exciter": unit.exciter, "converter": unit.converter}
            return part[self.device] is not None and not (unit.infinite and self.device == "governor")

        if not has_device(unit := devices.unit(str(self.name), self.error)):
            able = listing(other.name for other in devices.case.units if has_device(other)) or "none"
            lack = "turbine" if self.device == "governor" else self.device
            raise self.error(f"{unit.name} has no {lack}. The units with one: {able}.")
        return unit

    def _targets(self, devices: Devices) -> tuple[Any, list[Any], float]:
        """The kind of control, the ANDES devices that take it, and its peak value."""
        if self.device == "load":
            loads, whole = loads_at(self.name, self.unit, devices, self.error)
            if self.size > abs(whole):
                raise self.error(f"this is more than the whole load, of {abs(whole):.6g} {self.unit}.")
            return "load", [load.idx for load in loads], self.size / whole
        unit = self._unit(devices)
        if self.device == "converter":
            return "p_added" if self.unit == "MW" else "q_added", [unit.static], self.size
        kind, target = ("vref", unit.exciter) if self.device == "exciter" else ("pm", unit.machine)
        return kind, [target], self.size
