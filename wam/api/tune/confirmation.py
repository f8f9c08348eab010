"""Tries new settings in nonlinear faults, where a high gain can cost synchronising torque."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wam.api.tune.operating_points import OperatingPoint
from wam.control.objective import PLANNING_CRITERION
from wam.control.results import DampingChange, FaultCheck, Ringdown
from wam.core.progress import Progress
from wam.grid.screening import Contingency, Outcome, Screener
from wam.grid.screening.clearing import RESOLUTION
from wam.grid.stabilisers.faults import SLOWEST_CLEARING, nearest_faults, swings

CLEARING_LOSS = 0.04
"""Of a critical clearing time. Engineers allow a loss of 5%, and the faults not tried may lose a little more."""
_CLEAR_LOSS = 0.005
"""Of damping. A ringdown does not show less."""
_SMALL_GRID, _POINTS = 100, 4
"""So many operating points are tried in a grid of up to so many buses, and one in a larger grid."""
_WORK, _FEWEST_FAULTS = 8000, 12
"""The faults in all, times the buses, which is about 10 s of work. In a small grid that is every single fault."""
_DRAWN_CLEARING = 0.1
_MOST_SUSPECTS = 4
"""A fault is lost by the few machines that swing with it."""


class Confirmation:
    """Faults near the changed units, at the first of these operating points, and their critical clearing times.

    `units` gives the group of each.
    """

    def __init__(
        self, points: Sequence[OperatingPoint], units: Mapping[str, str], loss: float, progress: Progress
    ) -> None:
        buses, self._progress = len(points[0].case.buses), progress
        self._tried: list[tuple[OperatingPoint, Screener, list[tuple[str, float]]]] = []
        self._units, self._kept = units, 1 - loss
        chosen = points[: _POINTS if buses <= _SMALL_GRID else 1] if units else []
        for point in chosen:
            screener = Screener(point.case)
            faults = nearest_faults(screener, units, max(_WORK // buses // len(chosen), _FEWEST_FAULTS))
            self._tried.append((point, screener, list(faults.items())))
            progress("Finding the present critical clearing times", len(self._tried), len(chosen))

    def check(self, content: bytes, **options: Any) -> tuple[list[FaultCheck], Ringdown | None]:
        """The same faults with the tuned file. It stops at the first that fails, and tries that first next time."""
        checks, runs = [], []
        for place, (point, old, faults) in enumerate(self._tried):
            new = Screener(point.tuned(content, **options))
            # One run shows whether a fault is likely to fail, where its critical time takes ten.
            if doubtful := next((fault for fault in faults if not self._survives(new, *fault)), None):
                faults.insert(0, faults.pop(faults.index(doubtful)))
            for number, (name, before) in enumerate(faults):
                limit = new.critical_clearing(name, longest=SLOWEST_CLEARING)
                checks.append(FaultCheck(point.name, name, before, limit.seconds if limit else 0.0))
                self._progress(
                    "Confirming in faults", len(checks), sum(len(each) for *_, each in self._tried)
                )
                if self.failed(checks[-1]):
                    faults.insert(0, faults.pop(number))
                    self._tried.insert(0, self._tried.pop(place))
                    return checks, None
                runs.append((old, new, checks[-1]))
        # The drawn fault is the most severe that trips a line, and that the usual protection clears.
        drawn = min(
            runs,
            key=lambda run: (
                run[2].before_s < 2 * _DRAWN_CLEARING,
                ":" not in run[2].contingency,
                run[2].before_s,
            ),
            default=None,
        )
        return sorted(checks, key=lambda check: check.after_s / check.before_s), drawn and _ringdown(*drawn)

    def suspects(self, check: FaultCheck, written: Callable[[str], bytes], **options: Any) -> list[str]:
        """The groups that swing most in the fault that last failed, first the one whose change costs it most time.

        `written` gives the tuned file with one group left as it was.
        """
        point, old, _ = self._tried[0]
        _, speeds = swings(old, check.contingency, check.before_s)
        units = sorted(self._units, key=lambda unit: -np.abs(speeds.get(unit, 0.0)).max())
        groups = list(dict.fromkeys(self._units[unit] for unit in units))

        def seconds_without(group: str) -> float:
            limit = Screener(point.tuned(written(group), **options)).critical_clearing(
                check.contingency, longest=SLOWEST_CLEARING
            )
            return limit.seconds if limit else 0.0

        return sorted(groups[:_MOST_SUSPECTS], key=seconds_without, reverse=True) + groups[_MOST_SUSPECTS:]

    def weakened(self, content: bytes, **options: Any) -> list[tuple[OperatingPoint, str]]:
        """The single outages after which the tuned case seems to ring longer than it did, the worst first."""
        found = []
        for point, old, faults in self._tried:
            new = Screener(point.tuned(content, **options))
            for name, seconds in faults if not point.options["outages"] else ():
                mild = replace(Contingency.parse(name), clearing=min(_DRAWN_CLEARING, seconds / 2))
                if (after := new.run(mild)).kind != "fault" and _damping(after) < PLANNING_CRITERION:
                    loss = min(_damping(old.run(mild)), PLANNING_CRITERION) - _damping(after)
                    found += [(loss, point, mild.name)] * (loss > _CLEAR_LOSS)
        return [(point, name) for _, point, name in sorted(found, key=lambda each: -each[0])]

    def failed(self, check: FaultCheck) -> bool:
        """Whether the time is shorter than allowed by more than the search's last millisecond can explain."""
        return check.after_s + RESOLUTION / 2 < self._kept * check.before_s

    def _survives(self, screener: Screener, name: str, before: float) -> bool:
        return bool(screener.run(replace(Contingency.parse(name), clearing=self._kept * before)).stable)


def is_weakened(change: DampingChange) -> bool:
    return change.after < min(change.before, PLANNING_CRITERION) - _CLEAR_LOSS


def _damping(outcome: Outcome) -> float:
    if outcome.stable is False:
        return -1.0
    return 1.0 if outcome.damping_ratio is None else outcome.damping_ratio


def _ringdown(old: Screener, new: Screener, check: FaultCheck) -> Ringdown:
    clearing = min(_DRAWN_CLEARING, check.before_s / 2)
    (times, before), (later, after) = (swings(each, check.contingency, clearing) for each in (old, new))
    unit = max(before, key=lambda name: np.trapezoid(times * before[name] ** 2, times))
    title = (
        f"{unit} after a fault of {1000 * clearing:.0f} ms on {check.contingency} ({check.operating_point})"
    )
    return Ringdown(title, (times, before[unit]), (later, after[unit]))
