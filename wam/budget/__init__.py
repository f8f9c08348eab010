"""Mean-variance budgets: site tables, estimates, the Boltzmann machines and the plans that they choose."""

from wam.budget.planning import Aims, make_budget
from wam.budget.problem import Limits
from wam.budget.reading import read_history, read_moments
from wam.budget.results import WEIGHTS_NOTE, Budget, Frontier, Plan
from wam.budget.sites import Direction, Sites, check_direction
from wam.budget.solving import Solver, SolverName

__all__ = [
    "WEIGHTS_NOTE",
    "Aims",
    "Budget",
    "Direction",
    "Frontier",
    "Limits",
    "Plan",
    "Sites",
    "Solver",
    "SolverName",
    "check_direction",
    "make_budget",
    "read_history",
    "read_moments",
]
