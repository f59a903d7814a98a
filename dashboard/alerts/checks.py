"""Runs the rules and the clock, and hands what they find to the state machine."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from dashboard.alerts import clock, states
from dashboard.alerts.context import RuleContext
from dashboard.alerts.delivery.notifying import notify
from dashboard.alerts.models import Alert, Ending, RuleSetting
from dashboard.alerts.models.alerts import AlertQuerySet
from dashboard.alerts.rules import RULES, rule_settings
from dashboard.alerts.rules.base import Breach, Finding, Rule
from ingest.locks import lock, try_lock

logger = logging.getLogger(__name__)


@contextmanager
def isolated(work: object) -> Iterator[None]:
    """A fault in one verdict or rule must not silence all the others."""
    try:
        with transaction.atomic():
            yield
    except Exception:
        logger.exception("Could not evaluate %s", work)


def check_prompt(context: RuleContext, settings: dict[str, RuleSetting], now: datetime) -> None:
    for rule in RULES.values():
        if rule.every is None:
            setting = settings[rule.kind]
            with isolated(setting):
                # After a break that a long pause ended, the requests since the pause have yet to be looked at.
                if Ending.NO_TRAFFIC in _record(_findings(rule, setting, context), setting, context, now):
                    context.forget_alerts()
                    _record(_findings(rule, setting, context), setting, context, now)
    versioned = [rule.kind for rule in RULES.values() if rule.ends_with_version]
    for alert in Alert.objects.open().filter(kind__in=versioned, **context.subject.labels):
        if context.is_withdrawn(alert.prompt_version):
            states.end(alert, Ending.WITHDRAWN, context.last_seen(alert.prompt_version))


def check_timed_rules(due: datetime) -> None:
    for kind, setting in rule_settings().items():
        every = RULES[kind].every
        if every and (setting.evaluated_at is None or setting.evaluated_at + every <= due):
            RuleSetting.objects.update_or_create(kind=kind, defaults={"evaluated_at": timezone.now()})
            with isolated(setting):
                _check_timed_rule(setting)


def _check_timed_rule(setting: RuleSetting) -> None:
    """It may read the whole company's figures. It does so before it takes the lock, so that no page waits for it."""
    if not try_lock(f"alerts.{setting.kind}"):
        return
    now = timezone.now()
    findings = list(_findings(RULES[setting.kind], setting, now))
    lock("alerts")
    latest = rule_settings()[setting.kind]
    if (latest.mode, latest.thresholds) == (setting.mode, setting.thresholds):  # An edit makes it due again.
        _record(findings, setting, None, now)


def advance_and_notify(alerts: AlertQuerySet, settings: dict[str, RuleSetting], now: datetime) -> None:
    """It comes last in a round, so that nobody hears of a break that the same round finds to be over."""
    for alert in alerts.open():
        with isolated(alert):
            clock.advance(alert, settings[alert.kind], now)
    with isolated("the notifications"):
        notify(alerts, now)


def _findings(rule: Rule, setting: RuleSetting, subject: RuleContext | datetime) -> Iterable[Finding]:
    if setting.mode == RuleSetting.Mode.OFF:
        return ()
    return rule.check(subject, **{name: setting.thresholds[name] for name in rule.thresholds})


def _record(
    findings: Iterable[Finding], setting: RuleSetting, context: RuleContext | None, now: datetime
) -> list[Ending]:
    """Returns how any alerts ended."""
    subject, endings = context.subject if context else None, []
    open_keys = {it.key for it in (context.open_alerts if context else Alert.objects.open().filter(kind=setting.kind))}
    for finding in findings:
        key = states.digest(setting.kind, *(subject or ()), *finding.about)
        if isinstance(finding, Breach):
            states.record_breach(setting, key, replace(finding, **subject._asdict()) if subject else finding, now)
            open_keys.add(key)
        elif key in open_keys and (alert := Alert.objects.open().filter(key=key).first()):
            states.end(alert, finding.ending, finding.at)
            endings.append(finding.ending)
    return endings
