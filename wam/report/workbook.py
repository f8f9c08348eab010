"""Tables of typed cells, written as an Excel workbook or formatted for a page."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from wam.core.files import PathLike, whole_file
from wam.report.page import ReportTable

Kind = Literal["text", "prose", "money", "share", "rate", "figure", "count", "plain"]
Value = str | float | Decimal | None

_TEXT_FORMATS = {
    "money": ",.2f",
    "share": ".2%",
    "rate": ".0%",
    "figure": ",.5g",
    "count": ",.0f",
    "plain": ",.10g",
}
_NUMBER_FORMATS = {"money": "#,##0.00", "share": "0.00%", "rate": "0%", "count": "#,##0"}
_WIDEST = {"text": 40, "prose": 80}
_LINE_POINTS = 15


class Column(NamedTuple):
    header: str
    kind: Kind = "text"


@dataclass(frozen=True)
class Sheet:
    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Value]]
    footer: Sequence[Sequence[Value]] = ()
    """Totals, which stay below the rows when those are sorted."""
    curve: tuple[int, int, int] | None = None
    """For a chart: its x column, its y column, and how many leading rows are marks and not part of the curve."""

    def to_table(self) -> ReportTable:
        rows = [
            [_shown(value, column.kind) for value, column in zip(row, self.columns, strict=True)]
            for row in (*self.rows, *self.footer)
        ]
        words = [column.kind in _WIDEST for column in self.columns]
        leading = words.index(False) if False in words else len(words)
        return ReportTable(self.caption, [column.header for column in self.columns], rows, leading)


def _shown(value: Value, kind: Kind) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return format(value, "z" + _TEXT_FORMATS.get(kind, ",.10g"))


def write_workbook(path: PathLike, sheets: Sequence[Sheet]) -> None:
    """Write the sheets as an Excel workbook. Text is written as text, so no name can become a formula or a link."""
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        for sheet in sheets:
            _write_sheet(book, sheet)
    with whole_file(path) as scratch:
        scratch.write_bytes(buffer.getvalue())


def _number_format(kind: Kind, values: Sequence[Value]) -> str:
    if kind != "figure":
        return _NUMBER_FORMATS.get(kind, "[>=1000]#,##0.00;General" if kind == "plain" else "General")
    largest = max((abs(value) for value in values if isinstance(value, float)), default=0.0) or 1.0
    decimals = 4 - math.floor(math.log10(largest))
    return "0.000E+00" if decimals > 8 else "#,##0" + ("." + "0" * decimals if decimals > 0 else "")


def _lines(text: str, width: float) -> int:
    return math.ceil(1.05 * len(text) / width) or 1


def _write_sheet(book: Any, sheet: Sheet) -> None:
    page = book.add_worksheet(sheet.title)
    rows, top = [*sheet.rows, *sheet.footer], 2
    heights = [1] * len(rows)
    widths = []
    for at, (header, kind) in enumerate(sheet.columns):
        values = [row[at] for row in rows]
        longest = max((len(_shown(value, kind)) for value in values), default=0)
        # A header may wrap between its words, and needs room for the filter's button.
        width = max(min(longest + 2, _WIDEST.get(kind, 30)), min(len(header), 14) + 4)
        widths.append(width)
        look: dict[str, object] = {
            "valign": "top",
            "align": "left" if kind in _WIDEST else "right",
            "text_wrap": kind in _WIDEST,
        }
        look["indent"] = int(kind in _WIDEST and at > 0)
        heading = {"bold": True, "font_color": "white", "bg_color": "#1F4E79", "text_wrap": True}
        page.write_string(top, at, header, book.add_format(look | heading))
        page.set_column(at, at, width)
        look["num_format"] = "@" if kind == "text" else _number_format(kind, values)
        body = book.add_format(look | {"bottom": 1, "bottom_color": "#E4E4E4"})
        foot = book.add_format(look | {"bold": True, "bg_color": "#EAF1F8"})
        for row, value in enumerate(values):
            style = body if row < len(sheet.rows) else foot
            if value is None or value == "":
                page.write_blank(top + 1 + row, at, None, style)
            elif isinstance(value, str):
                page.write_string(top + 1 + row, at, value, style)
                heights[row] = max(heights[row], _lines(value, width))
            else:
                page.write_number(top + 1 + row, at, float(value), style)
    for row, lines in enumerate(heights):
        if lines > 1:
            page.set_row(top + 1 + row, _LINE_POINTS * lines)
    header_lines = max(_lines(c.header, width - 3) for c, width in zip(sheet.columns, widths, strict=True))
    page.set_row(top, _LINE_POINTS * (header_lines + 1))

    page.write_string(0, 0, sheet.title, book.add_format({"bold": True, "font_size": 14}))
    aside = book.add_format({"font_color": "#4A4A4A", "text_wrap": True, "valign": "top"})
    if len(widths) > 1:
        page.merge_range(1, 0, 1, len(widths) - 1, "", aside)
    page.write_string(1, 0, sheet.caption, aside)
    page.set_row(1, _LINE_POINTS * _lines(sheet.caption, sum(widths)) + 6)
    page.freeze_panes(top + 1, 1)
    if len(sheet.rows) > 1 and len(widths) > 2 and not sheet.curve:
        page.autofilter(top, 0, top + len(sheet.rows), len(widths) - 1)
    page.hide_gridlines(2)
    page.set_landscape()
    page.fit_to_pages(1, 0)
    page.repeat_rows(top)
    page.set_footer("&C&A, page &P of &N")
    if sheet.curve:
        page.insert_chart(top, len(widths) + 1, _chart(book, sheet, top + 1, *sheet.curve))


def _chart(book: Any, sheet: Sheet, first: int, x: int, y: int, points: int) -> Any:
    def span(low: int, high: int) -> dict[str, Any]:
        return {key: [sheet.title, low, at, high, at] for key, at in (("categories", x), ("values", y))}

    chart = book.add_chart({"type": "scatter", "subtype": "straight_with_markers"})
    curve = {"name": sheet.title, "line": {"color": "#808080", "width": 1.5}, "marker": {"type": "none"}}
    chart.add_series(span(first + points, first + len(sheet.rows) - 1) | curve)
    for row in range(first, first + points):
        mark = {
            "name": [sheet.title, row, 0],
            "line": {"none": True},
            "marker": {"type": "circle", "size": 9},
        }
        chart.add_series(span(row, row) | mark)
    chart.set_x_axis({"name": sheet.columns[x].header, "num_format": "General"})
    low, high = (end(float(row[y] or 0) for row in sheet.rows) for end in (min, max))
    step = 10 ** math.floor(math.log10(high - low or 1))
    chart.set_y_axis({"name": sheet.columns[y].header, "num_format": "General", "min": step * (low // step)})
    chart.set_title({"none": True})
    chart.set_size({"width": 640, "height": 400})
    return chart
