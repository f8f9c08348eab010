"""Goes through a recording: finds its events and oscillations, and ranks the sources of each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wam.core.arrays import Complexes, Ints
from wam.core.errors import CaseError, InputError, listing
from wam.core.linear_grid import LinearGrid, Network
from wam.core.progress import Progress
from wam.locate.energy_flow import energy_flows
from wam.locate.events import fit_event
from wam.locate.operating_point import OperatingPoint, fit_operating_point, without_branch, without_unit
from wam.locate.phasors import Phasor, find_phasors
from wam.locate.placement import MapRow, Sites, place_phasors
from wam.locate.results import LocatedEvent, LocatedOscillation, Location
from wam.locate.shortlist import POOR_MODEL, name_candidates, name_sources
from wam.locate.signatures import Signatures
from wam.locate.sources import OscillationFit, fit_oscillation
from wam.locate.spectral_lines import SHORTEST_SECONDS, SpectralLine, find_lines, harmonic_families, measure
from wam.locate.steps import Step, find_steps, measure_step, repeats
from wam.locate.traces import Measurement, Traces, clean, usable
from wam.recording import Recording

_LONGEST_GAP = 2.0
"""Seconds with no frame at all, over which the grid may have changed unseen."""
_LEAST_SAMPLES = 24
_SETTLING, _LONGEST_VIEW = 1.0, 120.0
"""The seconds after an event that an oscillation is not measured in, and the most that it is measured over."""
_MOST_PHASORS = 400
"""The ranking uses those in which the disturbance is clearest, as its cost grows with the cube of their number."""
_MOST_EVENTS, _MOST_HARMONICS = 50, 3
_DOUBTFUL = 40.0
"""The evidence that a source must give a line which the traces alone leave in doubt."""


@dataclass(frozen=True)
class GridModel:
    """A case's network, and a way to linearise the case at another operating point."""

    network: Network
    linearise: Callable[[Network], LinearGrid]


def search_recording(
    recording: Recording, model: GridModel | None, rows: Sequence[MapRow], progress: Progress
) -> Location:
    phasors, sites, notes = find_phasors(recording.channels), np.zeros(0, dtype=np.int64), []
    if model:
        directory = Sites(model.network)
        placed, unknown = place_phasors(
            recording.channels, recording.values, directory, rows, recording.source
        )
        phasors = [replace(phasor, name=directory.names[site]) for site, phasor in placed.items()]
        sites = np.array(list(placed))
        notes += [
            f"These phasors are at no bus or branch of the case, and are not used: {listing(unknown)}."
        ] * bool(unknown)
    if all(phasor.is_current for phasor in phasors):
        raise InputError(
            recording.source,
            f"it has no voltage phasor, which is a magnitude and an angle. Its channels are {listing(recording.names)}. "
            "In a simulation, record voltage, phase and current.",
        )
    oscillations, events, fits, searched = [], [], [], False
    for start, values in _stretches(recording, phasors):
        kept = usable(values)
        own = [phasor for phasor, is_kept in zip(phasors, kept, strict=True) if is_kept]
        if lost := [phasor.name for phasor, is_kept in zip(phasors, kept, strict=True) if not is_kept]:
            notes.append(f"From {start:g} s, these phasors lack over half their samples: {listing(lost)}.")
        if len(values) < _LEAST_SAMPLES or all(phasor.is_current for phasor in own):
            continue
        traces = clean(
            values[:, kept], np.array([phasor.is_current for phasor in own]), recording.rate_hz, start
        )
        search, searched = _Search(traces, own, model, sites[kept] if model else sites, progress), True
        oscillations += search.oscillations
        events += search.events
        fits += search.fits
        notes += search.notes
    if not searched:
        raise InputError(
            recording.source, f"it has no stretch of {_LEAST_SAMPLES} samples with a voltage phasor."
        )
    return Location(
        source=recording.source,
        case=model.network.name if model else None,
        oscillations=tuple(oscillations),
        events=tuple(events),
        fit=None if not model else "good" if all(fits) else "poor",
        pmus=tuple(dict.fromkeys(model.network.buses[directory.buses[site]] for site in sites))
        if model
        else tuple(phasor.name for phasor in phasors if not phasor.is_current),
        notes=tuple(dict.fromkeys(notes)),
        network=model.network if model else None,
    )


def _stretches(recording: Recording, phasors: Sequence[Phasor]) -> Iterator[tuple[float, Complexes]]:
    """The start and the phasors of each stretch between long gaps, with NaN in the rows of the short ones."""
    times = recording.time
    for rows in np.split(
        np.arange(len(times)), 1 + np.flatnonzero(np.diff(times) > _LONGEST_GAP + 1 / recording.rate_hz)
    ):
        places, values = (
            np.round((times[rows] - times[rows[0]]) * recording.rate_hz).astype(int),
            recording.values[rows],
        )
        series = np.full((places[-1] + 1, len(phasors)), np.nan, dtype=complex)
        series[places] = np.column_stack([phasor.series(values, recording.channels) for phasor in phasors])
        yield float(times[rows[0]]), series


class _Search:
    """The search of one stretch. Events split it into epochs, and each has its own operating point."""

    def __init__(
        self, traces: Traces, phasors: list[Phasor], model: GridModel | None, sites: Ints, progress: Progress
    ) -> None:
        self._traces, self._phasors, self._model, self._sites = traces, phasors, model, sites
        self._network = model.network if model else None
        self._point: tuple[OperatingPoint, LinearGrid | None] | None = None
        self.events: list[LocatedEvent] = []
        self.fits: list[bool] = []
        self.notes: list[str] = []
        progress(label := "Locating the sources", 0, 1)
        lines = find_lines(traces)
        steps = [
            step
            for step in find_steps(traces)
            if not any(repeats(traces, step, line.frequency_hz) for line in lines)
        ]
        if len(steps) > _MOST_EVENTS:
            self.notes.append(f"Of {len(steps)} sudden changes, only the {_MOST_EVENTS} clearest are listed.")
            steps = sorted(
                sorted(steps, key=lambda step: -step.contrast)[:_MOST_EVENTS], key=lambda step: step.before
            )
        settling = round(_SETTLING * traces.rate)
        epochs = list(
            zip(
                [0, *(step.stop for step in steps)],
                [*(step.before + 1 for step in steps), len(traces)],
                strict=True,
            )
        )
        families, found = harmonic_families(lines, traces.rate), []
        for number, (first, stop) in enumerate(epochs):
            progress(label, number, len(epochs))
            for rank, family in enumerate(families):
                spans = [
                    (max(a + settling * bool(a), family[0].rows.start), min(b, family[0].rows.stop))
                    for a, b in epochs
                ]
                if max(range(len(spans)), key=lambda at: spans[at][1] - spans[at][0]) == number:
                    found.append((rank, self._oscillation(family, *spans[number])))
            if number < len(steps):
                self.events.append(self._event(steps[number], slice(first, epochs[number + 1][1])))
        self.oscillations = [each for _, each in sorted(found, key=lambda pair: pair[0]) if each]
        if model and not self.fits:
            self._operating_point(traces.values[epochs[0][0] : epochs[0][1]].mean(axis=0))
        progress(label, len(epochs), len(epochs))

    def _operating_point(self, about: Complexes) -> tuple[OperatingPoint, LinearGrid | None]:
        """This epoch's operating point, and the grid linearised there unless the fit is poor."""
        assert self._model and self._network
        if self._point is None:
            point, grid = fit_operating_point(self._network, self._sites, about), None
            for network in (point.network, self._network) if point.fits else ():
                try:
                    grid = self._model.linearise(network)
                    break
                except CaseError:
                    self.notes.append(
                        "The fitted operating point has no solution, so the case's own is used."
                    )
            self._point = point, grid
            self.fits.append(grid is not None)
            names = [
                phasor.name for phasor, is_off in zip(self._phasors, point.outlying, strict=True) if is_off
            ]
            if names and point.fits:
                self.notes.append(f"These phasors disagree with the case and the others: {listing(names)}.")
            if opened := np.flatnonzero(self._network.closed & ~point.network.closed).tolist():
                names = [self._network.branches[branch] for branch in opened]
                self.notes.append(
                    f"These branches carry no current, and are taken as open: {listing(names)}."
                )
        return self._point

    def _view(self, measurement: Measurement, about: Complexes) -> tuple[Signatures, Measurement]:
        """The model's responses in the phasors that show a measurement best, and the measurement in those."""
        point, grid = self._operating_point(about)
        assert grid
        clearness = (
            (np.abs(measurement.values) ** 2 / (np.abs(measurement.noise) ** 2).mean(axis=1).clip(1e-20))
            .reshape(-1, 2)
            .sum(axis=1)
        )
        clearness[np.argmax(np.where(self._traces.is_current, -1, clearness))] = np.inf
        # A wrong ratio, polarity or name spoils the changes as it does the level.
        order = np.lexsort((-clearness, point.outlying))
        chosen = np.sort(order[: min(_MOST_PHASORS, max(1, (~point.outlying).sum()))])
        signatures = Signatures(grid, self._sites[chosen], about[chosen] * point.turn, measurement.s)
        return signatures, signatures.restrict(measurement, chosen)

    def _oscillation(self, family: list[SpectralLine], first: int, stop: int) -> LocatedOscillation | None:
        traces, line = self._traces, family[0]
        if (stop - first) / traces.rate < SHORTEST_SECONDS / 2 or not (self._model or line.is_sure):
            return None
        rows = slice(max(first, stop - round(_LONGEST_VIEW * traces.rate)), stop)
        about = traces.values[rows].mean(axis=0)
        measurement = measure(traces, rows, line.frequency_hz, about)
        named: dict[str, Any] = {"fit": "poor"} if self._model else {}
        if self._model and self._operating_point(about)[1]:
            fit = fit_oscillation(*self._view(measurement, about))
            if not line.is_sure and (fit.evidence < _DOUBTFUL or fit.model_error >= POOR_MODEL):
                return None
            named["model_error"] = round(fit.model_error, 3)
            if fit.model_error < POOR_MODEL:
                others = (
                    measure(traces, rows, other.frequency_hz, about) for other in family[1:_MOST_HARMONICS]
                )
                more = sum(_support(fit, fit_oscillation(*self._view(each, about))) for each in others)
                named |= {"fit": "good"} | name_sources(fit, more)
        elif not line.is_sure:
            return None
        swings = np.abs(measurement.values).reshape(-1, 2) / np.abs(about)[:, None].clip(1e-9)
        hertz = sorted(each.frequency_hz for each in family)
        return LocatedOscillation(
            frequency_hz=round(hertz[0], 4),
            start=round(traces.time(line.rows.start), 1),
            end=round(traces.time(line.rows.stop - 1), 1),
            harmonics_hz=tuple(round(each, 4) for each in hertz[1:]),
            growth=round(measurement.s.real, 4),
            strongest=self._phasors[int(np.where(traces.is_current, 0, np.hypot(*swings.T)).argmax())].name,
            flows=energy_flows(traces, self._phasors, rows, line.frequency_hz),
            **named,
        )

    def _event(self, step: Step, rows: slice) -> LocatedEvent:
        traces = self._traces
        about = traces.values[
            max(rows.start, step.before - round(_SETTLING * traces.rate)) : step.before + 1
        ].mean(axis=0)
        named: dict[str, Any] = {"fit": "poor"} if self._model else {}
        if self._model:
            self._point = None if step.before - rows.start > _LONGEST_VIEW * traces.rate else self._point
            point, grid = self._operating_point(about)
            if grid:
                views = [self._view(each, about) for each in measure_step(traces, step, rows, about)]
                fit = fit_event(point, views, step.is_fault)
                named["model_error"] = round(fit.model_error, 3)
                # In a fault, controls and loads are far from linear.
                if fit.model_error < POOR_MODEL * (2 if step.is_fault else 1):
                    named |= {"fit": "good"} | name_candidates(fit)
                    self._switch(*fit.elements[int(fit.scores.argmax())])
            self._point = None
        time = round(traces.time((step.before + step.after) / 2), 3)
        return LocatedEvent(
            time=time, is_fault=step.is_fault, strongest=self._phasors[step.strongest].name, **named
        )

    def _switch(self, kind: str, element: int) -> None:
        """Carry a trip over to the later epochs. One that looks like the true one will act like it too."""
        if self._network and kind in ("line", "unit"):
            self._network = (without_branch if kind == "line" else without_unit)(self._network, element)


def _support(main: OscillationFit, harmonic: OscillationFit) -> Any:
    """What a harmonic adds to each device's score. The grid makes harmonics too, and those have no one source."""
    own, scores = (fit.candidates.by_device(fit.rankings[0].scores) for fit in (main, harmonic))
    agrees = own[scores.argmax()] > own.max() - _DOUBTFUL
    return scores - scores.max() if agrees and harmonic.model_error <= 4 * main.model_error else 0.0
