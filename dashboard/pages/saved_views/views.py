"""The list of saved views, with the form that saves the page from which the visitor came."""

from typing import cast

from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from dashboard.accounts.access import Role, has_role
from dashboard.accounts.models import User
from dashboard.pages.components import paginate
from dashboard.pages.saved_views.addresses import Address
from dashboard.pages.saved_views.forms import SavedViewForm
from dashboard.reports.models import SavedView
from ingest.audit.models import AuditEntry
from ingest.usage.access import Access


def saved_views(request: HttpRequest) -> HttpResponse:
    user, given = cast(User, request.user), request.POST.get("address") or request.GET.get("address", "")
    form = SavedViewForm(user, request.POST if request.method == "POST" else None, given)
    if form.is_valid():
        _save(user, form)
        messages.success(request, f"Saved {form.cleaned_data['name']}.")
        return redirect("saved-views")
    page = paginate(request, _visible_to(user))
    rows = [(view, Address.of(view.address).description, _may_remove(user, view)) for view in page]
    context: dict[str, object] = {"page": page, "rows": rows}
    if given:
        try:
            context |= {"form": form, "description": Address.of(Address.of(given).checked()).description}
        except ValidationError as error:
            context["obstacle"] = error.message
    return render(request, "usage/saved_views.html", context)


@require_POST
@transaction.atomic
def remove_view(request: HttpRequest, pk: int) -> HttpResponse:
    user = cast(User, request.user)
    if view := next((view for view in _visible_to(user) if view.pk == pk), None):
        if not _may_remove(user, view):
            raise PermissionDenied("Only an admin, or whoever saved a view, can remove it.")
        AuditEntry.record(user, "view.removed", view, address=view.address, team=view.team and view.team.name)
        view.delete()
    return redirect("saved-views")


@transaction.atomic
def _save(user: User, form: SavedViewForm) -> None:
    view = form.save()
    AuditEntry.record(user, "view.saved", view, address=view.address, team=view.team and view.team.name)


def _visible_to(user: User) -> list[SavedView]:
    """A view of the whole company is hidden from a limited user if its filters would name another team's labels."""
    views = SavedView.objects.select_related("team")
    if not user.is_limited:
        return list(views)
    shared = views.filter(Q(team=None) | Q(team__in=user.team_ids))
    return [view for view in shared if view.team or Address.of(view.address).names_only_labels_of(Access.of(user))]


def _may_remove(user: User, view: SavedView) -> bool:
    return view.saved_by_id == user.pk or has_role(user, Role.ADMIN)
