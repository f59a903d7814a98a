from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.core.handlers.base import BaseHandler
from django.http import HttpRequest, HttpResponseBase

from dashboard.site.access import Role, View, has_role
from ingest import limits

Handler = Callable[[HttpRequest], HttpResponseBase]

PROGRAM_PATHS = ("/api/v1/", "/v1/", "/metrics", "/healthz", "/livez")


def is_from_program(request: HttpRequest) -> bool:
    return request.path_info.startswith(PROGRAM_PATHS)


def declared_size(request: HttpRequest) -> int:
    return int(request.META.get("CONTENT_LENGTH") or 0)


class ApiLane(BaseHandler):
    """Sends calls from programs straight to their views.

    They carry a key and no cookie, so sessions, CSRF and the rest would only slow intake down.
    """

    _view_middleware = _template_response_middleware = _exception_middleware = ()

    def __init__(self, get_response: Handler) -> None:
        self.pages = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        # The largest file, and the form around it. It would be written to disk before its view saw its size.
        if request.content_type == "multipart/form-data" and declared_size(request) > limits.BILL_BYTES + limits.MIB:
            raise RequestDataTooBig(f"An upload may have at most {limits.BILL_BYTES // limits.MIB:,} MiB.")
        if not is_from_program(request):
            return self.pages(request)
        response = self._get_response(request)  # type: ignore[attr-defined]
        response["X-Content-Type-Options"] = "nosniff"
        if not response.streaming:
            response["Content-Length"] = len(response.content)
        return response


def content_security_policy(get_response: Handler) -> Handler:
    def add_header(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        response["Content-Security-Policy"] = settings.CONTENT_SECURITY_POLICY
        return response

    return add_header


def bounded_uploads(get_response: Handler) -> Handler:
    """The CSRF check writes an upload to disk before any view can refuse it, so its size is checked first."""

    def check_size(request: HttpRequest) -> HttpResponseBase:
        if declared_size(request) > limits.FORM_BYTES and not has_role(request.user, Role.VIEWER):
            raise RequestDataTooBig("Sign in before uploading a file.")
        return get_response(request)

    return check_size


class RoleRequiredMiddleware(LoginRequiredMiddleware):
    """Every page needs a sign-in and a role, unless its view is marked `login_not_required`."""

    def process_view(self, request: HttpRequest, view_func: View, view_args: Any, view_kwargs: Any) -> Any:
        is_closed = getattr(view_func, "login_required", True)
        if is_closed and request.user.is_authenticated and not has_role(request.user, Role.VIEWER):
            raise PermissionDenied("You are signed in, but have no role yet. Ask an admin to give you one.")
        return super().process_view(request, view_func, view_args, view_kwargs)
