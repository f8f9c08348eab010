"""numba, as wam uses it: cached on disk, free of the GIL, and visible to the type checker."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from wam.resources import cache_folder, source_digest

_Function = TypeVar("_Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[_Function], _Function]:
    """`numba.njit` with the project's defaults."""
    settings = {"cache": True, "nogil": True, "error_model": "numpy"} | options

    def decorate(function: _Function) -> _Function:
        # numba picks the folder now. Its own choice fails where both the install and the home are read-only.
        # It also notices a change only in a function's own file, and not in those that the function calls.
        theirs, part = numba.config.CACHE_DIR, function.__module__.split(".")[1]
        numba.config.CACHE_DIR = str(Path(theirs or cache_folder(), "numba", f"{part}-{source_digest(part)}"))
        try:
            return cast("_Function", numba.njit(**settings)(function))
        finally:
            numba.config.CACHE_DIR = theirs

    return decorate


def default_threads() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)
