"""Reading the price book."""

from collections.abc import Iterable
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import urlencode

from dashboard.accounts.access import access_of
from dashboard.finance import price_history
from dashboard.pages.components import paginate
from dashboard.pages.prices.list_prices import age_of_prices
from ingest.prices.book import PriceBook
from ingest.prices.list_prices import peak_of
from ingest.prices.models import TERM_MODELS, PriceChange
from ingest.prices.rate_builder import default_write
from ingest.prices.rates import Product, Rates
from ingest.usage.selection import Selection

VARIANTS_SHOWN = 20


def rate_cells(rates: Rates | None, model: str, further: Iterable[str] = ()) -> list[dict[str, Any]]:
    meters = ("input", "cache_read", default_write(model), "output", *further)
    return [{"price": getattr(rates, meter, None), "assumed": rates and meter in rates.assumed} for meter in meters]


def models_in_use(request: HttpRequest) -> HttpResponse:
    book, page, rows = PriceBook.load(), paginate(request, price_history.models_in_use(access_of(request))), []
    for product, sums in page:
        rates = book.rates_at(product, timezone.now(), 0)
        query = urlencode({"provider": product.provider, "model": product.model})
        rows.append(
            {
                "product": product,
                "sums": sums,
                "rates": rates,
                "cells": rate_cells(rates, product.model),
                "query": query,
                "has_peak": bool(rates and peak_of(product)),
            }
        )
    return render(request, "prices/models.html", {"page": page, "rows": rows, "age": age_of_prices()})


def model_history(request: HttpRequest) -> HttpResponse:
    provider, model = request.GET.get("provider", ""), request.GET.get("model", "")
    if not (provider and model and (provider + model).isprintable()):
        raise Http404
    book, (starts, ends) = PriceBook.load(), price_history.history_range(access_of(request), provider, model)
    long_write = "write_12h" if default_write(model) == "write_30m" else "write_1h"
    used = Selection(
        access_of(request), filters={"provider": [provider], "model": [model]}, with_response_cache_hits=True
    )
    variants = used.groups("region", "service_tier").labels
    # Most regions make no difference to the price, so only a variant that does gets a table.
    histories: list[tuple[Product, list[price_history.Period]]] = []
    for variant in sorted({("", ""), *variants})[:VARIANTS_SHOWN]:
        product = Product(provider, model, *variant)
        periods = price_history.price_periods(book, product, starts, ends)
        if all(periods != shown for _, shown in histories):
            histories.append((product, periods))
    tables = [
        (product, [(period, rate_cells(period.rates, model, [long_write])) for period in periods])
        for product, periods in histories
    ]
    context = {"provider": provider, "model": model, "starts": starts, "ends": ends, "tables": tables}
    return render(request, "prices/history.html", context | {"long_write": long_write.removeprefix("write_")})


def terms(request: HttpRequest) -> HttpResponse:
    standing = [term for model in TERM_MODELS for term in model.objects.standing()]
    page = paginate(request, sorted(standing, key=lambda term: -term.change_id))
    return render(request, "prices/terms.html", {"page": page})


def change_log(request: HttpRequest) -> HttpResponse:
    return render(request, "prices/changes.html", {"page": paginate(request, PriceChange.objects.all())})
