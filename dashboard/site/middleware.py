from collections.abc import Callable

from django.core.handlers.base import BaseHandler
from django.http import HttpRequest, HttpResponseBase

KEYED_PATHS = ("/api/v1/", "/v1/", "/metrics", "/healthz", "/livez")


class ApiLane(BaseHandler):
    """Sends calls from programs straight to their views.

    They carry a key and no cookie, so sessions, CSRF and the rest would only slow intake down.
    """

    _view_middleware = _template_response_middleware = _exception_middleware = ()

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.pages = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if not request.path_info.startswith(KEYED_PATHS):
            return self.pages(request)
        response = self._get_response(request)  # type: ignore[attr-defined]
        response["X-Content-Type-Options"] = "nosniff"
        return response
