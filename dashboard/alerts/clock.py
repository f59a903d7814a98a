"""What happens to open alerts as time passes, whether or not any traffic arrives."""

from datetime import datetime

from dashboard.alerts import states
from dashboard.alerts.context import CLOCK_TOLERANCE
from dashboard.alerts.corrections import EVIDENCE_SPAN
from dashboard.alerts.models import Alert, Ending, RuleSetting
from dashboard.alerts.rules import RULES
from dashboard.alerts.rules.base import Rule
from dashboard.alerts.traffic import CONTROL_COHORT
from ingest.calendar import INSTANT
from ingest.rollups.guided_query import GuidedQuery
from ingest.usage.access import FULL_ACCESS
from ingest.usage.selection import Selection


def advance(alert: Alert, setting: RuleSetting, now: datetime) -> None:
    rule = RULES[alert.kind]
    if setting.mode == RuleSetting.Mode.OFF:
        states.end(alert, Ending.RULE_OFF, now)
    elif ending := rule.ending_of(alert):
        states.end(alert, ending, now)
    elif alert.corrected_at and _has_lost_its_traffic(alert, rule):
        states.end(alert, Ending.CORRECTED, alert.corrected_at)
    elif _has_no_traffic(alert, rule, now):
        states.end(alert, Ending.NO_TRAFFIC, alert.breached_at)
    elif alert.severity != (severity := setting.severity(alert.environment)):
        alert.severity = severity
        alert.save(update_fields=["severity"])


def _has_no_traffic(alert: Alert, rule: Rule, now: datetime) -> bool:
    """It asks the events themselves, so that rollups which are behind do not pass for a quiet spell."""
    if rule.closes_after is None or alert.breached_at > now - rule.closes_after:
        return False
    return not _has_requests(alert, rule, now - rule.closes_after, now + CLOCK_TOLERANCE)


def _has_lost_its_traffic(alert: Alert, rule: Rule) -> bool:
    """A rule that runs on the clock dates its alerts by the clock too, so their requests came earlier."""
    start = alert.began_at - EVIDENCE_SPAN if rule.every else alert.began_at
    return not _has_requests(alert, rule, start, alert.breached_at + INSTANT)


def _has_requests(alert: Alert, rule: Rule, start: datetime, end: datetime) -> bool:
    labels = {"environment": [alert.environment]}
    if alert.app:
        labels["app"] = [alert.app]
    if alert.prompt or rule.every is None:
        labels["prompt"] = [alert.prompt]
    if rule.ends_with_version:
        labels["prompt_version"] = [alert.prompt_version]
    selection = Selection(FULL_ACCESS, start, end, labels, {"cohort": [CONTROL_COHORT]})
    return bool(GuidedQuery(selection).rows("key", "newest first", 1))
