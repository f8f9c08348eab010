"""Reads a run's verdict, damping, voltage recovery and frequency nadir from its response."""

import math
from dataclasses import replace

import numpy as np

from wam.core.arrays import Floats, Ints
from wam.grid.case import Case
from wam.grid.records import setting
from wam.grid.screening.outcome import Outcome
from wam.grid.screening.ringdown import least_damped
from wam.grid.screening.transient import INTERVAL, Response

RECOVERED = 0.9
"""The share of its voltage before the fault at which a bus has recovered. It is the usual emergency limit."""
_LEAST_GROWTH = -0.002
"""The damping ratio below which a swing grows. An undamped one, as of classical machines, is read closer to zero."""


class ResponseReader:
    """Judges the runs of one case. The arrays have an item for each machine."""

    def __init__(self, case: Case, inertias: Floats, islands: Ints) -> None:
        self._case, self._inertias, self._islands = case, inertias, islands
        self.hertz = float(setting(case.records, "System", "freq") or 60)

    def judge(self, blank: Outcome, response: Response, tripped: list[int]) -> Outcome:
        """Fill in an outcome from a run in which the machines at these positions trip."""
        swing = min(math.degrees(response.swing), 180.0)
        if found := response.instability:
            reason = f"{found.cause[0].upper() if found.kind != 'synchronism' else found.cause[0]}{found.cause[1:]}."
            if found.kind == "unsolved":
                return replace(
                    blank, status="failed", stable=None, reason=f"{reason} {self._last_seen(response)}"
                )
            return replace(
                blank,
                status="unstable",
                stable=False,
                reason=reason,
                unstable_at_s=found.time,
                swing_deg=swing,
            )

        centres, relative = self.about_centres(response.speeds, tripped)
        weighted = (relative * np.sqrt(self._inertias / (self._inertias.sum() or 1)))[response.late :]
        mode = least_damped(np.nan_to_num(weighted), INTERVAL, response.late_step)
        outcome = replace(
            blank,
            swing_deg=swing,
            damping_ratio=mode and mode.damping_ratio,
            mode_hz=mode and mode.frequency_hz,
            frequency_nadir_hz=self.hertz * (1 + float(centres.min())) if centres.size else None,
            **self._recovery(response),
        )
        if mode and mode.damping_ratio < _LEAST_GROWTH:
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

    def _recovery(self, response: Response) -> dict[str, object]:
        times = response.times[response.cleared :] - response.times[response.cleared - 1]
        shortfalls = RECOVERED * response.voltages[0] - response.voltages[response.cleared :]
        if not len(low := np.flatnonzero(shortfalls.max(axis=1) > 0)):
            return {"voltage_recovery_s": 0.0}
        row, bus = low[-1], int(shortfalls[low[-1]].argmax())
        seconds = None
        if row + 1 < len(times):
            before, after = shortfalls[row : row + 2, bus]
            seconds = float(times[row] + (times[row + 1] - times[row]) * before / (before - after))
        return {"voltage_recovery_s": seconds, "voltage_bus": self._case.buses[bus]}

    def _last_seen(self, response: Response) -> str:
        words = f"The rotors had swung {math.degrees(response.swing):.0f}° apart"
        if len(response.times) > response.cleared:
            bus = int(response.voltages[-1].argmin())
            words += f", and bus {self._case.buses[bus]} was at {response.voltages[-1, bus]:.2f} pu"
        return f"{words}. This may be a voltage collapse, or only a numerical failure."
