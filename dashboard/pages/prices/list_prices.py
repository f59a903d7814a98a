"""How old the list prices are, and their updates: upload one, see its effect, apply it or take it back."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboard.accounts.access import Role, access_of, requires
from dashboard.finance.preview import preview_catalogue
from dashboard.pages.components import paginate
from dashboard.pages.forms import ReasonForm
from dashboard.pages.prices.forms import CatalogueForm
from ingest.prices import catalogue, updates
from ingest.prices.catalogue import Catalogue, Listing
from ingest.prices.models import CatalogueUpdate
from ingest.prices.names import model_family
from ingest.usage.selection import values_in_use

MODELS_SHOWN = 50
METERS_SHOWN = ("input", "cache_read", "output")


def age_of_prices() -> dict[str, Any]:
    in_force = CatalogueUpdate.objects.standing().first()
    listed_on = in_force.listed_on if in_force else catalogue.BUNDLED_ON
    age = max(timezone.localdate() - listed_on, timedelta())
    return {
        "in_force": in_force,
        "listed_on": listed_on,
        "days": age.days,
        "estimated_from": catalogue.trusted_until(listed_on).date(),
        "is_stale": catalogue.trusted_until(listed_on) <= timezone.now(),
        "waiting": CatalogueUpdate.objects.filter(change=None).defer("content").first(),
    }


def overview(request: HttpRequest, form: CatalogueForm | None = None) -> HttpResponse:
    page = paginate(request, CatalogueUpdate.objects.defer("content").select_related("change", "withdrawal"))
    context = {"age": age_of_prices(), "page": page, "form": form or CatalogueForm()}
    return render(request, "prices/list_prices.html", context)


@require_POST
@requires(Role.FINANCE)
def upload(request: HttpRequest) -> HttpResponse:
    form = CatalogueForm(request.POST, request.FILES)
    if form.is_valid():
        given = form.cleaned_data
        try:
            return redirect("catalogue-apply", updates.receive(given["hosts"], given["listed_on"], given["name"]).pk)
        except updates.Outdated as error:
            form.add_error("listed_on", str(error))
    return overview(request, form)


@requires(Role.FINANCE)
def apply(request: HttpRequest, pk: int) -> HttpResponse:
    if not (update := CatalogueUpdate.objects.defer("content").filter(pk=pk).first()):
        messages.error(request, "A later update has taken the place of that one.")
    elif request.method == "POST":
        try:
            updates.apply_update(update, request.user)
        except updates.Outdated as error:
            messages.error(request, str(error))
        else:
            messages.success(request, "Applied. Past usage is being repriced.")
    elif update.withdrawal or not update.change:
        return _review(request, "prices/apply_update.html", update, update.catalogue)
    return redirect("list-prices")


@requires(Role.FINANCE)
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    update = get_object_or_404(CatalogueUpdate.objects.defer("content"), pk=pk)
    if update != CatalogueUpdate.objects.standing().first():
        messages.info(request, "These list prices are not in force.")
        return redirect("list-prices")
    form = ReasonForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        updates.withdraw_update(update, request.user, form.cleaned_data["reason"])
        messages.success(request, "Taken back. Past usage is being repriced.")
        return redirect("list-prices")
    earlier = CatalogueUpdate.objects.exclude(pk=pk).catalogue()
    return _review(request, "prices/withdraw_update.html", update, earlier, form=form)


def _review(
    request: HttpRequest, template: str, update: CatalogueUpdate, after: Catalogue, **more: Any
) -> HttpResponse:
    """The models in use come first."""
    used = set(map(model_family, values_in_use(access_of(request), "model")))
    rows = [
        {"host": host, "model": name, "is_new": not old, "is_dropped": not new, "cells": _cells(old, new)}
        for host, old, new in after.changes_since(CatalogueUpdate.objects.catalogue())
        for name in {each.name for each in (old, new) if each}
    ]
    rows.sort(key=lambda row: (model_family(str(row["model"])) not in used, row["is_new"]))
    context = {"update": update, "rows": rows[:MODELS_SHOWN], "count": len(rows), "preview": preview_catalogue(after)}
    return render(request, template, context | more)


def _cells(old: Listing | None, new: Listing | None) -> list[tuple[Any, Any]]:
    before, after = (each.prices(timezone.now(), 0) if each else {} for each in (old, new))
    return [(before.get(meter), after.get(meter)) for meter in METERS_SHOWN]
