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
from wam.locate.steps import Step, find_steps, without_edges
from wam.locate.traces import Traces

_SETTLING = 1.0
"""The seconds after an event in which no oscillation is measured, and before it that give its operating point."""
_LONGEST_VIEW = 120.0
"""The seconds for which the operating point is taken to hold."""
_MOST_EVENTS, _MOST_DOUBTFUL, _MOST_OSCILLATIONS, _MOST_HARMONICS = 50, 3, 12, 2
_POOR_MODEL = 0.6
"""A model whose parameters must be off by this share to explain the PMUs is not the model of this grid."""
_CLOSE_MODEL = 0.1
"""With a model this close, half the evidence is convincing."""
_CONVINCING = 40.0
"""The evidence that a source must give a finding which the traces alone leave in doubt."""
_STRONG = 0.05
"""Distortion gives a harmonic less than this share of the fundamental's size."""
_EXPLAINING = 5.0
"""With less evidence than this, the best candidate explains a finding no better than none."""
_LABEL = "Locating the sources"


class Search:
    """Events split the stretch into epochs, and each has its own operating point."""

    def __init__(
        self, traces: Traces, phasors: Sequence[Phasor], grid: FittedGrid | None, progress: Progress
    ) -> None:
        self._traces, self._phasors, self._grid = traces, phasors, grid
        self.notes: list[str] = []
        progress(_LABEL, 0, 1)
        families = harmonic_families(find_lines(traces), traces.rate)[:_MOST_OSCILLATIONS]
        steps, doubtful = self._steps([family[0] for family in families])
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
                    found[rank] = self._oscillations(family, int(starts[epoch]), int(ends[epoch]), epoch)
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
        for rank, own in sorted(found.items()):
            # A forced oscillation's start sets the natural modes ringing, and its sharp edges fold into faint lines.
            line, largest = families[rank][0], families[0][0]
            is_minor = not line.is_sure or line.size < _STRONG * largest.size
            is_echo = is_minor and any(
                _same_source(each, other) for each in own[:1] for other in self.oscillations
            )
            self.oscillations += [] if is_echo else own
        if grid and not grid.fits:
            grid.move_to(traces.values[: stops[0]].mean(axis=0), 0)
        progress(_LABEL, len(firsts), len(firsts))

    def _steps(self, lines: list[SpectralLine]) -> tuple[list[Step], list[Step]]:
        """The clearest steps that are sure, and those in doubt, in order of time."""
        found = sorted(
            find_steps(self._traces, doubtful=self._grid is not None), key=lambda step: -step.contrast
        )
        for line in (line for line in lines if line.is_sure):
            found = without_edges(found, line.rows, self._traces.rate)
        sure, doubtful = ([step for step in found if step.is_sure is kind] for kind in (True, False))
        if len(sure) > _MOST_EVENTS:
            self.notes.append(f"Of {len(sure)} sudden changes, only the {_MOST_EVENTS} clearest are listed.")
        in_time = attrgetter("before")
        return sorted(sure[:_MOST_EVENTS], key=in_time), sorted(doubtful[:_MOST_DOUBTFUL], key=in_time)

    def _period(self, epoch: int, row: int) -> tuple[int, int]:
        return epoch, int(row / self._traces.rate / _LONGEST_VIEW)

    def _oscillations(
        self, family: list[SpectralLine], first: int, stop: int, epoch: int
    ) -> list[LocatedOscillation]:
        """A line with its harmonics, followed by any of those that turn out to have another source."""
        traces, grid, (line, *harmonics) = self._traces, self._grid, family
        if (stop - first) / traces.rate < SHORTEST_SECONDS / 2:
            return []
        rows = slice(max(first, stop - round(_LONGEST_VIEW * traces.rate)), stop)
        about = traces.values[rows].mean(axis=0)
        measurement = measure_line(traces, rows, line.frequency_hz, about)
        is_ringdown = epoch > 0 and measurement.s.real * (rows.stop - rows.start) / traces.rate < -1
        if is_ringdown:
            return []
        named: dict[str, Any] = {"fit": "poor"} if grid else {}
        # The swings after an event make a mode seem to have risen, so a short piece beside one proves nothing.
        is_piece = stop - first < min(line.rows.stop - line.rows.start, 1.5 * SHORTEST_SECONDS * traces.rate)
        is_sure, apart = line.is_sure and not is_piece, []
        if grid and grid.move_to(about, self._period(epoch, stop)):
            fit = fit_oscillation(*grid.view(measurement, about))
            more = np.zeros(len(fit.candidates.devices))
            named["model_error"] = round(fit.model_error, 3)
            # With a model, its evidence decides. A mode that load noise drives has no one source.
            needed = _EXPLAINING if is_sure else _CONVINCING / (2 if fit.model_error < _CLOSE_MODEL else 1)
            is_sure = fit.evidence > needed or (is_sure and fit.model_error >= _POOR_MODEL)
            if is_sure and fit.model_error < _POOR_MODEL:
                # A square wave has odd harmonics. Faint even ones come from a limit anywhere in the grid.
                tried = [
                    h
                    for h in harmonics
                    if round(h.frequency_hz / line.frequency_hz) % 2 or h.size > _STRONG * line.size
                ]
                for harmonic in tried[:_MOST_HARMONICS]:
                    own = fit_oscillation(
                        *grid.view(measure_line(traces, rows, harmonic.frequency_hz, about), about)
                    )
                    more += _support(fit, own)
                    apart += [harmonic] * (harmonic.size > _STRONG * line.size and _has_own_source(fit, own))
                named |= {"fit": "good"} | name_sources(fit, more)
        if not is_sure:
            return []
        swings = np.linalg.norm(measurement.values.reshape(-1, 2), axis=1) / np.abs(about).clip(1e-9)
        hertz = [round(each.frequency_hz, 4) for each in family if each not in apart]
        found = LocatedOscillation(
            frequency_hz=hertz[0],
            start=round(traces.time(line.rows.start), 1),
            end=round(traces.time(line.rows.stop - 1), 1),
            harmonics_hz=tuple(sorted(hertz[1:])),
            growth=round(measurement.s.real, 4),
            strongest=self._phasors[int(np.where(traces.is_current, 0, swings).argmax())].name,
            flows=energy_flows(traces, self._phasors, rows, line.frequency_hz),
            **named,
        )
        return [found, *(each for other in apart for each in self._oscillations([other], first, stop, epoch))]

    def _event(self, step: Step, rows: slice, epoch: int) -> LocatedEvent | None:
        traces, grid, is_sure = self._traces, self._grid, step.is_sure
        first = max(rows.start, step.before - round(_SETTLING * traces.rate))
        about = traces.values[first : step.before + 1].mean(axis=0)
        named: dict[str, Any] = {"fit": "poor"} if grid else {}
        if grid and grid.move_to(about, self._period(epoch, step.before)):
            views = [grid.view(each, about) for each in measure_step(traces, step, rows, about)]
            fit = fit_event(grid.point, views, step.is_fault)
            named["model_error"] = round(fit.model_error, 3)
            # A large event is far from linear, so a large error is allowed where one candidate stands out.
            allowed = _POOR_MODEL * (2 if step.is_fault or fit.evidence > _CONVINCING else 1)
            is_good = fit.model_error < allowed and fit.evidence > _EXPLAINING
            if is_good and (is_sure := is_sure or fit.evidence > _CONVINCING / 2):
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


def _has_own_source(main: OscillationFit, harmonic: OscillationFit) -> bool:
    """Whether a harmonic is driven well, by a device that is plainly not the fundamental's."""
    own, scores = (fit.candidates.by_device(fit.rankings[0].scores) for fit in (main, harmonic))
    differs = scores[own.argmax()] < scores.max() - _CONVINCING / 3
    return bool(differs and harmonic.evidence > _CONVINCING / 2 and harmonic.model_error < _POOR_MODEL / 2)


def _support(main: OscillationFit, harmonic: OscillationFit) -> Floats | float:
    """What a harmonic adds to each device's score. The grid makes harmonics too, and those have no one source."""
    own, scores = (fit.candidates.by_device(fit.rankings[0].scores) for fit in (main, harmonic))
    agrees = own[scores.argmax()] > own.max() - _CONVINCING / 3
    return scores - scores.max() if agrees and harmonic.model_error <= 4 * main.model_error else 0.0
