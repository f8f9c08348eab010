"""Designs stabilisers or wide-area loops for a set of operating points, and writes them as a case would hold them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wam.api.tune.operating_points import OperatingPoint
from wam.control.candidates import GainLimits, present_stabiliser, speed_stabiliser, wide_area_loops
from wam.control.compensator import encode
from wam.control.design import Candidates, Design, Designer
from wam.control.loops import Loop, PlantModes, close_loops, damping_ratios
from wam.control.objective import Criterion
from wam.control.results import DampingChange, TunedStabiliser
from wam.control.siting import ranked
from wam.core.arrays import Complexes
from wam.core.errors import CaseError, Setting, SettingError, listing
from wam.core.plant import Plant
from wam.core.progress import Progress
from wam.core.wide_area import WideAreaLoop
from wam.grid import load_case
from wam.grid.records import setting
from wam.grid.small_signal.eigenvalues import ELECTROMECHANICAL_HZ
from wam.grid.stabilisers.plant import frequency_plant, stabiliser_plant
from wam.grid.stabilisers.settings import Stabiliser, find_stabilisers
from wam.grid.stabilisers.writing import tuned_file

INTER_AREA_HZ = (0.1, 1.0)
MOST_RETUNED = 16
"""Of a large grid's stabilisers, only those with most hold on its weak modes are retuned."""
_LISTED_HZ = 5.0
_NARROW_LIMITS = (0.05, 0.02)
"""In pu. The first is half a stabiliser's usual limit, so that a new controller cannot overpower the others."""

Spectra = dict[str, tuple[Complexes, Complexes]]
"""The eigenvalues before and after, by the name of the operating point."""


@dataclass(frozen=True)
class Request:
    """What the user asked of a design."""

    sites: tuple[str, ...]
    add: int
    target: float
    limits: GainLimits
    seed: int
    clearing_loss: float


class Tuner:
    """What the design of stabilisers and of wide-area loops share."""

    band: tuple[float, float]
    load_options: dict[str, Any]
    """How to load the tuned case for its faults."""

    def __init__(self, points: Sequence[OperatingPoint], plants: Sequence[Plant], progress: Progress) -> None:
        self.points, self.case, self.progress = points, points[0].case, progress
        self.before = self._modes(plants)
        self.criterion = Criterion.of(self.band, (modes.values for modes in self.before))
        self.notes: list[str] = []

    def designer(self, request: Request) -> tuple[Designer, Candidates]:
        """A designer that holds the loops to tune, and the loops that it may add."""
        raise NotImplementedError

    def written(self, design: Design) -> dict[bytes, dict[str, Any]]:
        """The tuned file with each choice of output limits, the mildest first, and what it changes."""
        raise NotImplementedError

    def spectra(self, design: Design, content: bytes) -> Spectra:
        raise NotImplementedError

    def written_without(self, design: Design, group: str) -> bytes:
        return next(iter(self.written(design.without(group))))

    def weakest_first(self) -> list[OperatingPoint]:
        ratios = [self.criterion.least_damping([modes.values]) for modes in self.before]
        return [self.points[at] for at in np.argsort(ratios)]

    def _modes(self, plants: Sequence[Plant]) -> list[PlantModes]:
        found = []
        for plant in plants:
            found.append(PlantModes.of(plant))
            self.progress("Finding the modes and their residues", len(found), len(plants))
        return found

    def improves(self, spectra: Spectra) -> bool:
        before, after = map(np.concatenate, zip(*spectra.values(), strict=True))
        return self.criterion.improves(before, after)

    def changes(self, spectra: Spectra) -> tuple[DampingChange, ...]:
        least = self.criterion.least_damping
        return tuple(
            DampingChange(name, least([before]), least([after]), _listed(before), _listed(after))
            for name, (before, after) in spectra.items()
        )


def _listed(values: Complexes) -> tuple[tuple[float, float], ...]:
    modes = zip(damping_ratios(values).tolist(), (values.imag / (2 * np.pi)).tolist(), strict=True)
    return tuple((hertz, ratio) for ratio, hertz in sorted(modes) if ratio < 1 and hertz < _LISTED_HZ)


class StabiliserTuner(Tuner):
    band = ELECTROMECHANICAL_HZ

    def __init__(self, points: Sequence[OperatingPoint], progress: Progress) -> None:
        super().__init__(points, [stabiliser_plant(point.case) for point in points], progress)
        self._stabilisers, self.load_options = find_stabilisers(self.case), {}
        if points[0].removing:
            self.notes.append(
                "The case's wide-area loops were designed for its old stabilisers. They are left out of the figures "
                "and of the tuned case, so design them again."
            )

    def designer(self, request: Request) -> tuple[Designer, Candidates]:
        known, limits = self._tunable(request.sites), request.limits
        # One that a gain of 0 has switched off is like a free site: it is used only if it is needed.
        off = [each for each in known.values() if not each.is_new and not each.compensator.gain]
        acting = [each for each in known.values() if not each.is_new and each.compensator.gain]
        units = request.sites or self._most_telling(acting, limits)
        opened = [each for each in (*acting, *off) if each.unit in units or not each.compensator.gain]
        modes = (
            self._modes([stabiliser_plant(p.case, opened) for p in self.points]) if opened else self.before
        )
        plants = [each.plant for each in modes]

        def loop(each: Stabiliser) -> Loop:
            if each.is_new:
                return speed_stabiliser(each.unit, limits, each.group)
            return present_stabiliser(plants, each.unit, each.compensator, limits, each.group)

        free = [loop(each) for each in known.values() if each.is_new or not each.compensator.gain]
        return Designer(modes, [loop(known[unit]) for unit in units], self.criterion, [0.0]), lambda _: free

    def _tunable(self, sites: Sequence[str]) -> dict[str, Stabiliser]:
        """The stabilisers and free sites, less those of another model and those that an override holds."""
        known, options = self._stabilisers, self.points[0].options
        held = {
            unit: f"{unit}'s {each.model} has no gain and lead-lags to tune"
            for unit, each in known.items()
            if not each.can_be_tuned
        }
        if options["overrides"]:
            as_given: dict[str, Any] = options | {"overrides": None, "transfer": None, "outages": None}
            for unit, in_file in find_stabilisers(load_case(**as_given)).items():
                if unit in known and (names := known[unit].differences(in_file)):
                    held[unit] = f"an override sets the {listing(names)} of {unit}'s stabiliser"
        if named := [held[unit] for unit in sites if unit in held]:
            raise SettingError("sites", f"{named[0]}, so it cannot be tuned.")
        if held and not sites:
            self.notes.append(f"Some stabilisers are left as they are: {listing(held.values())}.")
        return {unit: each for unit, each in known.items() if unit not in held}

    def written(self, design: Design) -> dict[bytes, dict[str, Any]]:
        choices = [(False, None), (True, None), *((False, limit) for limit in _NARROW_LIMITS)]
        return dict(self._written(design, *choice) for choice in choices)

    def _written(self, design: Design, boosted: bool, narrow: float | None) -> tuple[bytes, dict[str, Any]]:
        changes, tuned = [], []
        for loop, compensator in zip(design.loops, design.compensators, strict=True):
            stabiliser = self._stabilisers[loop.unit]
            values = stabiliser.changes(compensator, boosted)
            if narrow and stabiliser.is_new:
                values |= stabiliser.limited_to(narrow)
            changes.append((stabiliser, values))
            new = replace(stabiliser, values=stabiliser.values | values)
            tuned.append(
                TunedStabiliser(
                    loop.unit,
                    new.model,
                    loop.present and new.signed(loop.present),
                    new.signed(compensator),
                    new.output_limits,
                    loop.limits.gain,
                    loop.limits.peak_gain,
                    stabiliser.output_limits,
                )
            )
        loops = () if self.points[0].removing else None
        return tuned_file(self.case, changes, loops), {"stabilisers": tuple(tuned), "wide_area": ()}

    def spectra(self, design: Design, content: bytes) -> Spectra:
        """From the written file as any command would load it, and so by none of the design's own algebra."""
        found = {}
        for point, before in zip(self.points, self.before, strict=True):
            found[point.name] = before.values, PlantModes.of(stabiliser_plant(point.tuned(content))).values
            self.progress("Checking the modes of the tuned case", len(found), len(self.points))
        return found

    def _most_telling(self, acting: Sequence[Stabiliser], limits: GainLimits) -> list[str]:
        groups = {each.unit: each.group for each in acting}
        if len(groups) <= MOST_RETUNED:
            return list(groups)
        loops = [speed_stabiliser(unit, limits, group) for unit, group in groups.items()]
        order = list(dict.fromkeys(loop.group for loop in ranked(self.before, loops, self.criterion)))
        units = sorted(groups, key=lambda unit: order.index(groups[unit]))
        # A group is tuned whole or not at all.
        cut = order.index(groups[units[MOST_RETUNED]]) or 1
        chosen = [unit for unit in units if groups[unit] in order[:cut]]
        self.notes.append(
            f"Of {len(groups)} stabilisers, the {len(chosen)} with most hold on the weak modes are tuned."
        )
        return chosen


class WideAreaTuner(Tuner):
    band = INTER_AREA_HZ

    def __init__(
        self, points: Sequence[OperatingPoint], delays: tuple[float, float], rate: float, progress: Progress
    ) -> None:
        super().__init__(points, [frequency_plant(point.case) for point in points], progress)
        self._delays, self._rate, self.load_options = delays, rate, {"delay": delays[1]}
        if self.criterion.before[1] == 1:
            raise CaseError(
                f"{self.case.name} has no inter-area mode, from {self.band[0]:g} to {self.band[1]:g} Hz. Leave out ",
                Setting("wide_area"),
                " to tune its stabilisers.",
            )
        if points[0].removing:
            self.notes.append(
                "The case's own wide-area loops are replaced, and the figures before are without them."
            )

    def designer(self, request: Request) -> tuple[Designer, Candidates]:
        units = request.sites or self.before[0].plant.inputs
        hertz = float(setting(self.case.records, "System", "freq") or 60)

        def candidates(modes: Sequence[PlantModes]) -> list[Loop]:
            return wide_area_loops(modes, units, self.criterion, request.limits, hertz)

        lags = [delay + 0.5 / self._rate for delay in self._spread(3)]
        return Designer(self.before, [], self.criterion, lags), candidates

    def written(self, design: Design) -> dict[bytes, dict[str, Any]]:
        return dict(self._written(design, limit) for limit in _NARROW_LIMITS)

    def _written(self, design: Design, limit: float) -> tuple[bytes, dict[str, Any]]:
        loops = tuple(
            WideAreaLoop(
                loop.unit,
                dict(loop.signal),
                each.gain,
                loop.washout,
                tuple((lead, lag) for lead, lag in each.lead_lags),
                limit,
                self._delays,
                self._rate,
            )
            for loop, each in zip(design.loops, design.compensators, strict=True)
        )
        return tuned_file(self.case, [], loops), {"stabilisers": (), "wide_area": loops}

    def spectra(self, design: Design, content: bytes) -> Spectra:
        found, settings = {}, encode(design.compensators)
        for point, before in zip(self.points, self.before, strict=True):
            for delay in self._spread(4):
                closed = close_loops(before.plant, design.loops, settings, delay + 0.5 / self._rate)
                found[f"{point.name}, {1000 * delay:.0f} ms"] = before.values, PlantModes.of(closed).values
        return found

    def _spread(self, count: int) -> list[float]:
        return list(dict.fromkeys(np.linspace(*self._delays, count).tolist()))
