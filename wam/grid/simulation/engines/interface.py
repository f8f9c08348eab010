"""The interface of an engine: the controls that it takes and the measures that it returns."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from wam.core.arrays import Floats, Ints

EngineName = Literal["compiled", "andes"]
ENGINES: tuple[EngineName, ...] = ("compiled", "andes")

INSTANT = 1e-7
"""A step so short that only the algebraic variables move. Without one, an input acts half a step late."""
MOST_HALVINGS = 6
"""How many times a step is halved when its equations cannot be solved."""
LEAST_VOLTAGE_KEPT = 0.2
"""A step that leaves a bus less than this share of its voltage has strayed to the false root at v = 0."""
LEAST_STEPS_IN_PERIOD = 10
"""With ten steps in a period, the trapezoid rule lowers the frequency of a swing by 3%."""

Device = int | float | str
"""An ANDES idx."""


class Forcing(NamedTuple):
    """Makes a control one that adds to the device's other controls, and may make it a sine.

    With `hertz` above zero, the engine multiplies the control by sin(2π hertz (t − start)) at every step.
    """

    number: int
    """Tells apart the forcings of one device."""
    hertz: float
    start: float


@dataclass(frozen=True)
class Control:
    """An input of the grid model that an experiment changes. It is zero at the operating point.

    - vref: the change in an exciter's voltage reference, in pu.
    - pm: the change in a machine's mechanical power, in MW.
    - p_added, q_added: MW or Mvar, at the starting voltage, that are added to the output of a generator's converters.
    - line, unit: 1 trips a line, or a generator with all its dynamic models.
    - load: the fractional change in a load.
    - fault: a fault at a bus, whose admittance is this many times 1 / `impedance`.
    - line_fault: 1 applies a fault of `impedance` at `fraction` of a line's length from its first bus.
    """

    kind: Literal["vref", "pm", "p_added", "q_added", "line", "unit", "load", "fault", "line_fault"]
    device: Device
    impedance: complex = 1j
    """In pu on the system base."""
    fraction: float = 0.0
    forcing: Forcing | None = None


@dataclass(frozen=True)
class Measure:
    """A quantity that an engine returns.

    - A machine has speed (deviation, pu), angle (rad), field (pu), power and mechanical (MW), and reactive (Mvar).
    - A converter has the MW and Mvar that it gives. Its device is the generator that it replaces.
      What the controls `p_added` and `q_added` give beside that is in `p_forced` and `q_forced`.
    - A bus has voltage (pu), phase (rad) and frequency (deviation, pu).
    - A line has the MW and Mvar that enter it at each end.
    - An exciter has `wide_area`, the controllers' change in its Vref (pu). Only a closed loop returns that.
    """

    kind: Literal[
        "speed",
        "angle",
        "field",
        "power",
        "mechanical",
        "reactive",
        "p_converter",
        "q_converter",
        "p_forced",
        "q_forced",
        "voltage",
        "phase",
        "frequency",
        "p_from",
        "q_from",
        "p_to",
        "q_to",
        "wide_area",
    ]
    device: Device
    number: int = 0
    """Which of the converters, where several share one generator of the power flow."""


class Engine(Protocol):
    """Integrates a case by the trapezoid rule, from its operating point onwards."""

    name: EngineName
    reason: str
    """A sentence that says why this engine was chosen."""

    def advance(self, spans: Floats, controls: Floats) -> Floats:
        """For each row, set the controls and integrate for that many seconds, which may be none.

        Returns the measures at the end of each span. Rows are missing from where there is no solution.
        """


def steps_in(spans: Floats, step: float) -> Ints:
    """The fewest equal steps, none longer than `step`, that make up each span."""
    return np.ceil(spans / step - 1e-6).astype(np.int64)
