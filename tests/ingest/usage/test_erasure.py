import pytest
from django.core.management import CommandError, call_command

from ingest.chains.models import StoredChain
from ingest.usage.models import ErasedTenant, Event, TenantName
from tests.support.alerts import ago
from tests.support.corrections import delete
from tests.support.ledger import event, usage


def test_erasing_a_tenant_keeps_the_totals_and_the_other_tenants(ledger):
    identities = {"session": "s", "cache_key": "k", "request_hash": "h", "prefix": "p", "segments": {"system": "x"}}
    ledger.send([event(id=name, tenant=name, **identities) for name in ("leaving", "staying")])
    before = ledger.totals()

    call_command("erase_tenant", "leaving")

    rows = {row[0]: row[1:] for row in Event.objects.values_list("request_id", "tenant", *identities)}
    assert set(rows["leaving"]) == {None}
    assert None not in rows["staying"]
    assert ledger.totals() == before
    with pytest.raises(CommandError, match="No event has this tenant"):
        call_command("erase_tenant", "leaving")


@pytest.mark.parametrize("timestamp", ["2026-12-01T09:30:00Z", None])
def test_sending_an_erased_tenants_events_again_brings_nothing_back(ledger, timestamp):
    identities = {"tenant": "leaving", "session": "s", "cache_key": "k", "prefix": "p"}
    body = {"messages": [{"role": "user", "content": "Hello"}]}
    sent = event(id="a", timestamp=timestamp, tenant_name="Leaving Ltd", request=body, **identities)
    ledger.send([sent])
    call_command("erase_tenant", "leaving")

    assert ledger.send([sent, sent | {"tenant": None}])["duplicates"] == 2
    assert ledger.send([sent | {"usage": usage(2150, output=999)}])["updated"] == 1
    assert ledger.send([sent | {"id": "late", "timestamp": "2026-12-01T09:31:00Z"}])["accepted"] == 1

    assert set(Event.objects.values_list(*identities)) == {(None,) * len(identities)}
    assert (StoredChain.objects.count(), TenantName.objects.count()) == (0, 0)
    assert ledger.totals()["output_tokens"] == 999 + 300


def test_a_large_batch_of_an_erased_tenants_old_calls_stays_anonymous(ledger):
    ledger.send([event(tenant="leaving")])
    call_command("erase_tenant", "leaving")

    ledger.send([event(id=f"old-{n}", tenant="leaving", timestamp="2026-12-01T09:30:00Z") for n in range(100)])

    assert list(Event.objects.values_list("tenant", flat=True)) == [None] * 101


def test_calls_that_a_tenant_makes_after_its_erasure_are_its_own_again(ledger):
    ledger.send([event(tenant="back")])
    call_command("erase_tenant", "back")
    ErasedTenant.objects.update(erased_at="2026-12-02T00:00:00Z")
    ledger.send([event(id="new", tenant="back", timestamp="2026-12-03T00:00:00Z")])
    assert Event.objects.exclude(tenant=None).get().request_id == "new"


def test_a_call_that_was_on_its_way_during_the_erasure_is_anonymous(ledger):
    sent, queued = (event(timestamp=ago(seconds=5).isoformat(), tenant="leaving", tenant_name="Ltd") for _ in range(2))
    ledger.send([sent])
    call_command("erase_tenant", "leaving")
    assert ledger.send([queued])["accepted"] == 1
    assert (Event.objects.exclude(tenant=None).count(), TenantName.objects.count()) == (0, 0)


@pytest.mark.parametrize("minutes_ahead", [None, 0, 5])
@pytest.mark.parametrize("is_erased_first", [True, False])
def test_a_deleted_call_that_is_sent_again_stays_anonymous(ledger, is_erased_first, minutes_ahead):
    time = None if minutes_ahead is None else ago(minutes=-minutes_ahead).isoformat()
    old, new = event(id="old", timestamp=time, tenant="leaving"), event(id="new", timestamp=None, tenant="leaving")
    ledger.send([old])
    steps = [lambda: delete(ledger, ids=["old"]), lambda: call_command("erase_tenant", "leaving")]
    for step in reversed(steps) if is_erased_first else steps:
        step()
    assert ledger.send([old, new])["accepted"] == 2
    assert Event.objects.exclude(tenant=None).get().request_id == "new"
