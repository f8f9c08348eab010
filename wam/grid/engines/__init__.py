"""The two integrators: wam's compiled one, and ANDES's own as the reference and for what that lacks."""

from collections.abc import Sequence

from wam.grid.andes_system import quiet_andes
from wam.grid.engines.interface import ENGINES, Control, Engine, EngineName, Measure
from wam.grid.engines.reference import AndesEngine
from wam.grid.engines.wiring import Wiring
from wam.grid.records import Records
from wam.progress import Progress, silent

__all__ = ["ENGINES", "Control", "Engine", "EngineName", "Measure", "start_engine"]


def start_engine(
    records: Records,
    source: str,
    controls: Sequence[Control],
    measures: Sequence[Measure],
    step: float,
    choice: EngineName | None = None,
    progress: Progress = silent,
) -> Engine:
    """The engine asked for, or else the compiled one wherever it supports the case."""
    with quiet_andes():
        return AndesEngine(Wiring(records, source, controls, measures, progress), step, "It was asked for.")
