"""Screens the contingencies of one case, one at a time."""

import math
from dataclasses import replace
from functools import cached_property, partial

from wam.core.errors import CaseError, SettingError
from wam.grid.case import Case
from wam.grid.records import Idx
from wam.grid.screening.clearing import RESOLUTION, CriticalClearing, find_critical_clearing
from wam.grid.screening.contingency import Contingency, Tripped, find_tripped
from wam.grid.screening.network import solved_arrays
from wam.grid.screening.outcome import Outcome, Status
from wam.grid.screening.power_flow import OutageFlows
from wam.grid.screening.response import ResponseReader
from wam.grid.screening.settings import LONGEST_CLEARING, ScreenSettings
from wam.grid.screening.topology import Topology
from wam.grid.screening.transient import Response, Transients
from wam.grid.simulation.device_names import Devices

_WIDE_SWING_DEG = 60.0
"""A third of the way to a loss of synchronism. A branch that swings further is also faulted at its other end."""
_RETRY = 5
"""A run that cannot be solved is repeated with steps that are this many times shorter."""
_LONGER = 2.0
"""A stable run whose damping is unclear or negative is repeated for this many times as long. Its verdict stands."""
_LATER = "A longer run is unstable."
_ALONE = "The run with the fault could not be solved, and the trip alone is unstable."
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
        self._topology = Topology(case, self._arrays)
        machines = [at for at, unit in enumerate(case.units) if unit.machine is not None]
        islands = self._topology.islands[self._arrays.unit_buses[machines]]
        self.reader = ResponseReader(case, self._arrays.inertias[machines], islands)

    @cached_property
    def transients(self) -> Transients:
        return Transients(self.devices, self.settings)

    @cached_property
    def flows(self) -> OutageFlows:
        return OutageFlows(self._arrays, self._topology.islands)

    def run(self, contingency: Contingency | str, critical_clearing: bool = False) -> Outcome:
        """Simulate a contingency, and with `critical_clearing` also find how long its fault may last."""
        tripped, clearing = self._find(contingency)
        if reason := self._topology.split(tripped):
            return self.unjudged(contingency, "splits", reason)
        buses, remark = self._topology.fault_buses(tripped)
        if critical_clearing:
            seconds, bus, at_least = self._critical(tripped, buses, clearing, RESOLUTION, LONGEST_CLEARING)
            outcome = self._simulate(tripped, bus, clearing)
            if seconds or not at_least:
                outcome = replace(outcome, critical_clearing_s=seconds, critical_clearing_at_least=at_least)
        else:
            outcome = self._worse_end(tripped, buses, clearing)
        if outcome.stable is None and (alone := self._simulate(tripped, buses[0], 0)).stable is False:
            outcome = replace(outcome, status="unstable", stable=False, reason=f"{_ALONE} {alone.reason}")
        if outcome.stable and (outcome.damping_ratio is None or outcome.damping_ratio < 0):
            outcome = self._followed_longer(tripped, outcome)
        reasons, places = [outcome.reason, remark], self._topology.places
        if self.flows.voltages(places(tripped.lines), places(tripped.units)) is None:
            outcome = outcome if outcome.stable is False else replace(outcome, status="no power flow")
            reasons.append(_NO_POWER_FLOW)
        return replace(outcome, reason=" ".join(filter(None, reasons)))

    def critical_clearing(
        self,
        contingency: Contingency | str,
        resolution: float = RESOLUTION,
        longest: float = LONGEST_CLEARING,
    ) -> CriticalClearing | None:
        """The longest stable clearing time, rounded down to `resolution`. None if the trip splits the network.

        With no fault bus given, it is that of the end which allows less. The search ends at `longest`.
        """
        tripped, clearing = self._find(contingency)
        if self.splits(contingency):
            return None
        return self._critical(tripped, self._topology.fault_buses(tripped)[0], clearing, resolution, longest)

    def response(self, contingency: Contingency | str) -> tuple[Response, list[int]]:
        """The run itself, and the positions in it of the machines that trip."""
        tripped, clearing = self._find(contingency)
        return self._respond(tripped, self._topology.fault_buses(tripped)[0][0], clearing)

    def splits(self, contingency: Contingency | str) -> bool:
        """Whether the trip splits the network, or leaves no machine running. Such a one is not simulated."""
        return bool(self._topology.split(self._find(contingency)[0]))

    def unjudged(self, contingency: Contingency | str, status: Status, reason: str) -> Outcome:
        """The outcome of a contingency that was not run."""
        tripped, clearing = self._find(contingency)
        kind = self._topology.kind(tripped)
        return Outcome(tripped.name, kind, status, None, reason, tripped.buses[0], clearing)

    def _find(self, given: Contingency | str) -> tuple[Tripped, float]:
        contingency = Contingency.parse(given)
        blame = partial(SettingError, "contingencies", f"'{contingency.name}': ")
        clearing = self.settings.clearing if contingency.clearing is None else contingency.clearing
        return find_tripped(contingency, self.devices, blame), clearing

    def _worse_end(self, tripped: Tripped, buses: list[Idx], clearing: float) -> Outcome:
        outcome = self._simulate(tripped, buses[0], clearing)
        in_doubt = outcome.stable is None or (outcome.swing_deg or 0) > _WIDE_SWING_DEG
        if len(buses) > 1 and clearing and (self.settings.both_ends or in_doubt):
            return max(outcome, self._simulate(tripped, buses[1], clearing), key=_severity)
        return outcome

    def _followed_longer(self, tripped: Tripped, outcome: Outcome) -> Outcome:
        """Read the damping from a longer run, whose late swings are small enough to be a sum of modes."""
        assert outcome.fault_bus is not None
        longer = self._simulate(tripped, outcome.fault_bus, outcome.clearing_s, _LONGER)
        if longer.mode_hz:
            outcome = replace(outcome, damping_ratio=longer.damping_ratio, mode_hz=longer.mode_hz)
        if longer.stable is False:
            return replace(outcome, reason=f"{_LATER} {longer.reason}")
        if outcome.damping_ratio is not None and outcome.damping_ratio <= 0:
            return replace(outcome, reason=f"A swing at {outcome.mode_hz:.2f} Hz does not die away.")
        return outcome

    def _critical(
        self, tripped: Tripped, buses: list[Idx], guess: float, resolution: float, longest: float
    ) -> CriticalClearing:
        def is_stable(bus: Idx, clearing: float) -> bool | None:
            return self._simulate(tripped, bus, clearing).stable

        return find_critical_clearing(is_stable, buses, guess, resolution, longest)

    def _simulate(self, tripped: Tripped, bus: Idx, clearing: float, stretch: float = 1.0) -> Outcome:
        blank = Outcome(tripped.name, self._topology.kind(tripped), "stable", True, "", bus, clearing)
        try:
            response, lost = self._respond(tripped, bus, clearing, stretch)
        except CaseError as error:  # Some of ANDES's models cannot be tripped.
            cause = str(error).removeprefix(f"{self.case.name}: ")
            return replace(blank, status="failed", stable=None, reason=cause[0].upper() + cause[1:])
        return self.reader.judge(blank, response, lost, self._topology.idle_buses(tripped))

    def _respond(
        self, tripped: Tripped, bus: Idx, clearing: float, stretch: float = 1.0
    ) -> tuple[Response, list[int]]:
        for step in (self.settings.step, self.settings.step / _RETRY):
            response = self.transients.run(tripped, bus, clearing, stretch * self.settings.duration, step)
            if not response.instability or response.instability.kind != "unsolved":
                break
        return response, [self.transients.machines.index(u) for u in tripped.units if u.machine is not None]


def _severity(outcome: Outcome) -> tuple[int, float]:
    """Orders the runs of one contingency, with the worst last."""
    if outcome.stable is False:
        return 2, -(outcome.unstable_at_s or math.inf)
    return (0, outcome.swing_deg or 0.0) if outcome.stable else (1, 0.0)
