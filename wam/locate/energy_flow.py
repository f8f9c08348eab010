"""The dissipating energy flow of Chen, Min and Hu (2013), which needs no model.

A source gives the oscillation energy, and the rest of the grid dissipates it. Losses, and loads that vary with
voltage, also seem to give or take some, so it shows a side and not a device.
"""

from collections.abc import Sequence

import numpy as np

from wam.locate.measuring import amplitudes
from wam.locate.phasors import Phasor
from wam.locate.results import EnergyFlow
from wam.locate.traces import Traces


def energy_flows(
    traces: Traces, phasors: Sequence[Phasor], rows: slice, hertz: float
) -> tuple[EnergyFlow, ...]:
    """The mean of ΔP d(Δθ)/dt + ΔQ d(Δ ln V)/dt at each current that has its voltage, the largest first."""
    columns = {phasor.columns: at for at, phasor in enumerate(phasors)}
    pairs = [
        (at, columns[p.voltage.columns])
        for at, p in enumerate(phasors)
        if p.voltage and p.voltage.columns in columns
    ]
    if not pairs:
        return ()
    currents, voltages = (traces.values[rows][:, list(side)] for side in zip(*pairs, strict=True))
    powers, logs = voltages * currents.conj(), np.log(voltages / voltages.mean(axis=0) + 1e-12)
    p, q, angle, size = (
        amplitudes(series, np.array([hertz]), traces.rate)[:, 0]
        for series in (powers.real, powers.imag, logs.imag + traces.common_angle[rows, None], logs.real)
    )
    flows = (p * np.conj(1j * angle) + q * np.conj(1j * size)).real
    coherences = np.abs(flows) / (np.abs(p * angle) + np.abs(q * size) + 1e-30)
    flows /= np.abs(flows).max() or 1
    order = np.argsort(-np.abs(flows))
    return tuple(
        EnergyFlow(phasors[pairs[at][0]].name, float(flows[at]), float(coherences[at])) for at in order
    )
