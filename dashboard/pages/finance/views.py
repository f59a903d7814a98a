from datetime import date
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from dashboard.accounts.access import Role, requires
from dashboard.finance import closing, exports
from dashboard.finance.ledger import Ledger
from dashboard.finance.models import Close, ExpiringMonth
from dashboard.finance.statement import Statement
from dashboard.pages.finance import sections
from dashboard.pages.finance.forms import CloseForm, ViewForm
from dashboard.pages.forms import ReasonForm
from ingest.prices.exchange import ExchangeTable


def statements(request: HttpRequest) -> HttpResponse:
    ledger = Ledger()
    return render(request, "finance/statements.html", {"months": sections.month_rows(ledger), "ledger": ledger})


def _choices(request: HttpRequest) -> dict[str, Any]:
    form = ViewForm(request.GET)
    if not form.is_valid():
        raise BadRequest(" ".join(f"{name}: {errors[0]}" for name, errors in form.errors.items()))
    return form.cleaned_data


def _chosen(ledger: Ledger, month: date, choices: dict[str, Any]) -> tuple[Statement, Close | None]:
    if choices["revision"]:
        revision = get_object_or_404(Close, month=month, revision=choices["revision"])
        return revision.statement, revision
    return ledger.statement(month, choices["currency"]), ledger.closes.get(month)


def statement(request: HttpRequest, month: date) -> HttpResponse:
    ledger, choices = Ledger(), _choices(request)
    shown, signed = _chosen(ledger, month, choices)
    by = choices["by"] if choices["by"] in shown.chargeback_dimensions else "tenant_group"
    context = sections.of_statement(shown, by) | {
        "charged_to": sections.chargeback_tabs(request.GET, shown, by),
        "close": signed,
        "ledger": ledger,
        "expiring": ExpiringMonth.objects.filter(month=month).first(),
        "revisions": Close.objects.filter(month=month).defer("content").reverse(),
        "currencies": sorted({ledger.currency, *ExchangeTable.load().currencies}) if not signed else [],
        "obstacle": closing.obstacle(month, sorted(ledger.closes)),
        "close_form": CloseForm(initial={"reviewed": shown.digest}),
        "reopen_form": ReasonForm(),
    }
    return render(request, "finance/statement.html", context)


def download(request: HttpRequest, month: date, extension: str) -> HttpResponseBase:
    if extension not in exports.EXPORTS:
        raise Http404
    return exports.export(*_chosen(Ledger(), month, _choices(request)), extension)


@require_POST
@requires(Role.FINANCE)
def close(request: HttpRequest, month: date) -> HttpResponse:
    form = CloseForm(request.POST)
    try:
        if not form.is_valid():
            raise closing.CloseError("The note is too long, or the statement was not reviewed. Close it from its page.")
        closing.close_month(month, request.user, **form.cleaned_data)
        messages.success(request, f"{month:%B %Y} is closed.")
    except closing.CloseError as error:
        messages.error(request, str(error))
    return redirect("statement", month)


@require_POST
@requires(Role.FINANCE)
def reopen(request: HttpRequest, month: date) -> HttpResponse:
    form = ReasonForm(request.POST)
    try:
        closing.reopen_month(month, request.user, form.cleaned_data["reason"] if form.is_valid() else "")
        messages.success(request, f"{month:%B %Y} is open again.")
    except closing.CloseError as error:
        messages.error(request, str(error))
    return redirect("statement", month)
