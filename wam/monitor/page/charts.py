"""The page's empty Bokeh charts. The browser copies them, and fills their named sources and ranges.

No name from the stream ever reaches Bokeh, which would read TeX in a title and HTML in a tooltip.
"""

from typing import Any, Literal

from bokeh.embed import json_item
from bokeh.models import (
    BasicTicker,
    BasicTickFormatter,
    ColumnDataSource,
    FixedTicker,
    HoverTool,
    NoOverlap,
    Range1d,
)
from bokeh.plotting import figure

from wam.plot.style import BLUE, INK, VERMILION

_SOFT_INK, _GRID = "#4A4A4A", "#E4E4E4"
_TIME = ("time", "@time{0.00} s")


def empty_charts() -> dict[str, Any]:
    charts = {"trace": _trace(), "residual": _residual(), "damping": _damping()}
    return {name: json_item(chart) for name, chart in charts.items()}


def _trace() -> figure:
    chart = _chart()
    samples, predicted = (
        _source("samples", "time", "value", "predicted"),
        _source("predicted", "time", "value"),
    )
    measured = chart.line("time", "value", source=samples, color=BLUE, line_width=2)
    chart.line("time", "value", source=predicted, color=VERMILION, line_width=1.5, line_dash=[4, 3])
    _mark_alarms(chart)
    tips = [_TIME, ("measured", "@value{%.6g}"), ("predicted", "@predicted{%.6g}")]
    _hover(chart, measured, tips, formatters={"@value": "printf", "@predicted": "printf"}, mode="vline")
    return chart


def _residual() -> figure:
    """Its scale is logarithmic, so that a large event neither leaves it nor presses the threshold flat."""
    chart = _chart("log")
    chart.y_range.update(start=0.1, end=10)
    chart.yaxis[0].update(ticker=FixedTicker(ticks=[10.0**power for power in range(-1, 10)]))
    line = chart.line(
        "time", "value", source=_source("samples", "time", "value", "error"), color=INK, line_width=1.2
    )
    chart.hspan(y=[1], color=VERMILION, line_width=2, line_dash="dashed")
    _mark_alarms(chart)
    _hover(chart, line, [_TIME, ("error / threshold", "@error{0.00}")], mode="vline")
    return chart


def _damping() -> figure:
    chart = _chart()
    limit = _source("limit", "percent")
    chart.hspan(y="percent", source=limit, color=INK, line_width=1.5, line_dash="dashed")
    readings = _source("readings", "time", "percent", "hertz", "colour", "marker")
    points = chart.scatter("time", "percent", source=readings, color="colour", marker="marker", size=7)
    _hover(chart, points, [_TIME, ("frequency", "@hertz{0.000} Hz"), ("damping", "@percent{0.0}%")])
    return chart


def _chart(scale: Literal["linear", "log"] = "linear") -> figure:
    chart = figure(
        name="chart",
        x_range=Range1d(start=0, end=1),
        y_range=Range1d(start=0, end=1),
        y_axis_type=scale,
        sizing_mode="stretch_both",
        tools="",
        toolbar_location=None,
        outline_line_color=None,
        min_border_left=62,
        min_border_right=26,
        min_border_top=8,
        min_border_bottom=8,
    )
    for axis in chart.axis:
        axis.update(
            major_label_text_font_size="12px",
            major_label_text_color=_SOFT_INK,
            axis_line_color=_SOFT_INK,
            minor_tick_line_color=None,
            major_label_policy=NoOverlap(min_distance=3),
            major_tick_in=0,
            major_tick_out=3,
            formatter=BasicTickFormatter(power_limit_low=-6, power_limit_high=9),
        )
    chart.yaxis[0].update(ticker=BasicTicker(desired_num_ticks=4))
    for grid in chart.grid:
        grid.update(grid_line_color=_GRID)
    return chart


def _source(name: str, *columns: str) -> ColumnDataSource:
    return ColumnDataSource({column: [] for column in columns}, name=name)


def _mark_alarms(chart: figure) -> None:
    chart.vspan(x="time", source=_source("alarms", "time"), color=INK, line_width=2, line_dash="dotted")


def _hover(chart: figure, renderer: Any, tips: list[tuple[str, str]], **options: Any) -> None:
    chart.add_tools(HoverTool(renderers=[renderer], tooltips=tips, **options))
