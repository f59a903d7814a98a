from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import takewhile

from django.utils import timezone

from dashboard.demo import loading, stories
from dashboard.demo.fleet import fleet_events
from dashboard.demo.stories import bills, close
from dashboard.finance.lateness import late_arrivals
from dashboard.finance.models import Close
from ingest.billing.models import Bill
from ingest.usage.models import Event
from tests.support.books import call


def test_the_trickle_continues_the_history_without_gap_or_overlap(ledger, monkeypatch):
    monkeypatch.setattr(loading, "HISTORY", timedelta(days=1))
    monkeypatch.setattr(stories, "STORIES", ("company",))
    started = timezone.now() - timedelta(minutes=30)
    loading.load_history(started)
    history = Event.objects.count()
    live_traffic = loading.LiveTraffic(started)
    sent = live_traffic.send_due()
    expected = sum(1 for _ in takewhile(lambda call: call.at < live_traffic.next.at, loading.calls(started)))
    totals = ledger.totals()
    assert min(history, sent) > 0
    assert totals["requests"] == history + sent == expected
    assert totals["unpriced_requests"] == totals["estimated_requests"] == 0


def test_the_fleet_fills_its_span_with_distinct_events():
    start = datetime(2026, 11, 2, tzinfo=UTC)
    events = list(fleet_events(5_000, start, start + timedelta(days=10)))
    assert len({event["id"] for event in events}) == len(events) == 5_000
    assert 8 < (events[-1]["timestamp"] - start.timestamp()) / 86_400 < 10


def test_the_bills_say_when_they_were_exported(ledger):
    ledger.send([call("10-31"), call("10-31", provider="bedrock")])
    ledger.roll_up()
    bills.conclude(datetime(2026, 11, 5, tzinfo=UTC))
    assert Bill.objects.count() == 3
    assert [note for bill in Bill.objects.all() for note in bill.notes if "exported_at" in note] == []


def test_only_the_stuck_logs_are_late_on_the_statement(ledger, monkeypatch):
    monkeypatch.setattr(close, "TICKET_ARCHIVE", replace(close.TICKET_ARCHIVE, per_hour=5))
    ledger.send([call("10-02"), call("10-03")])
    ledger.roll_up()
    close.conclude(datetime(2026, 11, 5, tzinfo=UTC))
    requests = Event.objects.count()
    assert "came in over an hour after" not in Close.objects.get().content
    assert late_arrivals(date(2026, 10, 1), requests).startswith(f"{requests - 2} of {requests} requests")
