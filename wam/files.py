"""Files written whole or not at all, never over an input, and stamped with what they are."""

import json
import os
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wam import __version__
from wam.errors import WamError, check_type, listing

PathLike = str | os.PathLike[str]

FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")
"""A spreadsheet runs a CSV cell that starts with one of these."""


def existing_file(path: PathLike) -> Path:
    """The path of a file to read, or an error that says what is wrong with it."""
    check_type(os.PathLike | str, file=path)
    found = Path(path)
    if not found.is_file():
        raise WamError(f"{found}: {'this is a folder, not a file' if found.is_dir() else 'no such file'}.")
    return found


def check_output(path: PathLike, suffixes: Collection[str], inputs: Iterable[PathLike | None] = ()) -> Path:
    """Refuse, before any work is done, an output of the wrong type or one that is also an input."""
    check_type(os.PathLike | str, output=path)
    target = Path(path)
    if target.is_dir():
        raise WamError(f"{target}: this is a folder. Name a file to write.")
    if target.exists() and any(s and Path(s).exists() and target.samefile(s) for s in inputs):
        raise WamError(f"{target}: this is also an input, and would be lost. Choose another output name.")
    check_folder(target.parent)
    if suffixes and target.suffix.lower() not in suffixes:
        raise WamError(f"{target}: the name must end in one of {listing(suffixes)}.")
    return target


def check_folder(path: PathLike) -> None:
    """Refuse, before any work is done, a folder for results that could not be made or written to."""
    check_type(os.PathLike | str, folder=path)
    nearest = next(place for place in (Path(path), *Path(path).absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise WamError(f"{nearest}: this is a file. Name a folder for the results.")
    if not os.access(nearest, os.W_OK):
        raise WamError(f"{nearest}: this folder cannot be written to. Choose another.")


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Give a scratch path that takes the target's place only if the block ends well."""
    target = Path(path)
    scratch = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise WamError(f"{target}: cannot be written ({error.strerror or error}).") from error


def write_text(path: PathLike, text: str) -> None:
    """Write a UTF-8 file whole."""
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def json_text(document: Any) -> str:
    """A result as JSON that any parser reads, so never with NaN."""
    return json.dumps(document, indent=2, allow_nan=False)


def write_json(path: PathLike, document: Any) -> None:
    write_text(path, json_text(document) + "\n")


def csv_text(text: str) -> str:
    """A user's text as a CSV cell that a spreadsheet will not run. `wam.tables` undoes this on reading."""
    return f"'{text}" if text.startswith(FORMULA_MARKS) else text


def stamp(kind: str, format_version: int) -> dict[str, Any]:
    """The start of every stored file's header."""
    return {"kind": kind, "format_version": format_version, "wam_version": __version__}


def check_stamp(header: Mapping[str, Any], kind: str, newest: int, path: PathLike) -> int:
    """The format version of a stored file, if this release can read it as the kind asked for."""
    version = header.get("format_version")
    if header.get("kind") != kind or not isinstance(version, int):
        raise WamError(f"{path}: this is not a wam {kind} file.")
    if version > newest:
        raise WamError(f"{path}: {kind} format {version} is newer than this release reads. Upgrade wam.")
    return version
