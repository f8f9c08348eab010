"""Which values of each stabiliser model are its gain, its lead-lags and its output limits."""

from dataclasses import dataclass, replace

from wam.core.plant import WASHOUT, Compensator
from wam.grid.andes_adapter.library import PREFIX
from wam.grid.andes_adapter.system import empty_system
from wam.grid.case import Case
from wam.grid.records import Idx, Row

_WIDEST_OUTPUT = 0.2
"""In pu. Kundur gives 0.1 to 0.2 for the upper limit. A wider one lets a stabiliser overrule the regulator."""


@dataclass(frozen=True)
class _Fields:
    gains: tuple[str, ...]
    lead_lags: tuple[tuple[str, str], ...]
    limits: tuple[str, ...]
    """The upper and the lower, or one that serves as both."""
    washout: tuple[str, ...] = ()
    """The washout's numerator and time, where PSS/E lets them be no washout at all."""
    as_ratios: bool = False
    """Whether each lead is given as a multiple of its lag."""


_USUAL = (("T1", "T2"), ("T3", "T4"))
_FIELDS = {
    "IEEEST": _Fields(("KS",), _USUAL, ("LSMAX", "LSMIN"), ("T5", "T6")),
    "ST2CUT": _Fields(("K1", "K2"), (("T5", "T6"), ("T7", "T8")), ("LSMAX", "LSMIN"), ("T3", "T4")),
    "STAB1": _Fields(("K_T",), (("T1_T3", "T3"), ("T2_T4", "T4")), ("HLIM",), as_ratios=True),
    **dict.fromkeys(("PSS2A", "PSS2B", "PSS2C"), _Fields(("KS1",), _USUAL, ("VSTMAX", "VSTMIN"))),
}
NEW_MODEL = "IEEEST"
NEW_VALUES: Row = dict.fromkeys(("IB", "A1", "A2", "A3", "A4", "A5", "A6", "VCU", "VCL"), 0) | {
    "ICS": 1, "T1": 0, "T2": 0, "T3": 0, "T4": 0, "T5": WASHOUT, "T6": WASHOUT, "KS": 1, "LSMAX": 0.1, "LSMIN": -0.1,
}  # fmt: skip
"""A new stabiliser takes the machine's speed, and has the limits that most plants use."""


@dataclass(frozen=True)
class Stabiliser:
    """A unit's stabiliser, or the place for a new one."""

    unit: str
    table: str
    """Its model's name in the case's records."""
    values: Row
    is_new: bool = False
    group: str = ""
    """The first unit at its bus with the same exciter and stabiliser. A plant sets such units alike."""

    @property
    def model(self) -> str:
        return self.table.removeprefix(PREFIX)

    @property
    def can_be_tuned(self) -> bool:
        return self.model in _FIELDS

    @property
    def compensator(self) -> Compensator:
        """Its gain and lead-lags. Of two gains, the larger stands for both."""
        fields, values = _FIELDS[self.model], self.values
        stages = tuple(
            (values[lead] * (values[lag] if fields.as_ratios else 1), values[lag])
            for lead, lag in fields.lead_lags
        )
        return Compensator(max(abs(values[name]) for name in fields.gains), stages)

    def signed(self, compensator: Compensator) -> Compensator:
        """Settings as its record would hold them, where a negative gain undoes the sign of the signal."""
        gain = max((self.values[name] for name in _FIELDS[self.model].gains), key=abs)
        return replace(compensator, gain=-compensator.gain) if gain < 0 else compensator

    @property
    def output_limits(self) -> tuple[float, float]:
        """The lower and the upper, in pu."""
        limits = [self.values[name] for name in _FIELDS[self.model].limits]
        return -abs(limits[-1]), limits[0]

    def limited_to(self, limit: float) -> Row:
        """The values that hold its output within this, in pu, either way."""
        return dict(zip(_FIELDS[self.model].limits, (limit, -limit), strict=False))

    def differences(self, other: "Stabiliser") -> list[str]:
        """Which of the values that tuning writes are not the other's."""
        if self.is_new != other.is_new:
            return ["status"]
        written = self.changes(self.compensator) if self.can_be_tuned else {}
        return [name for name in written if self.values[name] != other.values[name]]

    def changes(self, compensator: Compensator, boosted: bool = False) -> Row:
        """The values that give it these settings, a washout and a bounded output. Gains keep their signs.

        With `boosted`, its upper limit is the widest, which lets it raise the field further in the first swing.
        """
        fields, values, now = _FIELDS[self.model], self.values, self.compensator.gain
        shares = [values[name] / now if now else float(name == fields.gains[0]) for name in fields.gains]
        new = {name: share * compensator.gain for name, share in zip(fields.gains, shares, strict=True)}
        for (lead, lag), (t1, t2) in zip(fields.lead_lags, compensator.lead_lags, strict=True):
            new |= {lead: t1 / t2 if fields.as_ratios and t2 else t1, lag: t2}
        if not all(values[name] for name in fields.washout):
            new |= dict.fromkeys(fields.washout, WASHOUT)
        (lower, upper), names = self.output_limits, fields.limits
        if upper > _WIDEST_OUTPUT or (boosted and names[1:]):
            new[names[0]] = _WIDEST_OUTPUT
        if lower < -_WIDEST_OUTPUT and names[1:]:
            new[names[1]] = -_WIDEST_OUTPUT
        return {name: float(f"{value:.6g}") for name, value in new.items()}


def find_stabilisers(case: Case) -> dict[str, Stabiliser]:
    """The stabiliser of each unit that has an exciter, or a new one where it has none."""
    families = empty_system(case.records).groups
    models = families["PSS"].models
    present: dict[Idx, tuple[str, Row]] = {}
    for table in models.keys() & case.records.keys():
        defaults = {name: value.default for name, value in models[table].num_params.items()}
        present |= {row["avr"]: (table, defaults | row) for row in case.records[table] if row.get("u", 1)}
    exciters = {
        row["idx"]: (table, row)
        for table in families["Exciter"].models.keys() & case.records.keys()
        for row in case.records[table]
    }
    found, groups = {}, dict[object, str]()
    for unit in case.units:
        if unit.exciter is not None and not unit.infinite:
            table, values = present.get(unit.exciter, (NEW_MODEL, NEW_VALUES))
            kind = unit.bus, _kind(table, values), _kind(*exciters[unit.exciter])
            group = groups.setdefault(kind, unit.name)
            found[unit.name] = Stabiliser(unit.name, table, values, unit.exciter not in present, group)
    return found


def _kind(table: str, row: Row) -> tuple[object, ...]:
    """A device's model and values, without its names, links and rating."""
    return table, *(str(row[name]) for name in sorted(row.keys() - {"idx", "name", "syn", "avr", "Sn"}))
