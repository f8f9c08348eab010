"""The settings of a simulation, and the checks of them that need no case."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, SupportsFloat, SupportsIndex

from wam.core.errors import SettingError, check_type, suggestion
from wam.core.wide_area import MOST_FRAMES, check_delay
from wam.grid.simulation.engines import ENGINES, EngineName
from wam.grid.simulation.events import EVENT_KINDS, Event, SignalLoss
from wam.grid.validation.findings import check_allowances
from wam.grid.wide_area.link import PmuLink
from wam.recording import Recording

MOST_VALUES = 2e9
SIGNALS = ("prbs", "multisine", "chirp")
_SHORTEST_STEP = 1e-6


@dataclass(frozen=True)
class Experiment:
    """What to do to a case and what to record. It is validated on construction.

    `wam.simulate` documents each setting. Users list events by kind (`trips`, `faults` and so on), and
    `from_settings` and `settings` convert between that form and the single field `events`.
    """

    duration: float = 120.0
    rate: float = 10.0
    signal: str = "prbs"
    amplitude: float = 0.05
    bit: float = 0.2
    band: Sequence[float] = (0.1, 2.0)
    probed: Sequence[str] = ()
    probe: Recording | None = None
    record: Sequence[str] = ("speed",)
    events: Sequence[Event] = ()
    fault_reactance: float = 1e-4
    fault_resistance: float = 0.0
    ambient: float = 0.0
    ambient_time: float = 1.0
    noise: float = 0.0
    pmu_noise: float = 0.0
    pmu_bias: float = 0.0
    step: float = 0.01
    engine: EngineName | None = None
    allow: Sequence[str] = ()
    seed: int = 0
    delay: float | None = None
    frame_rate: float | None = None
    lost_frames: float = 0.0

    @classmethod
    def setting_types(cls) -> dict[str, Any]:
        """The type of each setting that `from_settings` takes, with events as texts."""
        types = {field.name: field.type for field in fields(cls) if field.name != "events"}
        return types | {kind.setting: Sequence[str] for kind in EVENT_KINDS}

    @classmethod
    def from_settings(cls, **settings: Any) -> Self:
        """Make an experiment from settings that list each kind of event apart, as texts or as objects."""
        events = [
            kind.parse(event)
            for kind in EVENT_KINDS
            for event in _as_list(kind.setting, settings.pop(kind.setting, None))
        ]
        return cls(**settings, events=tuple(events))

    def settings(self) -> dict[str, Any]:
        """The arguments from which `from_settings` would make this experiment again."""
        events = {k.setting: tuple(str(e) for e in self.events if isinstance(e, k)) for k in EVENT_KINDS}
        return {name: value for name, value in vars(self).items() if name != "events"} | events

    def __post_init__(self) -> None:
        for name in ("probed", "record", "allow"):
            texts = _as_list(name, getattr(self, name))
            if name != "record":
                texts = [part for text in texts for part in str(text).split(",")]
            object.__setattr__(self, name, tuple(str(text).strip() for text in texts))
        for name, known in (("signal", SIGNALS), ("engine", ENGINES)):
            if (choice := getattr(self, name)) is not None:
                check_type(str, **{name: choice})
                if choice.lower() not in known:
                    raise SettingError(name, f"there is no '{choice}'. {suggestion(choice, known)}")
                object.__setattr__(self, name, choice.lower())
        check_allowances(self.allow)
        self._check_numbers()
        if self.amplitude and self.probe is None:
            self._check_signal()

    def _check_numbers(self) -> None:
        check_type(SupportsFloat, **{f.name: getattr(self, f.name) for f in fields(self) if f.type is float})
        check_type(SupportsIndex, seed=self.seed)
        check_type(Iterable, band=self.band)
        for edge in self.band:
            check_type(SupportsFloat, band=edge)
        for name in ("duration", "rate", "bit", "step", "fault_reactance", "ambient_time"):
            if not 0 < getattr(self, name) < math.inf:
                raise SettingError(name, f"must be above 0, not {getattr(self, name):g}.")
        for name, most, unit in (
            ("amplitude", 1, " pu"),
            ("ambient", 0.2, " (0.01 is 1% of each load)"),
            ("noise", 1, " (0.01 is 1% of each channel's deviation)"),
            # Ten times what IEEE C37.118.1 allows a PMU. More is a percentage that was meant as a fraction.
            ("pmu_noise", 0.1, " (0.0005 is a total vector error of 0.05%)"),
            ("pmu_bias", 0.1, " (0.005 is a total vector error of 0.5%)"),
            ("lost_frames", 1, " (0.05 is 5% of the frames)"),
        ):
            if not 0 <= getattr(self, name) <= most:
                raise SettingError(name, f"must be from 0 to {most}{unit}, not {getattr(self, name):g}.")
        if not 0 <= self.fault_resistance < math.inf:
            raise SettingError("fault_resistance", f"must be 0 or more, not {self.fault_resistance:g}.")
        check_delay(self.delay)
        check_type(SupportsFloat | None, frame_rate=self.frame_rate)
        if self.frame_rate is not None and not 1 <= self.frame_rate <= MOST_FRAMES:
            raise SettingError(
                "frame_rate", f"must be from 1 to {MOST_FRAMES} a second, not {self.frame_rate:g}."
            )
        if self.step < _SHORTEST_STEP:
            raise SettingError("step", f"must be at least {_SHORTEST_STEP:g} s, not {self.step:g}.")
        if self.seed < 0:
            raise SettingError("seed", f"must be 0 or more, not {self.seed}.")
        self.check_size(channels=1)
        if self.samples < 2:
            raise SettingError(
                "duration", f"{self.duration:g} s holds fewer than two samples at {self.rate:g} Hz."
            )

    def _check_signal(self) -> None:
        if self.signal == "prbs":
            samples_in_bit = self.bit * self.rate
            if not math.isclose(samples_in_bit, round(samples_in_bit), rel_tol=1e-3):
                raise SettingError(
                    "bit",
                    f"{self.bit:g} s is not a whole number of samples at {self.rate:g} Hz, so the "
                    f"record could not show the probing. Use {math.ceil(samples_in_bit) / self.rate:.4g} s.",
                )
        elif len(self.band) != 2 or not 0 < self.band[0] < self.band[1] < self.rate / 2:
            raise SettingError(
                "band",
                f"must be two rising frequencies between 0 and half the rate ({self.rate / 2:g} Hz), "
                f"not {', '.join(f'{edge:g}' for edge in self.band)}.",
            )

    def check_size(self, channels: int) -> None:
        """Refuse a record with this many channels if it would be too large to hold."""
        if self.duration * self.rate * channels > MOST_VALUES:
            raise SettingError(
                "duration",
                f"the record would hold over {MOST_VALUES:.0e} values. "
                "Shorten it, lower the rate or record fewer channels.",
            )

    @property
    def samples(self) -> int:
        return math.ceil(self.duration * self.rate - 1e-6)

    @property
    def fault_impedance(self) -> complex:
        return complex(self.fault_resistance, self.fault_reactance)

    @property
    def link(self) -> PmuLink:
        """How PMU frames reach the wide-area controllers."""
        losses = tuple((e.time, e.time + e.duration) for e in self.events if isinstance(e, SignalLoss))
        return PmuLink(self.delay, self.frame_rate, self.lost_frames, losses, self.seed)

    @property
    def fitted_step(self) -> float:
        """The integration step, shortened so that a whole number of steps fills a sample."""
        return 1 / (self.rate * max(1, math.ceil(1 / (self.rate * self.step) - 1e-6)))

    def to_dict(self) -> dict[str, Any]:
        """The settings as plain JSON values."""
        settings = {name: list(v) if isinstance(v, tuple) else v for name, v in self.settings().items()}
        # NumPy's numbers and arrays are not JSON.
        settings = {name: v.tolist() if hasattr(v, "tolist") else v for name, v in settings.items()}
        if self.probe is not None:
            settings |= {"signal": "file", "probe": self.probe.source, "amplitude": None, "bit": None}
        return settings


def _as_list(name: str, given: Any) -> list[Any]:
    """The items of a setting that takes none, one or several."""
    items = [given] if given and isinstance(given, str | Event) else given or ()
    check_type(Iterable, **{name: items})
    return list(items)
