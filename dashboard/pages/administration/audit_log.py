from decimal import Decimal

from django.db.models import Q, TextField
from django.db.models.functions import Cast
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.pages.components import paginate
from dashboard.reports.numbers import exact_money
from ingest.audit.models import AuditEntry


@require_safe
def audit_log(request: HttpRequest) -> HttpResponse:
    search = request.GET.get("q", "").replace("\0", "").strip()
    entries = AuditEntry.objects.alias(text=Cast("details", TextField()))
    if search:
        entries = entries.filter(
            Q(actor__icontains=search)
            | Q(action__icontains=search)
            | Q(subject__icontains=search)
            | Q(text__icontains=search)
        )
    page = paginate(request, entries)
    for entry in page:
        if total := entry.details.get("total"):
            entry.details["total"] = exact_money(Decimal(total), entry.details["currency"])
        entry.details = {name: _readable(value) for name, value in entry.details.items()}
    return render(request, "administration/audit_log.html", {"page": page, "search": search})


def _readable(value: object) -> object:
    if isinstance(value, dict):
        return "; ".join(f"{name} {'none' if each in (None, '') else _readable(each)}" for name, each in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else value
