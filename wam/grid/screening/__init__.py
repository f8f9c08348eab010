"""Contingency screening of one loaded case, in this process. `wam.study.screening` spreads it over workers."""

from wam.grid.screening.clearing import CriticalClearing
from wam.grid.screening.contingency import Contingency
from wam.grid.screening.outcome import Outcome
from wam.grid.screening.screener import Screener
from wam.grid.screening.settings import ScreenSettings

__all__ = ["Contingency", "CriticalClearing", "Outcome", "ScreenSettings", "Screener"]
