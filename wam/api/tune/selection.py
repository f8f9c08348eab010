"""Chooses the best design that passes the faults, and designs again for any outage that it would weaken."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from wam.api.tune import notes
from wam.api.tune.confirmation import Confirmation, is_weakened
from wam.api.tune.designs import Request, Tuner
from wam.api.tune.operating_points import OperatingPoint
from wam.control.design import Design
from wam.control.results import DampingChange, FaultCheck
from wam.core.errors import CaseError

_LEAST_RISE = 1e-3
"""A rise in the damping ratio that is smaller than this is not worth proposing a site for."""
_MOST_ADDED_POINTS, _MOST_SUSPECTS = 3, 3

NewTuner = Callable[[Sequence[OperatingPoint]], Tuner]
Weakened = tuple[OperatingPoint, DampingChange]


def confirmed_design(
    new_tuner: NewTuner, points: Sequence[OperatingPoint], request: Request
) -> dict[str, Any]:
    """The fields of a `Tuning`."""
    added: list[Weakened] = []
    while True:
        tuner = new_tuner([*points, *(point for point, _ in added)])
        found = _best_design(tuner, request, new_tuner)
        if not isinstance(found, dict):
            if len(added) < _MOST_ADDED_POINTS:
                added.append(found)
                continue
            found = _unchanged(tuner, notes.nothing_found(f"lowering it with {found[0].name}"))
        remarks = [*tuner.notes, *(notes.point_added(*each) for each in added), *found["notes"]]
        return found | {
            "band": tuner.band,
            "notes": remarks + notes.shortfall(tuner, found["operating_points"]),
        }


def _best_design(tuner: Tuner, request: Request, new_tuner: NewTuner) -> dict[str, Any] | Weakened:
    """The best design that raises the damping and passes the faults, or else an outage that it must allow for."""
    designer, candidates = tuner.designer(request)
    added = designer.add_loops(candidates, request.add, request.target, tuner.progress)
    if not designer.loops:
        return _unchanged(tuner, notes.nothing_to_tune(request.add))
    groups, options = {loop.unit: loop.group for loop in designer.loops}, tuner.load_options
    confirmation = Confirmation(tuner.weakest_first(), groups, request.clearing_loss, tuner.progress)
    rejected: list[FaultCheck] = []
    for design in designer.designs(request.seed, tuner.progress):
        for content, settings in tuner.written(design).items():
            faults, ringdown = confirmation.check(content, **options)
            if any(map(confirmation.failed, faults)):
                rejected.append(faults[-1])
                continue
            if not tuner.improves(spectra := tuner.spectra(design, content)):
                return _unchanged(tuner, notes.nothing_passed(rejected))
            suspects = confirmation.weakened(content, **options)
            if weakened := _first_weakened(suspects, tuner, new_tuner, design, content):
                return weakened
            changes, units = tuner.changes(spectra), {loop.unit for loop in design.loops}
            return settings | {
                "operating_points": changes,
                "added": {unit: ratio for unit, ratio in added.items() if unit in units},
                "proposals": designer.proposals(candidates, min(c.after for c in changes) + _LEAST_RISE),
                "contributions": design.contributions,
                "faults": tuple(faults),
                "ringdown": ringdown,
                "notes": notes.on_design(settings["stabilisers"], changes, bool(faults), rejected),
                "_content": content,
            }
        designer.blame(confirmation.suspects(rejected[-1], partial(tuner.written_without, design), **options))
    return _unchanged(tuner, notes.nothing_passed(rejected))


def _first_weakened(
    suspects: Sequence[tuple[OperatingPoint, str]],
    tuner: Tuner,
    new_tuner: NewTuner,
    design: Design,
    content: bytes,
) -> Weakened | None:
    """The first outage whose eigenvalues bear out its ringdown. One that was designed for is known already."""
    known = {point.name for point in tuner.points}
    for intact, outage in suspects[:_MOST_SUSPECTS]:
        with suppress(CaseError):
            if (point := intact.with_outage(outage)).name not in known and point.case.initialised:
                alone = new_tuner([point])
                change = min(alone.changes(alone.spectra(design, content)), key=lambda each: each.after)
                if is_weakened(change):
                    return point, change
    return None


def _unchanged(tuner: Tuner, note: str) -> dict[str, Any]:
    design = Design((), (), None)
    content, settings = next(iter(tuner.written(design).items()))
    found = {"operating_points": tuner.changes(tuner.spectra(design, content)), "_content": content}
    empty: dict[str, Any] = {
        "added": {},
        "proposals": {},
        "contributions": None,
        "faults": (),
        "ringdown": None,
    }
    return settings | found | empty | {"notes": [note]}
