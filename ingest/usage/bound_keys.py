"""Keeps the calls of a bound key's app or tenant group apart from other calls with the same id."""

from functools import cached_property

from ingest.formats.blocks import HAS_USAGE
from ingest.usage.identity import by_different_routes, has_equal_counts
from ingest.usage.models import ApiKey
from ingest.usage.rows import APP, TENANT_GROUP, EventRow, Sender


class Boundaries:
    """Whichever record comes first, a bound key can neither take over another's call nor stand in its place."""

    def __init__(self, sender: Sender) -> None:
        self.sender = sender

    def keep_apart(self, record: EventRow, call: EventRow) -> bool:
        app, group = call.labels[APP], call.labels[TENANT_GROUP]
        is_other_app = record.labels[APP] != app
        is_other_group = bool(group) and record.labels[TENANT_GROUP] not in ("", group)
        if not (is_other_app or is_other_group):
            return False
        if record.flags & HAS_USAGE and by_different_routes(record, call) and has_equal_counts(record, call):
            return False  # A gateway saw the same call, and has its own name for the app.
        if self.sender.forbidden_label(call.labels):
            return True
        if record.quality is not None and not record.flags & HAS_USAGE:
            return False  # A score, from a key that may speak for the call's app.
        bound_apps, bound_groups = self._bound
        return (is_other_app and app in bound_apps) or (is_other_group and group in bound_groups)

    @cached_property
    def _bound(self) -> tuple[set[str], set[str]]:
        return bound_apps_and_groups()


def bound_apps_and_groups() -> tuple[set[str], set[str]]:
    """An event does not say which key sent it, so revoked keys count too."""
    keys = list(ApiKey.objects.only("app", "tenant_group", "team_ids"))
    of_teams = (app for key in keys if key.is_limited for app in key.team_apps)
    return {*of_teams, *(key.app for key in keys)}, {key.tenant_group for key in keys}
