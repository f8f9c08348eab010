"""Starts many runs of one case, each without loading its program or solving its starting point again."""

from collections.abc import Collection, Sequence

from wam.core.progress import silent
from wam.grid.andes_adapter.system import quiet_andes
from wam.grid.case import Case
from wam.grid.simulation.engines.compiled import find_program
from wam.grid.simulation.engines.compiled.engine import CompiledEngine
from wam.grid.simulation.engines.compiled.terminals import connect
from wam.grid.simulation.engines.compiled.trapezoid import TOLERANCE
from wam.grid.simulation.engines.interface import Control, Measure
from wam.grid.simulation.engines.wiring import Wiring

_RMS_TOLERANCE = TOLERANCE / 4
"""Newton's method bounds the root of the sum of all the unknowns' squared errors, which is ever stricter as a case
grows. These runs bound their mean square instead, though never looser than tenfold."""


class Restarts:
    """Engines for runs that share their measures, and whose controls are of these kinds.

    Construction raises `UnsupportedError` if the compiled engine cannot run the case.
    """

    def __init__(self, case: Case, kinds: Collection[str], measures: Sequence[Measure], step: float) -> None:
        def wire(everywhere: Collection[str]) -> Wiring:
            return Wiring(case.records, case.name, (), measures, silent, everywhere)

        with quiet_andes():
            self._program, self._directory, self._measured = find_program(case, (), measures, wire, kinds)
        self._tolerance = min(
            max(_RMS_TOLERANCE * len(self._program.initial) ** 0.5, TOLERANCE), 10 * TOLERANCE
        )
        self._at_rest = CompiledEngine(self._program, self._measured, step, "It supports this case.")

    def engine(self, controls: Sequence[Control], step: float) -> CompiledEngine | None:
        """An engine at rest, or None if the program has no place for one of the controls."""
        if (links := connect(self._program, self._directory, controls, ())) is None:
            return None
        read = self._measured
        terminals = links._replace(readings=read.readings, scales=read.scales, offsets=read.offsets)
        return self._at_rest.branch(terminals, step, self._tolerance)
