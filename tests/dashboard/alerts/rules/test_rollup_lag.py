from dashboard.alerts import jobs
from ingest.usage.models import PendingBatch
from tests.support.alerts import ago, evaluate, run_of, states


def test_it_fires_past_the_limit_and_resolves_when_the_rollups_catch_up(ledger):
    ledger.send(run_of(1, ago(minutes=10)))
    for minutes, expected in ((4, []), (7, ["firing"])):
        PendingBatch.objects.update(stored_at=ago(minutes=minutes))
        jobs.catch_up()
        assert states("rollup_lag") == expected
    evaluate(ledger)
    assert states("rollup_lag") == ["resolved"]
