import pytest
from django.core.management import CommandError, call_command

from ingest.usage.models import Event
from tests.support.ledger import event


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
