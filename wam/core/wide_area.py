"""A wide-area damping controller as plain data, which `wam.control` designs and `wam.grid` runs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WideAreaLoop:
    """A loop from remote PMU channels to one exciter's voltage reference.

    The change in Vref is gain × sTw / (1 + sTw) × each (1 + sT1) / (1 + sT2) × the delayed signal, within the limit.

    Attributes
    ----------
    unit : str
        The machine whose exciter it drives.
    signal : dict
        The weight of each channel in the signal, as in `{"f_1": 1, "f_3": -1}`. Channels have the names and the
        units that `simulate` gives them.
    gain : float
        In pu of Vref for each unit of the signal.
    washout : float
        Tw, in seconds.
    lead_lags : tuple
        T1 and T2 of each stage, in seconds.
    limit : float
        The largest change in Vref, in pu.
    delays : tuple
        The shortest and the longest delay that it was designed for, in seconds from a frame's time stamp to its use.
    rate : float
        Frames a second. Each frame's output is held until the next, which adds half a frame to the delay.
    """

    unit: str
    signal: dict[str, float]
    gain: float
    washout: float
    lead_lags: tuple[tuple[float, float], ...]
    limit: float
    delays: tuple[float, float]
    rate: float
