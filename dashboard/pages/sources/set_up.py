"""Leads from "Where is your usage?" to a key, a recipe, and word of what has arrived."""

from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache

from dashboard.accounts.access import Role, has_role, requires
from dashboard.accounts.team_limits import may_open
from dashboard.pages.sources.forms import AppKeyForm
from dashboard.pages.sources.health import health_of_key
from dashboard.pages.sources.recipes import EXAMPLE_KEY, recipes
from dashboard.pages.sources.routes import ROUTES
from dashboard.reports.query import choice
from ingest.billing.connections.kinds import KINDS
from ingest.usage.models import ApiKey, Scope


def set_up(request: HttpRequest) -> HttpResponse:
    may_create_key = has_role(request.user, Role.ADMIN) and may_open(request.user, "keys")
    if request.method == "POST" and not may_create_key:
        raise PermissionDenied("Only an admin of the whole company can create a key.")
    if not (name := request.GET.get("route")):
        return render(request, "sources/set_up.html", {"routes": ROUTES})
    choice("route", name, list(ROUTES))
    form = AppKeyForm(request.POST or None, instance=ApiKey(scope=Scope.INGEST))
    if form.is_valid():
        return show_new_key(request, form.instance.issue(request.user), name)
    kinds = [(kind, connector.title, connector.summary) for kind, connector in KINDS.items() if kind != "prices"]
    return _instructions(request, name, EXAMPLE_KEY, form=may_create_key and form, kinds=kinds)


@never_cache
def show_new_key(request: HttpRequest, secret: str, route: str = "", replaced: ApiKey | None = None) -> HttpResponse:
    """Not a redirect, which would have to keep the secret somewhere."""
    return _instructions(
        request, route, secret, secret=secret, new=ApiKey.objects.with_secret(secret), replaced=replaced
    )


def _instructions(request: HttpRequest, chosen: str, key: str, **context: Any) -> HttpResponse:
    """For the chosen route, or else for all that take a key."""
    names = [chosen] if chosen else [name for name, route in ROUTES.items() if route.needs_key]
    filled_in = {name: (recipe, recipe.code_for(settings.BASE_URL, key)) for name, recipe in recipes().items()}
    shown = [
        (f"sources/routes/{name}.html", ROUTES[name], [filled_in[recipe] for recipe in ROUTES[name].recipes])
        for name in names
    ]
    context |= {"chosen": ROUTES.get(chosen), "shown": shown, "base_url": settings.BASE_URL, "key": key}
    return render(request, "sources/instructions.html", context)


@requires(Role.ADMIN)
def arrivals(request: HttpRequest, key_id: int) -> HttpResponse:
    """The part of the page that waits for a new key's first usage. It is fetched alone, so the key stays in view."""
    key = get_object_or_404(ApiKey, pk=key_id)
    senders = set(key.uses.values_list("app", flat=True))
    apps = health_of_key(key, senders)
    has_arrived = any(app.name in senders and app.latest.at for app in apps)
    context = {"new": key, "senders": senders, "apps": apps, "has_arrived": has_arrived}
    return render(request, "sources/arrivals.html", context)
