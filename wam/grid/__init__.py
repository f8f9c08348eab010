"""Grid cases, their operating points and modes, and simulated experiments on them."""

from wam.grid.case import Case
from wam.grid.loading import load_case
from wam.grid.simulation.events import (
    Fault,
    ForcedOscillation,
    LineFault,
    LoadStep,
    Reclosing,
    Trip,
    VrefStep,
)
from wam.grid.simulation.experiment import Experiment
from wam.grid.simulation.run import simulate
from wam.grid.validation.findings import Finding

__all__ = [
    "Case",
    "Experiment",
    "Fault",
    "Finding",
    "ForcedOscillation",
    "LineFault",
    "LoadStep",
    "Reclosing",
    "Trip",
    "VrefStep",
    "load_case",
    "simulate",
]
