"""The process in which the monitor locates sources, and the two jobs that it runs there.

A thread would not do: a search holds the GIL for long stretches, and ANDES has one lock for a whole process.
"""

import math
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from loky import BrokenProcessPool, ProcessPoolExecutor

from wam.api.locate import grid_model
from wam.core.errors import CaseError, InputError
from wam.core.files import PathLike
from wam.core.progress import silent
from wam.core.shutdown import start_as_worker
from wam.core.workers import WORKER_ENVIRONMENT
from wam.grid import Case, load_case
from wam.locate import Location
from wam.locate.channel_map import MapRow
from wam.locate.fitted_grid import GridModel
from wam.locate.locator import search_recording
from wam.locate.placement import Sites, place_phasors
from wam.locate.results import LocatedOscillation
from wam.monitor.alarms import has_frequency
from wam.monitor.frame_ring import Stretch, segments_of
from wam.recording import Channel, Recording

_NICENESS = 5
"""Where cores are short, the frames come first."""
_PRESENT_SECONDS = 2.0
"""A line's end is found by an average over 4 s or more, so it is known to about half of that."""
_RINGING_SECONDS = 10.0
"""After a sudden event, beating modes can pass for a steady line this long. Mode estimates wait as long."""
_MOST_DECAY = 0.2
"""Over the 8 s that a line must last, a ringdown loses more than this unless its damping is under 1% at 0.4 Hz."""


@dataclass(frozen=True, eq=False)
class CaseSettings:
    """The case to locate in, and how the stream's channels are tied to it."""

    case: Case | PathLike
    dyr: PathLike | None = None
    net_user_models: bool = False
    rows: Sequence[MapRow] = ()


class LocateWorker:
    """One process, which ends with its parent. Submit `prepare` first, and again for each configuration."""

    def __init__(self) -> None:
        self._pipe = multiprocessing.Pipe(duplex=False)
        self._executor = ProcessPoolExecutor(
            1, initializer=_start, initargs=self._pipe[:1], env=WORKER_ENVIRONMENT
        )
        self.submit(int)  # The process starts now, and not while a frame waits.

    def submit(self, job: Callable[..., Any], *arguments: Any) -> Future[Any]:
        try:
            future: Future[Any] = self._executor.submit(job, *arguments)
        except BrokenProcessPool as error:  # It died while idle.
            future = Future()
            future.set_exception(error)
        return future

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)
        for end in self._pipe:
            end.close()


@dataclass
class _Prepared:
    model: GridModel | None = None
    rows: Sequence[MapRow] = ()
    renamed: tuple[Channel, ...] = ()
    """The stream's channels under the names of what they measure, since a search with no case takes no map."""


_prepared = _Prepared()


def _start(lifeline: Any) -> None:
    start_as_worker(lifeline)
    with suppress(AttributeError, OSError):  # Windows has no niceness.
        os.nice(_NICENESS)


def prepare(settings: CaseSettings, channels: Sequence[Channel], source: str) -> dict[str, str]:
    """Load the case and tie the channels to it. Return the channel that holds each measured site's magnitude."""
    if _prepared.model is None:
        case, dyr = settings.case, settings.dyr
        if not isinstance(case, Case):
            case, dyr = load_case(case, dyr=dyr, net_user_models=settings.net_user_models), None
        _prepared.model = model = grid_model(case, dyr)
        with suppress(
            CaseError
        ):  # The first linearisation loads much code, and no alarm should wait for that.
            model.linearise(model.network)
    sites, renamed = Sites(_prepared.model.network), list(channels)
    placed, _ = place_phasors(channels, np.empty((0, len(channels))), sites, settings.rows, source)
    for site, phasor in placed.items():
        quantities = (
            ("p", "q") if phasor.from_power else ("i", "phi") if phasor.is_current else ("v", "theta")
        )
        for quantity, column in zip(quantities, phasor.columns, strict=True):
            renamed[column] = replace(channels[column], name=f"{quantity}_{sites.names[site]}")
    _prepared.rows, _prepared.renamed = settings.rows, tuple(renamed)
    return {sites.names[site]: channels[phasor.columns[0]].name for site, phasor in placed.items()}


def search(frames: Stretch, rate_hz: float, known_hz: Sequence[float] | None) -> Location | None:
    """Locate what the frames show.

    With `known_hz`, look first without the case, which is ten times quicker, and return None unless a line
    at some other frequency is going on.
    """
    values = frames.values.T.astype(np.float64)
    recording = Recording(values, frames.channels, rate_hz, segments_of(frames.times, rate_hz))
    try:
        if known_hz is not None:
            lines = search_recording(replace(recording, channels=_prepared.renamed), None, (), silent)
            if not new_lines(lines, frames.times[-1], known_hz):
                return None
        return search_recording(recording, _prepared.model, _prepared.rows, silent)
    except InputError:  # The phasors are missing for now, which the data alarms say.
        return None


def new_lines(location: Location, now: float, known_hz: Sequence[float]) -> list[LocatedOscillation]:
    """The oscillations at other frequencies that last until now, and are not dying away."""
    if any(event.time > now - _RINGING_SECONDS for event in location.events):
        return []
    return [
        line
        for line in location.oscillations
        if goes_on(line, now) and not any(has_frequency(frequencies(line), hz) for hz in known_hz)
        if line.growth * (line.end - line.start) > math.log(1 - _MOST_DECAY)
    ]


def goes_on(line: LocatedOscillation, now: float) -> bool:
    return line.end >= now - _PRESENT_SECONDS


def frequencies(line: LocatedOscillation) -> tuple[float, ...]:
    return line.frequency_hz, *line.harmonics_hz
