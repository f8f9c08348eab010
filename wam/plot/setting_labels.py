"""The words and the unit for each setting that a sweep can vary."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from wam.grid.simulation.events import EVENT_KINDS

_LABELS = {
    "title": "title",
    "seed": "seed",
    # [grid] and its records
    "case": "case",
    "dyr": "dynamic data file",
    "areas": "sending and receiving areas",
    "load_model": "load model",
    "net_user_models": "netting of user models",
    "format": "file format",
    "transfer": "transfer (MW)",
    "outages": "outages",
    "overrides": "overridden parameters",
    "duration": "duration (s)",
    "rate": "sampling rate (Hz)",
    "signal": "probing signal",
    "amplitude": "probing amplitude (pu)",
    "bit": "PRBS bit length (s)",
    "band": "probing band (Hz)",
    "probed": "probed machines",
    "probe": "probing file",
    "record": "recorded quantities",
    **{kind.setting: kind.setting.replace("_", " ") for kind in EVENT_KINDS},
    "forced": "forced oscillations",
    "fault_reactance": "fault reactance (pu)",
    "fault_resistance": "fault resistance (pu)",
    "ambient": "RMS load drift (%)",
    "ambient_time": "correlation time of the load drift (s)",
    "noise": "measurement noise (%)",
    "pmu_noise": "RMS noise of each phasor (%)",
    "pmu_bias": "largest fixed error of each phasor (%)",
    "delay": "delay of the wide-area loops (s)",
    "frame_rate": "frame rate of the wide-area loops (Hz)",
    "lost_frames": "share of lost frames (%)",
    "step": "integration step (s)",
    "engine": "simulation engine",
    "allow": "allowed problems",
    # [predictor]
    "methods": "prediction methods",
    "hidden": "number of hidden neurons",
    "recurrences": "number of recurrences",
    "particles": "number of particles",
    "iterations": "number of iterations on all weights",
    "output_iterations": "number of iterations on output weights",
    "context": "context layer",
    "bias": "use of bias weights",
    # [budget]
    "table": "table of sites",
    "direction": "direction of the budget",
    "total": "money in the budget",
    "rules": "files of budget rules",
    "discount_rate": "yearly discount rate (%)",
    "columns": "choice of columns",
    "keep_outliers": "acceptance of outliers",
    "figures": "kind of figures",
    "effectiveness": "part of a loss that work removes (%)",
    "life": "life of a project's benefit (years)",
    "horizon": "horizon of risk (years)",
    "tranche": "money over which returns halve",
    "loss_value": "value of a unit of loss",
    "voll": "value of lost load (per MWh)",
    "repair_time": "time to restore load (h)",
    "half_life": "half-life of the history (years)",
    "risk_premium": "premium for risk",
    "k": "risk tolerance K",
    "min_return": "required return per unit of money",
    "upper_k": "upper layer's risk tolerance K",
    "max_sites": "limit on funded sites",
    "min_share": "least share of a funded site (%)",
    "max_share": "greatest share of a funded site (%)",
    "solver": "budget solver",
    "prove": "proof of optimality",
    "time_limit": "solver's time limit (s)",
    "weigh_by_swing": "weighting of sites by swing",
}
_RECORDS = {"training": "training", "testing": "test", "modes": "mode estimation"}


@dataclass(frozen=True)
class SettingLabel:
    """A setting's name in words, and its unit if it has one."""

    words: str
    unit: str = ""

    @property
    def heading(self) -> str:
        """The label of an axis, a legend or a column."""
        return self.words[0].upper() + self.words[1:] + f" ({self.unit})" * bool(self.unit)

    @property
    def scale(self) -> int:
        """A scenario gives fractions, which are shown as percentages."""
        return 100 if self.unit == "%" else 1

    def value(self, value: Any, unit: bool = False) -> str:
        """One of the setting's values as text, with its unit if asked."""
        if isinstance(value, str):  # Only a band has both a unit and several numbers.
            text = value.replace(" ", " to ") if self.unit else value
        else:
            text = format(value * self.scale, "d" if isinstance(value, Integral) else ".8g")
        return f"{text}{' ' * (self.unit != '%')}{self.unit}" if unit and self.unit else text

    def phrase(self, value: str) -> str:
        """The setting with a value that is already text, to follow "with" in a sentence."""
        return f"no {self.words}" if value == "none" else f"the {self.words} set to {value}"


def setting_label(key: str) -> SettingLabel:
    """The label of a key such as `grid.testing.transfer`, or of several that vary together, joined by commas."""
    records: dict[str, list[str]] = {}
    for each in key.split(", "):
        setting, _, parameter = each.partition(".overrides.")
        *sections, name = [*setting.split("."), f"value of {parameter}"] if parameter else setting.split(".")
        records.setdefault(name, []).extend(_RECORDS[part] for part in sections if part in _RECORDS)
    labels = []
    for name, which in records.items():
        words, _, unit = (name if " " in name else _LABELS[name]).removesuffix(")").partition(" (")
        where = f" in the {' and '.join(which)} record{'s' * (len(which) > 1)}" if which else ""
        labels.append((words + where, unit))
    if len({unit for _, unit in labels}) == 1:
        return SettingLabel(" and ".join(words for words, _ in labels), labels[0][1])
    # Settings of different units share one number, which is shown as the scenario gives it.
    named = (words + f" ({unit.replace('%', 'fraction')})" * bool(unit) for words, unit in labels)
    return SettingLabel(" and ".join(named))
