"""The first page: what it cost, what caching saved, what could still be saved, and where."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse

from dashboard.alerts.models import Alert, Severity
from dashboard.pages import charts, filters
from dashboard.pages.prompts.links import prompt_url
from dashboard.pages.usage.baseline import Baseline, baseline_of, comparable_period
from dashboard.pages.usage.coverage import gaps_of
from dashboard.pages.usage.empty import empty_state
from dashboard.pages.usage.labels import labels_of, name_of
from dashboard.pages.usage.provider_view import provider_section
from dashboard.pages.usage.timeline import time_chart, values_over_time
from dashboard.reports.figures import FIGURES, Figure, welcome_direction
from dashboard.reports.query import UsageQuery
from dashboard.reports.report import Report, Row, build_breakdowns, build_report

MONEY = ("cost", "savings")
TRAFFIC = ("hit_rate", "cold_write_ratio", "write_share", "savings_per_1k_requests", "requests")
HEADLINES = (*MONEY, *TRAFFIC)
SHORT_LABELS = {"savings_per_1k_requests": "Saved per 1k requests"}
EXPLAINED = (*HEADLINES, "baseline_cost", "read_discount", "write_premium", "savings_rate")
TOKEN_COLORS = {
    "cache_read_tokens": "read",
    "cache_write_tokens": "write",
    "input_tokens": "input",
    "output_tokens": "output",
}
BREAKDOWNS = {
    ("app",): "App",
    ("prompt", "prompt_version"): "Prompt version",
    ("model",): "Model",
    ("tenant_group",): "Tenant group",
    ("region",): "Region",
}
RANKS = 9


def overview(request: HttpRequest) -> HttpResponse:
    query = filters.page_query(request)
    query = replace(query, group_by=(), interval=query.interval or query.natural_interval)
    report = build_report(query)
    context: dict[str, Any] = {"query": query, "provider_section": provider_section(query)}
    if not report.totals["requests"]:
        return render(request, "usage/overview.html", context | {"empty": empty_state(request, query)})

    figure = FIGURES[request.GET["figure"] if request.GET.get("figure") in HEADLINES else "savings"]
    baseline = baseline_of(query)
    context |= {
        "report": report,
        "figure": figure,
        "firing": Alert.objects.seen_by(query.access).firing().filter(severity=Severity.PAGE),
        "shared": filters.shared(request.GET),
        "money": [headline(request.GET, FIGURES[name], report, baseline, figure) for name in MONEY],
        "traffic": [headline(request.GET, FIGURES[name], report, baseline, figure) for name in TRAFFIC],
        "baseline": baseline,
        "gaps": gaps_of(request.GET, report),
        "trend": trend(query, report, figure),
        "token_mix": token_mix(query, report),
        "bridge": bridge(report),
        "breakdowns": breakdowns(request.GET, query, figure),
        "explained": [FIGURES[name] for name in EXPLAINED],
    }
    return render(request, "usage/overview.html", context)


def headline(params: QueryDict, figure: Figure, report: Report, baseline: Baseline, charted: Figure) -> dict[str, Any]:
    return {
        "figure": figure,
        "title": SHORT_LABELS.get(figure.name, figure.label),
        "value": report.totals[figure.name],
        "before": baseline.totals.get(figure.name),
        "good": welcome_direction(figure.name, report.totals, baseline.totals),
        "url": filters.changed(params, {"figure": figure.name}),
        "current": figure == charted,
    }


def trend(query: UsageQuery, report: Report, figure: Figure) -> charts.Figure:
    earlier_query = comparable_period(query)
    earlier = build_report(earlier_query, only=[figure.name])
    series = [charts.ChartSeries(figure.label, values_over_time(query, report.rows, figure), "accent")]
    if earlier.rows:
        before = values_over_time(earlier_query, earlier.rows, figure) + [None] * len(series[0].values)
        series.append(charts.ChartSeries("Period before", before, "neutral", dashed=True))
    return time_chart(query, series, figure.kind)


def token_mix(query: UsageQuery, report: Report) -> charts.Figure:
    series = [
        charts.ChartSeries(FIGURES[name].label, values_over_time(query, report.rows, FIGURES[name]), color)
        for name, color in TOKEN_COLORS.items()
    ]
    return time_chart(query, series, "tokens", stacked=True, marked=False)


def bridge(report: Report) -> charts.Figure | None:
    totals = report.totals
    if totals["savings"] is None:
        return None
    steps = [
        charts.Step("Without caching", totals["baseline_cost"], total=True),
        charts.Step("Read discount", -totals["read_discount"]),
        charts.Step("Write premium", totals["write_premium"]),
        charts.Step("Cost", totals["cost"], total=True, color="accent"),
    ]
    return charts.waterfall(steps, report.currency)


def breakdowns(params: QueryDict, query: UsageQuery, charted: Figure) -> list[dict[str, Any]]:
    """Rank by cost and not by savings, so that an expensive prompt that saves nothing is still listed."""
    columns = [
        FIGURES["cost"],
        FIGURES["hit_rate"] if charted.name in ("cost", "savings") else charted,
        FIGURES["savings"],
    ]
    shown = {"requests", *(column.name for column in columns)}

    def ranks(rows: list[Row], dimensions: tuple[str, ...]) -> Iterator[dict[str, Any]]:
        dearest = sorted(rows, key=spend, reverse=True)[:RANKS]
        for row in dearest:
            yield {
                "label": name_of(row, dimensions),
                "bar": f"{(row['cost'] or 0) / (dearest[0]['cost'] or 1):.1%}",
                "cells": [(row[column.name], column) for column in columns],
                "url": prompt_url(params, row["prompt"])
                if "prompt" in row
                else filters.changed(params, labels_of(row, dimensions)),
            }

    return [
        {
            "title": BREAKDOWNS[dimensions],
            "middle_heading": SHORT_LABELS.get(columns[1].name, columns[1].label),
            "ranks": list(ranks(rows, dimensions)),
            "count": len(rows),
            "url": reverse("explore") + filters.shared(params, {"group_by": list(dimensions), "figure": charted.name}),
        }
        for dimensions, rows in build_breakdowns(query, list(BREAKDOWNS), shown).items()
    ]


def spend(row: Row) -> tuple[Any, int]:
    return row["cost"] or 0, row["requests"]
