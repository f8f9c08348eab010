"""Runs a screening: lists its contingencies, has the missing ones done as a sweep's tasks are, and ranks them."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from tempfile import TemporaryDirectory
from typing import Any

from wam.core.errors import CaseError, OutputError, SettingError
from wam.core.files import PathLike
from wam.core.late_imports import pd
from wam.core.progress import Progress, silent
from wam.core.resources import cache_folder
from wam.core.result_folders import ResultFolder
from wam.core.shutdown import clean_termination
from wam.grid import Case, load_case
from wam.grid.cache import cache_entry
from wam.grid.models import own_models
from wam.grid.overrides import GivenOverrides
from wam.grid.records import Idx
from wam.grid.screening import Contingency, Outcome, Screener, ScreenSettings
from wam.grid.screening.criteria import LEAST_FREQUENCY, Criteria
from wam.grid.screening.response import rated_hertz
from wam.grid.screening.traces import Traces
from wam.grid.simulation.device_names import Devices
from wam.study.screening.contingency_list import list_contingencies
from wam.study.screening.results import KIND, MOST_TRACED, Screening, screening_folder
from wam.study.screening.tasks import PackedCase, forget_screener, screener_of
from wam.study.sweep.runners import check_runner, open_runner
from wam.study.sweep.scheduling import work_through
from wam.study.sweep.store import Store, open_store
from wam.study.sweep.task import Task
from wam.study.sweep.worker import Failure

MOST_BUSES_FOR_BOTH_ENDS = 300
"""Up to this size, faulting both ends of every branch adds only seconds."""
_LEAST_SHARED_WORK = 60_000
"""In buses times runs: a few seconds, which is what it takes to start workers."""
_RUNS_IN_A_SEARCH = 10
_MOST_JOURNALS = 20
_NO_LIMITS = (
    "Even the intact grid has no power flow within the plants' reactive limits, so the power flow after each "
    "outage ignores them."
)


def screen_contingencies(
    case: Case | PathLike,
    *,
    dyr: PathLike | None = None,
    transfer: float | None = None,
    areas: tuple[Idx, Idx] | None = None,
    load_model: str | None = None,
    outages: Sequence[str] | None = None,
    overrides: GivenOverrides = None,
    net_user_models: bool = False,
    contingencies: Iterable[Contingency | str] | None = None,
    contingency_file: PathLike | pd.DataFrame | None = None,
    clearing: float = 0.1,
    critical_clearing: bool = False,
    both_ends: bool | None = None,
    fault_reactance: float = 1e-4,
    duration: float = 10.0,
    min_damping: float = 0.05,
    max_recovery: float = 2.0,
    min_frequency: float | None = None,
    step: float = 0.01,
    engine: str | None = None,
    allow: Sequence[str] = (),
    out: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Screening:
    """Fault and trip each line, transformer and unit in turn, and rank the results with the worst first.

    Parameters
    ----------
    case
        A case from `load_case`, or what that takes: `"kundur"` or a path.
    dyr, transfer, areas, load_model, outages, overrides, net_user_models
        As in `load_case`, for a case that is not yet loaded. `outages` are out before every contingency.
    contingencies
        What to screen, such as `"7-8:1"`, `"G2"`, `"7-8:1+8-9:1"` or, with the fault's bus, `"7-8:1 at 8"`.
        `"bus 7"` is a fault that clears by itself, with nothing tripped.
        By default, every single line, transformer and unit.
    contingency_file
        A table of more, with the column `name`, and perhaps `fault_bus` and `clearing`.
    clearing
        The seconds for which each three-phase fault lasts, until the trip.
    critical_clearing
        Whether to find the longest stable clearing time of each, to the millisecond. It takes ten times as long.
    both_ends
        Whether to fault every branch at both ends, and keep the worse. By default, that is done in a case of up to
        300 buses. Otherwise the fault is at the end that accelerates the rotors more, and also at the other
        if they swing over 60° apart.
    fault_reactance
        In pu on the system base.
    duration
        The seconds to simulate after clearing.
    min_damping, max_recovery, min_frequency
        The limits for a stable run: its damping ratio, the seconds until every voltage is back at 90%, and its
        frequency nadir in Hz, which is by default 99% of the rated frequency.
    step
        The integration step in seconds, until 1 s after clearing. Later steps are 2.5 times as long.
    engine, allow
        As in `simulate`.
    out
        A folder for the table, the report and its figures. Finished work is kept there, or else in the cache,
        and is not done again.
    workers, scheduler
        As in `run_sweep`. By default, a screening of a few seconds stays in this process.
    progress
        Called as `progress(label, done, total)` while the work goes on.

    Returns
    -------
    Screening
        An outcome for each contingency, and the findings.

    Examples
    --------
    >>> import wam
    >>> screening = wam.screen_contingencies("kundur", contingencies=["7-8:1", "1-5"])
    >>> [(each.name, each.status) for each in screening.contingencies]
    [('7-8:1', 'stable'), ('1-5:1', 'splits')]
    """
    check_runner(workers, scheduler)
    ScreenSettings(clearing, duration, fault_reactance, False, step, engine)  # type: ignore[arg-type]
    Criteria(min_damping, max_recovery, min_frequency or 0)
    loading: dict[str, Any] = {"dyr": dyr, "transfer": transfer, "areas": areas, "load_model": load_model}
    loading |= {
        "outages": outages or None,
        "overrides": overrides or None,
        "net_user_models": net_user_models or None,
    }
    loading = {name: value for name, value in loading.items() if value is not None}
    if not isinstance(case, Case):
        case = load_case(case, progress=progress, **loading)
    elif loading:
        raise SettingError(next(iter(loading)), "the case is already loaded. Give this to load_case.")
    waived = case.require_trust(allow)
    if not case.machines:
        raise CaseError(f"{case.name}: there is no synchronous machine whose stability could be judged.")
    both_ends = len(case.buses) <= MOST_BUSES_FOR_BOTH_ENDS if both_ends is None else bool(both_ends)
    settings = ScreenSettings(clearing, duration, fault_reactance, both_ends, step, engine)  # type: ignore[arg-type]
    least_hertz = LEAST_FREQUENCY * rated_hertz(case) if min_frequency is None else min_frequency
    criteria = Criteria(min_damping, max_recovery, least_hertz)
    listed = list_contingencies(Devices(case), contingencies, contingency_file)
    inputs = (*case.files, contingency_file if isinstance(contingency_file, str | os.PathLike) else None)
    folder = None if out is None else screening_folder(out, inputs)

    packed = PackedCase.of(case)
    # The name of a cache entry also covers the equations of the user's own models.
    given = Task.keyed("given", cache_entry("cases", "", packed.hash).name.encode(), packed)

    def task(kind: str, contingency: Contingency, **more: Any) -> Task:
        return Task.of(kind, asdict(settings) | {"contingency": asdict(contingency)} | more, given)

    with clean_termination(), ExitStack() as stack:
        store = stack.enter_context(open_store(folder, KIND) if folder else _journal_in_cache(packed.hash))
        stack.callback(forget_screener)
        progress("Compiling the case", 0, 1)
        screener = screener_of(packed, settings)
        notes = [
            *(f"Allowed: {problem}" for problem in waived),
            *[_NO_LIMITS] * (not screener.flows.has_limits),
        ]
        used = screener.transients.engine  # Local workers then find the program in the cache.
        progress("Compiling the case", 1, 1)

        tasks = [task("contingency", each, critical_clearing=bool(critical_clearing)) for each in listed]
        missing = [each for each in tasks if not store.has(each)]
        runs = len(missing) * (_RUNS_IN_A_SEARCH if critical_clearing else 1 + both_ends)
        is_brief = used == "compiled" and runs * len(case.buses) < _LEAST_SHARED_WORK
        # Another process would not know the models that the user has defined in this one.
        if workers is None and scheduler is None and (is_brief or own_models()):
            workers = 1
        runner = stack.enter_context(open_runner(workers, scheduler, len(missing)))
        work_through(missing, runner, store, progress, f"Screening {len(missing):,} contingencies")
        outcomes = [_outcome(store.get(t), screener, c) for t, c in zip(tasks, listed, strict=True)]
        outcomes.sort(key=criteria.rank)

        worst = [each for each in outcomes if each.swing_deg or each.unstable_at_s][:MOST_TRACED]
        tracing = [task("traces", Contingency(o.name, o.fault_bus, o.clearing_s)) for o in worst]
        untraced = [each for each in {each.key: each for each in tracing}.values() if not store.has(each)]
        work_through(untraced, runner, store, silent)
        curves = zip(worst, map(store.get, tracing), strict=True)
        result = Screening(
            case=case.name,
            transfer_mw=case.transfer_mw,
            contingencies=tuple(outcomes),
            settings=settings,
            criteria=criteria,
            critical_clearing=bool(critical_clearing),
            engine=used,
            notes=(*notes, *case.notes),
            reused=len(tasks) - len(missing),
            traces=tuple((o, Traces(*found)) for o, found in curves if not isinstance(found, Failure)),
            _inputs=inputs,
        )
        if out is not None:
            result.save_folder(out, progress)
    return result


def _outcome(stored: Any, screener: Screener, contingency: Contingency) -> Outcome:
    return (
        screener.unjudged(contingency, "failed", stored.reason)
        if isinstance(stored, Failure)
        else Outcome(**stored)
    )


@contextmanager
def _journal_in_cache(name: str) -> Iterator[Store]:
    """The case's journal in the cache, or a temporary one while another screening is using that."""
    root = cache_folder() / "screenings"
    with suppress(OSError):
        for old in sorted(root.iterdir(), key=lambda path: -path.stat().st_mtime)[_MOST_JOURNALS:]:
            shutil.rmtree(old)
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(ResultFolder(root / name, KIND, ())))
        except OutputError:
            spare = stack.enter_context(TemporaryDirectory(prefix="wam-"))
            store = stack.enter_context(open_store(ResultFolder(spare, KIND, ())))
        yield store
