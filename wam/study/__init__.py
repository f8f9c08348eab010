"""A whole study from a scenario file, and the papers' experiments."""

from wam.study.reproduction import Reproduction, reproduce
from wam.study.results import Study
from wam.study.running import run_study
from wam.study.template import init_study

__all__ = ["Reproduction", "Study", "init_study", "reproduce", "run_study"]
