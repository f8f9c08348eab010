"""Takes a recording's phasors, ties them to the model, and searches each stretch between its long gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wam.core.arrays import Complexes
from wam.core.errors import Advice, InputError, listing
from wam.core.progress import Progress
from wam.locate.channel_map import MapRow, mapped_phasors
from wam.locate.fitted_grid import FittedGrid, GridModel
from wam.locate.phasors import Phasor
from wam.locate.placement import Sites, place_phasors
from wam.locate.results import Bus, Location
from wam.locate.search import Search
from wam.locate.traces import clean, usable
from wam.recording import Recording

_LONGEST_GAP = 2.0
"""Seconds with no frame at all, over which the grid may have changed unseen."""
_LEAST_SAMPLES = 24


def search_recording(
    recording: Recording, model: GridModel | None, rows: Sequence[MapRow], progress: Progress
) -> Location:
    if any(repair.kind == "angles" for repair in recording.repairs):
        raise InputError(
            recording.source,
            Advice("locating needs the angles as they were measured. Read it without {reference}."),
        )
    phasors, sites, notes = mapped_phasors(recording.channels, rows), np.zeros(0, dtype=np.int64), []
    pmus: list[Bus] = [phasor.name for phasor in phasors if not phasor.is_current]
    if model and pmus:
        directory = Sites(model.network)
        placed, unknown = place_phasors(
            recording.channels, recording.values, directory, rows, recording.source
        )
        phasors = [replace(phasor, name=directory.names[site]) for site, phasor in placed.items()]
        sites = np.array(list(placed))
        pmus = list(dict.fromkeys(model.network.buses[bus] for bus in directory.buses[sites]))
        if unknown:
            notes.append(
                f"These phasors are at no bus or branch of the case, and are not used: {listing(unknown)}."
            )
    if not pmus:
        raise InputError(
            recording.source,
            "it has no voltage phasor, which is a magnitude and an angle. "
            f"Its channels are {listing(recording.names)}. In a simulation, record voltage, phase and current.",
        )
    searches, fits = [], []
    for start, values in _stretches(recording, phasors):
        kept = usable(values)
        own = [phasor for phasor, is_kept in zip(phasors, kept, strict=True) if is_kept]
        if len(values) < _LEAST_SAMPLES or all(phasor.is_current for phasor in own):
            continue
        if not kept.all():
            lost = listing(phasors[at].name for at in np.flatnonzero(~kept))
            notes.append(
                f"From {start:g} s, these phasors lack over half their samples, and are not used: {lost}."
            )
        traces = clean(
            values[:, kept], np.array([phasor.is_current for phasor in own]), recording.rate_hz, start
        )
        grid = FittedGrid(model, sites[kept], [phasor.name for phasor in own]) if model else None
        searches.append(Search(traces, own, grid, progress))
        notes += searches[-1].notes + (grid.notes if grid else [])
        fits += grid.fits if grid else []
    if not searches:
        raise InputError(
            recording.source, f"it has no stretch of {_LEAST_SAMPLES} samples with a voltage phasor."
        )
    return Location(
        source=recording.source,
        case=model.network.name if model else None,
        oscillations=tuple(each for search in searches for each in search.oscillations),
        events=tuple(each for search in searches for each in search.events),
        fit=None if not model else "good" if any(fits) else "poor",
        pmus=tuple(pmus),
        notes=tuple(dict.fromkeys(notes)),
        network=model.network if model else None,
    )


def _stretches(recording: Recording, phasors: Sequence[Phasor]) -> Iterator[tuple[float, Complexes]]:
    """The start and the phasors of each stretch between long gaps, with NaN in the rows of the short ones."""
    times, rate = recording.time, recording.rate_hz
    for rows in np.split(np.arange(len(times)), 1 + np.flatnonzero(np.diff(times) > _LONGEST_GAP + 1 / rate)):
        places, values = np.round((times[rows] - times[rows[0]]) * rate).astype(int), recording.values[rows]
        series = np.full((places[-1] + 1, len(phasors)), np.nan, dtype=complex)
        series[places] = np.column_stack([phasor.series(values, recording.channels) for phasor in phasors])
        yield float(times[rows[0]]), series
