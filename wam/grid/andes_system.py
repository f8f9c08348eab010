"""Builds an ANDES system that reads no configuration of the user's, writes no file and prints nothing."""

import logging
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from wam.errors import WamError
from wam.grid.records import Records
from wam.progress import Progress, silent
from wam.resources import cache_folder

System = Any
"""An `andes.System`. ANDES has no type annotations."""

_GENERATE = """
import sys, andes
andes.System(default_config=True, no_undill=True, pycode_path=sys.argv[1]).prepare(quick=True)
"""


@contextmanager
def quiet_andes() -> Iterator[None]:
    """Keep ANDES's log and numerical warnings from the user; wam finds and reports the causes itself."""
    logger = logging.getLogger("andes")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate():
            yield
    finally:
        logger.setLevel(level)


def build_system(records: Records, source: str, progress: Progress = silent) -> System:
    """A system that is ready for its power flow."""
    code = _generated_code(progress)
    import andes

    options = [f"{row['section']}.{row['key']}={row['value']}" for row in records.get("_config", ())]
    system = andes.System(default_config=True, no_output=True, pycode_path=str(code), config_option=options)
    for model, rows in records.items():
        if model.startswith("_"):
            continue
        if model not in system.models:
            raise WamError(f"{source}: ANDES has no model '{model}'.")
        for number, row in enumerate(rows, 1):
            try:
                system.add(model, dict(row))
            except (KeyError, TypeError, ValueError) as error:
                raise WamError(f"{source}: {model} row {number}: {error}") from error
    try:
        ready = system.setup()
    except (KeyError, TypeError, ValueError) as error:
        raise WamError(f"{source}: the devices do not fit together: {error}") from error
    if not ready:
        raise WamError(f"{source}: a device refers to another that the case lacks.")
    system.PFlow.config.tol = 1e-10
    return system


def initialise(system: System, source: str) -> None:
    """Start the dynamic models from the solved power flow."""
    system.TDS.init()
    # ANDES goes on after a failed initialisation, and reports success at the end.
    if not system.TDS.test_ok:
        worst = system.dae.xy_name[int(np.argmax(np.abs(system.dae.fg)))]
        raise WamError(f"{source}: the dynamic models do not start at rest, least of all '{worst}'.")


def _generated_code(progress: Progress) -> Path:
    """ANDES's equations as Python, made once. The rename keeps two first runs out of each other's way."""
    folder = cache_folder() / f"andes-{version('andes')}"
    if not folder.exists():
        label = "Generating the grid models' code (first run only)"
        progress(label, 0, 1)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            code = Path(scratch, "pycode")
            subprocess.run(
                [sys.executable, "-c", _GENERATE, code], check=True, capture_output=True, cwd=scratch
            )
            with suppress(OSError):
                code.rename(folder)
        progress(label, 1, 1)
    return folder
