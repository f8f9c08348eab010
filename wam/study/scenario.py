"""Reads a scenario file, and validates all that can be validated without loading its case."""

import copy
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from wam import budget, grid
from wam.api.grid import make_experiment
from wam.core.errors import InputError, SettingError, WamError, suggestion
from wam.core.files import PathLike, existing_file
from wam.core.resources import bundled
from wam.grid.overrides import override_texts
from wam.grid.records import BUNDLED_CASES
from wam.identify.srn_pso.swarm_settings import SWARMS, SwarmSettings
from wam.identify.training import FEWEST_SAMPLES, check_settings

BUNDLED_SCENARIO = bundled("scenarios", "two_area.toml")
BUNDLED_TABLE = "substations"

Purpose = Literal["training", "testing", "modes"]
PURPOSES: tuple[Purpose, ...] = ("training", "testing", "modes")
_MODES_SEEDS = 2**63
"""The first seed for a modes record. It is above the seeds of all training and test records."""

_COMMON = ("rate", "probed", "record")
"""One model must fit both records, so these keys are allowed only in [grid]."""
_SIGNAL_KEYS = ("signal", "amplitude", "bit", "band", "probe")

_Model = TypeVar("_Model", bound=BaseModel)
_AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class StrictSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def _as_texts(value: Any) -> list[Any]:
    """Read one name or several as a list of texts. A name may be written as a bare number."""
    return [
        str(name) if type(name) is int else name for name in (value if isinstance(value, list) else [value])
    ]


def _experiment_keys(*, common: bool) -> dict[str, Any]:
    """Make the fields of `Experiment` into optional keys, so that each setting and its default is written once."""
    texts = Annotated[list[str], BeforeValidator(_as_texts)]
    in_toml = {float: float, float | None: float, Sequence[float]: list[float], Sequence[str]: texts}
    return {
        name: (Annotated[in_toml.get(kind, str) | None, Field(default=None)])
        for name, kind in grid.Experiment.setting_types().items()
        if name != "seed" and (name in _COMMON) == common
    }


if TYPE_CHECKING:
    _EitherKeys = StrictSection
    _GridKeys = StrictSection
else:
    _EitherKeys = create_model("_EitherKeys", __base__=StrictSection, **_experiment_keys(common=False))
    _GridKeys = create_model("_GridKeys", __base__=_EitherKeys, **_experiment_keys(common=True))


def _as_overrides(value: Any) -> list[str]:
    try:
        return list(override_texts(value))
    except SettingError as error:
        raise ValueError("".join(map(str, error.parts[2:])).removesuffix(".")) from error


_Overrides = Annotated[list[str], BeforeValidator(_as_overrides)]


class Dataset(_EitherKeys):
    overrides: _Overrides = Field(default=[])
    transfer: float | None = None
    outages: Annotated[list[str], BeforeValidator(_as_texts)] | None = None


class GridSection(_GridKeys):
    case: str
    dyr: str | None = None
    areas: Annotated[list[str], BeforeValidator(_as_texts), Field(min_length=2, max_length=2)] | None = None
    load_model: str | None = None
    net_user_models: bool = False
    overrides: _Overrides = Field(default=[])
    outages: Annotated[list[str], BeforeValidator(_as_texts)] | None = None
    format: Annotated[Literal["csv", "parquet"], _AnyCase] = "csv"
    training: Dataset
    testing: Dataset
    modes: Dataset | None = None


class PredictorSection(StrictSection):
    methods: Annotated[list[Annotated[str, _AnyCase]], _OneOrMore] = Field(
        default=["refined", "pso-qi", "pso"], min_length=1
    )
    hidden: int = SwarmSettings.hidden
    recurrences: int = SwarmSettings.recurrences
    particles: int = SwarmSettings.particles
    iterations: int = SwarmSettings.iterations
    output_iterations: int = SwarmSettings.output_iterations
    context: Annotated[str, _AnyCase] = SwarmSettings.context
    bias: bool = SwarmSettings.bias


class BudgetSection(StrictSection):
    table: str
    direction: Annotated[Literal["benefit", "loss", "cost"], _AnyCase] | None = None
    total: float | None = None
    rules: Annotated[list[str], _OneOrMore] = []
    columns: dict[str, str] | None = None
    keep_outliers: bool = False
    figures: Annotated[str, _AnyCase] | None = None
    discount_rate: float | None = None
    effectiveness: float | None = None
    life: float | None = None
    horizon: int | None = None
    tranche: float | None = None
    loss_value: float | None = None
    voll: float | None = None
    repair_time: float | None = None
    half_life: float | None = None
    risk_premium: float | None = None
    k: Annotated[list[float], _OneOrMore] = []
    min_return: float | None = None
    upper_k: float | None = None
    max_sites: int | None = None
    min_share: float | None = None
    max_share: float | None = None
    solver: Annotated[budget.SolverName, _AnyCase] = "two-layer"
    prove: bool = False
    time_limit: float = 60.0
    weigh_by_swing: bool = False


class Scenario(StrictSection):
    title: str = "Wide-area monitoring study"
    seed: int = Field(0, ge=0, lt=2**62)
    grid: GridSection
    predictor: PredictorSection = PredictorSection()
    budget: BudgetSection | None = None


SECTIONS: dict[str, type[StrictSection]] = {
    "": Scenario,
    "grid": GridSection,
    **{f"grid.{purpose}": Dataset for purpose in PURPOSES},
    "predictor": PredictorSection,
    "budget": BudgetSection,
}
_KEYS_NAMED_OTHERWISE = {"method": "methods", "recording": "weigh_by_swing"}


def scenario_key(section: str, setting: str) -> str:
    """Spell a Python argument as its key. A key that belongs in the section above is given with that section."""
    keys, parent = SECTIONS[section].model_fields, section.rpartition(".")[0]
    if setting not in keys and parent and setting in SECTIONS[parent].model_fields:
        return f"{parent}.{setting}"
    return key if (key := _KEYS_NAMED_OTHERWISE.get(setting, setting)) in keys else setting


class ScenarioFile:
    """A validated scenario, which gives each section as the arguments of the function that uses it."""

    def __init__(
        self,
        path: PathLike | None = None,
        document: dict[str, Any] | None = None,
        only_records: Sequence[Purpose] = (),
    ) -> None:
        """`document` replaces the file's content. With `only_records`, just those are simulated, for a dataset."""
        self.path = BUNDLED_SCENARIO if path is None else existing_file(path)
        self.settings = validate(Scenario, read_toml(self.path) if document is None else document, self.path)
        self.for_models = not only_records
        self.experiments: dict[Purpose, grid.Experiment] = {}
        self.purposes = tuple(only_records or (p for p in PURPOSES if getattr(self.settings.grid, p)))
        for purpose in self.purposes:
            with self.in_section(f"grid.{purpose}"):
                self.experiments[purpose] = self._experiment(purpose)
        with self.in_section("predictor"):
            for method in self.settings.predictor.methods:
                check_settings(**self.training(method))
        self.table_is_synthetic = False
        if self.table and self.table.is_file():  # The bundled table says so in its title.
            with self.table.open("rb") as file:
                self.table_is_synthetic = b"synthetic" in file.readline().lower()

    @contextmanager
    def in_section(self, section: str) -> Iterator[None]:
        """Make errors name the file and this section, and spell settings as keys. They keep their class."""
        try:
            yield
        except WamError as error:
            located = copy.copy(error)
            located.parts = (f"{self.path}, [{section}]: ", error.describe(partial(scenario_key, section)))
            raise located from error

    @property
    def case(self) -> PathLike:
        case = self.settings.grid.case
        return case if case.lower() in BUNDLED_CASES else self.path.parent / case

    @property
    def table(self) -> Path | None:
        if self.settings.budget is None:
            return None
        table = self.settings.budget.table
        return bundled("data", f"{table}.csv") if table == BUNDLED_TABLE else self.path.parent / table

    @property
    def _rules(self) -> list[Path]:
        return [
            self.path.parent / name for name in (self.settings.budget.rules if self.settings.budget else ())
        ]

    @property
    def inputs(self) -> list[PathLike | None]:
        probes = [self._settings_of(purpose).get("probe") for purpose in self.purposes]
        return [self.path, self.case, self._beside(self.settings.grid.dyr), *probes, self.table, *self._rules]

    def dataset(self, purpose: Purpose) -> Dataset:
        dataset: Dataset = getattr(self.settings.grid, purpose)
        return dataset

    def loading(self, purpose: Purpose) -> dict[str, Any]:
        """The arguments of `load_case`."""
        section, own = self.settings.grid, self.dataset(purpose)
        return {
            "case": self.case,
            "dyr": self._beside(section.dyr),
            "transfer": own.transfer,
            "areas": section.areas and tuple(section.areas),
            "load_model": section.load_model,
            "net_user_models": section.net_user_models,
            "outages": section.outages if own.outages is None else own.outages,
            "overrides": section.overrides + own.overrides,
            "delay": self._settings_of(purpose).get("delay"),
        }

    def _beside(self, name: str | None) -> Path | None:
        return None if name is None else self.path.parent / name

    def _settings_of(self, purpose: Purpose) -> dict[str, Any]:
        """Merge a record's own keys with the keys of [grid] that they do not replace."""
        keys = set(_GridKeys.model_fields)
        own = self.dataset(purpose).model_dump(include=keys, exclude_none=True)
        if "probe" in own:
            keys -= set(_SIGNAL_KEYS)
        elif "signal" in own:
            keys -= {"probe", "band" if own["signal"].lower() == "prbs" else "bit"}
        settings = self.settings.grid.model_dump(include=keys, exclude_none=True) | own
        return settings | {"probe": self._beside(settings.get("probe"))}

    def _experiment(self, purpose: Purpose) -> grid.Experiment:
        settings = self._settings_of(purpose)
        if "duration" not in settings and not settings["probe"]:
            raise SettingError("duration", "this key is missing.")
        if purpose == "modes":  # No model reads this record, and it may be a ringdown.
            return make_experiment(**settings, seed=_MODES_SEEDS + self.settings.seed)
        # Two seeds for each study, so that no test record repeats any training record's probing.
        experiment = make_experiment(**settings, seed=2 * self.settings.seed + PURPOSES.index(purpose))
        if not self.for_models:
            return experiment
        if experiment.samples < FEWEST_SAMPLES:
            raise SettingError(
                "duration", f"gives {experiment.samples} samples, and a study needs {FEWEST_SAMPLES}."
            )
        if not experiment.amplitude and not experiment.ambient:
            raise SettingError(
                "amplitude", "0 leaves too little to learn from. Raise it, or add ambient noise."
            )
        if training := self.experiments.get("training"):
            if training.rate != experiment.rate:
                raise SettingError(
                    "rate", f"{experiment.rate:g} Hz is not the {training.rate:g} Hz of training."
                )
            if training.probe and experiment.probe and training.probe.source == experiment.probe.source:
                raise SettingError(
                    "probe", "the test would repeat the training. Give each record its own file."
                )
        return experiment

    def training(self, method: str) -> dict[str, Any]:
        """The arguments of `train`. The section's other keys are for the swarms alone."""
        for_swarms = self.settings.predictor.model_dump(exclude={"methods"})
        return (for_swarms if method in SWARMS else {}) | {
            "method": method,
            "seed": self.settings.seed,
        }

    def planning(self) -> dict[str, Any]:
        """The arguments of `plan_budget`, except the recording."""
        assert self.settings.budget is not None
        shared = self.settings.budget.model_dump(exclude={"weigh_by_swing"})
        return shared | {"table": self.table, "rules": self._rules, "seed": self.settings.seed}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(path, "a scenario must be text in UTF-8. Save it so.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(path, f"not valid TOML: {error}.{_syntax_hint(text, error)}") from error


def validate(model: type[_Model], document: dict[str, Any], path: Path) -> _Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the better clue.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(path, f"\n{path}: ".join(map(_explain, problems))) from error


def _syntax_hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Quote the line at fault, with any invisible character spelt out."""
    if not (place := re.search(r"at line (\d+)", str(error))):
        return ""
    line = text.split("\n")[int(place[1]) - 1][:120]
    shown = "".join(mark if mark.isprintable() else f"<U+{ord(mark):04X}>" for mark in line.expandtabs())
    cure = "Write a path with / in place of \\. " if "\\" in line else ""
    return f" {cure}The line is: {shown}"


def _explain(problem: Any) -> str:
    keys = [key for key in problem["loc"] if isinstance(key, str)]
    name = ".".join(keys)
    if problem["type"] == "missing":
        return f"'{name}' is missing."
    if problem["type"] == "model_type":
        return f"'{name}' must be a section, headed [{name}]."
    if name == "sweep":
        return "this file has a [sweep] section. Run it with `wam sweep`."
    if problem["type"] == "extra_forbidden":
        owner = SECTIONS[".".join(keys[:-1])]
        if owner is Dataset and keys[-1] in GridSection.model_fields:
            return f"'{name}' must be the same for all records. Move it to [grid]."
        return f"there is no key '{name}'. {suggestion(keys[-1], owner.model_fields)}"
    if problem["type"] == "value_error":
        return f"'{name}': {problem['ctx']['error']}."
    quoted = isinstance(problem["input"], str) and problem["type"] in ("int_type", "float_type", "bool_type")
    cure = ", with no quotes" if quoted else ""
    return f"'{name}' cannot be {problem['input']!r}. {problem['msg']}{cure}."
