"""A screening's ranked contingencies, and the files that hold them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from wam.core.files import PathLike, check_output, csv_text, stamp, write_json, write_text
from wam.core.late_imports import Figure, pd
from wam.core.progress import Progress, silent
from wam.core.result_folders import ResultFolder
from wam.core.results import ShownAsTable
from wam.grid.inventory import label
from wam.grid.screening import Outcome, ScreenSettings
from wam.grid.screening.criteria import Criteria
from wam.grid.screening.traces import Traces
from wam.report.page import Page
from wam.report.screening import screening_page
from wam.study.sweep.output_folder import REPORT, TABLE

KIND, FORMAT_VERSION = "screening", 1
SUFFIXES = (".html", ".csv", ".json", ".png", ".svg", ".pdf")
MOST_TRACED = 3


def screening_folder(path: PathLike, inputs: Iterable[PathLike | None]) -> ResultFolder:
    """Open a folder for a screening's results. One in which they would replace a user's file is refused."""
    figures = ["ranking", *(f"worst-{number + 1}" for number in range(MOST_TRACED))]
    return ResultFolder(path, KIND, [TABLE, REPORT, *(f"figures/{name}.png" for name in figures)], inputs)


@dataclass(frozen=True, eq=False, repr=False)
class Screening(ShownAsTable):
    """The contingencies of a case with the worst first, from `screen_contingencies`. Its length is their number.

    Attributes
    ----------
    case : str
        The case's name.
    transfer_mw : float or None
        The transfer between its two areas.
    contingencies : tuple of Outcome
        The verdict and the figures of each.
    settings : ScreenSettings
        How they were simulated.
    criteria : Criteria
        The limits on damping, voltage recovery and frequency.
    critical_clearing : bool
        Whether critical clearing times were sought.
    engine : str
        The engine that ran them.
    notes : tuple of str
        What was allowed, substituted or left out.
    reused : int
        The number that were already finished.
    traces : tuple
        The worst few outcomes, each with the curves of its run.
    """

    case: str
    transfer_mw: float | None
    contingencies: tuple[Outcome, ...]
    settings: ScreenSettings
    criteria: Criteria
    critical_clearing: bool
    engine: str
    notes: tuple[str, ...]
    reused: int
    traces: tuple[tuple[Outcome, Traces], ...]
    _inputs: tuple[PathLike | None, ...] = ()

    def __len__(self) -> int:
        return len(self.contingencies)

    def __repr__(self) -> str:
        unstable = sum(each.stable is False for each in self.contingencies)
        return f"<Screening of {self.case}: {len(self)} contingencies, {unstable} unstable>"

    @cached_property
    def page(self) -> Page:
        """The report, as `save` writes it."""
        return screening_page(self)

    @property
    def findings(self) -> tuple[str, ...]:
        """The sentences that open the report."""
        return self.page.findings

    def _rows(self) -> list[dict[str, Any]]:
        return [
            {key: v for key, v in asdict(each).items() if self.critical_clearing or "critical" not in key}
            | {"violations": self.criteria.violations(each)}
            for each in self.contingencies
        ]

    def to_pandas(self) -> pd.DataFrame:
        """A row for each contingency, with the worst first."""
        rows = [row | {"violations": " ".join(row["violations"])} for row in self._rows()]
        table = pd.DataFrame(rows, dtype=object)
        numbers = [name for name in table if str(name).endswith(("_s", "_hz", "_deg", "_ratio"))]
        table = table.astype(dict.fromkeys(numbers, float) | {"stable": "boolean"})
        return table[[*(name for name in table if name != "reason"), "reason"]]

    def to_dict(self) -> dict[str, Any]:
        """The result as `wam screen --json` prints it."""
        return stamp(KIND, FORMAT_VERSION) | {
            "case": self.case,
            "transfer_mw": self.transfer_mw,
            "settings": asdict(self.settings) | {"engine": self.engine} | asdict(self.criteria),
            "findings": list(self.findings),
            "notes": list(self.notes),
            "contingencies": self._rows(),
        }

    def plot(self) -> Figure:
        """Plot the figures of the worst contingencies beside their limits."""
        from wam.plot.screening import plot_ranking

        return plot_ranking(self)

    def save(self, path: PathLike, progress: Progress = silent) -> None:
        """Write the result to a file or a folder.

        Parameters
        ----------
        path : str or path
            The suffix sets the format: `.html` for the report, `.csv` or `.json` for the table, and `.png`, `.svg`
            or `.pdf` for the figure. A folder, or a name with no suffix, gets the table, the report and its figures.
        progress : callable, optional
            Called as `progress(label, done, total)` while the figures are drawn.
        """
        if names_a_folder(path):
            self.save_folder(path, progress)
            return
        target = check_output(path, SUFFIXES, self._inputs)
        match target.suffix.lower():
            case ".html":
                self.page.save(target, progress=progress)
            case ".json":
                write_json(target, self.to_dict())
            case ".csv":
                write_text(target, self._csv())
            case _:
                from wam.plot.style import save_figure

                save_figure(self.plot(), target)

    def save_folder(self, folder: PathLike, progress: Progress = silent) -> None:
        """Write the table, the report and its figures. They replace an earlier screening's, and no other file."""
        with screening_folder(folder, self._inputs).replacing() as new:
            write_text(new / TABLE, self._csv())
            self.page.save(new / REPORT, figures=new / "figures", progress=progress)

    def _csv(self) -> str:
        table = self.to_pandas()
        texts = {name: table[name].map(_as_text) for name in ("name", "fault_bus", "voltage_bus", "reason")}
        text = table.assign(**texts).to_csv(index=False, lineterminator="\n")
        return text if text.isascii() else f"\ufeff{text}"  # Without the mark, Excel garbles every accent.


def names_a_folder(path: PathLike) -> bool:
    return Path(path).is_dir() or not Path(path).suffix


def _as_text(value: object) -> str:
    return "" if value is None else csv_text(label(value))
