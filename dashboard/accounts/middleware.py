from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect

from dashboard.accounts import renewal, team_limits
from dashboard.accounts.access import Role, View, has_role
from dashboard.submissions.returning import page_of_form
from ingest import limits

Handler = Callable[[HttpRequest], HttpResponseBase]


def declared_size(request: HttpRequest) -> int:
    return int(request.META.get("CONTENT_LENGTH") or 0)


def bounded_uploads(get_response: Handler) -> Handler:
    """Check an upload's size first, because the CSRF check writes it to disk before any view can refuse it."""

    def check_size(request: HttpRequest) -> HttpResponseBase:
        if declared_size(request) > limits.FORM_BYTES and not has_role(request.user, Role.VIEWER):
            raise RequestDataTooBig("Sign in before uploading a file.")
        return get_response(request)

    return check_size


class RoleRequiredMiddleware(LoginRequiredMiddleware):
    """Every page needs a sign-in and a role, unless its view is marked `login_not_required`."""

    def process_view(self, request: HttpRequest, view_func: View, view_args: Any, view_kwargs: Any) -> Any:
        is_closed = getattr(view_func, "login_required", True)
        if is_closed and renewal.is_due(request):
            return renewal.interrupt(request)
        if is_closed and request.user.is_authenticated and not has_role(request.user, Role.VIEWER):
            raise PermissionDenied("You are signed in, but have no role yet. Ask an admin to give you one.")
        if (
            is_closed
            and request.resolver_match
            and not team_limits.may_open(request.user, request.resolver_match.view_name)
        ):
            raise PermissionDenied(team_limits.REFUSAL)
        return super().process_view(request, view_func, view_args, view_kwargs)

    def handle_no_permission(self, request: HttpRequest, view_func: View) -> HttpResponseRedirect:
        if request.method != "POST":
            return redirect_to_login(request.get_full_path())
        messages.warning(request, "Your sign-in had ended, so nothing was saved. Sign in, and send the form again.")
        return redirect_to_login(page_of_form(request))
