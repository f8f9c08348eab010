"""Options that several commands share."""

from collections.abc import Callable, Mapping
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

import wam
from wam.core.errors import SettingError, WamError

_Result = TypeVar("_Result")
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Inputs = Annotated[
    str | None, typer.Option(metavar="A,B", help="Input channels or patterns. By default dvref_*.")
]
Outputs = Annotated[
    str | None,
    typer.Option(
        metavar="C,D",
        help="Output channels, or patterns such as '*F' or kind:angle. By default dw_*, or all.",
    ),
]
CaseName = Annotated[
    str, typer.Argument(metavar="CASE", help="kundur, a PSS/E raw file, or an ANDES xlsx or json file.")
]
Dyr = Annotated[Path | None, typer.Option(metavar="FILE", help="The PSS/E dynamic data of a raw file.")]
Transfer = Annotated[float | None, typer.Option(metavar="MW", help="Move load until the ties carry this.")]
Areas = Annotated[
    str | None, typer.Option(metavar="FROM,TO", help="The transfer's two areas, by number or name.")
]
Outages = Annotated[
    list[str] | None,
    typer.Option(metavar="FROM-TO[:CKT]|UNIT", help="A line or unit that is out throughout. Repeatable."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Override a parameter, as in G1.GENROU.H=4 or 'G*.exciter.KA=100'. Repeatable.",
    ),
]
NetUserModels = Annotated[
    bool, typer.Option("--net-user-models", help="Make each generator with a user model a negative load.")
]
LoadModel = Annotated[
    str | None,
    typer.Option(metavar="P[,Q]", help="Loads hold constant impedance, current or power in dynamics."),
]


_SPELT_OTHERWISE = {
    "columns": "--column", "faults": "--fault", "k": "-K", "kinds": "--channel-kind", "load_steps": "--load-step",
    "line_faults": "--line-fault", "reclosings": "--reclose", "vref_steps": "--vref-step",
    "outages": "--outage", "overrides": "--set", "signal_losses": "--signal-loss",
    "trips": "--trip", "units": "--channel-unit",
}  # fmt: skip


def option_name(setting: str) -> str:
    """The option that stands for a Python argument."""
    return _SPELT_OTHERWISE.get(setting, f"--{setting.replace('_', '-')}")


def forward(function: Callable[..., _Result], options: Mapping[str, Any], /, **changed: Any) -> _Result:
    """Call a function with each of a command's `locals()` that has the name of one of its arguments.

    Lists of channels are split at their commas. `changed` holds the arguments that need any other treatment.
    """
    given = {name: options[name] for name in signature(function).parameters if name in options}
    given |= {name: split_names(given[name]) for name in given.keys() & {"inputs", "outputs", "channels"}}
    return function(**given | changed)


def overridden_case(
    case: str | None, dyr: Path | None, overrides: list[str] | None, net_user_models: bool = False
) -> dict[str, Any]:
    """The arguments that hand a case with `--set` to a function that takes no overrides. Without `--set`, none."""
    if not overrides:
        return {}
    if case is None:
        raise SettingError("overrides", "this goes with a case. Name one with --case.")
    loaded = wam.load_case(case, dyr=dyr, overrides=overrides, net_user_models=net_user_models)
    return {"case": loaded, "dyr": None} | ({"net_user_models": False} if net_user_models else {})


def output_option(metavar: str, text: str) -> Any:
    return typer.Option("--output", "-o", metavar=metavar, help=text)


def split_areas(text: str | None) -> tuple[str, str] | None:
    """The sending and receiving areas in `--areas FROM,TO`."""
    names = split_names(text)
    if names is None:
        return None
    if len(names) != 2:
        raise WamError(f"--areas: name the sending and the receiving area, as in 1,2, not '{text}'.")
    return names[0], names[1]


def split_names(text: str | None) -> list[str] | None:
    """The names in an option such as `--inputs A,B`."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]
