"""The cases, scenarios and tables that ship with wam."""

from importlib.resources import files
from pathlib import Path
from typing import Literal


def bundled(folder: Literal["data", "grid_models", "scenarios"], name: str) -> Path:
    """Where a bundled file lies, in a checkout or an installed package."""
    return Path(str(files(f"wam._{folder}").joinpath(name)))
