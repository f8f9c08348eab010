"""Classifies the sheets of a workbook: which is the history, and which kind of rules each of the others holds."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

from wam.budget.assets.register import is_register
from wam.budget.inputs import aliases
from wam.budget.inputs.aliases import SHEETS, SITE_COLUMNS, plain
from wam.core.errors import InputError, listing
from wam.core.files import PathLike, existing_file
from wam.core.late_imports import pd
from wam.tables import Layout, Table, read_table
from wam.tables.reading import WORKBOOK_SUFFIXES
from wam.tables.workbook import sheet_heads

Source: TypeAlias = "PathLike | pd.DataFrame"
Kind = Literal["settings", "years", "limits", "alternatives", "prerequisites", "sites"]
Head = list[list[str]]
Tables = list[tuple[Kind, Table]]

_BOUNDS = {"minimum", "maximum", "min share", "max share", "min sites", "max sites"}


def history_and_rules(source: Source, columns: Mapping[str, str], notes: list[str]) -> tuple[Table, Tables]:
    heads, meanings = _heads(source), {aliases.key(str(header)): m for m, header in columns.items()}

    def is_header(texts: Sequence[str]) -> bool:
        return _heads_history([meanings.get(aliases.key(text), text) for text in texts])

    if len(heads) < 2:
        return read_table(source, Layout(is_header=is_header)), []
    named = {title: SHEETS.get(title) for title in heads if not title.startswith(("#", "_"))}
    candidates = [title for title in named if named[title] == "History"]
    filled = [title for title in named if named[title] != "Notes" and len(heads[title]) > 1]
    candidates = candidates or [title for title in filled if any(map(is_header, heads[title]))]
    candidates = candidates or [title for title in filled if named[title] in (None, "Sites")]
    if len(candidates) != 1:
        found = f"{listing(candidates)} could each be" if candidates else "no sheet seems to be"
        raise InputError(source, f"{found} the history. Name one sheet 'History'.")
    del heads[candidates[0]]
    return read_table(source, Layout(is_header=is_header), candidates[0]), _rule_sheets(source, heads, notes)


def read_rule_file(source: Source, notes: list[str]) -> list[tuple[Kind, Table]]:
    """The tables of a file that holds only rules. A lone table is known by its header."""
    heads = _heads(source)
    if len(heads) < 2:
        return [_rule_table(source, next(iter(heads), None))]
    if not (tables := _rule_sheets(source, heads, notes)):
        raise InputError(source, f"no sheet holds rules. Name one of them {listing(SHEETS.meanings[1:-1])}.")
    return tables


def _heads(source: Source) -> dict[str, Head]:
    if isinstance(source, str | os.PathLike) and existing_file(source).suffix.lower() in WORKBOOK_SUFFIXES:
        return {title: head for title, head in sheet_heads(existing_file(source)).items() if head}
    return {}


def _rule_sheets(source: Source, heads: dict[str, Head], notes: list[str]) -> list[tuple[Kind, Table]]:
    tables = []
    for title, head in heads.items():
        meaning = SHEETS.get(title)
        if meaning == "Notes" or title.startswith(("#", "_")):
            continue
        if meaning not in (None, "History"):
            last = head[-1]
            only_header = _kind(last) and not aliases.SETTINGS.get(next(filter(None, last)))
            if not (only_header and not any(map(_kind, head[:-1]))):
                tables.append(_rule_table(source, title))
        elif meaning is None and (SHEETS.nearest(title) not in (None, "Notes") or any(map(_kind, head))):
            cure = f"{SHEETS.hint(title)} To leave a sheet out, start its name with #."
            raise InputError(source, f"sheet '{title}' looks like rules, but is not named so. {cure}")
        else:
            notes.append(f"Left out the sheet '{title}'.")
    return tables


def _rule_table(source: Source, title: str | None) -> tuple[Kind, Table]:
    table = read_table(source, Layout(is_header=lambda texts: _kind(texts) is not None), title)
    kind, meaning = _kind(table.columns), SHEETS.get(title or "")
    if meaning == "Alternatives" and kind != "sites":
        return "alternatives", table
    if kind is None and any(SITE_COLUMNS.get(header) == "site" for header in table.columns):
        kind = "sites"
    if kind is None:
        cause = f"the header ({listing(table.columns)}) is not one of rules. Use 'site' with a rule"
        others = "'group' with 'minimum' or 'maximum'; 'year' with 'total'; or 'setting' with 'value'"
        raise InputError(table.source, f"{cause} such as 'mandatory'; {others}.")
    return kind, table


def _heads_history(texts: Sequence[str]) -> bool:
    found, long = SITE_COLUMNS.found_in(texts), aliases.LONG_COLUMNS.found_in(texts)
    dated = sum(bool(aliases.DATE_PART.search(text)) for text in texts)
    priced = "cost" in found and aliases.PROJECT_COLUMNS.found_in(texts) - {"cost"}
    figures = dated > 2 or "mean" in map(plain, texts) or long or found & {"failure rate", "mttf"}
    return bool(priced or is_register(texts) or ("site" in found and figures))


def _kind(texts: Sequence[str]) -> Kind | None:
    """The kind of rules that has this header."""
    filled = [text for text in texts if text]
    if len(filled) < 2 or filled[0].startswith("#"):
        return None
    of_sites, of_limits = SITE_COLUMNS.found_in(filled), aliases.LIMIT_COLUMNS.found_in(filled)
    of_years = aliases.YEAR_COLUMNS.found_in(filled)
    rules = of_sites & aliases.SITE_RULES.keys()
    if {"setting", "value"} <= aliases.SETTING_COLUMNS.found_in(filled):
        return "settings"
    if "site" in of_sites and rules:
        return "prerequisites" if rules <= {"needs", "alternative to"} else "sites"
    if "year" in of_years and of_years & {"total", "crew hours"}:
        return "years"
    if aliases.SETTINGS.get(filled[0]) and not of_limits & {"group"} and not of_sites & {"region", "class"}:
        return "settings"
    if of_limits & _BOUNDS:
        return "limits"
    numbered = all(re.fullmatch(r"(site|project|option|alternative) ?\w", plain(t)) for t in filled[-2:])
    grouped = "site" in of_sites and any(plain(text) in ("group", "set") for text in filled)
    return "alternatives" if numbered or grouped else None
