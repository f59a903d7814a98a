"""Plotly figures, drawn by static/js/charts.js.

They are plain dicts in Plotly's schema, which the tests validate, so that a request pays for no validation.
Colours are the names of CSS variables and follow the light or dark theme. Every text is escaped on its way in,
because Plotly reads markup in names, labels and hovers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from html import escape
from itertools import accumulate
from typing import Any, NamedTuple

from django.conf import settings
from django.utils import timezone
from django.utils.text import Truncator

from dashboard.reports import numbers
from dashboard.reports.numbers import Number

Figure = dict[str, Any]
PALETTE_SIZE = 9
LABEL_LENGTH = 36


@dataclass(frozen=True)
class ChartSeries:
    name: str
    values: Sequence[Number | None]  # None leaves a gap.
    color: str = ""  # accent, good, bad, warn, neutral, read, write, input, output; by default the next of the palette.
    dashed: bool = False


class Mark(NamedTuple):
    """A moment on a time axis, such as a release or an alert."""

    when: datetime
    text: str
    color: str = "neutral"
    url: str = ""
    kind: str = ""  # Its entry in the legend.


class Step(NamedTuple):
    """One bar of a waterfall. A total stands on the axis, and any other step moves on from the bar before."""

    label: str
    amount: Number
    total: bool = False
    color: str = ""  # By default a rise is bad and a fall is good, as for a cost.


def time_series(
    times: Sequence[date],
    series: Sequence[ChartSeries],
    kind: str = "count",
    currency: str = "",
    *,
    stacked: bool = False,
    marks: Sequence[Mark] = (),
    unfinished: bool = False,
) -> Figure:
    """Lines, or stacked bars. `unfinished` says that the last period is still filling up."""
    x = [wall_clock(time) for time in times]
    traces = []
    for index, one in enumerate(series):
        trace = series_trace(one, index, kind, currency) | {"x": x, "y": floats(one.values)}
        if stacked:
            opacity = [0.45 if unfinished and time == x[-1] else 1 for time in x]
            traces.append(trace | {"type": "bar", "marker": {"color": color_of(one, index), "opacity": opacity}})
        else:
            traces += lines(trace, color_of(one, index), one.dashed, unfinished and not one.dashed)
    hourly = any(isinstance(time, datetime) and time_of_day(time) for time in times)
    time_axis: Figure = {
        "type": "date",
        "hoverformat": "%a %-d %b, %H:%M" if hourly else "%a %-d %b %Y",
        "tickformatstops": [
            {"dtickrange": [None, 86_399_999], "value": "%H:%M\n%-d %b"},
            {"dtickrange": [86_400_000, "M1"], "value": "%-d %b"},
            {"dtickrange": ["M1", None], "value": "%b %Y"},
        ],
    }
    if not hourly and len(x) < 8:
        time_axis["tickvals"] = x  # Otherwise Plotly would label the hours between two days.
    elif not hourly and abs(times[1] - times[0] - timedelta(weeks=1)) <= timedelta(hours=1):
        time_axis["tickvals"] = x[:: len(x) // 5 + 1]  # Plotly would label these weeks by their Sundays.
    if not stacked and len(x) > 1:
        moments = [x[0], x[-1], *(wall_clock(mark.when) for mark in marks)]
        time_axis["range"] = [min(moments), max(moments)]
    layout: Figure = {"xaxis": time_axis, "yaxis": value_axis(kind)}
    if marks:
        traces.append(marks_trace(marks))
        layout["yaxis2"] = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
        layout["shapes"] = [mark_line(mark) for mark in marks]
    figure = figure_of(traces, layout | {"hovermode": "x unified", "barmode": "relative"}, currency, series)
    return figure | {"mark_legend": {mark.kind: css_color(mark.color) for mark in marks if mark.kind}}


def bars(
    labels: Sequence[str],
    series: Sequence[ChartSeries],
    kind: str = "count",
    currency: str = "",
    *,
    horizontal: bool = False,
    stacked: bool = False,
) -> Figure:
    along, across = ("y", "x") if horizontal else ("x", "y")
    traces = [
        series_trace(one, index, kind, currency)
        | {along: list(range(len(labels))), across: floats(one.values), "marker": {"color": color_of(one, index)}}
        | {"type": "bar", "orientation": "h" if horizontal else "v"}
        for index, one in enumerate(series)
    ]
    layout = {
        f"{along}axis": label_axis(labels, horizontal),
        f"{across}axis": value_axis(kind) | {"nticks": 3 if horizontal else 6},
        "barmode": "relative" if stacked else "group",
        "hovermode": f"{along} unified",
    }
    return figure_of(traces, layout, currency, series)


def histogram(bins: Sequence[str], series: Sequence[ChartSeries], kind: str = "count") -> Figure:
    """Counts that are already binned, one label per bin."""
    figure = bars(bins, series, kind, stacked=True)
    figure["layout"]["bargap"] = 0.06
    return figure


def waterfall(steps: Sequence[Step], currency: str = "") -> Figure:
    """Shows the steps from one amount of money to another. It runs downwards, so that its labels fit on a phone."""
    amounts = [float(step.amount) for step in steps]
    ends = accumulate(steps, lambda end, step: float(step.amount) + (0 if step.total else end), initial=0.0)
    texts = [(numbers.money if step.total else numbers.signed_money)(step.amount, currency) for step in steps]
    colors = [step.color or ("neutral" if step.total else "bad" if step.amount > 0 else "good") for step in steps]
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": list(range(len(steps))),
        "x": amounts,
        "base": [0 if step.total else end for step, end in zip(steps, ends, strict=False)],
        "marker": {"color": [css_color(color) for color in colors]},
        "hovertext": [escape(f"{step.label}: {numbers.exact_money(step.amount, currency)}") for step in steps],
        "hoverinfo": "text",
    }
    labels = label_axis([step.label for step in steps], horizontal=True)
    layout = {
        "xaxis": {"rangemode": "tozero", "zeroline": True, "showticklabels": False},
        "yaxis": labels,
        "yaxis2": label_axis(texts, horizontal=True) | {"overlaying": "y", "side": "right"},
        "hovermode": "y",
    }
    # Plotly draws only the axes that a trace uses.
    return figure_of([trace, {"type": "scatter", "yaxis": "y2", "x": [], "y": []}], layout, currency)


def figure_of(traces: list[Figure], layout: Figure, currency: str, series: Sequence[ChartSeries] = ()) -> Figure:
    """The legend is left to the page, where it wraps like text and can be used by keyboard."""
    legend = [(one.name, color_of(one, index), one.dashed) for index, one in enumerate(series) if len(series) > 1]
    # In a tick format, "$" stands for the currency symbol of the locale.
    locale = {"format": {"currency": [numbers.currency_style(currency or settings.REPORTING_CURRENCY)[0], ""]}}
    config = {"locale": "ledger", "locales": {"ledger": locale}}
    return {"data": traces, "layout": layout, "config": config, "legend": legend}


def series_trace(series: ChartSeries, index: int, kind: str, currency: str) -> Figure:
    write = numbers.long_form if kind == "count" else numbers.short_form
    return {
        "name": plain(series.name),
        "legendgroup": str(index),
        "hovertext": [escape(write(value, kind, currency)) for value in series.values],
        "hovertemplate": "%{hovertext}",
    }


def lines(trace: Figure, color: str, dashed: bool, unfinished: bool) -> list[Figure]:
    """A line with a dot for each point that has no neighbour, and a dotted last stretch if that is unfinished."""

    def part(points: slice, dotted: bool) -> Figure:
        y = trace["y"][points]
        alone = [before is None and after is None for before, after in zip([None, *y], [*y[1:], None], strict=False)]
        return trace | {
            "type": "scatter",
            "mode": "lines+markers",
            "x": trace["x"][points],
            "y": y,
            "hovertext": trace["hovertext"][points],
            "line": {"color": color, "width": 1.5 if dashed else 2, "dash": "dot" if dotted else "solid"},
            "marker": {"size": [6 * dot for dot in alone], "color": color, "opacity": 1, "line": {"width": 0}},
            "cliponaxis": False,
        }

    if not unfinished or len(trace["y"]) < 2:
        return [part(slice(None), dashed)]
    return [
        part(slice(-1), dotted=False),
        part(slice(-2, None), dotted=True) | {"hovertemplate": "", "hoverinfo": "skip"},
        part(slice(-1, None), dotted=True),
    ]


def marks_trace(marks: Sequence[Mark]) -> Figure:
    return {
        "type": "scatter",
        "mode": "markers",
        "yaxis": "y2",
        "x": [wall_clock(mark.when) for mark in marks],
        "y": [1] * len(marks),
        "marker": {"symbol": "triangle-down", "size": 10, "color": [css_color(mark.color) for mark in marks]},
        "hovertext": [plain(mark.text, 80) for mark in marks],
        "hovertemplate": "%{hovertext}<extra></extra>",
        "customdata": [mark.url for mark in marks],
        "cliponaxis": False,
    }


def mark_line(mark: Mark) -> Figure:
    when = wall_clock(mark.when)
    line = {"color": css_color(mark.color), "width": 1}
    return {"type": "line", "x0": when, "x1": when, "yref": "paper", "y0": 0, "y1": 1, "line": line, "opacity": 0.35}


def value_axis(kind: str) -> Figure:
    axis = {"rangemode": "tozero", "showgrid": True, "zeroline": True, "nticks": 6, "exponentformat": "B"}
    match kind:
        case "money":
            cents = {"dtickrange": [0.01, 0.99], "value": "$,.2f"}
            return axis | {"tickformat": "$,.8~f", "tickformatstops": [cents]}
        case "percent":
            return axis | {"tickformat": ".1~%"}
        case "ms":
            return axis | {"ticksuffix": " ms"}
    return axis


def label_axis(labels: Sequence[str], horizontal: bool) -> Figure:
    """Bars are placed by position, so that labels which are equal or look like dates keep their own bars."""
    span = [-0.5, len(labels) - 0.5]
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": [plain(label) for label in labels],
        "range": span[::-1] if horizontal else span,
    }


def plain(text: str, length: int = LABEL_LENGTH) -> str:
    return escape(Truncator(text).chars(length), quote=False)


def color_of(series: ChartSeries, index: int) -> str:
    return css_color(series.color or f"series-{index % PALETTE_SIZE + 1}")


def css_color(name: str) -> str:
    return f"var(--chart-{name})"


def floats(values: Sequence[Number | None]) -> list[float | None]:
    return [None if value is None else float(value) for value in values]


def wall_clock(time: date) -> str:
    """Plotly knows no time zones, so it is given the time in the reporting zone."""
    return f"{timezone.localtime(time):%Y-%m-%d %H:%M:%S}" if isinstance(time, datetime) else time.isoformat()


def time_of_day(time: datetime) -> bool:
    return not wall_clock(time).endswith("00:00:00")
