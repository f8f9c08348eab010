"""Searches one stretch of a recording for its events and oscillations, and ranks the sources of each."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from wam.core.arrays import Floats
from wam.core.progress import Progress
from wam.locate.energy_flow import energy_flows
from wam.locate.events import fit_event
from wam.locate.fitted_grid import FittedGrid
from wam.locate.measuring import measure_line, measure_step
from wam.locate.peaks import SHORTEST_SECONDS
from wam.locate.phasors import Phasor
from wam.locate.results import LocatedEvent, LocatedOscillation
from wam.locate.shortlist import name_candidates, name_sources
from wam.locate.sources import OscillationFit, fit_oscillation
from wam.locate.spectral_lines import SpectralLine, find_lines, harmonic_families
from wam.locate.steps import Step, find_steps, repeats
from wam.locate.traces import Traces

_SETTLING = 1.0
"""The seconds after an event in which no oscillation is measured, and before it that give its operating point."""
_LONGEST_VIEW = 120.0
"""The seconds for which the operating point is taken to hold."""
_MOST_EVENTS, _MOST_DOUBTFUL, _MOST_HARMONICS = 50, 3, 2
_POOR_MODEL = 0.6
"""A model whose parameters must be off by this share to explain the PMUs is not the model of this grid."""
_CONVINCING = 40.0
"""The evidence that a source must give a finding which the traces alone leave in doubt."""
_LABEL = "Locating the sources"


class Search:
    """Events split the stretch into epochs, and each has its own operating point."""

    def __init__(
        self, traces: Traces, phasors: Sequence[Phasor], grid: FittedGrid | None, progress: Progress
    ) -> None:
        self._traces, self._phasors, self._grid = traces, phasors, grid
        self.notes: list[str] = []
        progress(_LABEL, 0, 1)
        families = harmonic_families(find_lines(traces), traces.rate)
        steps, doubtful = self._steps([family[0].frequency_hz for family in families])
        firsts, stops = (
            [0, *(step.stop for step in steps)],
            [*(step.before + 1 for step in steps), len(traces)],
        )
        settled = np.array(firsts) + round(_SETTLING * traces.rate) * (np.arange(len(firsts)) > 0)
        found, events = {}, []
        for epoch, first in enumerate(firsts):
            progress(_LABEL, epoch, len(firsts))
            for rank, family in enumerate(families):
                # Each is measured in the epoch that holds most of it.
                starts, ends = settled.clip(family[0].rows.start), np.minimum(stops, family[0].rows.stop)
                if np.argmax(ends - starts) == epoch:
                    found[rank] = self._oscillation(family, int(starts[epoch]), int(ends[epoch]), epoch)
            within = slice(first, stops[epoch])
            events += [
                self._event(step, within, epoch)
                for step in doubtful
                if first <= step.before < within.stop - 1
            ]
            events += [
                self._event(step, slice(first, stops[epoch + 1]), epoch) for step in steps[epoch : epoch + 1]
            ]
        self.events = [event for event in events if event]
        self.oscillations: list[LocatedOscillation] = []
        for rank, each in sorted(found.items()):
            # The start of a forced oscillation also sets the natural modes ringing, from the same device.
            if each and (
                families[rank][0].is_sure or not any(_same_source(each, other) for other in self.oscillations)
            ):
                self.oscillations.append(each)
        if grid and not grid.fits:
            grid.move_to(traces.values[: stops[0]].mean(axis=0), 0)
        progress(_LABEL, len(firsts), len(firsts))

    def _steps(self, frequencies: list[float]) -> tuple[list[Step], list[Step]]:
        """The clearest steps that are sure, and those in doubt, in order of time. A square wave's edges are none."""
        found = sorted(
            find_steps(self._traces, doubtful=self._grid is not None), key=lambda step: -step.contrast
        )
        found = [
            step for step in found if not any(repeats(self._traces, step, hertz) for hertz in frequencies)
        ]
        sure, doubtful = ([step for step in found if step.is_sure is kind] for kind in (True, False))
        if len(sure) > _MOST_EVENTS:
            self.notes.append(f"Of {len(sure)} sudden changes, only the {_MOST_EVENTS} clearest are listed.")
        in_time = attrgetter("before")
        return sorted(sure[:_MOST_EVENTS], key=in_time), sorted(doubtful[:_MOST_DOUBTFUL], key=in_time)

    def _period(self, epoch: int, row: int) -> tuple[int, int]:
        return epoch, int(row / self._traces.rate / _LONGEST_VIEW)

    def _oscillation(
        self, family: list[SpectralLine], first: int, stop: int, epoch: int
    ) -> LocatedOscillation | None:
        traces, grid, line = self._traces, self._grid, family[0]
        if (stop - first) / traces.rate < SHORTEST_SECONDS / 2:
            return None
        rows = slice(max(first, stop - round(_LONGEST_VIEW * traces.rate)), stop)
        about = traces.values[rows].mean(axis=0)
        measurement = measure_line(traces, rows, line.frequency_hz, about)
        named: dict[str, Any] = {"fit": "poor"} if grid else {}
        is_sure = any(each.is_sure for each in family)
        if grid and grid.move_to(about, self._period(epoch, stop)):
            fit = fit_oscillation(*grid.view(measurement, about))
            named["model_error"] = round(fit.model_error, 3)
            if fit.model_error < _POOR_MODEL and (is_sure := is_sure or fit.evidence > _CONVINCING):
                # A square wave has odd harmonics. Even ones come from a limit or a curve anywhere in the grid.
                odd = [each for each in family[1:] if round(each.frequency_hz / line.frequency_hz) % 2]
                views = (
                    grid.view(measure_line(traces, rows, each.frequency_hz, about), about)
                    for each in odd[:_MOST_HARMONICS]
                )
                more = sum(_support(fit, fit_oscillation(*view)) for view in views)
                named |= {"fit": "good"} | name_sources(fit, more)
        if not is_sure:
            return None
        swings = np.linalg.norm(measurement.values.reshape(-1, 2), axis=1) / np.abs(about).clip(1e-9)
        hertz = [round(each.frequency_hz, 4) for each in family]
        return LocatedOscillation(
            frequency_hz=hertz[0],
            start=round(traces.time(line.rows.start), 1),
            end=round(traces.time(line.rows.stop - 1), 1),
            harmonics_hz=tuple(sorted(hertz[1:])),
            growth=round(measurement.s.real, 4),
            strongest=self._phasors[int(np.where(traces.is_current, 0, swings).argmax())].name,
            flows=energy_flows(traces, self._phasors, rows, line.frequency_hz),
            **named,
        )

    def _event(self, step: Step, rows: slice, epoch: int) -> LocatedEvent | None:
        traces, grid, is_sure = self._traces, self._grid, step.is_sure
        first = max(rows.start, step.before - round(_SETTLING * traces.rate))
        about = traces.values[first : step.before + 1].mean(axis=0)
        named: dict[str, Any] = {"fit": "poor"} if grid else {}
        if grid and grid.move_to(about, self._period(epoch, step.before)):
            views = [grid.view(each, about) for each in measure_step(traces, step, rows, about)]
            fit = fit_event(grid.point, views, step.is_fault)
            named["model_error"] = round(fit.model_error, 3)
            # In a fault, controls and loads are far from linear.
            if fit.model_error < _POOR_MODEL * (1 + step.is_fault) and (
                is_sure := is_sure or fit.evidence > _CONVINCING / 2
            ):
                named |= {"fit": "good"} | name_candidates(fit)
            if step.is_sure and named["fit"] == "good":
                grid.switch(*fit.elements[int(fit.scores.argmax())])
        if not is_sure:
            return None
        time, strongest = (
            round(traces.time((step.before + step.after) / 2), 3),
            self._phasors[step.strongest].name,
        )
        return LocatedEvent(time=time, is_fault=step.is_fault, strongest=strongest, **named)


def _same_source(one: LocatedOscillation, other: LocatedOscillation) -> bool:
    devices = [{(source.bus, source.device) for source in each.shortlist} for each in (one, other)]
    return bool(devices[0] & devices[1]) and max(one.start, other.start) < min(one.end, other.end)


def _support(main: OscillationFit, harmonic: OscillationFit) -> Floats | float:
    """What a harmonic adds to each device's score. The grid makes harmonics too, and those have no one source."""
    own, scores = (fit.candidates.by_device(fit.rankings[0].scores) for fit in (main, harmonic))
    agrees = own[scores.argmax()] > own.max() - _CONVINCING / 3
    return scores - scores.max() if agrees and harmonic.model_error <= 4 * main.model_error else 0.0
