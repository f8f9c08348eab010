"""Locates the sources of a recording's oscillations and events, with a case or without one."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import partial

from threadpoolctl import threadpool_limits

from wam.core.errors import CaseError, Setting, SettingError
from wam.core.files import PathLike
from wam.core.late_imports import pd
from wam.core.progress import Progress, silent
from wam.grid import Case, load_case
from wam.grid.overrides import GivenOverrides
from wam.grid.small_signal.network import linear_grid, solved_network
from wam.locate import Location
from wam.locate.channel_map import read_map
from wam.locate.fitted_grid import GridModel
from wam.locate.locator import search_recording
from wam.pmu import read_recording
from wam.recording import Recording


def locate_sources(
    recording: PathLike | pd.DataFrame | Recording,
    *,
    case: Case | PathLike | None = None,
    dyr: PathLike | None = None,
    overrides: GivenOverrides = None,
    map: PathLike | pd.DataFrame | Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Location:
    """Find each lasting oscillation and sudden event in a recording, and say where it came from.

    With no case, this gives the flow of each oscillation's energy on the measured branches. With a case, it
    ranks every unit, load and line, also where there is no PMU.

    Parameters
    ----------
    recording
        A file's path, a DataFrame or a recording, with voltage phasors and best with currents or flows too. For
        a reading option, such as `start` or `end`, pass the result of `wam.read_recording(...)`.
    case
        `"kundur"`, the path of a case file, or a case from `load_case`. Its loads and dispatch are fitted to
        the PMUs, so they need only be near.
    dyr
        The PSS/E dynamic data that go with a raw file.
    overrides
        Changes to the case's parameters, as in `load_case`.
    map
        What each channel or terminal measures in the case, as a table with the columns `channel` and
        `measures`, or as a dict. Channels that are named as `simulate` names them need none.
    progress
        Called with a label, the work done and the total work.

    Returns
    -------
    Location
        The oscillations and events, each with its shortlist and evidence.

    Examples
    --------
    >>> import wam
    >>> recording = wam.simulate(
    ...     "kundur", amplitude=0, duration=40, ambient=0.002, forced=["governor:G3@10,0.8Hz,10MW"],
    ...     record=["voltage,phase,current"],
    ... )
    >>> wam.locate_sources(recording, case="kundur").oscillations[0].verdict
    'The governor at bus 3.'
    """  # fmt: skip
    if case is None and (dyr is not None or overrides):
        idle = "overrides" if dyr is None else "dyr"
        raise SettingError(idle, "this goes with a case. Name one with ", Setting("case"), ".")
    if overrides and isinstance(case, Case):
        raise SettingError("overrides", "a loaded case has its parameters already. Pass it to load_case.")
    rows, model = () if map is None else read_map(map), None
    recording = read_recording(recording)
    if overrides and isinstance(case, str | os.PathLike):
        case, dyr = load_case(case, dyr=dyr, overrides=overrides, progress=progress), None
    if case is not None:
        model = grid_model(case, dyr, progress)
    # The matrices are small, and threads would spend longer waiting for each other than working.
    with threadpool_limits(1):
        return search_recording(recording, model, rows, progress)


def grid_model(case: Case | PathLike, dyr: PathLike | None, progress: Progress = silent) -> GridModel:
    """Load a case for locating. It may be unstable, since that may be the very cause of an oscillation."""
    if not isinstance(case, Case):
        case = load_case(case, dyr=dyr, progress=progress)
    elif dyr is not None:
        raise SettingError("dyr", "a loaded case has its dynamic data already. Pass it to load_case.")
    if stopping := [finding for finding in case.problems if finding.problem != "unstable"]:
        causes = [finding.text for finding in stopping]
        cures = dict.fromkeys(finding.cure for finding in stopping)
        raise CaseError(f"{case.name}: {' '.join([*causes, *cures])}", problems=causes)
    return GridModel(solved_network(case, progress), partial(linear_grid, case, progress=progress))
