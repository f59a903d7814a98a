"""The chart of a conversation: a bar for each turn, with its pauses and misses."""

from collections.abc import Sequence
from datetime import timedelta

from django.urls import reverse
from django.utils import timezone

from dashboard.diagnosis.findings.conversations import Turn
from dashboard.pages import charts
from dashboard.pages.usage.requests import known_count
from dashboard.reports import numbers

PARTS = (
    ("cache_read", "Read from the cache", "read"),
    ("cache_write", "Written", "write"),
    ("input", "Uncached", "input"),
)
NOTABLE_PAUSE = timedelta(minutes=2)
PAUSE_LABEL_WIDTH = 0.2  # As a share of the chart's width on a phone.
TIME_LABELS = 4


def turns_chart(turns: Sequence[Turn]) -> charts.Figure:
    """A bar for each turn. They are evenly spaced, since one long pause would squeeze the rest out of sight."""
    events = [turn.request.event for turn in turns]
    series = [
        charts.ChartSeries(label, [known_count(event, name) for event in events], color) for name, label, color in PARTS
    ]
    times = [f"{timezone.localtime(event.timestamp):%H:%M:%S}" for event in events]
    figure = charts.bars(times, series, "count", stacked=True)
    links = [reverse("request", args=[turn.request.position]) for turn in turns]
    figure["data"] = [trace | {"customdata": links} for trace in figure["data"]] + [_misses_trace(turns)]

    # The title of a hover is the bar's label, so every bar has one. The axis shows only a few of them.
    step = -(-len(turns) // TIME_LABELS)
    figure["layout"]["xaxis"] |= {"ticklabelstep": step, "tickangle": 0, "tickmode": "linear", "dtick": 1}
    figure["layout"]["xaxis"] |= {"labelalias": dict(zip(map(str, range(len(times))), times, strict=True))}
    pauses = {at: turn.pause for at, turn in enumerate(turns) if at and turn.pause and turn.pause >= NOTABLE_PAUSE}
    longest: list[int] = []
    for at in sorted(
        pauses, key=pauses.__getitem__, reverse=True
    ):  # Where labels would overlap, the longer pause wins.
        if all(abs(at - other) >= PAUSE_LABEL_WIDTH * len(turns) for other in longest):
            longest.append(at)
    figure["layout"] |= {
        "margin": {"t": 26},
        "shapes": [_pause_line(at - 0.5) for at in longest],
        "annotations": [_pause_label(at - 0.5, pauses[at]) for at in longest],
    }
    return figure | {"mark_legend": {"miss": charts.css_color("bad")} if any(turn.miss for turn in turns) else {}}


def _misses_trace(turns: Sequence[Turn]) -> charts.Figure:
    misses = {at: turn.miss for at, turn in enumerate(turns) if turn.miss}
    headroom = 0.05 * max(turn.request.event.tokens.prompt for turn in turns)
    texts = [
        f"Miss: {miss.cause.label}" + (f", {numbers.fine_money(cost)} extra" if (cost := miss.cost) else "")
        for miss in misses.values()
    ]
    return {
        "type": "scatter",
        "mode": "markers",
        "x": list(misses),
        "y": [miss.event.tokens.prompt + headroom for miss in misses.values()],
        "marker": {"symbol": "triangle-down", "size": 9, "color": charts.css_color("bad")},
        "hovertext": [charts.plain(text, 80) for text in texts],
        "hovertemplate": "%{hovertext}<extra></extra>",
        "cliponaxis": False,
    }


def _pause_line(x: float) -> charts.Figure:
    line = {"color": charts.css_color("neutral"), "width": 1, "dash": "dot"}
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line}


def _pause_label(x: float, pause: timedelta) -> charts.Figure:
    return {"text": numbers.duration(pause), "x": x, "yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False}
