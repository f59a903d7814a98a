"""One prompt: its health, its money and its versions. The fix, the misses and the TTL are cards that load later."""

from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse

from dashboard.alerts.models import Judgement
from dashboard.alerts.verdicts.status import deciding
from dashboard.pages import filters
from dashboard.pages.alerts.timeline import hit_rate_chart
from dashboard.pages.components import NOT_SET, Link
from dashboard.pages.prompts.health import health_of
from dashboard.pages.usage.baseline import baseline_of
from dashboard.pages.usage.coverage import gaps_of
from dashboard.pages.usage.empty import empty_state
from dashboard.reports.query import UsageQuery
from dashboard.reports.report import Report, build_report
from ingest.iterables import grouped_by
from ingest.usage.selection import values_in_use

VERSIONS_SHOWN = 10


def prompt_page(request: HttpRequest) -> HttpResponse:
    query = replace(filters.page_query(request), group_by=("app", "prompt_version"), interval=None)
    if len(set(query.filters.get("prompt", ()))) != 1:
        return redirect(reverse("prompts") + filters.shared(request.GET))
    name = query.filters["prompt"][0]
    senders = values_in_use(query.access, "app", {"prompt": [name]})
    apps = [app for app in senders if app in query.filters.get("app", senders)]
    context: dict[str, Any] = {
        "query": query,
        "name": name,
        "apps": apps,
        "app_tabs": _app_tabs(request.GET, senders, apps) if name and len(senders) > 1 else [],
        "health": health_of(query.access, [(app, name) for app in apps]).items(),
        "shared": filters.shared(request.GET),
    }
    report = build_report(query)
    if not report.rows:
        return render(request, "prompts/profile.html", context | {"empty": empty_state(request, query)})

    versions = _versions(query, report, name)
    context |= {
        "report": report,
        "gaps": gaps_of(request.GET, report),
        "baseline": baseline_of(query),
        "versions": versions[:VERSIONS_SHOWN],
        "older_versions": len(versions[VERSIONS_SHOWN:]),
        "timeline": hit_rate_chart(query.selection, versions[0]["prompt_version"], query.natural_interval),
    }
    return render(request, "prompts/profile.html", context)


def _app_tabs(params: QueryDict, senders: list[str], chosen: list[str]) -> list[Link]:
    each = [Link(app or NOT_SET, filters.changed(params, {"app": app}), chosen == [app]) for app in senders]
    return [Link("All apps", filters.changed(params, {}, ["app"]), chosen == senders), *each]


def _versions(query: UsageQuery, report: Report, prompt: str) -> list[dict[str, Any]]:
    """The report's rows with their verdicts, newest first. Requests that name no version come last."""
    judged = query.access.limit(Judgement.objects.select_related("release")).filter(
        release__prompt=prompt, release__version__in={row["prompt_version"] for row in report.rows}
    )
    if "environment" in query.filters:
        judged = judged.filter(environment__in=query.filters["environment"])
    judgements = grouped_by(lambda judgement: (judgement.app, judgement.release.version), judged)
    rows = [
        row | {"judgement": deciding(judgements.get((row["app"], row["prompt_version"]), []))} for row in report.rows
    ]
    return sorted(
        rows, key=lambda row: row["judgement"].first_seen.timestamp() if row["judgement"] else 0, reverse=True
    )
