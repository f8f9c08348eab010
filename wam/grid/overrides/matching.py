"""Applies overrides to each part of a case as it is read, and explains those that fit nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from wam.core.errors import InputError, listing, suggestion
from wam.grid.inventory import name_key
from wam.grid.overrides.parts import RULES, USE_OUTAGE, Parameter, Part, spelling
from wam.grid.overrides.text import Override, refusal
from wam.grid.records import Idx
from wam.grid.validation.findings import Finding, Findings


class Overrides:
    """The overrides of one reading of a case. They act in order, so a later one replaces an earlier one."""

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self._overrides = [Override.parse(text) for text in texts]
        self._parts: list[Part] = []
        self._reached: defaultdict[int, list[Part]] = defaultdict(list)
        """By each override's position, the parts that it has changed."""
        self._findings = Findings()
        self.moves_power_flow = False
        self.held_voltages: dict[Idx, float] = {}
        """The voltage set points that were overridden, by bus."""

    def __bool__(self) -> bool:
        return bool(self._overrides)

    def apply(self, part: Part) -> list[str]:
        """Change the part's row in place, and return the texts of the overrides that did so."""
        self._parts.append(part)
        applied = []
        for number, override in enumerate(self._overrides):
            # A unit's own status must not be taken for that of its only controller.
            is_unit = part.fixed.get(spelling(override.parameter)) == USE_OUTAGE
            if is_unit and _pattern(override.owner).fullmatch(name_key(part.device)):
                raise refusal([override.text], USE_OUTAGE)
            if (parameter := part.parameter(override.parameter)) and _owns(override.owner, part):
                self._reached[number].append(part)
                _check_unambiguous(override, self._reached[number])
                self._set(override, part, parameter)
                applied.append(override.text)
        return applied

    @contextmanager
    def checking(self, part: Part) -> Iterator[None]:
        """Apply the overrides to a part, and blame them if the block then finds its values faulty."""
        applied = self.apply(part) if self else []
        try:
            yield
        except InputError as error:
            if not applied:
                raise
            raise refusal(applied, f"at {part.device}, ", *error.parts[1:]) from error

    def findings(self) -> list[Finding]:
        """What was changed, and the parts that a pattern passed over."""
        for number, override in enumerate(self._overrides):
            kinds = {part.kinds[-1] for part in self._reached[number]}
            for part in self._parts:
                alike = part.kinds[-1] in kinds and _owns(override.owner, part)
                if alike and not part.parameter(override.parameter):
                    what = f"{override.text} leaves these as they are, having no {override.parameter} to set"
                    self._findings.add("changed", what, _full_name(part))
        return self._findings.gathered()

    def require_all_used(self, source: str) -> None:
        """Refuse an override that has changed nothing, and name the nearest thing that it could have meant."""
        for number, override in enumerate(self._overrides):
            if not self._reached[number]:
                raise refusal([override.text], self._why_unused(override, source))

    def _set(self, override: Override, part: Part, parameter: Parameter) -> None:
        row, field = part.row, parameter.field
        # A workbook's column may be in another case than the parameter.
        others = (key for key in row if key.lower() == field.lower() and f"={key}" not in part.parameters)
        stored = row.pop(field if field in row else next(others, field), parameter.default)
        try:
            old = float(stored) * parameter.scale
        except (TypeError, ValueError):
            old = float("nan")
        new = old * override.value if override.scales else override.value
        if not RULES[parameter.allowed](new):
            raise refusal([override.text], f"{parameter.name} must be {parameter.allowed}, not {new:g}.")
        value = new / parameter.scale
        row[field] = int(value) if field in ("u", "area") else value
        self.moves_power_flow |= part.in_power_flow and field not in ("Sn", "ra", "xs", "area")
        if part.in_power_flow and field == "v0":
            self.held_voltages[row["bus"]] = value
        change = f"{_full_name(part)}.{parameter.name} ({old:.6g} to {new:.6g} {parameter.unit}".rstrip()
        self._findings.add("changed", f"Overridden by {override.text}", f"{change})")

    def _why_unused(self, override: Override, source: str) -> str:
        if owners := [part for part in self._parts if _owns(override.owner, part)]:
            if fixed := next(filter(None, (p.fixed.get(spelling(override.parameter)) for p in owners)), ""):
                return fixed
            names = dict.fromkeys(parameter.name for part in owners for parameter in part.parameters.values())
            kinds = listing(dict.fromkeys(part.kinds[0] for part in owners))
            return f"there is no parameter '{override.parameter}' in {kinds}. {suggestion(override.parameter, names)}"
        device, _, kind = override.owner.rpartition(".")
        if device and (parts := [part for part in self._parts if _names(device, part)]):
            kinds = listing(dict.fromkeys(part.kinds[0] for part in parts))
            hint = suggestion(kind, [name for part in parts for name in part.kinds])
            return f"{device} has no '{kind}', only {kinds}. {hint}"
        known = [part.device for part in self._parts] + [
            k for p in self._parts for k in p.kinds if not device
        ]
        return f"{source} has no device '{device or kind}'. {suggestion(device or kind, known)}"


def _owns(owner: str, part: Part) -> bool:
    """Whether the text before the parameter names this part: as a device, as a kind of part, or as both."""
    device, _, kind = owner.rpartition(".")
    if spelling(kind) in map(spelling, part.kinds) and (not device or _names(device, part)):
        return True
    return _names(owner, part)


def _names(text: str, part: Part) -> bool:
    if _pattern(text).fullmatch(name_key(part.device)):
        return True
    return name_key(text) in map(name_key, part.aliases)


@cache
def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(re.escape(name_key(text)).replace(r"\*", ".*").replace(r"\?", "."))


def _check_unambiguous(override: Override, reached: list[Part]) -> None:
    """A pattern or a model's name may reach many devices, but all in the same role. A name must reach one."""
    first, last = reached[0], reached[-1]
    is_general = any(mark in override.owner for mark in "*?") or spelling(override.owner) in map(
        spelling, last.kinds
    )
    if first is not last and (not is_general or first.kinds[-1] != last.kinds[-1]):
        choices = " or ".join(f"{_full_name(part)}.{override.parameter}" for part in (first, last))
        raise refusal([override.text], f"this could be {choices}. Name the device and its part.")


def _full_name(part: Part) -> str:
    return f"{part.device}.{part.kinds[0]}"
