"""The page that replays traffic at another model."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.diagnosis.findings.other_model import replay_at_model
from dashboard.diagnosis.forms import OtherModelForm
from dashboard.pages import filters
from dashboard.pages.usage.empty import empty_state
from ingest.rollups.sums import read_sums
from ingest.usage.selection import values_in_use


def other_model(request: HttpRequest) -> HttpResponse:
    query, params = filters.page_query(request), request.GET
    form = OtherModelForm(params if params.keys() & OtherModelForm.base_fields else None)
    suggestions = {f"to_{label}": values_in_use(query.access, label) for label in ("provider", "model")}
    for name in suggestions:
        form.fields[name].widget.attrs["list"] = f"{name}-suggestions"
    context: dict[str, Any] = {"query": query, "currency": query.currency, "form": form, "suggestions": suggestions}
    context["kept"] = filters.kept(params, form.fields)
    if form.is_valid():
        to = form.cleaned_data
        context["replay"] = replay = replay_at_model(query.selection, query.currency, to["to_provider"], to["to_model"])
        has_traffic = bool(replay.selected_requests)
    else:
        has_traffic = bool(read_sums(query.selection))
    context["empty"] = None if has_traffic else empty_state(request, query)
    return render(request, "diagnosis/other_model.html", context)
