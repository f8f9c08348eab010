"""Simulation, from a case's name or file."""

from typing import Any

from wam import grid
from wam.errors import WamError
from wam.files import PathLike
from wam.progress import Progress, silent
from wam.recording import Recording


def simulate(
    case: grid.Case | PathLike, *, transfer: float | None = None, progress: Progress = silent, **settings: Any
) -> Recording:
    """Probe a case and record its speeds. The settings are the fields of `wam.grid.Experiment`."""
    experiment = grid.Experiment(**settings)
    if not isinstance(case, grid.Case):
        case = grid.load_case(case, transfer=transfer, progress=progress)
    elif transfer is not None:
        raise WamError("transfer: a loaded case has its operating point already. Pass it to load_case.")
    return grid.simulate(case, experiment, progress)
