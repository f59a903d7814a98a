"""The Teams page."""

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from dashboard.accounts.access import Role, access_of, requires
from ingest.teams import ownership
from ingest.teams.forms import TeamForm
from ingest.teams.models import Team
from ingest.usage.selection import values_in_use


@requires(Role.ADMIN)
def team_list(request: HttpRequest) -> HttpResponse:
    teams, seen = Team.objects.prefetch_related("owned_apps"), _apps_seen(request)
    rows = [(team, [app for app in team.apps if app not in seen]) for team in teams]
    return render(request, "administration/teams.html", {"rows": rows, "unowned": _unowned(seen)})


@requires(Role.ADMIN)
def edit_team(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """Adds a team if there is no `pk`."""
    team = Team() if pk is None else get_object_or_404(Team, pk=pk)
    context = {"name": team.name, "unowned": _unowned(_apps_seen(request))}
    form = TeamForm(request.POST if request.method == "POST" else None, instance=team)
    if form.is_valid():
        ownership.save_team(request.user, form)
        messages.success(request, f"Saved {team}.")
        return redirect("teams")
    return render(request, "administration/team.html", context | {"form": form})


@require_POST
@requires(Role.ADMIN)
def remove_team(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        if team := Team.objects.filter(pk=pk).first():
            ownership.remove_team(request.user, team)
    except ValidationError as error:
        messages.error(request, error.message)
    return redirect("teams")


def _apps_seen(request: HttpRequest) -> set[str]:
    return set(values_in_use(access_of(request), "app"))


def _unowned(apps: set[str]) -> list[str]:
    return sorted(apps.difference(Team.objects.values_list("owned_apps__app", flat=True)))
