"""What is done to a case and what is recorded, and how that becomes an engine's controls and measures."""

from wam.grid.experiment.settings import Experiment

__all__ = ["Experiment"]
