"""Chooses the integrator: wam's compiled engine, or ANDES's own, which is the reference and the fallback."""

from collections.abc import Collection, Sequence

from wam.core.errors import SettingError
from wam.core.progress import Progress, silent
from wam.grid.andes_adapter.system import quiet_andes
from wam.grid.case import Case
from wam.grid.simulation.engines.andes_engine import AndesEngine
from wam.grid.simulation.engines.interface import (
    ENGINES,
    LEAST_STEPS_IN_PERIOD,
    Control,
    Engine,
    EngineName,
    Forcing,
    Measure,
)
from wam.grid.simulation.engines.wiring import Wiring

__all__ = [
    "ENGINES",
    "LEAST_STEPS_IN_PERIOD",
    "Control",
    "Engine",
    "EngineName",
    "Forcing",
    "Measure",
    "start_engine",
]


def start_engine(
    case: Case,
    controls: Sequence[Control],
    measures: Sequence[Measure],
    step: float,
    choice: EngineName | None = None,
    progress: Progress = silent,
) -> Engine:
    """Start the engine asked for, or else the compiled one if it supports the case."""

    def wire(everywhere: Collection[str] = ()) -> Wiring:
        return Wiring(case.records, case.name, controls, measures, progress, everywhere)

    with quiet_andes():
        if choice == "andes":
            return AndesEngine(wire(), step, "It was asked for.")
        from wam.grid.simulation.engines.compiled import cached_program
        from wam.grid.simulation.engines.compiled.engine import CompiledEngine
        from wam.grid.simulation.engines.compiled.equations import UnsupportedError

        try:
            program, terminals = cached_program(case, controls, measures, wire)
        except UnsupportedError as lack:
            if choice:
                raise SettingError(
                    "engine", f"the compiled engine lacks {lack}. Use andes for {case.name}."
                ) from lack
            return AndesEngine(wire(), step, f"The compiled engine lacks {lack}.")
    reason = "It was asked for." if choice else "It supports this case."
    return CompiledEngine(program, terminals, step, reason)
