"""Errors that no view handled: JSON for programs, a page for people."""

import sys

from django.core.exceptions import DisallowedHost, RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from dashboard.pages.middleware import is_from_program
from ingest import limits
from ingest.api import RETRY_AFTER_SECONDS
from ingest.usage.views import note_wrong_address


def error(request: HttpRequest, status: int, title: str, detail: str) -> HttpResponse:
    if is_from_program(request):
        return JsonResponse({"detail": detail}, status=status)
    # Without the request, because its user and messages come from a database that may be down.
    return HttpResponse(render_to_string("site/error.html", {"title": title, "detail": detail}), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        detail = "CacheLedger does not know this host name. Set CACHELEDGER_BASE_URL to the address that people use."
        return error(request, 400, "Unknown host name", detail)
    if isinstance(exception, RequestDataTooBig):
        is_djangos = "DATA_UPLOAD_MAX_MEMORY_SIZE" in str(exception)
        detail = f"The body is over {limits.FORM_BYTES / limits.MIB} MiB." if is_djangos else str(exception)
        return error(request, 413, "Too large", detail)
    return error(request, 400, "Bad request", "The request could not be understood.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    note_wrong_address(request)
    return error(request, 404, "Not found", "There is nothing at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        response = error(request, 503, "Back soon", "The database is unavailable. Try again in a few seconds.")
        response["Retry-After"] = RETRY_AFTER_SECONDS
        return response
    return error(request, 500, "Something went wrong", "This is a fault in CacheLedger. The server's log has details.")
