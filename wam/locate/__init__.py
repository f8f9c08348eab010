"""Finds where an oscillation or a sudden event came from. It takes the grid as plain linear equations."""

from wam.locate.results import Candidate, EnergyFlow, LocatedEvent, LocatedOscillation, Location, Source

__all__ = ["Candidate", "EnergyFlow", "LocatedEvent", "LocatedOscillation", "Location", "Source"]
