"""The loss of the PMU signal to the wide-area controllers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wam.grid.simulation.device_names import Devices
from wam.grid.simulation.events.event import NUMBER, Event, Switching, exact

if TYPE_CHECKING:
    from wam.grid.simulation.experiment import Experiment


@dataclass(frozen=True)
class SignalLoss(Event):
    """Loses every frame that is stamped within a stretch of time. Its text is `5+3`, or `5` for the rest of the run.

    Attributes
    ----------
    time : float
        When the loss begins, in seconds.
    duration : float
        How long it lasts, in seconds.
    """

    time: float
    duration: float = math.inf

    setting = "signal_losses"
    pattern = rf"@?\s*(?P<time>{NUMBER})\s*s?(?:\s*\+\s*(?P<duration>{NUMBER})\s*s?)?"
    form = "TIME+DURATION in seconds, as in 5+3, or as TIME alone for the rest of the run"
    remedy = "shorten the loss of the signal"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.duration > 0:
            raise self.error("a loss must last longer than 0 s.")

    def __str__(self) -> str:
        return exact(self.time) + exact(self.duration, "+") * math.isfinite(self.duration)

    @classmethod
    def switchings(cls, experiment: "Experiment", devices: Devices) -> Iterator[Switching]:
        """Check that each loss begins within the record. It switches nothing in the grid."""
        cls.in_order(experiment)
        return iter(())
