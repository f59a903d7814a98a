"""How each prompt is doing now, whatever period a page shows."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Case, When

from dashboard.alerts.models import Alert, Judgement, Severity
from dashboard.alerts.verdicts.status import deciding
from ingest.iterables import grouped_by
from ingest.usage.access import Access


class Health(NamedTuple):
    alerts: list[Alert]  # Those that are firing, the most urgent first.
    judgement: Judgement | None  # On the version that sent the latest request.


def health_of(access: Access, prompts: Collection[tuple[str, str]]) -> dict[tuple[str, str], Health]:
    """By app and prompt."""
    apps, names = {app for app, _ in prompts}, {name for _, name in prompts}
    firing = Alert.objects.seen_by(access).firing().filter(app__in=apps, prompt__in=names)
    firing = firing.order_by(Case(When(severity=Severity.PAGE, then=0), default=1), "-began_at")
    alerts = grouped_by(lambda alert: (alert.app, alert.prompt), firing)

    place = ("app", "release__prompt", "environment")
    judged = access.limit(Judgement.objects.filter(app__in=apps, release__prompt__in=names))
    in_use = judged.select_related("release").order_by(*place, "-last_seen").distinct(*place)
    judgements = grouped_by(lambda judgement: (judgement.app, judgement.release.prompt), in_use)
    return {key: Health(alerts.get(key, []), deciding(judgements.get(key, []))) for key in prompts}
