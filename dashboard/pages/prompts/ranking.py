"""Every prompt, starting with the one whose fixes would save most."""

from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.diagnosis.findings.fixes import Advice
from dashboard.fixes import tracking
from dashboard.pages import filters
from dashboard.pages.components import paginate
from dashboard.pages.prompts.health import health_of
from dashboard.pages.usage.coverage import gaps_of
from dashboard.pages.usage.empty import empty_state
from dashboard.reports.report import Row, build_report


class RankedPrompt(NamedTuple):
    figures: Row
    advice: Advice | None

    @property
    def key(self) -> tuple[str, str]:
        return self.figures["app"], self.figures["prompt"]

    @property
    def weight(self) -> tuple[Decimal | int, Decimal | int, int]:
        return (self.advice and self.advice.per_month) or 0, self.figures["cost"] or 0, self.figures["requests"]


def prompt_list(request: HttpRequest) -> HttpResponse:
    query = replace(filters.page_query(request), group_by=("app", "prompt"), interval=None)
    report = build_report(query)
    if not report.rows:
        return render(request, "prompts/ranking.html", {"query": query, "empty": empty_state(request, query)})

    advice = tracking.recommend(query.selection, query.currency, limit=None)
    by_prompt = advice.by_prompt()
    prompts = [RankedPrompt(row, by_prompt.get((row["app"], row["prompt"]))) for row in report.rows]
    page = paginate(request, sorted(prompts, key=lambda prompt: prompt.weight, reverse=True))
    health = health_of(query.access, [prompt.key for prompt in page])
    context = {
        "query": query,
        "report": report,
        "gaps": gaps_of(request.GET, report),
        "advice": advice,
        "page": page,
        "rows": [(prompt.figures, prompt.advice, health[prompt.key]) for prompt in page],
    }
    return render(request, "prompts/ranking.html", context)
