"""Reads a run's verdict, damping, voltage recovery and frequency nadir from its response."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from wam.core.arrays import Floats, Ints
from wam.grid.case import Case
from wam.grid.records import setting
from wam.grid.screening.outcome import Outcome
from wam.grid.screening.ringdown import least_damped
from wam.grid.screening.transient import INTERVAL, Response
from wam.grid.simulation.instability import COLLAPSED_PU, Instability

RECOVERED = 0.9
"""The share of its voltage before the fault at which a bus has recovered. It is the usual emergency limit."""


def rated_hertz(case: Case) -> float:
    return float(setting(case.records, "System", "freq") or 60)


class ResponseReader:
    """Judges the runs of one case. The arrays have an item for each machine."""

    def __init__(self, case: Case, inertias: Floats, islands: Ints) -> None:
        self._case, self._inertias, self._islands = case, inertias, islands
        self.hertz = rated_hertz(case)

    def judge(self, blank: Outcome, response: Response, tripped: list[int], idle: list[int]) -> Outcome:
        """Fill in an outcome from a run in which the machines at these positions trip.

        `idle` holds the positions of the buses that then serve nothing, and whose voltage need not recover.
        """
        if found := response.instability:
            stable, reason = self._explain(found, response)
            if stable is None:
                return replace(blank, status="failed", stable=None, reason=reason)
            return replace(blank, status="unstable", stable=False, reason=reason, unstable_at_s=found.time)

        centres, relative = self.about_centres(response.speeds, tripped)
        weighted = (relative * np.sqrt(self._inertias / (self._inertias.sum() or 1)))[response.late :]
        mode = least_damped(np.nan_to_num(weighted), INTERVAL, response.late_step)
        outcome = replace(
            blank,
            swing_deg=math.degrees(response.swing),
            damping_ratio=mode and mode.damping_ratio,
            mode_hz=mode and mode.frequency_hz,
            frequency_nadir_hz=self.hertz * (1 + float(centres.min())) if centres.size else None,
            **self._recovery(response, idle),
        )
        if mode and mode.grows:
            reason = (
                f"A swing at {mode.frequency_hz:.2f} Hz grows, with a damping of {mode.damping_ratio:.1%}."
            )
            return replace(outcome, status="unstable", stable=False, reason=reason)
        return outcome

    def about_centres(self, motions: Floats, tripped: list[int]) -> tuple[Floats, Floats]:
        """The angle or speed of each island's centre of inertia, and each machine's from it. A tripped one has NaN."""
        inertias = self._inertias.copy()
        inertias[tripped] = 0.0
        members = self._islands[:, None] == np.unique(self._islands[inertias > 0])
        centres = motions @ (members * inertias[:, None]) / (inertias @ members)
        return centres, np.where(inertias > 0, motions - centres @ members.T, np.nan)

    def _recovery(self, response: Response, idle: list[int]) -> dict[str, Any]:
        times = response.times[response.cleared :] - response.times[response.cleared - 1]
        shortfalls = RECOVERED * response.voltages[0] - response.voltages[response.cleared :]
        shortfalls[:, idle] = -1.0
        if not len(low := np.flatnonzero(shortfalls.max(axis=1) > 0)):
            return {"voltage_recovery_s": 0.0}
        row, bus = low[-1], int(shortfalls[low[-1]].argmax())
        seconds = None
        if row + 1 < len(times):
            before, after = shortfalls[row : row + 2, bus]
            seconds = float(times[row] + (times[row + 1] - times[row]) * before / (before - after))
        return {"voltage_recovery_s": seconds, "voltage_bus": self._case.buses[bus]}

    def _explain(self, found: Instability, response: Response) -> tuple[bool | None, str]:
        """The verdict on a run that ended early, and its reason."""
        if found.kind != "unsolved":
            return False, f"{found.cause.replace('the', 'The', found.kind == 'collapse')}."
        if len(response.times) <= response.cleared:
            cause = "The equations have no solution in the fault, or as it clears."
            if "current" in self._case.load_model or "power" in self._case.load_model:
                cause += " Loads that hold their current or power may be the cause."
            return None, f"{cause} Try a fault with more reactance."
        before, last = response.voltages[0], response.voltages[-1]
        bus = int(np.argmin(np.where(before > COLLAPSED_PU, last, np.inf)))
        state = f"bus {self._case.buses[bus]} at {last[bus]:.2f} pu"
        # A voltage that is this low after the fault, and still falling, has run out of solutions.
        if last[bus] < min(COLLAPSED_PU, response.voltages[-2, bus]):
            return False, f"The voltage collapses at {found.time:.2f} s, with {state}."
        return None, (
            f"The equations have no solution at {found.time:.2f} s, with {state} and the rotors "
            f"{math.degrees(response.swing):.0f}° apart. This may be a collapse, or only a numerical failure."
        )
