"""Adds, changes and removes teams, for the pages and the API alike."""

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import transaction

from ingest.audit.models import AuditEntry
from ingest.teams.forms import TeamForm
from ingest.teams.models import LimitedToTeams, OwnedApp, Team


@transaction.atomic
def save_team(actor: object, form: TeamForm) -> Team:
    """Takes a valid form. Apps that another team owns move to this one."""
    is_new, wanted = form.instance.pk is None, form.cleaned_data["apps"]
    team = form.save()
    moved = dict(OwnedApp.objects.filter(app__in=wanted).exclude(team=team).values_list("app", "team__name"))
    team.owned_apps.exclude(app__in=wanted).delete()
    owned = [OwnedApp(app=app, team=team) for app in wanted]
    OwnedApp.objects.bulk_create(owned, update_conflicts=True, unique_fields=["app"], update_fields=["team"])
    if is_new:
        AuditEntry.record(actor, "team.added", team, apps=wanted, moved_from=moved)
    elif form.has_changed():
        before = {name: form.initial[name] for name in form.changed_data}
        AuditEntry.record(actor, "team.changed", team, apps=wanted, moved_from=moved, before=before)
    return team


@transaction.atomic
def remove_team(actor: object, team: Team) -> None:
    """Its apps then belong to no team."""
    limited = [model for model in apps.get_models() if issubclass(model, LimitedToTeams)]
    if users := [str(row) for model in limited for row in model.in_use().filter(team_ids__contains=[team.pk])]:
        raise ValidationError(f"These are still limited to {team}: {', '.join(users)}. Change or remove them first.")
    AuditEntry.record(actor, "team.removed", team, apps=team.apps)
    team.delete()
