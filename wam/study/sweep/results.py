"""A sweep's table, and the files that hold it."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wam import __version__
from wam.core.files import PathLike, csv_text, stamp, write_text
from wam.core.late_imports import Figure, pd
from wam.core.progress import Progress, silent
from wam.core.results import ShownAsTable
from wam.report.page import Page
from wam.study.sweep.graph import SweepRun, TaskGraph
from wam.study.sweep.output_folder import REPORT, TABLE, partition_name, source_name, sweep_folder
from wam.study.sweep.store import Store, record_name
from wam.study.sweep.sweep_file import SweepFile
from wam.study.sweep.worker import Failure

if TYPE_CHECKING:
    from wam.plot.sweep import SweepTable

FORMAT_VERSION = 1

_DIGITS = 6
"""Significant digits in the table. Processors differ in the last digits of an eigenvalue."""


def tabulate(graph: TaskGraph, store: Store) -> pd.DataFrame:

    columns: dict[str, list[Any]] = {}
    for done, run in enumerate(graph.runs):
        row = {"run": done + 1} | dict(zip(graph.file.keys, run.choice, strict=True)) | _outcome(run, store)
        row |= run.labels
        for name in row:
            if name not in columns:
                columns[name] = [None] * len(graph.runs)
            columns[name][done] = row[name]
    # A column with no value at all is still one of numbers.
    return pd.DataFrame({n: math.nan if c.count(None) == len(c) else c for n, c in columns.items()})


def _outcome(run: SweepRun, store: Store) -> dict[str, Any]:
    cells: dict[str, Any] = dict.fromkeys(("transfer_mw", "mode_hz", "damping_ratio"))
    failures = []
    main = "testing" if "testing" in run.points else next(iter(run.points))
    for purpose, task in run.points.items():
        if isinstance(point := store.get(task), Failure):
            failures.append(Failure(point.status, point.reason, f"grid.{purpose}"))
            point = {"damping_ratio": None}
        cells |= point if purpose == main else {f"{purpose}_damping_ratio": point["damping_ratio"]}
    for task in run.results:
        if task.kind == "model":  # Its failure is also that of its scores.
            continue
        if isinstance(result := store.get(task), Failure):
            failures.append(result)
        elif task.kind == "partition":
            cells[f"{record_name(task).partition('-')[0]}_record"] = record_name(task)
        else:
            cells |= result
    rounded = {name: float(f"{v:.{_DIGITS}g}") if isinstance(v, float) else v for name, v in cells.items()}
    if not failures:
        return {"status": "ok", "reason": ""} | rounded
    first = failures[0]
    reason = f"[{first.section}] {first.reason}" if first.section else first.reason
    return {"status": first.status, "reason": " ".join(reason.split())} | rounded


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(ShownAsTable):
    """The results of a sweep, from `run_sweep`. Its length is the number of runs.

    Attributes
    ----------
    file : SweepFile
        The file that was run. Its `keys` are the settings that were varied.
    methods : tuple of str
        The methods by which models were trained.
    reused : int
        The number of runs that were already finished in the folder.
    """

    file: SweepFile
    methods: tuple[str, ...]
    _table: pd.DataFrame
    reused: int
    _inputs: tuple[PathLike | None, ...] = ()

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"<Sweep: {self.file.title}, {len(self)} runs>"

    @cached_property
    def _view(self) -> SweepTable:
        from wam.plot.sweep import SweepTable

        settings = self.file.settings
        return SweepTable(self._table, self.file.keys, self.methods, settings.max_nmse, settings.min_damping)

    @cached_property
    def page(self) -> Page:
        """The report, as `save` writes it."""
        from wam.report.sweep import sweep_page
        from wam.study.report_page import flattened

        settings = self.file.document | {"sweep": self.file.settings.model_dump(exclude_none=True)}
        subtitle = f"{len(self):,} runs from {self.file.path.name}. Made with wam {__version__}."
        return sweep_page(self.file.title, subtitle, self._view, list(flattened(settings)))

    @property
    def findings(self) -> tuple[str, ...]:
        """The sentences that open the report."""
        return self.page.findings

    def to_pandas(self) -> pd.DataFrame:
        """A row for each run, as in `results.csv`."""
        return self._table.copy()

    def to_dict(self) -> dict[str, Any]:
        """The table and the findings, as `wam sweep --json` prints them."""
        runs = json.loads(self._table.to_json(orient="records", double_precision=15))
        summary = {"varied": list(self.file.keys), "findings": list(self.findings), "reused": self.reused}
        return stamp("sweep", FORMAT_VERSION) | summary | {"runs": runs}

    def plot(self) -> Figure:
        """Plot the damping and the first method's error against each setting."""
        from wam.plot.sweep import plot_settings

        return plot_settings(self._view)

    def save(self, folder: PathLike, progress: Progress = silent) -> Path:
        """Write the table, the report and its figures.

        Parameters
        ----------
        folder : path
            Where to write them. Earlier results of a sweep are replaced, and your own files are kept.
        progress : callable, optional
            Called as `progress(label, done, total)` while the figures are drawn.

        Returns
        -------
        Path
            The report.
        """
        columns = [name for name in self._table if str(name).endswith("_record")]
        records = {record for name in columns for record in self._table[name].dropna()}
        target = sweep_folder(folder, self.file.path, records, self._inputs)
        source = source_name(target.path, self.file.path)
        with target.replacing({partition_name(record) for record in records}, source) as new:
            write_results(self, new, progress)
        return Path(folder, REPORT)


def write_results(sweep: Sweep, scratch: Path, progress: Progress) -> None:
    """Write the table, the report and its figures into an empty folder."""
    safe = sweep.to_pandas().map(lambda value: csv_text(value) if isinstance(value, str) else value)
    write_text(scratch / TABLE, safe.to_csv(index=False, lineterminator="\n"))
    sweep.page.save(scratch / REPORT, figures=scratch / "figures", progress=progress)
