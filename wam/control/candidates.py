"""The loops that tuning may set: present stabilisers, new ones, and wide-area loops."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from wam.control.compensator import Limits
from wam.control.loops import Loop, PlantModes
from wam.control.objective import Criterion
from wam.core.plant import WASHOUT, Compensator, Plant

MOST_GAIN, MOST_PEAK_GAIN = 50.0, 200.0
"""In pu of Vref for each pu of speed. IEEE 421.5's sample of a speed stabiliser peaks at 182."""
_SWING_HZ, _TORSIONAL_HZ = 0.3, 8.0
"""Where a stabiliser's signal is compared with the speed, for the limits on its gain and on its peak gain."""
_SITES_IN_SIGNAL = (1, 2)
"""PMUs on each side of a mode. With two, a local swing between them cancels."""


@dataclass(frozen=True)
class GainLimits:
    """The user's limits. None stands for the usual limit, or a stabiliser's present value if that is higher.

    A limit on the gain alone also sets that on the peak gain in proportion, or the leads would make up for it.
    """

    gain: float | None = None
    peak_gain: float | None = None

    def of_new(self) -> Limits:
        gain = self.gain or MOST_GAIN
        return Limits(gain, self.peak_gain or MOST_PEAK_GAIN * gain / MOST_GAIN)


def present_stabiliser(
    plants: Sequence[Plant], unit: str, present: Compensator, asked: GainLimits, group: str
) -> Loop:
    """A stabiliser that has been opened. A signal larger than the speed, such as power, is allowed less gain."""
    plant = next(each for each in plants if unit in each.inputs)
    rows = [plant.outputs.index(f"{kind}_{unit}") for kind in ("vs", "dw")]
    sizes = []
    for hertz in (_SWING_HZ, _TORSIONAL_HZ):
        signal, speed = np.abs(
            plant.equations.response(2j * np.pi * hertz, [plant.inputs.index(unit)])[rows, 0]
        )
        sizes.append(float(signal / speed) if signal > speed > 0 else 1.0)
    usual = asked.of_new()
    limits = Limits(
        max(usual.gain / sizes[0], 0 if asked.gain else present.gain),
        max(usual.peak_gain / max(sizes), 0 if asked.gain or asked.peak_gain else present.peak_gain),
    )
    return Loop(unit, {f"vs_{unit}": 1.0}, limits, present=present, group=group)


def speed_stabiliser(unit: str, asked: GainLimits, group: str) -> Loop:
    return Loop(unit, {f"dw_{unit}": 1.0}, asked.of_new(), WASHOUT, group=group)


def wide_area_loops(
    modes: Sequence[PlantModes], units: Collection[str], criterion: Criterion, asked: GainLimits, hertz: float
) -> list[Loop]:
    """Loops to each unit from the difference in frequency between the two ends of the weakest mode.

    The plants' outputs are bus frequencies in Hz, and `hertz` is the nominal one.
    """
    scores = [criterion.scores(each.weak)[0] for each in modes]
    worst = int(np.argmin([each.min(initial=1.0) for each in scores]))
    if not len(scores[worst]):
        return []
    shape, names = modes[worst].observed[:, np.argmin(scores[worst])], modes[worst].plant.outputs
    order = np.argsort(-(shape * shape[np.argmax(np.abs(shape))].conjugate()).real)
    everywhere = [names[at] for at in order if all(names[at] in each.plant.outputs for each in modes)]
    usual = asked.of_new()
    limits, loops = Limits(usual.gain / hertz, usual.peak_gain / hertz), []
    for count in (count for count in _SITES_IN_SIGNAL if 2 * count <= len(everywhere)):
        for sign in (1, -1):
            signal = dict.fromkeys(everywhere[:count], sign / count) | dict.fromkeys(
                everywhere[-count:], -sign / count
            )
            loops += [Loop(unit, signal, limits, WASHOUT) for unit in units]
    return loops
