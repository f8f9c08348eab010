"""What locating finds: each oscillation and event, with its shortlist and its evidence."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from wam.core.files import PathLike, check_output, write_json, write_text
from wam.core.late_imports import Figure, pd
from wam.core.linear_grid import Network
from wam.core.progress import Progress, silent
from wam.core.results import ShownAsTable

Device = Literal["governor", "exciter", "load", "converter"]
EventKind = Literal["line", "unit", "load", "fault"]
Bus = int | float | str
_FAINT = 0.1
"""An error of six degrees between the swings of power and angle would give this flow."""
_MOST_SPELT = 5

SUFFIXES = (".html", ".csv", ".json", ".png", ".svg", ".pdf")


@dataclass(frozen=True)
class EnergyFlow:
    """The oscillation's energy that passes one measured terminal.

    Attributes
    ----------
    branch : str
        The branch as `FROM-TO:CIRCUIT`, measured at the bus named first, or else the terminal's name.
    share : float
        The flow as a share of the largest. It is positive in the direction of the measured current, so that
        the source is then on the side of the measuring bus.
    coherence : float
        The flow as a share of the most that swings of these sizes could carry. Under 0.1, its direction is doubtful.
    """

    branch: str
    share: float
    coherence: float


@dataclass(frozen=True)
class Source:
    """A device that may drive an oscillation.

    Attributes
    ----------
    bus : int or str
        Where it is.
    device : str
        `"governor"`, `"exciter"`, `"load"` or `"converter"`.
    units : tuple of str
        The units of that kind at the bus, with the likeliest first. PMUs can seldom tell them apart.
    shortlisted : bool
        Whether these PMUs leave it in question.
    behind : float
        How far its log-likelihood lies below the best one's.
    size : float
        The swing that it would need, from zero to peak.
    unit : str
        `"MW"`, `"Mvar"`, or `"pu"` of field voltage.
    number : int
        1, or 2 for a candidate for a second source that acts at the same frequency.
    """

    bus: Bus
    device: Device
    units: tuple[str, ...]
    shortlisted: bool
    behind: float
    size: float
    unit: str
    number: int = 1

    def __str__(self) -> str:
        return f"the {self.device} at bus {self.bus}"


@dataclass(frozen=True)
class Candidate:
    """Something that may have caused a sudden event.

    Attributes
    ----------
    kind : str
        `"line"` or `"unit"` for a trip, `"load"` for a step in a load or a switched shunt, or `"fault"`.
    name : str
        The line or unit as `--trip` spells it, or the bus. A fault is at a bus or on a line.
    buses : tuple
        Its bus, or the two ends of its line.
    shortlisted : bool
        Whether these PMUs leave it in question.
    behind : float
        How far its log-likelihood lies below the best one's.
    mw, mvar : float or None
        What the unit gave, the line carried from its first bus, or the load rose by. None for a fault or a closing.
    closes : bool
        Whether the line was open, and was switched in.
    """

    kind: EventKind
    name: str
    buses: tuple[Bus, ...]
    shortlisted: bool
    behind: float
    mw: float | None = None
    mvar: float | None = None
    closes: bool = False

    def __str__(self) -> str:
        if self.closes:
            return f"the closing of line {self.name}"
        if self.mw is None or self.mvar is None:
            return f"a fault {'on line' if len(self.buses) > 1 else 'at bus'} {self.name}"
        if self.kind != "load":
            return f"a trip of {self.kind} {self.name} ({abs(self.mw):.0f} MW)"
        size = f"{self.mw:+.0f} MW" if abs(self.mw) >= abs(self.mvar) / 2 else f"{self.mvar:+.0f} Mvar"
        return f"a load step at bus {self.name} ({size})"


@dataclass(frozen=True, kw_only=True)
class _Finding:
    strongest: str
    fit: Literal["good", "poor"] | None = None
    model_error: float | None = None
    next_pmu: Bus | None = None

    def _verdict(self, shortlists: list[list[str]]) -> str:
        if self.fit == "poor":
            return "The fit is poor, so the model or the map is wrong, or the cause is unlisted. No source is named."
        if not shortlists:
            return ""
        shortlists = [
            each
            if len(each) <= _MOST_SPELT
            else [*each[: _MOST_SPELT - 1], f"one of {len(each) - _MOST_SPELT + 1} others"]
            for each in shortlists
        ]
        words = " and ".join(
            f"either {' or '.join(each)}" if len(each) > 1 else each[0] for each in shortlists
        )
        parting = f" A PMU at bus {self.next_pmu} would tell them apart." if self.next_pmu is not None else ""
        return f"{words[0].upper()}{words[1:]}.{parting}"


@dataclass(frozen=True, kw_only=True)
class LocatedOscillation(_Finding):
    """A lasting oscillation, and where it comes from.

    Attributes
    ----------
    frequency_hz, start, end : float
        Its frequency, and the seconds between which it lasts.
    harmonics_hz : tuple of float
        The multiples of its frequency that were seen too.
    growth : float
        How fast it grows, in 1/s.
    strongest : str
        The voltage that swings most, which need not be near the source.
    flows : tuple of EnergyFlow
        The dissipating energy flow at each measured terminal, the largest first.
    sources : tuple of Source
        The likeliest devices, the best first. It is empty with no case, or with a poor fit.
    fit : str or None
        `"good"` or `"poor"`, or None with no case.
    model_error : float or None
        How far off the model's parameters must be for the best source to explain the PMUs, as a fraction.
    next_pmu : int or str or None
        The bus at which one more PMU would best part the shortlist, if that has several entries.
    """

    frequency_hz: float
    start: float
    end: float
    harmonics_hz: tuple[float, ...]
    growth: float
    flows: tuple[EnergyFlow, ...]
    sources: tuple[Source, ...] = ()

    @property
    def shortlist(self) -> tuple[Source, ...]:
        """The sources that these PMUs leave in question."""
        return tuple(source for source in self.sources if source.shortlisted)

    @property
    def verdict(self) -> str:
        """The shortlist in a sentence, or with no case the largest flow of energy."""
        if self.fit is None and self.flows:
            flow = self.flows[0]
            side = "the measuring bus's side" if flow.share > 0 else "the far side"
            doubt = " That flow is faint beside the swings, so its direction is doubtful." * (
                flow.coherence < _FAINT
            )
            return f"The most energy flows on {flow.branch}, and comes from {side}.{doubt}"
        numbers = sorted({source.number for source in self.shortlist})
        return self._verdict([[str(s) for s in self.shortlist if s.number == number] for number in numbers])


@dataclass(frozen=True, kw_only=True)
class LocatedEvent(_Finding):
    """A sudden change, and what caused it.

    Attributes
    ----------
    time : float
        When it happened, in seconds.
    is_fault : bool
        Whether the voltage dipped and came back.
    strongest : str
        The phasor in which it stands out most.
    candidates : tuple of Candidate
        The likeliest causes, the best first. It is empty with no case, or with a poor fit.
    fit, model_error, next_pmu
        As for `LocatedOscillation`.
    """

    time: float
    is_fault: bool
    candidates: tuple[Candidate, ...] = ()

    @property
    def shortlist(self) -> tuple[Candidate, ...]:
        """The candidates that these PMUs leave in question."""
        return tuple(candidate for candidate in self.candidates if candidate.shortlisted)

    @property
    def verdict(self) -> str:
        """The shortlist in a sentence. It is empty with no case."""
        return self._verdict([[str(each) for each in self.shortlist]] if self.shortlist else [])


@dataclass(frozen=True, repr=False)
class Location(ShownAsTable):
    """The oscillations and events in a recording, and their sources. `locate_sources` makes one.

    Attributes
    ----------
    source : str
        The recording's name.
    case : str or None
        The case's name.
    oscillations : tuple of LocatedOscillation
        The largest first.
    events : tuple of LocatedEvent
        In order of time.
    fit : str or None
        `"poor"` if the case cannot be moved to the operating point that the PMUs show, and otherwise `"good"`.
    pmus : tuple
        The buses with a PMU, or with no case the names of the voltages.
    notes : tuple of str
        What was left out, and why.
    """

    source: str
    case: str | None
    oscillations: tuple[LocatedOscillation, ...]
    events: tuple[LocatedEvent, ...]
    fit: Literal["good", "poor"] | None
    pmus: tuple[Bus, ...]
    notes: tuple[str, ...]
    network: Network | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        counts = ((len(self.oscillations), "oscillation"), (len(self.events), "event"))
        return (
            f"<Location of {self.source}: {', '.join(f'{n} {word}' + 's' * (n != 1) for n, word in counts)}>"
        )

    def to_dict(self) -> dict[str, Any]:
        """The report of `wam locate --json`, as plain values."""
        found = {
            name: [
                asdict(each, dict_factory=_with_lists) | {"verdict": each.verdict}
                for each in getattr(self, name)
            ]
            for name in ("oscillations", "events")
        }
        about = {"source": self.source, "case": self.case, "fit": self.fit}
        return about | found | {"pmus": list(self.pmus), "notes": list(self.notes)}

    def to_pandas(self) -> pd.DataFrame:
        """A row for each source and candidate, or for each oscillation and event that has none."""
        rows: list[dict[str, Any]] = []
        about: dict[str, Any]
        for each in self.oscillations:
            about = {"time": each.start, "frequency_hz": each.frequency_hz, "fit": each.fit}
            rows += [about | {"kind": s.device, "name": str(s.bus)} | vars(s) for s in each.sources] or [
                about
            ]
        for event in self.events:
            about = {"time": event.time, "fit": event.fit}
            rows += [about | vars(c) | {"size": c.mw, "unit": "MW"} for c in event.candidates] or [about]
        columns = ["time", "frequency_hz", "fit", "kind", "name", "shortlisted", "behind", "size", "unit"]
        return pd.DataFrame(rows, columns=columns)

    def plot(self) -> Figure:
        """Draw the network, the flows of energy and the candidates of the first four oscillations and events."""
        from wam.plot.location import plot_location

        return plot_location(self)

    def save(self, path: PathLike, progress: Progress = silent) -> None:
        """Write the result to a file.

        Parameters
        ----------
        path : str or path
            The suffix sets the format. `.html` and `.json` hold everything, `.csv` holds the candidates, and
            `.png`, `.svg` and `.pdf` hold the figure.
        progress : callable, optional
            Called with the name of the task, the steps done and the steps in all.
        """
        from wam.report.location import location_csv, location_page

        target = check_output(path, SUFFIXES, [self.source, self.case])
        match target.suffix.lower():
            case ".html":
                location_page(self).save(target, progress=progress)
            case ".json":
                write_json(target, self.to_dict())
            case ".csv":
                write_text(target, location_csv(self))
            case _:
                from wam.plot.style import save_figure

                save_figure(self.plot(), target)


def _with_lists(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields}
