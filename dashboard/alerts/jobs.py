"""The evaluator: brings verdicts up to date, then runs the rules on whatever changed.

It takes a bounded share of a worker. Each step has a time budget, which shrinks while intake is busy, and whatever
was slow to work out waits in proportion before it is worked out again.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from math import inf
from time import monotonic
from typing import TypeVar

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from dashboard.alerts import incidents
from dashboard.alerts.activity import FRESH, absorb_activity
from dashboard.alerts.models import Alert, Judgement, RuleSetting, Stream
from dashboard.alerts.rules import RULES, rule_settings
from dashboard.alerts.rules.base import Breach, Rule
from dashboard.alerts.traffic import Subject
from dashboard.alerts.verdicts.judging import update_judgement
from dashboard.alerts.watch import Watch
from ingest.locks import lock, try_lock
from ingest.usage.models import PendingBatch

logger = logging.getLogger(__name__)
Item = TypeVar("Item")

BUSY_EVENTS = 5_000  # Waiting for the rollups.
BUSY_SECONDS, IDLE_SECONDS = 0.1, 2.0
REST = 10  # Times as long as the work took.
LONGEST_REST = timedelta(minutes=5)
QUIET_PROMPT_REST = timedelta(seconds=12)


def evaluate() -> None:
    """One round of the periodic task."""
    with transaction.atomic():
        if try_lock("alerts"):
            is_busy = (PendingBatch.objects.aggregate(events=Sum("events"))["events"] or 0) > BUSY_EVENTS
            _evaluate(BUSY_SECONDS if is_busy else IDLE_SECONDS, timezone.now())


@transaction.atomic
def catch_up() -> None:
    """Finish all outstanding work in this process, due or not."""
    lock("alerts")
    while _evaluate(inf, timezone.now() + timedelta(days=1)):
        pass


def _evaluate(seconds: float, due: datetime) -> bool:
    """Returns whether any verdict is still stale."""
    absorb_activity()
    stale = Judgement.objects.filter(stale=True).select_related("release")
    for judgement in _within(seconds, sorted(stale.filter(not_before__lte=due), key=_urgency)):
        started = timezone.now()
        with _isolated(judgement):
            update_judgement(judgement)
        Judgement.objects.filter(pk=judgement.pk).update(stale=False, not_before=_after_rest(started))

    settings = rule_settings()
    streams = Stream.objects.filter(stale=True, not_before__lte=due).order_by("not_before")
    subjects = dict.fromkeys(Subject(it.environment, it.prompt, "" if it.prompt else it.app) for it in streams)
    unjudged = set(stale.filter(judged_at=None).values_list("environment", "release__prompt"))
    for subject in _within(seconds, (it for it in subjects if it[:2] not in unjudged)):
        _check_prompt(subject, settings)
    _check_timed_rules(settings, due)
    return stale.exists()


def _urgency(judgement: Judgement) -> tuple[int, float]:
    """The newest release that is live and undecided comes first. History goes oldest first, as baselines do."""
    fresh = timezone.now() - FRESH
    if judgement.last_seen < fresh:
        return 2, judgement.first_seen.timestamp()
    if judgement.first_seen < fresh or judgement.healthy_at:
        return 1, judgement.not_before.timestamp()
    return 0, -judgement.first_seen.timestamp()


def _within(seconds: float, items: Iterable[Item]) -> Iterator[Item]:
    deadline = monotonic() + seconds
    for item in items:
        yield item
        if monotonic() > deadline:
            return


def _after_rest(started: datetime, least: timedelta = timedelta()) -> datetime:
    now = timezone.now()
    return now + min(max(REST * (now - started), least), LONGEST_REST)


@contextmanager
def _isolated(work: object) -> Iterator[None]:
    """A fault in one verdict or rule must not silence all the others."""
    try:
        with transaction.atomic():
            yield
    except Exception:
        logger.exception("Could not evaluate %s", work)


def _check_prompt(subject: Subject, settings: dict[str, RuleSetting]) -> None:
    started, watch = timezone.now(), Watch(subject)
    for rule in RULES.values():
        if rule.every is None:
            with _isolated(settings[rule.kind]):
                _apply(rule, settings[rule.kind], watch)
    versioned = [rule.kind for rule in RULES.values() if rule.ends_with_version]
    for alert in Alert.objects.open().filter(kind__in=versioned, **subject.labels):
        if watch.is_withdrawn(alert.prompt_version):
            incidents.report_recovery(alert.key, watch.last_seen(alert.prompt_version))
    rest = timedelta() if watch.open_alert("release_regressed") else QUIET_PROMPT_REST
    Stream.objects.filter(**subject.labels).update(stale=False, not_before=_after_rest(started, rest))


def _check_timed_rules(settings: dict[str, RuleSetting], due: datetime) -> None:
    for rule in RULES.values():
        setting, now = settings[rule.kind], timezone.now()
        if rule.every and (setting.evaluated_at is None or setting.evaluated_at + rule.every <= due):
            with _isolated(setting):
                _apply(rule, setting, now)
            RuleSetting.objects.update_or_create(kind=rule.kind, defaults={"evaluated_at": now})


def _apply(rule: Rule, setting: RuleSetting, seen: Watch | datetime) -> None:
    if setting.mode == RuleSetting.Mode.OFF:
        return
    subject = seen.subject if isinstance(seen, Watch) else None
    open_alerts = seen.open_alerts if isinstance(seen, Watch) else Alert.objects.open().filter(kind=rule.kind)
    open_keys = {alert.key for alert in open_alerts}
    for finding in rule.check(seen, **{name: setting.thresholds[name] for name in rule.thresholds}):
        key = incidents.digest(rule.kind, *(subject or ()), *finding.about)
        if isinstance(finding, Breach):
            incidents.report_breach(setting, key, replace(finding, **subject._asdict()) if subject else finding)
            open_keys.add(key)
        elif key in open_keys:
            incidents.report_recovery(key, finding.at)
