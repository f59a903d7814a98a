"""The bill lines behind a figure."""

from django.db.models import F
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.pages.bills.ranges import range_of
from dashboard.pages.components import paginate
from dashboard.reports.export import csv_response
from dashboard.reports.query import QueryError
from ingest import limits
from ingest.billing.in_force import claims_in, lines_of
from ingest.formats.tokens import METERS

ITEM_COLUMNS = ("basis", "kind", "description", "model", "tier", "workspace", "key")


def bill_lines(request: HttpRequest) -> HttpResponse:
    if not (asked := range_of(request)):
        raise Http404
    lines = lines_of(claims_in(asked.provider, asked.start, asked.end)).order_by("day", "pk")
    if request.GET.get("format") != "csv":
        page = paginate(request, lines.prefetch_related("item__bill"))
        return render(request, "bills/lines.html", {"asked": asked, "page": page})
    if lines.count() > limits.RESULT_ROWS:
        raise QueryError("to", f"There are over {limits.RESULT_ROWS:,} lines. Choose fewer days, or download the bill.")
    joined = {name: F(f"item__{name}") for name in ITEM_COLUMNS}
    joined |= {name: F(f"item__bill__{name}") for name in ("file_name", "currency")}
    columns = ("day", *joined, "first_row", "rows", "request_id", "amount", "counted", *METERS)
    rows = lines.annotate(**joined).values_list(*columns)
    return csv_response(f"bill-lines-{asked.start}-to-{asked.last_day}.csv", [columns, *rows])
