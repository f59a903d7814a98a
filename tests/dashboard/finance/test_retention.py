from datetime import timedelta
from io import BytesIO

from django.core.cache import cache
from django.utils import timezone

from dashboard.finance.adjustments import summarise
from dashboard.finance.closing import close_month
from dashboard.finance.figures import build_figures
from dashboard.finance.ledger import Ledger
from dashboard.finance.models import ExpiringMonth
from dashboard.finance.preview import preview_change
from dashboard.finance.retention import apply_retention
from ingest.billing.imports import import_bill
from ingest.prices.models import ContractPrice
from ingest.rollups import freezing
from ingest.usage.models import Event, FrozenMonth
from tests.support.books import OCTOBER, SEPTEMBER, call, upload_bill


def test_closed_months_lose_their_events_at_once_and_their_books_still_balance(ledger, settings, monkeypatch):
    monkeypatch.setattr(freezing, "GRACE", timedelta())
    ledger.send([call("08-10"), call("09-10"), call("10-10")])
    upload_bill("2026-09-10,claude-sonnet-4-5,0.06,")
    ledger.roll_up()
    signed = close_month(SEPTEMBER, "controller")
    for days in (None, 9_999_999):
        settings.RETENTION_DAYS = days
        apply_retention()
        assert not FrozenMonth.objects.exists()

    settings.RETENTION_DAYS = 30
    apply_retention()
    assert sorted(each.timestamp.month for each in Event.objects.all()) == [8, 10]
    assert build_figures(SEPTEMBER, "USD") == signed.statement.figures

    warnings = ["Not repriced, since retention has frozen them: September 2026."]
    assert ledger.add_price(effective_from="2026-09-01", input="1")["warnings"] == warnings
    assert ledger.add_price(effective_from="2026-10-01", input="2")["warnings"] == []
    assert preview_change(withdrawn=[ContractPrice.objects.earliest("id")]) == ([], warnings)
    upload_bill("2026-09-10,claude-sonnet-4-5,1.06,")
    ledger.roll_up()
    assert [(each.cost, each.billed) for each in summarise(Ledger().statement(OCTOBER).adjustments)] == [(0, 1)]


def test_dropping_events_that_were_matched_by_id_moves_no_charge(ledger, settings, monkeypatch):
    monkeypatch.setattr(freezing, "GRACE", timedelta())
    ledger.send([call("09-10", id="billed", tenant_group="retail"), call("09-10", tenant_group="wholesale")])
    rows = "".join(f"2026-09-10,{name},claude-sonnet-4-5,0.06,USD\n" for name in ("billed", "never-logged"))
    import_bill(BytesIO(f"day,id,model,cost,currency\n{rows}".encode()), "requests.csv", "test", provider="anthropic")
    ledger.roll_up()
    close_month(SEPTEMBER, "controller")
    settings.RETENTION_DAYS = 30
    apply_retention()
    cache.clear()  # As a restart does, so that the ids are matched anew.
    upload_bill("2026-10-10,claude-sonnet-4-5,1,")
    assert not Event.objects.exists()
    assert Ledger().statement(OCTOBER).adjustments == []


def test_a_match_that_outlives_retention_at_the_months_edge_does_not_unmatch_the_rest(ledger, settings, monkeypatch):
    monkeypatch.setattr(freezing, "GRACE", timedelta())
    ledger.send([call("08-31", id="edge") | {"timestamp": "2026-08-31T23:59:59Z"}, call("09-10", id="inside")])
    rows = "2026-09-01,edge,claude-sonnet-4-5,0.06,USD\n2026-09-10,inside,claude-sonnet-4-5,0.06,USD\n"
    import_bill(BytesIO(f"day,id,model,cost,currency\n{rows}".encode()), "requests.csv", "test", provider="anthropic")
    ledger.roll_up()
    close_month(SEPTEMBER, "controller")
    settings.RETENTION_DAYS = 30
    apply_retention()
    cache.clear()
    answer = ledger.get("reconciliation", provider="anthropic", **{"from": "2026-09-01", "to": "2026-10-01"}).json()
    assert "logged_not_billed" not in {each["cause"] for each in answer["causes"]}


def test_a_month_that_nobody_closes_is_frozen_after_a_notice(ledger, signed_in, settings, monkeypatch):
    monkeypatch.setattr(freezing, "GRACE", timedelta())
    ledger.send([call("09-10"), call("10-10")])
    ledger.roll_up()
    before = build_figures(SEPTEMBER, "USD")
    settings.RETENTION_DAYS = (timezone.now().date() - OCTOBER).days - 5
    apply_retention()
    [notice] = ExpiringMonth.objects.all()
    assert (notice.month, (notice.freezes_at - timezone.now()).days, Event.objects.count()) == (SEPTEMBER, 59, 2)
    assert "This month is past the retention period" in signed_in("viewer").get("/statements/2026-09/").text

    ExpiringMonth.objects.update(freezes_at=timezone.now())
    apply_retention()
    assert [each.timestamp.month for each in Event.objects.all()] == [10]
    assert close_month(SEPTEMBER, "controller").statement.figures == before


def test_turning_retention_off_takes_the_notice_back(ledger, settings):
    ledger.send([call("09-10")])
    ledger.roll_up()
    for days, notices in ((30, 1), (None, 0)):
        settings.RETENTION_DAYS = days
        apply_retention()
        assert ExpiringMonth.objects.count() == notices
