"""Notices traces in which an agent's span has token counts, but no span of a model call has arrived.

Such a span is never stored, because it repeats the counts of the calls below it. Without those, the usage is lost.
"""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from django.db import connection
from django.db.models import Count, Q
from django.utils import timezone

from ingest.sources.models import Trace
from ingest.usage.access import Access
from ingest.usage.identity import key_of

LONGEST_TRACE = timedelta(days=1)
UNCOUNTED_KEPT = timedelta(days=7)  # As long as the Apps page looks back.

# Keys are taken in order, so that two requests cannot deadlock.
NOTE_CALLS = """
    INSERT INTO sources_trace AS trace (key, seen_at, uncounted_for)
    SELECT key, now(), '' FROM unnest(%s::bigint[]) key ORDER BY key
    ON CONFLICT (key) DO UPDATE SET uncounted_for = '' WHERE trace.uncounted_for <> ''
"""


def note_calls(trace_ids: Collection[str]) -> None:
    if trace_ids:
        with connection.cursor() as cursor:
            cursor.execute(NOTE_CALLS, [f"{{{','.join(str(key_of(trace_id)) for trace_id in trace_ids)}}}"])


def note_repeats(apps_by_trace: Mapping[str, str]) -> int:
    """Returns in how many of these traces no call has arrived so far."""
    if not apps_by_trace:
        return 0
    apps, now = {key_of(trace_id): app for trace_id, app in apps_by_trace.items()}, timezone.now()
    Trace.objects.bulk_create((Trace(key, now, apps[key]) for key in sorted(apps)), ignore_conflicts=True)
    return Trace.objects.filter(key__in=apps).exclude(uncounted_for="").count()


def uncounted_by_app(access: Access, since: datetime) -> dict[str, int]:
    traces = access.limit(Trace.objects.filter(seen_at__gte=since).exclude(uncounted_for=""), "uncounted_for")
    return dict(traces.values_list("uncounted_for").annotate(Count("key")))


def forget_old() -> None:
    now = timezone.now()
    is_counted = Q(uncounted_for="", seen_at__lt=now - LONGEST_TRACE)
    Trace.objects.filter(is_counted | Q(seen_at__lt=now - UNCOUNTED_KEPT)).delete()
