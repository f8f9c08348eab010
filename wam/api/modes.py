"""Oscillation modes, from a path, a DataFrame, a recording or a trained model."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, SupportsFloat

from wam.core.errors import SettingError, check_type
from wam.core.files import PathLike
from wam.core.late_imports import pd
from wam.core.progress import Progress, silent
from wam.modes import Modes, measure_modes, response_modes
from wam.pmu import read_recording
from wam.recording import Recording

if TYPE_CHECKING:
    from wam.identify import Predictor

_RESPONSE_STEPS = 300


def estimate_modes(
    source: PathLike | pd.DataFrame | Recording | Predictor,
    *,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    rate: float | None = None,
    method: str | None = None,
    window: float | None = None,
    progress: Progress = silent,
) -> Modes:
    """Estimate the frequency, damping and shape of each mode, and find any lasting oscillation.

    The method (probing, ringdown or ambient) and the model order are chosen from the data. The search covers
    0.1 to 3 Hz, and damping under 30%. If probing drove controls to their limits, the modes are those of
    small swings, each with its large-signal damping beside it.

    Parameters
    ----------
    source
        A file's path, a DataFrame, a recording, or a trained model or its `.npz` file. For any other reading
        option (`start`, `end`, `resample`, `time_column` and so on), pass the result of
        `wam.read_recording(...)`.
    inputs
        The channels that hold a probing signal, as in `read_recording`.
    outputs
        The channels to analyse. By default, the outputs of the first kind present among speed, frequency,
        voltage angle, power and voltage. If a `Recording` was read with some of its channels chosen as
        outputs, those are all analysed.
    rate
        Samples a second, for a file with no time column.
    method
        `"probing"`, `"ringdown"` or `"ambient"`. The last two ignore the inputs.
    window
        The length in seconds of the sliding window that tracks the modes. By default a third of the record,
        from 60 to 600 s. 0 turns tracking off.
    progress
        Called with a label, the work done and the total, as the windows are fitted.

    Returns
    -------
    Modes
        The modes with their 95% intervals, the sustained oscillations, and the modes in each window.

    Examples
    --------
    >>> recording = wam.simulate("kundur", amplitude=0, faults=["8@1+0.1"], duration=20)
    >>> result = wam.estimate_modes(recording)
    >>> result.method, round(result.modes[0].frequency_hz, 1)
    ('ringdown', 0.6)
    """
    check_type(SupportsFloat | None, window=window)
    check_type(str | None, method=method)
    is_path = isinstance(source, str | os.PathLike)
    if hasattr(type(source), "pulse_response") or (is_path and Path(str(source)).suffix.lower() == ".npz"):
        given = {"inputs": inputs, "outputs": outputs, "rate": rate, "method": method, "window": window}
        for name, value in given.items():
            if value is not None:
                raise SettingError(name, "applies to a recording, and this is a model. Leave it out.")
        return _model_modes(source)
    recording = read_recording(source, rate=rate, inputs=inputs, outputs=outputs)  # type: ignore[arg-type]
    return measure_modes(
        recording,
        every_output=outputs is not None,
        method=method,
        weak=True,
        window=window,
        progress=progress,
    )


def _model_modes(source: object) -> Modes:
    from wam.identify import Predictor, load_model  # Late, since it loads numba.

    model = source if isinstance(source, Predictor) else load_model(str(source))
    name = "the model" if model is source else str(source)
    if model.method != "refined":
        name = f"the linear baseline of {name}"
    response = model.pulse_response(_RESPONSE_STEPS)
    return response_modes(response, model.signals.outputs, model.signals.rate_hz, name)
