"""Keeps a tally of what is wrong with each sender's events, for the Apps page."""

import json
import re
from collections import Counter, defaultdict
from datetime import timedelta
from typing import NamedTuple

from django.db import connection
from django.utils import timezone

from ingest import limits
from ingest.db import binary_cursor
from ingest.usage.models import FOLDED, KeyUse, Problem
from ingest.usage.rows import Sender

Tally = Counter[tuple[str, Problem.Kind, str]]  # By app, kind and field.

SHOWN_FOR = timedelta(days=7)
TOO_MANY_APPS = f"app: Over {limits.PROBLEM_APPS} apps have rejections, so new ones are listed under the key's name"
# A crash may cost the tally a moment. Waiting for the disk would hold up other senders.
NOTE_PROBLEMS = """
    INSERT INTO usage_problem (app, kind, field, reason, count, last_at)
    SELECT row ->> 0, row ->> 1, row ->> 2, row ->> 3, (row ->> 4)::bigint, now() FROM json_array_elements(%t::json) row
    WHERE CASE WHEN %b THEN set_config('synchronous_commit', 'off', true) = 'off' ELSE true END
    ON CONFLICT (app, kind, field) DO UPDATE
    SET reason = excluded.reason, count = usage_problem.count + excluded.count, last_at = excluded.last_at
"""


class Fault(NamedTuple):
    """Why one event was rejected."""

    app: str  # As the event names it, if it does.
    field: str
    reason: str


def note_problems(problems: list[tuple[str, Problem.Kind, str, str, int]]) -> None:
    if not problems:
        return
    is_own_transaction = not connection.in_atomic_block
    with binary_cursor() as cursor:
        cursor.execute(NOTE_PROBLEMS, [json.dumps(sorted(problems)), is_own_transaction], prepare=True)


def note_refusal(sender: Sender, part: str, reason: str) -> None:
    """A batch was not read at all, because of its key, body or query."""
    note_problems([(sender.app, Problem.Kind.REFUSED, part, reason, 1)])


def note_rejections(sender: Sender, faults: list[Fault]) -> list[str]:
    """Each is listed under its own app, so that a shared key hides none. Returns warnings for the sender."""
    if not faults:
        return []
    named = {app for app, _, _ in faults if 0 < len(app) <= limits.LABEL_LENGTH and "\0" not in app}
    others = set() if sender.only_app else named - {sender.app}
    apps = _listed_apps(others) if others else others
    tally: Tally = Counter()
    reasons = {}
    for app, path, reason in faults:
        field = re.sub(r"\[.*?\]", "", path).replace("\0", "")  # A position in a list is no new fault.
        tally[app if app in apps else sender.app, Problem.Kind.REJECTED, field] += 1
        reasons[app if app in apps else sender.app, field] = reason.replace("\0", "")
    note_problems(
        [
            (app, kind, field, reasons.get((app, field), "Further fields were rejected"), count)
            for (app, kind, field), count in with_few_fields(tally, Problem.Kind.REJECTED).items()
        ]
    )
    return [TOO_MANY_APPS] if others - apps else []


def _listed_apps(apps: set[str]) -> set[str]:
    """The names that may have rows of their own. An id sent as the app must not make a row for each event."""
    recent = Problem.objects.filter(kind=Problem.Kind.REJECTED, last_at__gte=timezone.now() - SHOWN_FOR)
    listed = set(recent.values_list("app", flat=True))
    known = listed.union(KeyUse.objects.filter(app__in=apps - listed).values_list("app", flat=True))
    return known.union(sorted(apps - known)[: max(0, limits.PROBLEM_APPS - len(listed))])


def with_few_fields(problems: Tally, of_kind: Problem.Kind) -> Tally:
    """Senders choose the names of unknown fields. Past the limit, an app's new names share one row."""
    apps = {app for app, kind, _ in problems if kind == of_kind}
    if not apps:
        return problems
    named = defaultdict(set)
    for app, field in Problem.objects.filter(app__in=apps, kind=of_kind).values_list("app", "field"):
        named[app].add(field)
    bounded: Tally = Counter()
    for (app, kind, field), count in problems.items():
        if kind == of_kind and len(named[app]) < limits.PROBLEM_FIELDS:
            named[app].add(field)
        bounded[app, kind, field if kind != of_kind or field in named[app] else FOLDED] += count
    return bounded
