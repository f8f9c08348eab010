"""Grid cases, their operating points and modes, and simulated experiments on them."""

from wam.core.mode import CaseMode
from wam.core.wide_area import WideAreaLoop
from wam.grid.case import Case
from wam.grid.loading import load_case
from wam.grid.simulation.events import (
    Fault,
    ForcedOscillation,
    LineFault,
    LoadStep,
    Reclosing,
    SignalLoss,
    Trip,
    VrefStep,
)
from wam.grid.simulation.experiment import Experiment
from wam.grid.simulation.run import simulate
from wam.grid.validation.findings import Finding
from wam.grid.wide_area.controller import Controller

__all__ = [
    "Case",
    "CaseMode",
    "Controller",
    "Experiment",
    "Fault",
    "Finding",
    "ForcedOscillation",
    "LineFault",
    "LoadStep",
    "Reclosing",
    "SignalLoss",
    "Trip",
    "VrefStep",
    "WideAreaLoop",
    "load_case",
    "simulate",
]
