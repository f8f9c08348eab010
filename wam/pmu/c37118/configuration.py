"""Reads a CFG-1, CFG-2 or CFG-3 frame, which describes the contents of a stream's data frames."""

import math
import struct
from dataclasses import dataclass
from enum import IntFlag
from typing import Any

from wam.pmu.c37118.channel_names import NAME_BYTES
from wam.pmu.c37118.framing import ENVELOPE_BYTES, MOST_BYTES

PHASOR_STEP = 1e-5
"""Volts or amperes in a count of PHUNIT."""


class Format(IntFlag):
    """The FORMAT word. With no bit set, numbers are 16-bit integers and phasors are rectangular."""

    POLAR = 1
    FLOAT_PHASORS = 2
    FLOAT_ANALOGS = 4
    FLOAT_FREQUENCY = 8


@dataclass(frozen=True)
class PhasorChannel:
    name: str
    is_current: bool = False
    scale: float = 1.0
    """Volts or amperes in each unit sent."""
    shift: float = 0.0
    """The radians to subtract from the angle."""


@dataclass(frozen=True)
class AnalogChannel:
    name: str
    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Station:
    """One PMU's part of each data frame."""

    name: str
    id_code: int
    phasors: tuple[PhasorChannel, ...] = ()
    analogs: tuple[AnalogChannel, ...] = ()
    digital_words: int = 0
    nominal_hz: int = 60
    format: Format = Format.POLAR | Format.FLOAT_PHASORS | Format.FLOAT_ANALOGS | Format.FLOAT_FREQUENCY

    @property
    def data_bytes(self) -> int:
        numbers = {
            Format.FLOAT_PHASORS: 2 * len(self.phasors),
            Format.FLOAT_FREQUENCY: 2,
            Format.FLOAT_ANALOGS: len(self.analogs),
        }
        measured = sum(count * (4 if bit in self.format else 2) for bit, count in numbers.items())
        return 2 + measured + 2 * self.digital_words


@dataclass(frozen=True)
class Configuration:
    id_code: int
    stations: tuple[Station, ...]
    data_rate: int
    """Frames a second or, if negative, seconds a frame. Zero, which some devices send, states nothing."""
    time_base: int = 1_000_000

    @property
    def rate_hz(self) -> float:
        return float(self.data_rate) if self.data_rate >= 0 else -1 / self.data_rate

    @property
    def data_bytes(self) -> int:
        return ENVELOPE_BYTES + sum(station.data_bytes for station in self.stations)


class MalformedFrame(ValueError):
    """A frame has a correct CRC, but its contents are inconsistent."""


def read_configuration(id_code: int, body: bytes, is_cfg3: bool) -> Configuration:
    """Parse a configuration frame's body. For CFG-3, pass its fragments joined, without their CONT_IDX."""
    fields = _Fields(body, is_cfg3)
    time_base, count = fields.take("IH")
    stations = tuple(_station(fields) for _ in range(count))
    configuration = Configuration(id_code, stations, fields.take("h")[0], time_base & 0xFFFFFF)
    if fields.at != len(body):
        raise MalformedFrame("it is longer than its counts of channels say")
    if not (stations and configuration.time_base):
        raise MalformedFrame("its time base or number of PMUs is zero")
    if configuration.data_bytes > MOST_BYTES:
        raise MalformedFrame("it has more channels than a data frame can hold")
    return configuration


class _Fields:
    def __init__(self, body: bytes, is_cfg3: bool) -> None:
        self.body, self.is_cfg3, self.at = body, is_cfg3, 0

    def take(self, form: str) -> tuple[Any, ...]:
        start, self.at = self.at, self.at + struct.calcsize(f">{form}")
        if self.at > len(self.body):
            raise MalformedFrame("it is shorter than its counts of channels say")
        return struct.unpack_from(f">{form}", self.body, start)

    def name(self) -> str:
        (raw,) = self.take(f"{self.take('B')[0] if self.is_cfg3 else NAME_BYTES}s")
        text = raw.partition(b"\0")[0].decode(errors="replace")
        # A control character in a name would reach the user's terminal.
        return "".join(letter if letter.isprintable() else " " for letter in text).strip()


def _station(fields: _Fields) -> Station:
    name = fields.name()
    id_code, word, phasor_count, analog_count, digitals = fields.take("H16x4H" if fields.is_cfg3 else "5H")
    form = Format(word & 0xF)
    phasor_names = [fields.name() for _ in range(phasor_count)]
    analog_names = [fields.name() for _ in range(analog_count)]
    for _ in range(16 * digitals):
        fields.name()
    phasors = tuple(_phasor(fields, phasor, form) for phasor in phasor_names)
    # The meaning of ANUNIT in CFG-1 and CFG-2 is left to each maker, so it is not applied.
    analogs = tuple(AnalogChannel(n, *fields.take("ff" if fields.is_cfg3 else "4x")) for n in analog_names)
    factors = [(p.scale, p.shift) for p in phasors] + [(a.scale, a.offset) for a in analogs]
    if not all(math.isfinite(number) for pair in factors for number in pair):
        raise MalformedFrame("a channel's scale is not a number")
    # Skipped: the digital masks, CFG-3's position, class and delays, and the count of changes.
    (nominal,) = fields.take(f"{4 * digitals + 21 * fields.is_cfg3}xH2x")
    return Station(name, id_code, phasors, analogs, digitals, 50 if nominal & 1 else 60, form)


def _phasor(fields: _Fields, name: str, form: Format) -> PhasorChannel:
    if fields.is_cfg3:
        kind, scale, shift = fields.take("2xBxff")
        return PhasorChannel(name, bool(kind & 8), scale, shift)
    (unit,) = fields.take("I")
    scale = 1.0 if Format.FLOAT_PHASORS in form else (unit & 0xFFFFFF) * PHASOR_STEP
    return PhasorChannel(name, unit >> 24 == 1, scale)
