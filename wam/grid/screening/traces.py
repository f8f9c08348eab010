"""The few curves of a run that a figure shows."""

from typing import NamedTuple

import numpy as np

from wam.grid.inventory import label
from wam.grid.screening.contingency import Contingency
from wam.grid.screening.screener import Screener

_MOST_MACHINES, _MOST_BUSES = 5, 3

Curves = dict[str, list[float]]


class Traces(NamedTuple):
    """Curves against the seconds since the fault began, as plain values."""

    times: list[float]
    angles: Curves
    """In degrees from the centre of inertia, and from rest, of the machines that swing furthest."""
    voltages: Curves
    """In pu, of the buses that are lowest after clearing."""
    frequency: list[float]
    """In Hz, of the centre of inertia. It is empty if there is no machine."""


def trace(screener: Screener, contingency: Contingency) -> Traces:
    response, tripped = screener.response(contingency)
    reader, case = screener.reader, screener.case
    angles = np.degrees(reader.about_centres(response.angles - response.angles[0], tripped)[1])
    furthest = [at for at in np.argsort(-abs(angles).max(axis=0)) if at not in tripped][:_MOST_MACHINES]
    after = response.voltages[min(response.cleared, len(response.times) - 1) :]
    lowest = np.argsort((after - response.voltages[0]).min(axis=0), kind="stable")[:_MOST_BUSES]
    centres = reader.about_centres(response.speeds, tripped)[0]
    return Traces(
        response.times.round(4).tolist(),
        {case.machines[at]: angles[:, at].round(2).tolist() for at in furthest},
        {label(case.buses[at]): response.voltages[:, at].round(4).tolist() for at in lowest},
        (reader.hertz * (1 + centres.min(axis=1))).round(5).tolist() if centres.size else [],
    )
