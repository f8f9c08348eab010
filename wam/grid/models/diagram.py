"""The base of every dynamic model: its parameters, variables and links, declared on an ANDES model.

A model states its diagram once, from its inputs to its output. Each variable gets an initial value as it is
declared, so the same statement also starts the model at rest. Everything is on the unit's own base.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, ClassVar

from wam.grid.models.signals import Signal, Value

if TYPE_CHECKING:
    from wam.grid.psse.dyr import Links
    from wam.grid.records import Row

MODELS: dict[str, type[Diagram]] = {}
"""Every model by its name in a dyr file. A subclass of `Diagram` that states a `layout` is added on definition."""
ABOVE, BELOW = "_starts_above", "_starts_below"
"""The endings of the constants that say by how much a block starts beyond its limits."""
_MARGIN = 1e-9
"""A widened limit lies this far past the starting value, so that rounding does not put the block on it."""


@dataclass(frozen=True)
class Role:
    """A part of a generating unit. A unit has at most one of each."""

    name: str
    group: str
    """The ANDES group of its models."""
    link: str
    """The parameter by which other parts of the unit refer to it."""
    parent: Role | None = None
    """The part that it acts on, and is tripped with. None for a part that connects to the bus."""
    states: tuple[str, ...] = ()
    """Those of the signals that it offers to other parts which are states."""
    may_idle: bool = False
    """Whether PSS/E runs it to no effect on a unit that lacks its parent, so that leaving it out loses nothing."""

    @property
    def depth(self) -> int:
        """How many parts lie between it and the bus. Parts start in this order."""
        return 0 if self.parent is None else 1 + self.parent.depth


class Diagram:
    """A dynamic model. A parameter of the layout is an attribute, such as `self.KA`."""

    role: ClassVar[Role]
    layout: ClassVar[str]
    """The values of a dyr record in order, each as NAME=typical value.

    A name that starts with @ is a bus, where 0 means the unit's own. One that starts with # is text.
    """
    unused: ClassVar[str] = ""
    """The names in the layout that have no effect in PSS/E either."""
    positive: ClassVar[str] = ""
    """The names in the layout whose values must be above 0, or sums of them such as `KP+KI`."""
    ordered: ClassVar[str] = ""
    """Pairs of values that must be in order, such as `VMIN<=VMAX` or `0<=HLIM`."""
    choices: ClassVar[str] = ""
    """The whole values that each flag or code may have, such as `FLAG=0..1`."""
    extra: ClassVar[str] = "Sn"
    """Further parameters, which the raw file or `complete` gives. `Sn` is the unit's base in MVA."""
    checked_against_psse: ClassVar[bool] = False
    """Whether a test compares it with a result of PSS/E's, and not only with its diagram."""

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "layout") and not cls.__name__.startswith("_"):
            MODELS[cls.__name__.upper()] = cls

    def __init__(self, andes_model: Any) -> None:
        self.andes = andes_model
        andes_model.input_constants = {}  # For each `input`, the constant that holds its starting value.
        self._externals: dict[str, Signal] = {}
        self._unnamed = 0

    def diagram(self) -> None:
        """State the model's blocks and connect its output."""
        raise NotImplementedError

    @classmethod
    def typical(cls) -> dict[str, str]:
        """The layout's names in order, each with its typical value."""
        return dict(field.partition("=")[::2] for field in cls.layout.split())

    @classmethod
    def complete(cls, row: Row, links: Links) -> None:
        """Add to a record's values what it takes from the case, and refuse values that make no sense."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Signal: ...

    def parameter(self, name: str) -> Signal:
        """A parameter, or one of ANDES's: `ue` (1 while in service), `sys_mva` and `sys_f`."""
        return Signal(self, name, name)

    def signal_of(self, value: Value) -> Signal:
        return value if isinstance(value, Signal) else self.parameter(repr(value))

    def constant(self, value: Value, name: str = "") -> Signal:
        """The starting value of an expression, worked out once."""
        from andes.core.service import ConstService

        return self.parameter(self._declare(name, ConstService(v_str=self.signal_of(value).rest)))

    def unknown(self, name: str, start: Value) -> Signal:
        """An algebraic variable whose equation comes later, from `define`. This closes a feedback loop."""
        from andes.core.var import Algeb

        return self._variable(Algeb, name, start)

    def define(self, unknown: Signal, value: Value) -> None:
        getattr(self.andes, unknown.text).e_str = (value - unknown).text

    def signal(self, name: str, value: Value) -> Signal:
        """Name an expression, so that it is computed once and other parts can read it."""
        named = self.unknown(name, value)
        self.define(named, value)
        return named

    def input(self, name: str, start: Value) -> Signal:
        """A signal that keeps its starting value, unless another part drives it."""
        held = self.constant(start)
        self.andes.input_constants[name] = held.text
        return self.signal(name, held)

    def state(self, name: str, start: Value) -> Signal:
        """A state whose equation comes later, from `integrate`."""
        from andes.core.var import State

        return self._variable(State, name, start)

    def integrate(
        self,
        state: Signal,
        rate: Value,
        time: Value = 1.0,
        lower: Value | None = None,
        upper: Value | None = None,
    ) -> None:
        """time × d(state)/dt = rate, with limits that do not wind up. A time of 0 makes the rate zero."""
        from andes.core.discrete import AntiWindup

        variable = getattr(self.andes, state.text)
        variable.e_str = self.signal_of(rate).text
        variable.t_const = self._stored(time)
        if lower is not None or upper is not None:
            low, high = (self._stored(limit) for limit in self.widened(state.text, state, lower, upper))
            self._declare(
                f"{state.text}_limits", AntiWindup(variable, low, high, allow_adjust=False, no_warn=True)
            )

    def widened(
        self, name: str, value: Signal, lower: Value | None, upper: Value | None
    ) -> tuple[Value, Value]:
        """Limits that admit the starting value. PSS/E also runs a case that starts beyond one, with a warning."""
        low: Value = -1e9
        high: Value = 1e9
        if lower is not None:
            low = lower - self.constant(self.maximum((lower - value).start + _MARGIN, 0), name + BELOW)
        if upper is not None:
            high = upper + self.constant(self.maximum((value - upper).start + _MARGIN, 0), name + ABOVE)
        return low, high

    def where(self, condition: Signal, chosen: Value, otherwise: Value) -> Signal:
        """`chosen` where the condition holds, or where a flag is not zero."""
        test = condition if condition.is_condition else abs(condition) > 0
        choice = test.put("Piecewise(({1}, {0}), ({2}, True))", chosen, otherwise)
        # SymPy is slow, and often wrong, on a choice within the condition of another.
        return self.constant(choice) if choice.is_constant else self.signal("", choice)

    def minimum(self, first: Value, *others: Value) -> Signal:
        """A low-value gate."""
        return reduce(lambda a, b: self.where(a > b, b, a), others, self.signal_of(first))

    def maximum(self, first: Value, *others: Value) -> Signal:
        """A high-value gate."""
        return reduce(lambda a, b: self.where(a < b, b, a), others, self.signal_of(first))

    def read(self, role: Role, name: str) -> Signal:
        """A signal of another part of the same unit."""
        return self.external(role.group, role.link, name, is_state=name in role.states)

    def drive(self, role: Role, name: str, value: Signal) -> None:
        """Set an `input` of another part, which goes back to its starting value if this part is tripped."""
        target = self.read(role, name)
        self.add_to(target, self.parameter("ue") * (value - target.start))

    def bus_voltage(self, bus: str = "bus") -> Signal:
        """In pu. `bus` may be a name that the layout marks with @."""
        return self.external("Bus", bus, "v")

    def bus_angle(self, bus: str = "bus") -> Signal:
        return self.external("Bus", bus, "a")

    def external(self, owner: str, link: str, name: str, is_state: bool = False) -> Signal:
        """A variable of the device, in the ANDES model or group `owner`, whose idx the row has under `link`."""
        from andes.core.var import ExtAlgeb, ExtState

        if (local := f"{link}_{name}") not in self._externals:
            start = self.external_start(owner, link, name)
            kind = ExtState if is_state else ExtAlgeb
            self._declare(local, kind(model=owner, src=name, indexer=getattr(self.andes, link)))
            self._externals[local] = Signal(self, local, start.text)
        return self._externals[local]

    def external_start(self, owner: str, link: str, name: str, optional: bool = False) -> Signal:
        """A parameter or the starting value of a variable, of a device as for `external`.

        If the link is `optional`, this is 0 for a row that lacks it. ANDES then needs a group as the `owner`.
        """
        from andes.core.param import IdxParam
        from andes.core.service import ExtService

        if not hasattr(self.andes, link):
            self._declare(link, IdxParam(model=owner, mandatory=not optional))
        if not hasattr(self.andes, local := f"{link}_{name}_0"):
            indexer = getattr(self.andes, link)
            self._declare(local, ExtService(model=owner, src=name, indexer=indexer, allow_none=optional))
        return self.parameter(local)

    def add_to(self, external: Signal, term: Signal) -> None:
        """Add a term to the equation of another device's algebraic variable."""
        getattr(self.andes, external.text).e_str = term.text

    def andes_parameters(self) -> Mapping[str, Any]:
        """Parameters that the role's ANDES group expects, beyond those of the layout."""
        return {}

    def _variable(self, kind: Any, name: str, start: Value) -> Signal:
        name = name or self._new_name()
        initial = self.constant(start, f"{name}_0")
        return Signal(self, self._declare(name, kind(v_str=initial.text)), initial.text)

    def _stored(self, value: Value) -> Any:
        """The ANDES object that holds an expression's values."""
        value = self.signal_of(value)
        return getattr(
            self.andes, (self.constant(value) if value.is_constant else self.signal("", value)).text
        )

    def _new_name(self) -> str:
        self._unnamed += 1
        return f"aux{self._unnamed}"

    def _declare(self, name: str, part: Any) -> str:
        name = name or self._new_name()
        if hasattr(self.andes, name):
            raise ValueError(
                f"{type(self).__name__} uses the name '{name}' twice, or ANDES uses it. Choose another."
            )
        setattr(self.andes, name, part)
        return name
