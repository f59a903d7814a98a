"""Learns from the change log which traffic changed, and so which verdicts and rules are stale."""

from datetime import datetime, timedelta
from functools import partial

from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from dashboard.alerts.corrections import mark_alerts, mark_streams
from dashboard.alerts.evidence.judge import FAULT_SECONDS
from dashboard.alerts.models import Judgement
from dashboard.alerts.traffic import CONTROL_COHORT, OTHER_BASELINE
from ingest.calendar import INSTANT
from ingest.changes.log import Entries, take_unread, unread
from ingest.changes.models import ChangeKind, Consumer
from ingest.db import compose, fetch, planner_settings, sql_of
from ingest.formats.tokens import Flag
from ingest.locks import lock
from ingest.releases import registry
from ingest.usage.access import FULL_ACCESS
from ingest.usage.event_query import EventQuery
from ingest.usage.models import Series
from ingest.usage.selection import Selection

FRESH = timedelta(hours=1)  # Anything older is history: judged alike, but it notifies nobody.
# A worker that judges beside the round shares this lock, or it could store a verdict as fresh without the new events.
ABSORBING = "alerts.absorbing"

ABSORB = """
    WITH changed AS (
        SELECT app, environment, prompt, prompt_version AS version,
            min(earliest) AS first_seen, max(latest) AS last_seen
        FROM ({entries}) entry JOIN usage_series ON id = series_id
        WHERE cohort <> {control} AND response_cache_result <> 'hit' GROUP BY 1, 2, 3, 4
    ),
    streams AS (
        INSERT INTO alerts_stream AS known (app, environment, prompt, version, first_seen, last_seen, live, stale)
        SELECT *, last_seen > {fresh}, true FROM changed
        ON CONFLICT (md5(app), md5(environment), md5(prompt), md5(version)) DO UPDATE SET
            first_seen = least(known.first_seen, excluded.first_seen),
            last_seen = greatest(known.last_seen, excluded.last_seen),
            live = CASE WHEN excluded.last_seen > known.last_seen THEN excluded.live ELSE known.live END,
            stale = true
    ),
    by_version AS (SELECT * FROM changed WHERE prompt <> ''),
    -- Any version's traffic may be the baseline of another, so it unsettles the whole prompt.
    judged AS (
        UPDATE alerts_judgement AS judgement SET
            first_seen = least(judgement.first_seen, own.first_seen),
            last_seen = greatest(judgement.last_seen, own.last_seen),
            stale = stale
                OR any_version.first_seen <= coalesce(settled_at, greatest(judgement.last_seen, own.last_seen))
        FROM releases_release AS release
        JOIN (
            SELECT app, environment, prompt, min(first_seen) AS first_seen FROM by_version GROUP BY 1, 2, 3
        ) AS any_version USING (prompt)
        LEFT JOIN by_version AS own USING (app, environment, prompt, version)
        WHERE release.id = judgement.release_id
            AND (any_version.app, any_version.environment) = (judgement.app, judgement.environment)
        RETURNING judgement.app, judgement.environment, release.prompt, release.version, registered_by, released_at
    )
    SELECT by_version.* FROM by_version LEFT JOIN judged USING (app, environment, prompt, version)
    WHERE version <> '' AND (released_at IS NULL OR (registered_by = '' AND first_seen < released_at))
"""


def absorb_activity() -> bool:
    """Mark what the logged changes made stale, and notice new versions. Call it inside a transaction.

    Returns whether there were any.
    """
    if not unread(Consumer.ALERTS).exists():
        return False
    lock(ABSORBING)
    taken = take_unread(Consumer.ALERTS)
    _absorb(taken.filter(kind=ChangeKind.USAGE))
    mark_alerts(taken)
    mark_streams(taken)
    return True


def _absorb(entries: Entries) -> None:
    _reopen_breaks(entries)
    changes = sql_of(entries.values("series_id", "earliest", "latest"))
    absorb = compose(ABSORB, entries=changes, control=CONTROL_COHORT, fresh=timezone.now() - FRESH)
    # The statement returns the versions that are new, or that began earlier than was known.
    with planner_settings(enable_nestloop="off"):  # An id sent as a label brings far more rows than PostgreSQL expects.
        new = fetch(absorb)
    if new:
        _start_judging(new)


def _start_judging(streams: list[tuple[str, str, str, str, datetime, datetime]]) -> None:
    """In a few queries, since an id sent as a label brings a thousand at once."""
    latest_first = sorted(streams, key=lambda stream: stream[4], reverse=True)
    first_seen = {(prompt, version): first for _, _, prompt, version, first, _ in latest_first}
    releases = registry.notice(first_seen, inferred=first_seen.keys() - _stated_at(set(first_seen.values())))
    new = partial(Judgement, not_before=timezone.now())  # The field's default is SQL, which is compiled for each row.
    Judgement.objects.bulk_create(
        (
            new(release=releases[prompt, version], app=app, environment=env, first_seen=first, last_seen=last)
            for app, env, prompt, version, first, last in streams
        ),
        ignore_conflicts=True,
    )


def _reopen_breaks(entries: Entries) -> None:
    """Whether a release is blamed for a break depends on how the environment's other prompts fared at the time."""
    of_other_prompts = entries.filter(
        ~Q(series__prompt=OuterRef("release__prompt"), series__app=OuterRef("app")),
        series__environment=OuterRef("environment"),
        earliest__lte=OuterRef("decided_at") + timedelta(seconds=FAULT_SECONDS),
        latest__gte=OuterRef("first_seen") - OTHER_BASELINE,
    )
    breaks = Judgement.objects.filter(Q(reason="cache") | Q(shared=True), stale=False)
    reopened = breaks.annotate(decided_at=Coalesce("settled_at", "last_seen")).filter(Exists(of_other_prompts))
    Judgement.objects.filter(pk__in=reopened.values("pk")).update(stale=True)


def _stated_at(moments: set[datetime]) -> set[tuple[str, str]]:
    """The prompts and versions that events of these moments name, where the version was not inferred."""
    events = EventQuery(Selection(FULL_ACCESS, min(moments), max(moments) + INSTANT))
    stated = events.where(f'"timestamp" = ANY({{at}}) AND flags & {Flag.INFERRED_VERSION:d} = 0', at=list(moments))
    series = Series.objects.filter(pk__in=[pk for (pk,) in stated.rows("DISTINCT series_id")])
    return set(series.values_list("prompt", "prompt_version"))
