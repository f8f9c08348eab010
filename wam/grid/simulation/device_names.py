"""A case's units, lines and buses, found by the names that users type."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

from wam.core.errors import WamError, listing, suggestion
from wam.grid.case import Case
from wam.grid.inventory import Branch, Unit, connected_parts, line_name, name_key

Blame = Callable[[str], WamError]
"""Makes the error for a bad name from its cause, and adds where the name was written."""


class Devices:
    """Looks up a case's devices by name, ignoring case and spaces, and finds its islands."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.lines = [branch for branch in case.branches if branch.in_service]
        self._units = {name_key(unit.name): unit for unit in case.units}
        self._buses = {name_key(bus): bus for bus in case.buses}

    @cached_property
    def _lines(self) -> dict[str, list[tuple[Branch, bool]]]:
        found = defaultdict(list)
        for branch in self.lines:
            for reverse in (False, True):
                name = line_name(branch, reverse)
                for spelling in (name, name.rpartition(":")[0]):
                    found[name_key(spelling)].append((branch, reverse))
        return dict(found)

    def names_a_line(self, name: str) -> bool:
        return name_key(name) not in self._units and "-" in name_key(name)

    def unit(self, name: str, blame: Blame) -> Unit:
        if name_key(name) not in self._units:
            hint = suggestion(name, [unit.name for unit in self.case.units])
            raise blame(f"{self.case.name} has no unit '{name}' in service. {hint}")
        return self._units[name_key(name)]

    def bus(self, name: str | int, blame: Blame) -> Any:
        if name_key(name) not in self._buses:
            raise blame(f"{self.case.name} has no bus '{name}'. Choose from: {listing(self.case.buses)}.")
        return self._buses[name_key(name)]

    def line(self, name: str, blame: Blame) -> tuple[Branch, bool]:
        """The line, and whether the name runs against the direction in which the case lists it."""
        matches = self._lines.get(name_key(name), [])
        if len(matches) > 1:
            choices = " or ".join(line_name(*match) for match in matches)
            raise blame(f"'{name}' could be {choices}. Name the circuit.")
        if not matches:
            start = name_key(name).partition("-")[0] + "-"
            names = [line_name(line, reverse) for line in self.lines for reverse in (False, True)]
            near = [known for known in names if name_key(known).startswith(start)]
            raise blame(
                f"{self.case.name} has no line '{name}' in service. "
                f"Choose from: {listing(near or names[::2])}."
            )
        return matches[0]

    def islands(self, without: Collection[Any] = ()) -> list[set[Any]]:
        """The sets of connected buses, largest first, with the lines whose idx are in `without` open."""
        links = [(line.from_bus, line.to_bus) for line in self.lines if line.idx not in without]
        return sorted(connected_parts(self.case.buses, links), key=len, reverse=True)

    def cut_off(self, without: Collection[Any]) -> list[Any]:
        """The buses of the largest part that splits off when these lines open. Empty if none does."""
        whole = self.islands()
        split = [part for part in self.islands(without) if part not in whole]
        return sorted(split[1], key=str) if len(split) > 1 else []
