"""Wide-area monitoring of power systems. Names load on first use, so that importing wam is instant."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wam.api.budget import plan_budget
    from wam.api.grid import simulate
    from wam.api.locate import locate_sources
    from wam.api.modes import estimate_modes
    from wam.api.predictor import evaluate, load_model, plot_model, predict, train
    from wam.api.stream import stream
    from wam.api.tune.tune import tune_damping
    from wam.budget import Budget, Plan
    from wam.control.results import Tuning
    from wam.core.errors import (
        CaseError,
        InfeasibleError,
        InputError,
        OutputError,
        SettingError,
        ShortageError,
        SimulationError,
        WamError,
    )
    from wam.grid import Case, load_case
    from wam.identify import Evaluation, Predictor
    from wam.locate import Location
    from wam.modes import Modes
    from wam.monitor.alarms import Alarm
    from wam.monitor.session import MonitorResult, run_monitor
    from wam.papers.reproduction import Reproduction, reproduce
    from wam.pmu import read_recording
    from wam.recording import Recording
    from wam.study.results import Study
    from wam.study.running import run_study
    from wam.study.screening.driver import screen_contingencies
    from wam.study.screening.results import Screening
    from wam.study.sweep.driver import run_sweep
    from wam.study.sweep.results import Sweep
    from wam.study.template import init_study

__version__ = "0.1.0"

__all__ = [
    "Alarm", "Budget", "Case", "CaseError", "Evaluation", "InfeasibleError", "InputError", "Location",
    "Modes", "MonitorResult", "OutputError", "Plan", "Predictor", "Recording", "Reproduction", "Screening",
    "SettingError", "ShortageError", "SimulationError", "Study", "Sweep", "Tuning", "WamError",
    "estimate_modes", "evaluate", "init_study", "load_case", "load_model", "locate_sources", "plan_budget",
    "plot_model", "predict", "read_recording", "reproduce", "run_monitor", "run_study", "run_sweep",
    "screen_contingencies", "simulate", "stream", "train", "tune_damping",
]  # fmt: skip


@cache
def _homes() -> dict[str, str]:
    """The module of each public name, read from the imports above."""
    import ast
    import inspect

    tree = ast.parse(inspect.getsource(import_module(__name__)))
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    return {alias.name: str(node.module) for node in imports for alias in node.names}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'wam' has no attribute '{name}'")
    return getattr(import_module(_homes()[name]), name)


def __dir__() -> list[str]:
    return __all__
