"""numba, as wam uses it: cached on disk, free of the GIL, and visible to the type checker."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[_Function], _Function]:
    """`numba.njit` with the project's defaults."""
    settings = {"cache": True, "nogil": True, "error_model": "numpy"} | options
    return cast("Callable[[_Function], _Function]", numba.njit(**settings))
