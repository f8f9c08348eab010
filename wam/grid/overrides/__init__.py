"""Overrides: changes to a case's parameters, such as `G1.GENROU.H=4`, that are made as its files are read."""

from wam.grid.overrides.matching import Overrides
from wam.grid.overrides.text import GivenOverrides, override_texts

__all__ = ["GivenOverrides", "Overrides", "override_texts"]
