"""Runs a sweep: builds its tasks, has the missing ones done, and writes the results."""

from contextlib import ExitStack
from tempfile import TemporaryDirectory

from wam.core.errors import SettingError
from wam.core.files import PathLike
from wam.core.jit import default_threads
from wam.core.progress import Progress, silent
from wam.core.shutdown import clean_termination
from wam.study.sweep.graph import TaskGraph
from wam.study.sweep.output_folder import source_name, sweep_folder
from wam.study.sweep.results import Sweep, tabulate, write_results
from wam.study.sweep.runners import check_runner, open_runner
from wam.study.sweep.scheduling import work_through
from wam.study.sweep.store import open_store, record_name
from wam.study.sweep.sweep_file import SweepFile

_MOST_LANES = 256


def run_sweep(
    sweep: PathLike,
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Sweep:
    """Run a study for many values of its settings, for a table and a report or for a dataset.

    Parameters
    ----------
    sweep : path
        A sweep file, such as the `sweep.toml` that `init_study` writes.
    out : path, optional
        A folder for the results. Work that is already finished there is reused. A dataset needs a folder.
    workers : int, optional
        The number of local worker processes, by default one for each core. With 1, this process does the work.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the work.
    progress : callable, optional
        Called as `progress(label, done, total)` while the work goes on.

    Returns
    -------
    Sweep
        A row for each run, and the findings.

    Examples
    --------
    >>> wam.init_study("mine")  # doctest: +SKIP
    >>> sweep = wam.run_sweep("mine/sweep.toml", out="results")  # doctest: +SKIP
    >>> sweep.to_pandas()[["grid.testing.transfer", "damping_ratio"]]  # doctest: +SKIP
    """
    check_runner(workers, scheduler)
    file = SweepFile(sweep)
    if out is None and file.settings.produce == "dataset":
        raise SettingError("out", f"{file.path} makes a dataset, which needs a folder. Give one.")
    graph = TaskGraph(file, progress)
    with ExitStack() as stack:
        stack.enter_context(clean_termination())
        place = stack.enter_context(TemporaryDirectory(prefix="wam-")) if out is None else out
        records = {
            record_name(task) for run in graph.runs for task in run.results if task.kind == "partition"
        }
        folder = sweep_folder(place, file.path, records, graph.inputs)
        store = stack.enter_context(open_store(folder))
        lanes = _MOST_LANES if scheduler else 2 * (workers or default_threads())
        wanted = graph.wanted(lanes)
        missing = [task for task in wanted if not store.has(task)]
        with open_runner(workers, scheduler, len(missing)) as runner:
            work_through(missing, runner, store, progress)
        fresh = set(missing)
        reused = sum(fresh.isdisjoint((*run.points.values(), *run.results)) for run in graph.runs)
        result = Sweep(file, tuple(graph.methods), tabulate(graph, store), reused, tuple(graph.inputs))
        if out is not None:
            with store.publishing(wanted, source_name(folder.path, file.path)) as new:
                write_results(result, new, progress)
    return result
