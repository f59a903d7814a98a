"""Last month is closed. Then a service delivers a batch of logs that had been stuck, which becomes an adjustment."""

from dataclasses import replace
from datetime import datetime, timedelta

from django.conf import settings

from dashboard.demo.simulator import GPT, Segment, simulate
from dashboard.demo.stories.company import PRODUCTION
from dashboard.finance import month_changes
from dashboard.finance.closing import close_month
from dashboard.finance.models import Arrivals
from dashboard.finance.months import MONTH, month_of
from ingest.calendar import midnight
from ingest.rollups.jobs import catch_up
from ingest.usage.intake import take_in
from ingest.usage.rows import Sender

TICKET_ARCHIVE = replace(
    PRODUCTION,
    app="helpdesk",
    prompt="summarise-archive",
    endpoint=GPT,  # The demo has no bill from OpenAI, so these calls leave its reconciliations as they are.
    per_hour=120,
    rhythm=0,
    segments=(Segment("system", 3_000), Segment("examples", 40_000)),
    message_tokens=5_000,
)


def conclude(now: datetime) -> None:
    month = month_of(now) - MONTH
    month_changes.catch_up()
    # The history was loaded just now, but in the story it came as the calls were made.
    Arrivals.objects.update(late=0, last_late_at=None, time_zone=settings.TIME_ZONE)
    close_month(month, "demo", note="Checked against the bills from Anthropic and Bedrock.")
    started = midnight(month) + timedelta(days=26, hours=9)
    late = simulate([TICKET_ARCHIVE], started, started + timedelta(hours=3), seed=27)
    take_in([call.event for call in late], Sender(app="helpdesk"))
    catch_up()
