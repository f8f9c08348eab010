"""Options that several commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
FileRate = Annotated[
    float | None, typer.Option("--rate", metavar="HZ", help="Sample rate of a file with no time column.")
]
Inputs = Annotated[str | None, typer.Option(metavar="A,B", help="Input channels. By default dvref_*.")]
Outputs = Annotated[str | None, typer.Option(metavar="C,D", help="Output channels. By default dw_*, or all.")]


def split_names(text: str | None) -> list[str] | None:
    """The names in an option such as `--inputs A,B`."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]
