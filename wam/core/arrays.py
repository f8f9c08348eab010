"""Array types, read-only views, and the runs of true values in a mask."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Flags = NDArray[np.uint8]
Complexes = NDArray[np.complex128]
Numbers = NDArray[Any]
"""Real or complex."""

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """A view of the array that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def true_runs(marked: Bools) -> Ints:
    """The start and stop of each run of true values, a row each."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
