"""Simulates a case that is given by its name, as a file or already loaded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from wam import grid
from wam.core.errors import SettingError, suggestion
from wam.core.files import PathLike
from wam.core.progress import Progress, silent
from wam.grid import (
    Controller,
    Fault,
    ForcedOscillation,
    LineFault,
    LoadStep,
    Reclosing,
    SignalLoss,
    Trip,
    VrefStep,
)
from wam.grid.overrides import GivenOverrides
from wam.grid.records import Idx
from wam.recording import Recording

if TYPE_CHECKING:
    import pandas as pd


def simulate(
    case: grid.Case | PathLike,
    *,
    dyr: PathLike | None = None,
    transfer: float | None = None,
    areas: tuple[Idx, Idx] | None = None,
    load_model: str | None = None,
    outages: Sequence[str] | None = None,
    overrides: GivenOverrides = None,
    net_user_models: bool = False,
    duration: float | None = None,
    rate: float | None = None,
    record: Sequence[str] = ("speed",),
    signal: str | None = None,
    amplitude: float | None = None,
    bit: float | None = None,
    band: Sequence[float] | None = None,
    probed: Sequence[str] = (),
    probe: PathLike | pd.DataFrame | Recording | None = None,
    trips: Sequence[Trip | str] = (),
    reclosings: Sequence[Reclosing | str] = (),
    faults: Sequence[Fault | str] = (),
    line_faults: Sequence[LineFault | str] = (),
    fault_reactance: float = 1e-4,
    fault_resistance: float = 0.0,
    load_steps: Sequence[LoadStep | str] = (),
    vref_steps: Sequence[VrefStep | str] = (),
    forced: Sequence[ForcedOscillation | str] = (),
    ambient: float = 0.0,
    ambient_time: float = 1.0,
    noise: float = 0.0,
    pmu_noise: float = 0.0,
    pmu_bias: float = 0.0,
    delay: float | None = None,
    frame_rate: float | None = None,
    lost_frames: float = 0.0,
    signal_losses: Sequence[SignalLoss | str] = (),
    controller: Controller | None = None,
    step: float = 0.01,
    engine: str | None = None,
    allow: Sequence[str] = (),
    seed: int = 0,
    progress: Progress = silent,
) -> Recording:
    """Simulate a case under probing signals, timed events and load noise, and record its response.

    Parameters
    ----------
    case
        `"kundur"`, the path of a case file, or a case from `load_case`.
    dyr, transfer, areas, load_model, outages, overrides, net_user_models
        As in `load_case`. A case that is already loaded takes none of them.
    duration
        The length of the record in seconds. By default 120, or the length of `probe`.
    rate
        Samples a second. By default 10, or the rate of `probe`.
    record
        The quantities to record: `speed`, `angle`, `field` and `mechanical` (power) of machines, `power` and
        `reactive` of machines and converters, `voltage`, `phase` and `frequency` of buses, and `flow` and
        `current` of lines. Each is for all devices, or for some, as in `"voltage:7,9"`. `controller`
        records the change that wide-area controllers make in each Vref.
    signal
        The probing signal that is added to each exciter's Vref: `"prbs"` (the default), `"multisine"` or
        `"chirp"`.
    amplitude
        The signal's peak in pu, by default 0.05. Zero turns probing off.
    bit
        The seconds for which each PRBS bit is held, by default 0.2.
    band
        The lowest and highest frequency of a multisine or chirp, by default 0.1 and 2 Hz.
    probed
        The machines to probe. By default, all that have an exciter.
    probe
        A file, DataFrame or recording whose `dvref_*` channels take the place of the signal.
    trips
        Lines and units to switch off, as in `"7-8:1@10"`, `"G2@5"` or `Trip("G2", 5)`.
    reclosings
        Tripped lines to switch back in, as in `"7-8:1@10.5"`.
    faults
        Three-phase faults, each with its bus, time and duration, as in `"8@1+0.1"` or `Fault(8, 1, 0.1)`.
    line_faults
        Three-phase faults at a fraction of a line's length from the bus named first, as in
        `"7-8:1/0.3@1+0.1"`. To clear one by opening the line, add a trip.
    fault_reactance, fault_resistance
        The impedance of each fault, in pu on the system base.
    load_steps
        Changes of load, as in `"7@10+50MW"`, `"9@10-2%"` or `LoadStep(9, 10, -2, "%")`.
    vref_steps
        Changes in pu of an exciter's voltage reference, as in `"G1@1+0.02"`.
    forced
        Forced oscillations in a governor, an exciter, a load or a converter, as in
        `"governor:G1@10,0.7Hz,20MW"`, `"load:7@10,0.6Hz,2%,square,40s"` or
        `ForcedOscillation("exciter", "G1", 10, 0.7, 0.02)`. The size is from zero to the peak.
    ambient
        The standard deviation of each load's random drift, as a share of the load: 0.01 is 1%.
    ambient_time
        The drift's correlation time in seconds.
    noise
        The standard deviation of the measurement noise, as a share of each channel's own.
    pmu_noise
        The RMS total vector error of white noise on each voltage and current phasor: 0.0005 is 0.05%.
    pmu_bias
        The largest total vector error of each voltage and current transformer, which is random and fixed.
    delay
        The seconds from a PMU frame's time stamp to its effect on Vref, for every wide-area controller. By
        default, the one that the case was loaded with or else the middle of each loop's designed range, and
        0.1 for `controller`.
    frame_rate
        The frames a second that the controllers get. By default each loop's own, and 30 for `controller`.
    lost_frames
        The share of those frames that are lost, at random: 0.05 is 5%.
    signal_losses
        Stretches in which every frame is lost, as in `"5+3"`, or `"5"` for the rest of the run.
    controller
        A `wam.grid.Controller` of your own, which runs beside any loops of the case.
    step
        The longest integration step in seconds. It is shortened so that a whole number fills a sample.
    engine
        `"compiled"` or `"andes"`. By default, the compiled engine wherever it supports the case.
    allow
        Problems that are not to stop the run: `"unstable"`, `"dropped-models"`, `"failed-initialisation"`
        or `"loss-of-synchronism"`.
    seed
        The seed of the probing, the noise and the lost frames. The same seed gives the same record.
    progress
        Called with a label, the work done and the total work.

    Returns
    -------
    Recording
        The probing signals and the recorded channels. Its `origin` holds the settings of the run.

    Raises
    ------
    CaseError
        If the case cannot be trusted.
    SimulationError
        If a machine loses synchronism, the voltage collapses or the equations have no solution.

    Examples
    --------
    >>> import wam
    >>> ringdown = wam.simulate("kundur", duration=5, amplitude=0, faults=["8@1+0.1"])
    >>> ringdown.outputs
    ('dw_G1', 'dw_G2', 'dw_G3', 'dw_G4')
    """
    arguments = dict(locals())
    experiment = make_experiment(**{name: arguments.get(name) for name in grid.Experiment.setting_types()})
    loading: dict[str, Any] = {"dyr": dyr, "transfer": transfer, "areas": areas, "load_model": load_model}
    loading |= {"outages": outages or None, "overrides": overrides or None}
    loading |= {"net_user_models": net_user_models} if net_user_models else {}
    if not isinstance(case, grid.Case):
        case = grid.load_case(case, **loading, progress=progress)
    elif late := [name for name, value in loading.items() if value is not None]:
        raise SettingError(late[0], "a loaded case has its operating point already. Pass it to load_case.")
    return grid.simulate(case, experiment, progress, controller)


def make_experiment(
    probe: PathLike | pd.DataFrame | Recording | None = None, **settings: Any
) -> grid.Experiment:
    """Make an experiment from the settings of `simulate`, in which None stands for the default.

    A probe file sets the rate, and also the duration unless one is given.
    """
    known = grid.Experiment.setting_types()
    if unknown := [name for name in settings if name not in known]:
        raise SettingError(unknown[0], f"there is no such setting. {suggestion(unknown[0], known)}")
    given = {name: value for name, value in settings.items() if value is not None}
    if probe is None:
        experiment = grid.Experiment.from_settings(**given)
        if (idle := "band" if experiment.signal == "prbs" else "bit") in given:
            raise SettingError(
                idle, f"the {experiment.signal} signal has none. Leave it out, or choose another."
            )
        return experiment
    if idle := next((name for name in ("signal", "amplitude", "bit", "band") if name in given), ""):
        raise SettingError(idle, "a probe file is used as it is. Leave one of the two out.")
    from wam.pmu import read_recording

    file = read_recording(probe, rate=given.pop("rate", None), repair=False)
    given.setdefault("duration", len(file) / file.rate_hz)
    return grid.Experiment.from_settings(probe=file, rate=file.rate_hz, **given)
