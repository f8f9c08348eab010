"""Grid cases, their operating points and modes, and simulated experiments on them."""

from wam.grid.case import Case, load_case
from wam.grid.experiment import Experiment
from wam.grid.simulation import simulate

__all__ = ["Case", "Experiment", "load_case", "simulate"]
