"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import wam
from wam.cli.console import note
from wam.errors import WamError

if TYPE_CHECKING:
    from wam.recording import Recording

FORMATS = "CSV, Excel, Parquet, MATLAB, COMTRADE or a packet capture."

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
FileRate = Annotated[
    float | None, typer.Option("--rate", metavar="HZ", help="Sample rate of a file with no time column.")
]
RecordingFile = Annotated[Path, typer.Argument(metavar="RECORDING", help=FORMATS)]
Dates = Annotated[
    str | None, typer.Option(metavar="day-first|month-first", help="How to read a date such as 01/02/2024.")
]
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
    typer.Option(metavar="FROM-TO[:CKT]", help="A line that is out of service throughout. Repeatable."),
]
LoadModel = Annotated[
    str | None,
    typer.Option(metavar="P[,Q]", help="Loads hold constant impedance, current or power in dynamics."),
]


def open_recording(
    path: Path, rate: float | None, dates: str | None, inputs: str | None = None, outputs: str | None = None
) -> "Recording":
    """Read a command's recording, and say in one line what was repaired."""
    from wam.pmu.inspection import repair_summary

    recording = wam.read_recording(
        path, rate=rate, dates=dates, inputs=split_names(inputs), outputs=split_names(outputs)
    )
    if summary := repair_summary(recording):
        note(f"{path}: {summary}. See `wam inspect`.")
    return recording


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
