"""Screens the contingencies of one case, one at a time."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from wam.core.errors import CaseError, SettingError, listing
from wam.grid.case import Case
from wam.grid.inventory import Branch, Unit, label
from wam.grid.records import Idx
from wam.grid.screening.contingency import Contingency, Tripped, find_tripped
from wam.grid.screening.network import Topology, solved_arrays
from wam.grid.screening.outcome import CriticalClearing, Outcome, Status
from wam.grid.screening.power_flow import OutageFlows
from wam.grid.screening.response import ResponseReader
from wam.grid.screening.settings import LONGEST_CLEARING, ScreenSettings
from wam.grid.screening.transient import Response, Transients
from wam.grid.simulation.device_names import Devices

RESOLUTION = 0.001
"""Of a critical clearing time, in seconds."""
_WIDE_SWING_DEG = 60.0
"""A third of the way to a loss of synchronism. A branch that swings further is also faulted at its other end."""
_RETRY = 5
"""A run that cannot be solved is repeated with steps that are this many times shorter."""
_NO_POWER_FLOW = "No power flow carries the load without it, within the plants' reactive limits."


class Screener:
    """Simulates and judges contingencies of a loaded case. It compiles the case once, on first use.

    Parameters
    ----------
    case
        A case from `load_case`. Whether to trust it is the caller's decision.
    settings
        How to simulate. By default, a solid fault for 0.1 s, and 10 s after it.

    Examples
    --------
    >>> import wam
    >>> from wam.grid.screening import Screener
    >>> Screener(wam.load_case("kundur")).run("7-8:1").status
    'stable'
    """

    def __init__(self, case: Case, settings: ScreenSettings | None = None) -> None:
        self.case, self.settings, self.devices = case, settings or ScreenSettings(), Devices(case)
        self._arrays = solved_arrays(case)
        self._topology = Topology(self._arrays)
        self._places = {part: at for parts in (case.branches, case.units) for at, part in enumerate(parts)}
        self._bus_places = {bus: at for at, bus in enumerate(case.buses)}
        self._machines = [at for at, unit in enumerate(case.units) if unit.machine is not None]
        self._unit_islands = self._topology.islands[self._arrays.unit_buses]
        self.reader = ResponseReader(
            case, self._arrays.inertias[self._machines], self._unit_islands[self._machines]
        )

    @cached_property
    def transients(self) -> Transients:
        return Transients(self.devices, self.settings)

    @cached_property
    def flows(self) -> OutageFlows:
        return OutageFlows(self._arrays, self._topology.islands)

    def run(self, contingency: Contingency | str, critical_clearing: bool = False) -> Outcome:
        """Simulate a contingency, and with `critical_clearing` also find how long its fault may last."""
        tripped, clearing = self._find(contingency)
        if reason := self._split(tripped):
            return replace(
                self._blank(tripped, tripped.buses[0], clearing), status="splits", stable=None, reason=reason
            )
        first, *others = self._ends(tripped)
        if critical_clearing:
            limit = self._critical(tripped, clearing, RESOLUTION)
            outcome = self._simulate(tripped, limit.fault_bus, clearing)
            outcome = replace(
                outcome,
                critical_clearing_s=limit.seconds if limit.seconds or not limit.at_least else None,
                critical_clearing_at_least=limit.at_least,
            )
        else:
            outcome = self._simulate(tripped, first, clearing)
            in_doubt = outcome.stable is None or (
                outcome.stable and (outcome.swing_deg or 0) > _WIDE_SWING_DEG
            )
            if others and clearing and (self.settings.both_ends or in_doubt):
                outcome = max(outcome, self._simulate(tripped, others[0], clearing), key=_severity)
        if (
            outcome.stable is None
            and clearing
            and (alone := self._simulate(tripped, first, 0)).stable is False
        ):
            reason = (
                f"The run with the fault could not be solved, and the trip alone is unstable. {alone.reason}"
            )
            outcome = replace(outcome, status="unstable", stable=False, reason=reason)
        if self.flows.voltages(self._at(tripped.lines), self._at(tripped.units)) is not None:
            return outcome
        status: Status = "unstable" if outcome.stable is False else "no power flow"
        return replace(outcome, status=status, reason=f"{outcome.reason} {_NO_POWER_FLOW}".strip())

    def critical_clearing(
        self, contingency: Contingency | str, resolution: float = RESOLUTION
    ) -> CriticalClearing | None:
        """The longest stable clearing time, rounded down to `resolution`. None if the trip splits the network.

        With no fault bus given, it is that of the end which allows less.
        """
        tripped, clearing = self._find(contingency)
        return None if self._split(tripped) else self._critical(tripped, clearing, resolution)

    def response(self, contingency: Contingency | str) -> tuple[Response, list[int]]:
        """The run itself, and the positions in it of the machines that trip."""
        tripped, clearing = self._find(contingency)
        return self._respond(tripped, self._ends(tripped)[0], clearing)

    def failed(self, contingency: Contingency, reason: str) -> Outcome:
        """The outcome of a contingency that could not be run."""
        tripped, clearing = self._find(contingency)
        return replace(
            self._blank(tripped, tripped.buses[0], clearing), status="failed", stable=None, reason=reason
        )

    def _find(self, given: Contingency | str) -> tuple[Tripped, float]:
        contingency = Contingency.parse(given)
        blame = partial(SettingError, "contingencies", f"'{contingency.name}': ")
        clearing = self.settings.clearing if contingency.clearing is None else contingency.clearing
        return find_tripped(contingency, self.devices, blame), clearing

    def _at(self, parts: Iterable[Branch | Unit]) -> list[int]:
        return [self._places[part] for part in parts]

    def _ends(self, tripped: Tripped) -> list[Idx]:
        """The fault's possible buses, with the one that drives the rotors hardest first."""
        if len(tripped.buses) == 1:
            return list(tripped.buses)
        return sorted(tripped.buses, key=lambda bus: -self._topology.severity(self._bus_places[bus]))

    def _split(self, tripped: Tripped) -> str:
        """Why the trip leaves no whole grid to simulate, or nothing if it does."""
        case, arrays, lost = self.case, self._arrays, self._at(tripped.units)
        for island in set(self._unit_islands[lost]):
            left = (case.units[at] for at in np.flatnonzero(self._unit_islands == island) if at not in lost)
            if not any(unit.machine is not None or unit.infinite for unit in left):
                return "It leaves no machine running."
        if not tripped.lines or not len(cut := self._topology.cut_off(self._at(tripped.lines))):
            return ""
        buses = {case.buses[at] for at in cut}
        units = np.flatnonzero(np.isin(arrays.unit_buses, cut))
        load = sum(load.mw for load in case.loads if load.bus in buses)
        parts = [f"{load:,.0f} MW of load"] * (abs(load) >= 0.5)
        if len(units):
            names, mw = (
                listing(case.units[at].name for at in units),
                arrays.outputs[units].real.sum() * arrays.mva,
            )
            parts.append(f"{mw:z,.0f} MW from unit{'s' * (len(units) > 1)} {names}")
        where = f"bus{'es' * (len(cut) > 1)} {listing(label(case.buses[at]) for at in cut)}"
        return f"It splits the network, cutting off {where}, with {' and '.join(parts) or 'no load or unit'}."

    def _blank(self, tripped: Tripped, bus: Idx, clearing: float) -> Outcome:
        kind = "unit" if tripped.units else "line"
        if len(tripped.lines) + len(tripped.units) > 1:
            kind = "multiple"
        elif self._arrays.is_transformer[self._at(tripped.lines)].any():
            kind = "transformer"
        return Outcome(tripped.name, kind, "stable", True, fault_bus=bus, clearing_s=clearing)

    def _respond(self, tripped: Tripped, bus: Idx, clearing: float) -> tuple[Response, list[int]]:
        for step in (self.settings.step, self.settings.step / _RETRY):
            response = self.transients.run(tripped, bus, clearing, step)
            if not response.instability or response.instability.kind != "unsolved":
                break
        return response, [self._machines.index(at) for at in self._at(tripped.units) if at in self._machines]

    def _simulate(self, tripped: Tripped, bus: Idx, clearing: float) -> Outcome:
        blank = self._blank(tripped, bus, clearing)
        try:
            return self.reader.judge(blank, *self._respond(tripped, bus, clearing))
        except CaseError as error:  # Some of ANDES's models cannot be tripped.
            cause = str(error).removeprefix(f"{self.case.name}: ")
            return replace(blank, status="failed", stable=None, reason=cause[0].upper() + cause[1:])

    def _critical(self, tripped: Tripped, guess: float, resolution: float) -> CriticalClearing:
        limit, longest = None, math.floor(LONGEST_CLEARING / resolution + 1e-9)
        for bus in self._ends(tripped):

            def verdict(count: int, bus: Idx = bus) -> bool | None:
                return self._simulate(tripped, bus, round(count * resolution, 9)).stable

            # The second end matters only if it is unstable within the first one's limit.
            if limit and (not longest or verdict(longest)):
                break
            longest, at_least = _longest_stable(verdict, round(guess / resolution), longest)
            limit = CriticalClearing(round(longest * resolution, 9), bus, at_least)
        assert limit is not None
        return limit


def _longest_stable(verdict: Callable[[int], bool | None], guess: int, most: int) -> tuple[int, bool]:
    """The last stable count before the first unstable one that is met, and whether none was met.

    It climbs from the guess and then bisects, since a long fault can be stable by luck where a shorter one is not.
    """
    low, high = 0, min(max(guess, most // 10, 1), most)
    while above := verdict(high):
        if high == most:
            return most, True
        low, high = high, min(2 * high, most)
    if not low and not (alone := verdict(0)):
        return 0, alone is None
    while high - low > 1:
        if found := verdict(middle := (low + high) // 2):
            low = middle
        else:
            high, above = middle, found
    return low, above is None


def _severity(outcome: Outcome) -> tuple[int, float]:
    """Orders the runs of one contingency, with the worst last."""
    if outcome.stable is False:
        return 2, -(outcome.unstable_at_s or math.inf)
    return (0, outcome.swing_deg or 0.0) if outcome.stable else (1, 0.0)
