"""The result of tuning: the new settings, and the damping and the faults before and after."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from wam.core.arrays import Floats
from wam.core.files import PathLike, check_output, whole_file
from wam.core.late_imports import Figure, pd
from wam.core.plant import Compensator
from wam.core.progress import Progress, silent
from wam.core.results import ShownAsTable
from wam.core.wide_area import WideAreaLoop

REPORT_SUFFIXES = (".html", ".png", ".svg", ".pdf")


@dataclass(frozen=True)
class TunedStabiliser:
    """One stabiliser's settings.

    Attributes
    ----------
    unit, model : str
        Its machine and its model.
    before : Compensator or None
        Its gain and lead-lags as they were, or None if it is new.
    after : Compensator
        The new ones. A gain has the sign that it has in the case.
    output_limits, output_limits_before : tuple
        The lower and the upper limit of its output, in pu.
    most_gain, most_peak_gain : float
        The limits within which it was tuned.
    """

    unit: str
    model: str
    before: Compensator | None
    after: Compensator
    output_limits: tuple[float, float]
    most_gain: float
    most_peak_gain: float
    output_limits_before: tuple[float, float]


@dataclass(frozen=True)
class DampingChange:
    """The damping at one operating point, from the whole model.

    Attributes
    ----------
    name : str
        The transfer and the outage, and for a wide-area controller the delay.
    before, after : float
        The least damping ratio of the modes that were tuned for.
    modes_before, modes_after : tuple
        The frequency in Hz and the damping ratio of every oscillation up to 5 Hz, the least damped first.
    """

    name: str
    before: float
    after: float
    modes_before: tuple[tuple[float, float], ...]
    modes_after: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Contributions:
    """The least damping that each method reached, on the search's reduced model and before any fault was tried.

    Attributes
    ----------
    start : float
        With the present settings moved within the limits, and new loops set from their residues.
    swarm, polish, both : float
        With PSO-QI alone, with the eigenvalue sensitivities alone, and with the two in turn.
    """

    start: float
    swarm: float
    polish: float
    both: float


@dataclass(frozen=True)
class FaultCheck:
    """A fault that was simulated with the old and the new settings.

    Attributes
    ----------
    operating_point, contingency : str
        Where it was tried, and what trips, with the fault's bus.
    before_s, after_s : float
        The critical clearing times. The search ends at 0.5 s.
    """

    operating_point: str
    contingency: str
    before_s: float
    after_s: float


@dataclass(frozen=True, eq=False)
class Ringdown:
    """The speed of the machine that swings most after a fault, in pu from the machines' mean, before and after."""

    title: str
    before: tuple[Floats, Floats]
    after: tuple[Floats, Floats]


@dataclass(frozen=True, repr=False, eq=False)
class Tuning(ShownAsTable):
    """New settings for a case's damping controllers, and the evidence for them. `tune_damping` makes one.

    Attributes
    ----------
    case : str
        The case's name.
    band : tuple
        The frequencies in Hz of the modes that were tuned for.
    stabilisers : tuple of TunedStabiliser
        Those that were changed or added.
    wide_area : tuple of WideAreaLoop
        The wide-area loops that were designed.
    operating_points : tuple of DampingChange
        The damping before and after at each.
    added : dict
        The units that were given a controller, in order, each with the damping reached so far.
    proposals : dict
        The units where one more would do most, each with the damping that it would give.
    contributions : Contributions or None
        What each method of search reached, or None if there was nothing to tune.
    faults : tuple of FaultCheck
        The nonlinear simulations that confirmed the result.
    notes : tuple of str
        What was left out or held back, and why.
    """

    case: str
    band: tuple[float, float]
    stabilisers: tuple[TunedStabiliser, ...]
    wide_area: tuple[WideAreaLoop, ...]
    operating_points: tuple[DampingChange, ...]
    added: dict[str, float]
    proposals: dict[str, float]
    contributions: Contributions | None
    faults: tuple[FaultCheck, ...]
    notes: tuple[str, ...]
    ringdown: Ringdown | None = field(repr=False)
    _inputs: tuple[Path, ...]
    _suffix: str
    _content: bytes

    def __repr__(self) -> str:
        return f"<Tuning of {self.case}: least damping from {self.before:.1%} to {self.after:.1%}>"

    @property
    def before(self) -> float:
        """The least damping ratio at any operating point, as the case was."""
        return min(point.before for point in self.operating_points)

    @property
    def after(self) -> float:
        """The same with the new settings."""
        return min(point.after for point in self.operating_points)

    @property
    def judged(self) -> str:
        """What `before` and `after` are the least of."""
        return "inter-area damping" if self.wide_area else "damping"

    def to_dict(self) -> dict[str, Any]:
        """The report of `wam tune --json`, as plain values."""
        lists = ("stabilisers", "wide_area", "operating_points", "faults")
        about = {"case": self.case, "band_hz": list(self.band), "before": self.before, "after": self.after}
        return (
            about
            | {name: [asdict(each) for each in getattr(self, name)] for name in lists}
            | {"added": dict(self.added), "proposals": dict(self.proposals), "notes": list(self.notes)}
            | {"contributions": self.contributions and asdict(self.contributions)}
        )

    def to_pandas(self) -> pd.DataFrame:
        """A row for each operating point, with the least damping ratio before and after."""
        rows = [(point.name, point.before, point.after) for point in self.operating_points]
        return pd.DataFrame(rows, columns=["operating_point", "before", "after"]).set_index("operating_point")

    def plot(self) -> Figure:
        """Draw the modes, and the swing after a fault, before and after."""
        from wam.plot.tuning import plot_tuning

        return plot_tuning(self)

    def save(self, path: PathLike, progress: Progress = silent) -> None:
        """Write the tuned case or a report. A file of the case itself is never replaced.

        Parameters
        ----------
        path : str or path
            The tuned case is `.dyr` for a PSS/E case, and otherwise `.json`. `.html` is a page with all the
            evidence, and `.png`, `.svg` and `.pdf` hold the figure.
        progress : callable, optional
            Called with the name of the task, the steps done and the steps in all.
        """
        target = check_output(path, (self._suffix, *REPORT_SUFFIXES), self._inputs)
        if target.suffix.lower() == self._suffix:
            with whole_file(target) as scratch:
                scratch.write_bytes(self._content)
        elif target.suffix.lower() == ".html":
            from wam.report.tuning import tuning_page

            tuning_page(self).save(target, progress=progress)
        else:
            from wam.plot.style import save_figure

            save_figure(self.plot(), target)
