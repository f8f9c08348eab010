"""The state-space model of a case, with the names of its states, inputs and outputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

from wam.core.arrays import Complexes
from wam.core.descriptor import Descriptor
from wam.core.errors import CaseError, SettingError, WamError
from wam.core.late_imports import Figure, pd
from wam.core.results import ShownAsTable
from wam.grid.small_signal.signals import choose

_DRAWN_HZ = np.geomspace(0.1, 3, 240)


@dataclass(frozen=True, repr=False, eq=False)
class LinearModel(ShownAsTable):
    """dx/dt = A x + B u and y = C x + D u, for deviations from an operating point. `Case.linearise` makes one.

    Attributes
    ----------
    case : str
        The case's name.
    A, B, C, D : array
        NumPy arrays, or SciPy sparse arrays if there are more than 2,500 states. Time is in seconds.
    states : tuple of str
        Each state's name, model and device, as in `omega GENROU G1`.
    inputs, outputs : tuple of str
        The names of the columns of B, and of the rows of C.
    units : mapping
        The unit of each input and output, by its name.
    """

    case: str
    A: Any
    B: Any
    C: Any
    D: Any
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    units: Mapping[str, str]
    _descriptor: Descriptor

    def __post_init__(self) -> None:
        for matrix in (self.A, self.B, self.C, self.D):
            if isinstance(matrix, np.ndarray):
                matrix.flags.writeable = False

    def __repr__(self) -> str:
        counts = {"state": len(self.states), "input": len(self.inputs), "output": len(self.outputs)}
        sizes = ", ".join(f"{count} {word}" + "s" * (count != 1) for word, count in counts.items())
        return f"<LinearModel of {self.case}: {sizes}>"

    def frequency_response(self, hertz: Any, inputs: str | Iterable[str] = "*") -> Complexes:
        """C (sI − A)⁻¹ B + D at s = 2πj × hertz. It is solved on the sparse network, so it suits large cases.

        Parameters
        ----------
        hertz : float or array
            The frequencies, all above zero.
        inputs : str or list of str
            The names or patterns of the inputs to take. By default, all of them.

        Returns
        -------
        array
            A complex matrix of outputs by inputs for each frequency.
        """
        hertz = np.asarray(hertz)
        if hertz.dtype.kind not in "iuf" or not ((hertz > 0) & np.isfinite(hertz)).all():
            raise SettingError("hertz", "each frequency must be a number above 0.")
        columns = [self.inputs.index(name) for name in choose("inputs", inputs, self.inputs)]
        with threadpool_limits(1):
            gains = [self._descriptor.response(2j * np.pi * float(each), columns) for each in hertz.flat]
        return np.array(gains, dtype=complex).reshape(*hertz.shape, len(self.outputs), len(columns))

    def to_control(self) -> Any:
        """The same model as a `control.StateSpace`, which is always dense. It needs the extra `control`.

        python-control allows no full stop in a name, so each becomes an underscore.
        """
        if not find_spec("control"):
            raise WamError(
                'to_control needs python-control. In your clone of wam, run: pip install ".[control]"'
            )
        import control

        matrices = (m.toarray() if scipy.sparse.issparse(m) else m for m in (self.A, self.B, self.C, self.D))
        names = {
            kind: [name.replace(".", "_") for name in getattr(self, kind)]
            for kind in ("states", "inputs", "outputs")
        }
        return control.ss(*matrices, **names)

    def to_pandas(self) -> pd.DataFrame:
        """A row for each entry that is not zero, with its `matrix`, its `row` and `column` by name, and its `value`."""
        rows, columns = [*self.states, *self.outputs], [*self.states, *self.inputs]
        blocks = [[scipy.sparse.csr_array(m) for m in pair] for pair in ((self.A, self.B), (self.C, self.D))]
        whole, count = scipy.sparse.block_array(blocks, format="coo"), len(self.states)
        return pd.DataFrame(
            {
                "matrix": pd.Categorical(list("ABCD"))[2 * (whole.row >= count) + (whole.col >= count)],
                "row": pd.Categorical(rows)[whole.row],
                "column": pd.Categorical(columns)[whole.col],
                "value": whole.data,
            }
        )

    def plot(self, input: str | None = None) -> Figure:
        """Draw the Bode plot from one input, by default the first, to the outputs that respond most."""
        from wam.plot.bode import plot_bode

        if not self.inputs or not self.outputs:
            raise CaseError(f"{self.case}: the model needs an input and an output to draw.")
        name = self.inputs[0] if input is None else choose("input", [input], self.inputs)[0]
        gains = self.frequency_response(_DRAWN_HZ, name)[..., 0]
        return plot_bode(_DRAWN_HZ, gains, name, self.outputs, self.units)
