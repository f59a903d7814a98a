"""The ways in."""

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.db import connection, transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from dashboard.site.access import Role
from dashboard.site.accounts import links
from dashboard.site.accounts.forms import FirstAdminForm
from dashboard.site.models import User
from ingest.audit.models import AuditEntry

PASSWORD_BACKEND = "django.contrib.auth.backends.ModelBackend"


@login_not_required
@transaction.atomic
def first_admin(request: HttpRequest, token: str) -> HttpResponse:
    with connection.cursor() as cursor:  # Two visitors with the same link must not both become admins.
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('first admin'))")
    if links.has_admin() or not links.is_signed_for("first-admin", token, settings.PASSWORD_RESET_TIMEOUT):
        return render(request, "registration/link_expired.html", status=404)
    form = FirstAdminForm(request.POST or None, instance=User(role=Role.ADMIN))
    if not form.is_valid():
        return render(request, "registration/first_admin.html", {"form": form})
    user = form.save()
    AuditEntry.record(user, "user.created", user, role=user.role)
    login(request, user, PASSWORD_BACKEND)
    return redirect(settings.LOGIN_REDIRECT_URL)


@login_not_required
def demo_sign_in(request: HttpRequest, token: str) -> HttpResponse:
    if not settings.DEMO or not links.is_signed_for("demo-sign-in", token):
        raise Http404
    visitor, _ = User.objects.get_or_create(username="demo", defaults={"role": Role.ADMIN})
    login(request, visitor, PASSWORD_BACKEND)
    return redirect(settings.LOGIN_REDIRECT_URL)
