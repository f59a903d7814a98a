"""Changing prices in two steps: see the effect on past months, then apply."""

from django.contrib import messages
from django.core import signing
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from dashboard.accounts.access import Role, access_of, requires
from dashboard.finance.preview import preview_change
from dashboard.pages.forms import ReasonForm
from dashboard.pages.prices.forms import TableForm, proposal_in
from ingest.prices.changes import add_terms, warnings_about, withdraw_term
from ingest.prices.files import read_prices
from ingest.prices.forms import AliasForm, ContractPriceForm, DiscountForm, TermForm
from ingest.prices.models import Term
from ingest.usage.selection import values_in_use

FORMS: dict[str, type[TermForm]] = {"contract": ContractPriceForm, "discount": DiscountForm, "alias": AliasForm}
SALT = "price-preview"


@requires(Role.FINANCE)
def add(request: HttpRequest, kind: str) -> HttpResponse:
    form = FORMS[kind](request.POST or None, initial={"currency": "USD"} | request.GET.dict())
    if form.is_valid():
        return confirm(request, kind, [form], back=f"{request.path}?{urlencode(form.entries())}")
    in_use = {f"{label}s": values_in_use(access_of(request), label) for label in ("provider", "model")}
    return render(request, "prices/add.html", {"form": form, "kind": kind, **in_use})


@requires(Role.FINANCE)
def import_file(request: HttpRequest) -> HttpResponse:
    form = TableForm(read_prices, *((request.POST, request.FILES) if request.method == "POST" else ()))
    if form.is_valid():
        return confirm(request, "contract", form.cleaned_data["file"], back=request.path)
    return render(request, "prices/import.html", {"form": form})


def confirm(request: HttpRequest, kind: str, forms: list[TermForm], back: str) -> HttpResponse:
    terms = [form.term() for form in forms]
    context = {
        "terms": terms,
        "preview": preview_change(added=terms),
        "proposal": signing.dumps([kind, [form.entries() for form in forms]], salt=SALT, compress=True),
        "back": back,
    }
    return render(request, "prices/confirm.html", context)


@require_POST
@requires(Role.FINANCE)
def apply(request: HttpRequest) -> HttpResponse:
    kind, rows = proposal_in(request, SALT)
    forms = [FORMS[kind](row) for row in rows]
    terms = [form.term() for form in forms if form.is_valid()]
    add_terms(terms, request.user)
    return done(request, "Applied.", terms)


def done(request: HttpRequest, outcome: str, terms: list[Term]) -> HttpResponse:
    messages.success(request, f"{outcome} Past usage is being repriced.")
    for warning in warnings_about(terms):
        messages.warning(request, warning)
    return redirect("price-terms")


@requires(Role.FINANCE)
def withdraw(request: HttpRequest, kind: str, pk: int) -> HttpResponse:
    if kind not in FORMS:
        raise Http404
    term = get_object_or_404(FORMS[kind].term_class.objects.standing(), pk=pk)
    form = ReasonForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        withdraw_term(term, request.user, form.cleaned_data["reason"])
        return done(request, "Withdrawn.", [term])
    context = {"terms": [term], "preview": preview_change(withdrawn=[term]), "form": form}
    return render(request, "prices/withdraw.html", context)
