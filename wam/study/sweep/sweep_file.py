"""Reads a sweep file, which is a scenario with lists or ranges of values for some of its settings."""

import copy
import itertools
import json
import math
import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, Field

from wam.core.errors import InputError, suggestion
from wam.core.files import PathLike, existing_file
from wam.grid.overrides import override_texts
from wam.study.scenario import PURPOSES, SECTIONS, ScenarioFile, StrictSection, read_toml, validate

MOST_RUNS = 100_000

_RANGE_KEYS = ("from", "to", "step", "count", "log")
_SETTINGS = {
    key: field.annotation
    for heading, section in SECTIONS.items()
    for name, field in section.model_fields.items()
    if (key := f"{heading}.{name}".lstrip(".")) not in SECTIONS
}
_OVERRIDE = re.compile(rf"(grid(?:\.(?:{'|'.join(PURPOSES)}))?\.overrides)\.(.+)")
"""A key that varies one parameter of the case, such as `grid.overrides.G1.H`."""


class SweepSection(BaseModel):
    model_config = StrictSection.model_config

    study: str | None = None
    produce: Literal["scores", "dataset"] = "scores"
    vary: dict[str, Any] = {}
    sample: dict[str, Any] = {}
    samples: int | None = Field(None, ge=1)
    seed: int = 0
    max_nmse: float = Field(0.1, gt=0)
    min_damping: float = Field(0.05, ge=0, lt=1)


class _Wrapper(BaseModel):
    """Holds the section under its name, so that messages give whole keys such as 'sweep.samples'."""

    sweep: SweepSection


@dataclass(frozen=True)
class _Range:
    low: float
    high: float
    log: bool
    whole: bool

    def at(self, share: float) -> float:
        low, high = self.low, self.high
        return float(low * (high / low) ** share if self.log else low + (high - low) * share)

    def draw(self, share: float) -> float:
        if self.whole:
            return min(math.floor(_Range(self.low, self.high + 1, self.log, True).at(share)), int(self.high))
        return _tidy(self.at(share))


def _tidy(number: float) -> float:
    """Round a number, so that it is short enough to type again and is the same on every machine."""
    return float(f"{number:.8g}")


class SweepFile:
    """A sweep file. Its [sweep] section is validated on construction, and each run by `scenario`."""

    def __init__(self, path: PathLike) -> None:
        self.path = existing_file(path)
        document = read_toml(self.path)
        own = document.pop("sweep", None)
        if not isinstance(own, dict):
            raise InputError(self.path, "there is no [sweep] section. `wam init` writes an example.")
        if odd := [key for key in own if key not in SweepSection.model_fields]:
            cure = "Move it to [sweep.vary]." if odd[0] in SECTIONS or odd[0] in _SETTINGS else ""
            cure = cure or suggestion(odd[0], SweepSection.model_fields)
            raise InputError(self.path, f"there is no key 'sweep.{odd[0]}'. {cure}")
        self.settings = validate(_Wrapper, {"sweep": own}, self.path).sweep
        self.study_path = self.path
        if self.settings.study is not None:
            self.study_path = existing_file(self.path.parent / self.settings.study)
            document = _merged(read_toml(self.study_path), document)
        self.document = document
        self.title = str(document.get("title", "Sweep"))

        self._taken: set[str] = set()
        self._crossed = {key: self._values(key, given) for key, given in self._entries(self.settings.vary)}
        self._drawn = {key: self._source(key, given) for key, given in self._entries(self.settings.sample)}
        self.keys = (*self._crossed, *self._drawn)
        if not self.keys:
            raise InputError(
                self.path, "nothing is varied. Name a setting in [sweep.vary] or [sweep.sample]."
            )
        if bool(self._drawn) != bool(self.settings.samples):
            raise InputError(
                self.path, "'sweep.samples' and [sweep.sample] go together. Give both or neither."
            )
        sizes = {key: len(values) for key, values in self._crossed.items()}
        sizes |= {"sweep.samples": self.settings.samples} if self.settings.samples else {}
        self.size = math.prod(sizes.values())
        if self.size > MOST_RUNS:
            factors = " × ".join(f"{size:,} of '{key}'" for key, size in sizes.items())
            raise InputError(
                self.path,
                f"{factors} make {self.size:,} runs, and a sweep takes at most {MOST_RUNS:,}. "
                "Give fewer values, or draw samples with [sweep.sample].",
            )

    def choices(self) -> Iterator[dict[str, Any]]:
        """Yield each run's varied settings. The last key changes fastest."""
        for values in itertools.product(*self._crossed.values()):
            # A stream for each key, so that more samples or another key leave the earlier draws as they were.
            streams = {key: random.Random(f"{self.settings.seed} {key}") for key in self._drawn}
            for _ in range(self.settings.samples or 1):
                choice = dict(zip(self._crossed, values, strict=True))
                for key, source in self._drawn.items():
                    share = streams[key].random()
                    is_range = isinstance(source, _Range)
                    choice[key] = source.draw(share) if is_range else source[int(share * len(source))]
                yield choice

    def scenario(self, choice: Mapping[str, Any]) -> ScenarioFile:
        document = copy.deepcopy(self.document)
        # One parameter's value adds to a whole list of overrides, so it comes after it.
        for keys, value in sorted(choice.items(), key=lambda entry: bool(_OVERRIDE.search(entry[0]))):
            for key in keys.split(", "):
                override = _OVERRIDE.fullmatch(key)
                *sections, name = (override[1] if override else key).split(".")
                place = document
                for section in sections:
                    if not isinstance(place := place.setdefault(section, {}), dict):
                        raise InputError(
                            self.path, f"'{section}' must be a section, since '{key}' is varied."
                        )
                if override:
                    place[name] = [*override_texts(place.get(name)), f"{override[2]}={value}"]
                else:
                    place[name] = value
        if self.settings.produce == "scores" or not isinstance(grid := document.get("grid"), dict):
            return ScenarioFile(self.study_path, document)
        records = [purpose for purpose in PURPOSES if purpose in grid] or [PURPOSES[0]]
        document["grid"] = {"training": {}, "testing": {}} | grid
        return ScenarioFile(self.study_path, document, records)

    def _entries(self, table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        """Yield each varied key with its values. TOML reads a dotted key with no quotes as nested tables."""
        for name, given in table.items():
            keys = [prefix + part.strip() for part in name.split(",")]
            if (
                isinstance(given, dict)
                and given
                and (keys[0] not in _SETTINGS or keys[0].endswith(".overrides"))
                and not {*given} & {*_RANGE_KEYS}
            ):
                yield from self._entries(given, f"{keys[0]}.")
                continue
            for key in keys:
                if key not in _SETTINGS and not _OVERRIDE.fullmatch(key):
                    raise InputError(
                        self.path, f"a study has no setting '{key}' to vary. {suggestion(key, _SETTINGS)}"
                    )
                if key in self._taken:
                    raise self._refusal(key, "it is varied twice. Leave one out.")
                self._taken.add(key)
            yield ", ".join(keys), given

    def _refusal(self, key: str, cause: str) -> InputError:
        return InputError(self.path, f"'{key}': {cause}")

    def _source(self, key: str, given: Any) -> Any:
        """Read the range or the list from which a key's samples are drawn."""
        if isinstance(given, dict) and not {"step", "count"} & {*given}:
            return self._range(key, given)
        return self._values(key, given)

    def _values(self, key: str, given: Any) -> list[Any]:
        values = self._spaced(key, given) if isinstance(given, dict) else given
        if not isinstance(values, list) or not values:
            raise self._refusal(
                key, "give a list of values, or a range such as { from = 1, to = 9, step = 2 }."
            )
        return values

    def _range(self, key: str, given: dict[str, Any]) -> _Range:
        for name, value in given.items():
            if name not in _RANGE_KEYS:
                raise self._refusal(key, f"a range has no '{name}'. {suggestion(name, _RANGE_KEYS)}")
            kinds, what = {"log": ((bool,), "true or false"), "count": ((int,), "a whole number")}.get(
                name, ((int, float), "a number")
            )
            if type(value) not in kinds or not abs(value) < 1e300:
                raise self._refusal(key, f"'{name}' must be {what}, not {value!r}.")
        if not given.get("from", math.inf) <= given.get("to", -math.inf):
            raise self._refusal(key, "a range needs 'from', and a 'to' that is no lower.")
        if given.get("log") and (given["from"] <= 0 or "step" in given):
            raise self._refusal(key, "a 'log' range starts above 0, and has a 'count' in place of a 'step'.")
        whole = _SETTINGS.get(key.split(", ")[0]) in (int, int | None)
        if whole and any(type(given.get(name, 0)) is not int for name in ("from", "to", "step")):
            raise self._refusal(key, "this setting takes whole numbers, so its range must be in them.")
        return _Range(given["from"], given["to"], given.get("log", False), whole)

    def _spaced(self, key: str, given: dict[str, Any]) -> list[float]:
        span = self._range(key, given)
        if span.whole and not span.log and "count" not in given:
            given = {"step": 1} | given
        if ("step" in given) == ("count" in given) or given.get("step", 1) <= 0 or given.get("count", 2) < 2:
            raise self._refusal(key, "give the range either a 'step' above 0 or a 'count' of 2 or more.")
        # In decimals, so that steps of 0.1 reach 0.3.
        low, high, step = (Decimal(str(number)) for number in (span.low, span.high, given.get("step", 1)))
        count = given.get("count") or int((high - low) / step) + 1
        if count > MOST_RUNS:
            raise self._refusal(
                key, f"{count:.3g} values are more than a sweep's {MOST_RUNS:,} runs. Give fewer."
            )
        if "step" in given:
            return [(int if span.whole else float)(low + i * step) for i in range(count)]
        values = (span.at(i / (count - 1)) for i in range(count))
        return list(dict.fromkeys(map(round, values) if span.whole else map(_tidy, values)))


def cell(value: Any) -> Any:
    """Format a setting's value for the table."""
    if isinstance(value, list):
        return " ".join(str(cell(part)) for part in value) or "none"
    return json.dumps(value) if isinstance(value, bool) else value


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    both = (key for key in changes if isinstance(changes[key], dict) and isinstance(base.get(key), dict))
    return base | changes | {key: _merged(base[key], changes[key]) for key in both}
