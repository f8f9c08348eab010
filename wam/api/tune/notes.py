"""The notes of a tuning: what was held back, what changed besides the settings, and what is still wrong."""

from collections.abc import Sequence

from wam.api.tune.designs import Tuner
from wam.api.tune.operating_points import OperatingPoint
from wam.control.objective import PLANNING_CRITERION
from wam.control.results import DampingChange, FaultCheck, TunedStabiliser
from wam.core.errors import listing

_SLIGHT, _WEAKEST = 0.01, 3
"""A design is of slight use if none of so many weakest modes gains this much damping."""
_SAME_HZ = 0.05


def nothing_to_tune(add: int) -> str:
    cause = "no new controller would help" if add else "none may be added"
    return f"There is nothing to retune, and {cause}. Nothing is changed."


def nothing_found(harm: str) -> str:
    return f"No settings were found that raise the least damping{harm and f' without {harm}'}. Nothing is changed."


def nothing_passed(rejected: Sequence[FaultCheck]) -> str:
    if not rejected:
        return nothing_found("")
    return f"{nothing_found(_shortening(rejected[0]))} If such a loss is acceptable, allow a greater clearing loss."


def point_added(point: OperatingPoint, change: DampingChange) -> str:
    return (
        f"The operating point with {point.name} was added, since a design without it took its damping from "
        f"{change.before:z.1%} to {change.after:z.1%}."
    )


def on_design(
    stabilisers: Sequence[TunedStabiliser],
    changes: Sequence[DampingChange],
    tried: bool,
    rejected: Sequence[FaultCheck],
) -> list[str]:
    notes = []
    if rejected:
        count = f"{len(rejected)} designs were" if rejected[1:] else "One design was"
        notes.append(f"{count} rejected for {_shortening(rejected[0])}.")
    if not tried:
        notes.append("No fault near these units could be cleared as the case was, so none is compared.")
    old = [each for each in stabilisers if each.before]
    if units := [each.unit for each in old if each.before and not each.before.gain]:
        notes.append(
            f"A gain of 0 had switched off the stabiliser of {listing(units)}, and it is now on. If it must stay off, "
            "name the sites to tune."
        )
    if units := [each.unit for each in old if each.output_limits[1] > each.output_limits_before[1]]:
        notes.append(f"To pass the faults, the upper output limit is raised at {listing(units)}.")
    if units := [each.unit for each in stabilisers if each.output_limits[1] < each.output_limits_before[1]]:
        notes.append(
            f"The output limits are narrowed at {listing(units)}, which leaves less damping for large swings."
        )
    before = sorted(ratio for each in changes for _, ratio in each.modes_before)[: _WEAKEST * len(changes)]
    after = sorted(ratio for each in changes for _, ratio in each.modes_after)
    if all(new - old < _SLIGHT for old, new in zip(before, after, strict=False)):
        notes.append("The weakest modes gain under a point of damping, which may not be worth new settings.")
    return notes


def _shortening(check: FaultCheck) -> str:
    return (
        f"shortening a critical clearing time, such as that of {check.contingency} from {check.before_s:.3f} to "
        f"{check.after_s:.3f} s"
    )


def shortfall(tuner: Tuner, changes: Sequence[DampingChange]) -> list[str]:
    """What to look at if the case drifts, or its damping is still too low."""
    notes = []
    if tuner.criterion.drift:
        growths = (point.case.spectrum and point.case.spectrum.growth for point in tuner.points)
        drift = next((each.describe() for each in growths if each and not each.frequency_hz), "a drift grows")
        notes.append(
            f"The case stays unstable: {drift}. A controller's washout hides so slow a change, so the figures leave "
            "it out. Check that device's data."
        )
    worst = min(changes, key=lambda change: change.after)
    if worst.after >= PLANNING_CRITERION:
        return notes
    point = max((p for p in tuner.points if worst.name.startswith(p.name)), key=lambda p: len(p.name))
    state = (
        "unstable"
        if worst.after < 0
        else f"below {PLANNING_CRITERION:.0%} damping, the usual planning criterion"
    )
    cause = "`wam check` shows which machines take part in its weakest mode."
    hertz = next((hertz for hertz, ratio in worst.modes_after if ratio == worst.after), 0.0)
    mode = min(point.case.modes, key=lambda each: each.damping_ratio, default=None)
    if mode and abs(mode.frequency_hz - hertz) < _SAME_HZ:
        main = max(mode.participation, key=mode.participation.__getitem__)
        if next(unit for unit in point.case.units if unit.name == main).exciter is None:
            cause = f"Its {mode.frequency_hz:.2f} Hz mode is mostly {main}'s, which has no exciter for a stabiliser."
    if tuner.points[1:]:
        return [
            *notes,
            f"The case is still {state}. The worst point, which holds back the others, is '{point.name}'. {cause}",
        ]
    return [*notes, f"The case is still {state}. {cause}"]
