"""The timed events of a simulation. To add a kind, subclass `Event` in a new file and list it below."""

from typing import TYPE_CHECKING, Any

from wam.grid.simulation.device_names import Devices
from wam.grid.simulation.events.event import Event, Switching
from wam.grid.simulation.events.fault import Fault
from wam.grid.simulation.events.forced import ForcedOscillation
from wam.grid.simulation.events.line_fault import LineFault
from wam.grid.simulation.events.load_step import LoadStep
from wam.grid.simulation.events.signal_loss import SignalLoss
from wam.grid.simulation.events.trip import Reclosing, Trip
from wam.grid.simulation.events.vref_step import VrefStep

if TYPE_CHECKING:
    from wam.grid.simulation.experiment import Experiment

__all__ = [
    "EVENT_KINDS",
    "Event",
    "Fault",
    "ForcedOscillation",
    "LineFault",
    "LoadStep",
    "Reclosing",
    "SignalLoss",
    "Switching",
    "Trip",
    "VrefStep",
    "event_labels",
    "plan_switchings",
]

EVENT_KINDS: list[type[Event]] = [
    Reclosing,
    LineFault,
    Trip,
    LoadStep,
    VrefStep,
    ForcedOscillation,
    Fault,
    SignalLoss,
]
"""Events at the same instant act in this order, so a line opens just before a fault at its bus clears.
A fault on the line itself must go in its stages before the line opens, and come back after it closes."""


def plan_switchings(experiment: "Experiment", devices: Devices) -> list[Switching]:
    """Check an experiment's events against the case, and return their switchings in order of time."""
    switchings = [switching for kind in EVENT_KINDS for switching in kind.switchings(experiment, devices)]
    return sorted(switchings, key=lambda switching: switching.position)


def event_labels(experiment: "Experiment", devices: Devices | None) -> dict[str, list[dict[str, Any]]]:
    """The truth that a labelled dataset needs: each forced oscillation and each trip, in order of time."""
    return {
        "forced_sources": [forced.label(devices) for forced in ForcedOscillation.in_order(experiment)],
        "tripped": [trip.label(devices) for trip in Trip.in_order(experiment)],
    }
