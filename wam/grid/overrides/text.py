"""Reads the text of an override: `DEVICE[.PART].PARAMETER=VALUE`, or `*=FACTOR` to scale."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from wam.core.errors import SettingError, check_type

GivenOverrides: TypeAlias = str | Iterable[str] | Mapping[str, Any] | None

_TEXT = re.compile(r"(?P<owner>[^=]+?)\.(?P<name>[^.=*(]+(?:\([^)]*\))?)\s*(?P<scales>\*)?=(?P<value>.*)")


@dataclass(frozen=True)
class Override:
    text: str
    owner: str
    """All that comes before the parameter: a device, a part, or both."""
    parameter: str
    value: float
    scales: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _TEXT.fullmatch(text)):
            raise refusal([text], "write it as DEVICE.PART.PARAMETER=VALUE, as in G1.GENROU.H=4.")
        try:
            value = float(found["value"])
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise refusal([text], f"the value must be one number, not '{found['value'].strip()}'.")
        return cls(text, found["owner"].strip(), found["name"].strip(), value, bool(found["scales"]))


def override_texts(given: GivenOverrides) -> tuple[str, ...]:
    """Check the form of overrides that are given as texts or as a mapping, and return them as texts."""
    if isinstance(given, Mapping):
        given = list(_flattened(given, ""))
    check_type(Iterable | None, overrides=given)
    texts = [given] if isinstance(given, str) else list(given or ())
    for text in texts:
        check_type(str, overrides=text)
    return tuple(Override.parse(text.strip()).text for text in texts)


def refusal(texts: Iterable[str], *cause: Any) -> SettingError:
    """The error for these overrides."""
    return SettingError("overrides", ", ".join(f"'{text}'" for text in texts) + ": ", *cause)


def _flattened(table: Mapping[str, Any], prefix: str) -> Iterator[str]:
    """TOML reads a dotted key with no quotes as nested tables."""
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}={value}"
