from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from dashboard.reports.query import QueryError


class BadQueryMiddleware(MiddlewareMixin):
    """Explains a parameter that cannot be understood, on whichever page was given it."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, QueryError):
            return render(request, "bad_query.html", {"message": error.message}, status=400)
        return None
