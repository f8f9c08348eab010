"""The compiled engine. It runs the equations that ANDES generates, so no model is written a second time.

`tracing` records a case's equations, `reduction` solves what it can of them in advance, `assembly` and
`machine_code` compile the rest into a `program`, and `engine` integrates that with the `kernel`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile

import numpy as np

from wam.errors import WamError
from wam.files import whole_file
from wam.grid.cache import cache_entry
from wam.grid.engines.compiled.machine_code import processor
from wam.grid.engines.compiled.program import Program, build_program
from wam.grid.engines.compiled.reduction import reduce_equations
from wam.grid.engines.compiled.tracing import trace
from wam.grid.engines.wiring import Wiring


def cached_program(key: Any, wire: Callable[[], Wiring]) -> Program:
    """The program that was compiled for this key, or else a new one."""
    entry = cache_entry("programs", ".npz", key, processor())
    with suppress(OSError, ValueError, EOFError, BadZipFile), entry.open("rb") as file:
        return Program(**np.load(file))
    equations = trace(wire())
    reduce_equations(equations)
    program = build_program(equations)
    with suppress(WamError), whole_file(entry) as scratch:  # A full disk need not stop the run.
        np.savez(scratch, **program._asdict())
    return program
