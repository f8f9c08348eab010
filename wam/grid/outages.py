"""Bus outage studies: the load that is cut off and the damping that is lost when a bus goes out."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, astuple, dataclass
from typing import Any

from wam.core.errors import InputError, listing
from wam.core.late_imports import pd
from wam.core.progress import Progress, silent
from wam.core.results import ReadOnlyDict, ShownAsTable
from wam.grid.cache import cache_entry, read_entry, write_entry
from wam.grid.case import Case
from wam.grid.inventory import label
from wam.grid.islands import Island, islands_without, least_damping
from wam.grid.records import Idx

DAMPING_WEIGHT = 0.1
"""Losing all of an island's damping counts as much as cutting off this part of its load."""


@dataclass(frozen=True)
class Outage:
    """The consequence of switching off one bus, with its loads, units and branches.

    Attributes
    ----------
    bus : str
        The bus's number.
    at_bus_mw : float
        The load at the bus itself.
    short_of_generation_mw : float
        The load cut off in islands that are left with too little generation, or none.
    to_solve_mw : float
        The load shed until the power flow solves with acceptable voltages.
    islands : int
        The number of islands with load that remain.
    damping_ratio : float or None
        The damping of the least damped rotor mode that remains, or None if none was found.
    damping_lost : float
        The fall in that ratio. An instability that does not oscillate counts as losing all of it.
    consequence_mw : float
        The load cut off, plus a share of the remaining load for the damping that it has lost.
    """

    bus: str
    at_bus_mw: float
    short_of_generation_mw: float
    to_solve_mw: float
    islands: int
    damping_ratio: float | None
    damping_lost: float
    consequence_mw: float

    @property
    def load_lost_mw(self) -> float:
        """All the load that is cut off."""
        return self.at_bus_mw + self.short_of_generation_mw + self.to_solve_mw

    @property
    def sentence(self) -> str:
        """The consequence in words."""
        causes = {
            "at the bus": self.at_bus_mw,
            "for want of generation": self.short_of_generation_mw,
            "so that the power flow solves": self.to_solve_mw,
        }
        cut = " and ".join(f"{mw:,.0f} MW {cause}" for cause, mw in causes.items() if mw >= 0.5) or "no load"
        lost = f", and loses {100 * self.damping_lost:.1f} points of damping" * (self.damping_lost >= 5e-4)
        return f"An outage of bus {self.bus} cuts off {cut}{lost}."


@dataclass(frozen=True, repr=False)
class OutageStudy(ShownAsTable):
    """The consequences of the outage of each of several buses. `study_outages` makes one.

    Attributes
    ----------
    case : str
        The case's name.
    damping_ratio : float or None
        The damping of the least damped rotor mode with every bus in service, or None if damping is not counted.
    outages : mapping of str to Outage
        Each outage, under the bus's number or name as it was given.
    notes : tuple of str
        Sentences that say where damping could not be counted.
    """

    case: str
    damping_ratio: float | None
    outages: Mapping[str, Outage]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<OutageStudy of {self.case}, buses studied: {len(self.outages)}>"

    @property
    def consequences(self) -> dict[str, float]:
        """Each bus's `consequence_mw`."""
        return {bus: outage.consequence_mw for bus, outage in self.outages.items()}

    def to_dict(self) -> dict[str, Any]:
        """The study as plain JSON values."""
        rows = [
            asdict(outage) | {"load_lost_mw": outage.load_lost_mw, "sentence": outage.sentence}
            for outage in dict.fromkeys(self.outages.values())
        ]
        return vars(self) | {"outages": rows, "notes": list(self.notes)}

    def to_pandas(self) -> pd.DataFrame:
        """A table with a row for each bus."""
        return pd.DataFrame(self.to_dict()["outages"] or {"bus": []}).set_index("bus")


def study_outages(case: Case, buses: Iterable[Idx] | None = None, progress: Progress = silent) -> OutageStudy:
    """Switch off each bus in turn, and find the load that is cut off and the damping that is lost.

    Parameters
    ----------
    case
        A case from `load_case`.
    buses
        The buses to study, by number or name. By default, all of them.
    progress
        Called with a label, the work done and the total work.

    Returns
    -------
    OutageStudy
        The consequence of each outage.

    Examples
    --------
    >>> import wam
    >>> from wam.grid.outages import study_outages
    >>> study_outages(wam.load_case("kundur"), [7]).outages["7"].at_bus_mw
    967.0
    """
    asked = _find_buses(case, case.buses if buses is None else buses)
    before = least_damping(case.spectrum) if case.trusted else None
    if before is not None and case.wide_area_damping:  # The islands are studied with no wide-area loop.
        open_loop = case.wide_area_damping[-1]
        before = open_loop.rotor_mode.damping_ratio if open_loop.stable and open_loop.rotor_mode else None
    notes = []
    if before is None or before <= 0:
        cause = " ".join(finding.text for finding in case.problems) or "It has no damped rotor mode."
        notes.append(f"Only the load cut off is counted in {case.name}, and not the damping. {cause}")
        before = None

    left = _islands(case, list(dict.fromkeys(asked.values())), before is not None, progress)
    found = {bus: _outage(case, bus, islands, before) for bus, islands in left.items()}
    if unjudged := [label(bus) for bus, islands in left.items() if any(i.unjudged for i in islands)]:
        notes.append(
            f"Without bus {listing(unjudged)}, the dynamic models of a part of the grid do not start at rest,"
            " so the damping lost there is not counted."
        )
    outages = ReadOnlyDict({name: found[bus] for name, bus in asked.items()})
    return OutageStudy(case.name, before, outages, tuple(notes))


def _islands(case: Case, buses: list[Idx], with_damping: bool, progress: Progress) -> dict[Idx, list[Island]]:
    """The islands that each outage leaves. They are cached, since a planner runs a budget many times."""
    entry = cache_entry("outages", ".json", case.hash, with_damping)
    kept = {bus: [Island(*row) for row in rows] for bus, rows in json.loads(read_entry(entry) or "[]")}
    if new := [bus for bus in buses if label(bus) not in kept]:
        for done, bus in enumerate(new):
            progress("Studying outages", done, len(new))
            kept[label(bus)] = islands_without(case, bus, with_damping)
        progress("Studying outages", len(new), len(new))
        write_entry(entry, json.dumps(list(kept.items()), default=astuple).encode())
    return {bus: kept[label(bus)] for bus in buses}


def _outage(case: Case, bus: Idx, islands: list[Island], before: float | None) -> Outage:
    at_bus = sum(max(load.mw, 0.0) for load in case.loads if load.bus == bus)
    short, shed = sum(i.short_mw for i in islands), sum(i.shed_mw for i in islands)
    after, lost, weakened = None, 0.0, 0.0
    if before and (judged := [(i.damping, i.served_mw) for i in islands if i.damping is not None]):
        after = min(damping for damping, _ in judged)
        lost = max(before - after, 0.0)
        weakened = sum(served * min(max(1 - damping / before, 0), 1) for damping, served in judged)
    consequence = at_bus + short + shed + DAMPING_WEIGHT * weakened
    return Outage(label(bus), float(at_bus), short, shed, len(islands), after, lost, consequence)


def _find_buses(case: Case, buses: Iterable[Idx]) -> dict[str, Idx]:
    by_number = {label(bus).casefold(): bus for bus in case.buses}
    by_name: dict[str, list[Idx]] = {}
    for row in case.records["Bus"]:
        by_name.setdefault(label(row.get("name", "")).casefold(), []).append(row.get("idx", ""))
    found = {}
    for text in sorted({label(bus) for bus in buses}, key=lambda text: text.zfill(9)):
        number = text.casefold().removeprefix("bus").strip().removesuffix(".0")
        exact = by_number.get(text.casefold())
        matches = by_name.get(text.casefold(), []) if exact is None else [exact]
        matches = matches or ([by_number[number]] if number in by_number else [])
        if len(matches) != 1:
            cause = f"several buses are named '{text}'" if matches else f"no bus '{text}' is in service"
            raise InputError(case.name, f"{cause}. Give one of {listing(map(label, matches or case.buses))}.")
        found[text] = matches[0]
    return found
