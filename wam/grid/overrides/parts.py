"""The parts of a case that an override can reach, and the names that their parameters go by."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from wam.grid.records import Row

_ROLES = {
    "SynGen": ("machine",),
    "Exciter": ("exciter", "avr"),
    "TurbineGov": ("governor", "gov"),
    "PSS": ("stabiliser", "stabilizer", "pss"),
    "VoltComp": ("compensator",),
    "RenGen": ("converter",),
    "DG": ("converter",),
    "RenExciter": ("electrical_control",),
    "RenPlant": ("plant_control",),
    "RenGovernor": ("drive_train",),
    "RenTorque": ("torque_control",),
    "RenAerodynamics": ("aerodynamics",),
    "RenPitch": ("pitch_control",),
    "DynLoad": ("load",),
}
"""The names of each ANDES group's role."""
_SOURCES = ("SynGen", "RenGen", "DG")
_ALSO_CALLED = {
    "Td10": "T'do", "Td20": "T''do", "Tq10": "T'qo", "Tq20": "T''qo", "xd2": "X2", "X2": "X''d", "Sn": "MBASE",
    "Tdo1": "Td10", "Tdo2": "Td20", "Tqo1": "Tq10", "Tqo2": "Tq20", "SE1": "SE(E1)", "SE2": "SE(E2)",
    "MODE": "ICS", "MODE2": "ICS2",
}  # fmt: skip
"""Where PSS/E's data sheets, wam's library and ANDES name a parameter differently."""
USE_OUTAGE = "To take a unit out of service, name it as an outage."


class Parameter(NamedTuple):
    """A parameter as the user gives it, which is `scale` times the row's `field`."""

    name: str
    field: str
    scale: float = 1.0
    unit: str = ""
    default: float = 0.0
    allowed: str = ""
    """A key of `RULES`, for a value that no model checks."""


RULES: dict[str, Callable[[float], bool]] = {
    "": lambda value: True,
    "above 0": lambda value: value > 0,
    "other than 0": lambda value: value != 0,
    "0 or 1": lambda value: value in (0, 1),
}
STATUS = Parameter("STATUS", "u", default=1, allowed="0 or 1")


@dataclass(frozen=True)
class Part:
    """One record of a device, such as a unit's exciter or its generator in the power flow."""

    device: str
    aliases: tuple[str, ...]
    """The device's other names, such as its bus. A pattern does not match these."""
    kinds: tuple[str, ...]
    """The part's names, its model's first."""
    parameters: Mapping[str, Parameter]
    """By each of their spellings."""
    row: Row
    fixed: Mapping[str, str] = field(default_factory=dict)
    """Why a parameter that might be expected cannot be set, by its spelling."""
    in_power_flow: bool = False

    def parameter(self, name: str) -> Parameter | None:
        # A few models have two names that differ only in case.
        return self.parameters.get(f"={name}") or self.parameters.get(spelling(name))


@cache
def spelling(name: str) -> str:
    """A name less its case and punctuation. Primes become a last digit, so that `T''do` is `Tdo2`."""
    primes = sum(name.count(mark) * count for mark, count in (("'", 1), ("′", 1), ('"', 2), ("″", 2)))
    letters = re.sub(r"[\W_]", "", name).casefold()
    return re.sub(r"(?<=^t[dq])0$", "o", letters) + str(primes) if primes else letters


def by_spelling(parameters: Iterable[tuple[Parameter, str]]) -> dict[str, Parameter]:
    """Index parameters, each of which comes with its other names."""
    listed = list(parameters)
    others = {spelling(name): parameter for parameter, names in listed for name in names.split()}
    return others | {key: p for p, _ in listed for key in (spelling(p.name), f"={p.name}")}


def dynamic_part(
    model: str, group: str, defaults: Mapping[str, float], row: Row, device: str, aliases: tuple[str, ...]
) -> Part:
    """The part that a dynamic model is, given the default of each of its numbers."""
    parameters = _dynamic_parameters(model, group, tuple(defaults.items()))
    fixed = dict.fromkeys(("status", "u"), USE_OUTAGE) if group in _SOURCES else {}
    return Part(device, aliases, (model, *_ROLES.get(group, ())), parameters, row, fixed)


@cache
def _dynamic_parameters(
    model: str, group: str, defaults: tuple[tuple[str, float], ...]
) -> dict[str, Parameter]:
    others = _ALSO_CALLED | ({"K": "KA"} if model == "SEXS" else {})
    listed = [(Parameter(name, name, default=d), others.get(name, "")) for name, d in defaults if name != "u"]
    if group == "SynGen" and "H" not in (given := dict(defaults)):
        listed.append((Parameter("H", "M", 0.5, default=given["M"]), ""))
    return by_spelling(listed + [(STATUS, "u")] * (group not in _SOURCES))


@cache
def power_flow_parameters(kind: str, mva: float, is_raw: bool) -> dict[str, Parameter]:
    """The parameters of a bus, generator, load, shunt or line, with the names and units of a raw file."""

    def power(name: str, field: str, others: str, default: float = 0.0) -> tuple[Parameter, str]:
        return Parameter(name, field, mva, "Mvar" if name[0] in "QB" else "MW", default), others

    def plain(name: str, field: str, others: str = "", **more: float | str) -> tuple[Parameter, str]:
        return Parameter(name, field)._replace(**more), others  # type: ignore[arg-type]

    as_in_andes = [plain("p0", "p0", unit="pu"), plain("q0", "q0", unit="pu")]
    tables = {
        "bus": [plain("AREA", "area")],
        "generator": [
            power("PG", "p0", "P PGEN"),
            power("QG", "q0", "Q QGEN"),
            plain("VS", "v0", "V v0 VSCHED", unit="pu", default=1, allowed="above 0"),
            power("QT", "qmax", "QMAX", 999),
            power("QB", "qmin", "QMIN", -999),
            power("PT", "pmax", "PMAX", 999),
            power("PB", "pmin", "PMIN", -1),
            *as_in_andes,
            # A machine of an ANDES case holds these itself.
            *[plain("MBASE", "Sn", "Sn", unit="MVA", allowed="above 0")] * is_raw,
            *[plain("ZR", "ra", "RA"), plain("ZX", "xs", "XS")] * is_raw,
        ],
        "load": [power("PL", "p0", "P PLOAD"), power("QL", "q0", "Q QLOAD"), *as_in_andes, (STATUS, "u")],
        "shunt": [power("GL", "g", "G"), power("BL", "b", "B"), (STATUS, "u")],
        "line": [
            plain("R", "r"),
            plain("X", "x", allowed="other than 0"),
            plain("B", "b"),
            *(plain(a, b, b) for a, b in (("GI", "g1"), ("BI", "b1"), ("GJ", "g2"), ("BJ", "b2"))),
            plain("RATIO", "tap", "TAP", default=1, allowed="above 0"),
            plain("ANGLE", "phi", "ANG ANG1", scale=math.degrees(1), unit="deg"),
            (STATUS, "u ST"),
        ],
    }
    return by_spelling(tables[kind])
