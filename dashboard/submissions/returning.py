"""Leads back to the page of a form that could not be taken. There, `drafts.js` puts back what was typed."""

from collections.abc import Callable
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import is_valid_path
from django.utils.encoding import escape_uri_path
from django.utils.http import url_has_allowed_host_and_scheme


def page_of_form(request: HttpRequest) -> str:
    referrer = request.headers.get("Referer", "")
    if url_has_allowed_host_and_scheme(referrer, request.get_host()):
        page = urlsplit(referrer)._replace(scheme="", netloc="").geturl()
        if page.startswith("/") and url_has_allowed_host_and_scheme(page, None):
            return page
    return request.get_full_path()


def page_above(path: str) -> str:
    """The alert, for the address that acknowledges it."""
    above = (f"{parent}{end}" for parent in PurePosixPath(path).parents for end in ("", "/"))
    return escape_uri_path(next(filter(is_valid_path, above), "/"))


def pages_for_actions(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """A browser may open an address that only takes a form: after signing in, or from its history."""

    def redirect_upwards(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if request.method == "GET" and response.status_code == 405:
            return HttpResponseRedirect(page_above(request.path), status=303)
        return response

    return redirect_upwards


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    detail = "Its page is from before your last sign-in, or your browser holds back cookies. Nothing was saved."
    return _not_taken(request, 403, "This form has expired", detail)


def interrupted(request: HttpRequest) -> HttpResponse:
    detail = "The server failed while it handled this form. Check whether it was saved before you send it again."
    return _not_taken(request, 409, "This form was interrupted", detail)


def _not_taken(request: HttpRequest, status: int, title: str, detail: str) -> HttpResponse:
    context = {"title": title, "detail": detail, "page": page_of_form(request)}
    return render(request, "site/form_not_taken.html", context, status=status)
