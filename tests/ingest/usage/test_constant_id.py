import random
from datetime import UTC, datetime, timedelta

import pytest
from psycopg.sql import SQL

from ingest.db import fetch
from ingest.usage import known_calls, namesakes
from ingest.usage.intake import take_in
from ingest.usage.models import Event
from ingest.usage.rows import Sender
from tests.support.ledger import event, usage

START = datetime(2026, 12, 1, 9, 30, tzinfo=UTC)
PROVIDER_ID = "msg_01XFDUDYJgAACzvnptvVoYEL"
ROWS_READ = SQL("SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables")


def call(seconds, size, output, **fields):
    at = None if seconds is None else (START + timedelta(seconds=seconds)).isoformat()
    return event(**{"id": "chatcmpl-1", "timestamp": at, "usage": usage(size, output=output)} | fields)


def send(events, batch=1_000):
    receipts = [take_in(events[at : at + batch], Sender("shop")) for at in range(0, len(events), batch)]
    assert not any(receipt.rejected for receipt in receipts)
    return receipts


def stored():
    return sorted(Event.objects.values_list("input", "output"))


COUNTS = {
    "growing prompts": lambda n: (100 + n, 20),
    "growing prompts and answers": lambda n: (100 + n, 1 + n),
    "few different counts": lambda n: (100 + n % 7, 20),
    "embeddings": lambda n: (100 + n % 9, 0),
}


@pytest.mark.parametrize(("count", "batch"), [(1_000, 1_000), (30, 1)])
@pytest.mark.parametrize("counts", COUNTS.values(), ids=COUNTS)
def test_every_different_call_is_kept_with_a_warning_and_its_retry_is_not(db, counts, count, batch):
    calls = [call(n / 20, *counts(n)) for n in range(count)]
    assert "different call" in send(calls, batch)[-1].warnings[0]
    assert sum(receipt.duplicates for receipt in send(calls[::-1], batch)) == count
    assert stored() == sorted(map(counts, range(count)))


@pytest.mark.parametrize("counts", [lambda n: (100, 20), lambda n: (100, 2 + n * 37 % 90), lambda n: (100 + n, 20 + n)])
def test_a_batch_shows_that_an_id_is_constant_however_real_it_looks(db, counts):
    send([call(n / 20, *counts(n), id=PROVIDER_ID) for n in range(300)])
    assert stored() == sorted(map(counts, range(300)))


@pytest.mark.parametrize("batch", [1, 7, 1_000])
@pytest.mark.parametrize("seconds_to_end", [0, 1.5])
def test_snapshots_and_retries_count_once_in_any_order(db, batch, seconds_to_end):
    finals = [call(90 * n + seconds_to_end, 100 + n, 50 + n) for n in range(12)]
    records = 2 * (finals + [call(90 * n, 100 + n, 1) for n in range(12)])
    random.Random(batch).shuffle(records)
    send(records, batch)
    send(records)
    assert stored() == [(100 + n, 50 + n) for n in range(12)]


def test_calls_without_a_time_are_told_apart_by_their_counts(db):
    calls = [call(None, 100 + n % 8, 20 + n) for n in range(40)]
    assert (send(calls)[0].accepted, send(calls)[0].duplicates) == (40, 40)


def test_a_record_without_usage_joins_only_the_call_of_its_own_time(db):
    send([call(n, 100 + n, 20) for n in range(20)])
    for _ in range(2):
        send([call(15, 0, 0, usage=None, quality=1), call(15.5, 0, 0, usage=None, status="error")], batch=1)
    assert (Event.objects.count(), Event.objects.get(quality=1).input) == (21, 115)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "snapshots",
    [
        [call(0, 2_679, 3), call(20, 10_682, 510)],
        [call(0, 1_000, 50), call(0, 1_200, 200)],
        [call(0, 15, 30, id=PROVIDER_ID), call(5, 13, 60, id=PROVIDER_ID)],
        [call(n / 10, 1_000 + n // 50, n, id=PROVIDER_ID) for n in range(400)],
    ],
)
def test_a_stream_whose_prompt_size_changes_is_still_one_call(db, snapshots, order):
    send(snapshots[::order])
    assert [output for _, output in stored()] == [snapshots[-1]["usage"]["output_tokens"]]


def test_the_work_for_a_record_does_not_grow_with_the_calls_before_it(db, monkeypatch):
    compared, read = [], []
    compare, load = namesakes._has_id_of, known_calls._read
    monkeypatch.setattr(namesakes, "_has_id_of", lambda *pair: compared.append(1) or compare(*pair))
    send([call(90 * n, 100 + n % 5, 20) for n in range(1_000)])
    assert len(compared) < 20 * 1_000

    monkeypatch.setattr(known_calls, "_read", lambda *a, **k: read.extend(rows := load(*a, **k)) or rows)
    assert send([call(90 * 500, 100, 20)])[0].duplicates == 1
    assert len(read) < 10


def test_one_prompt_that_is_sent_again_and_again_is_told_by_its_answers(db):
    calls = [call(n / 2, 500, 20 + n * 7 % 50) for n in range(60)]
    assert "different call" in send(calls)[0].warnings[0]
    assert send(calls)[0].duplicates == len(stored()) == 60


def test_two_apps_that_share_a_server_keep_their_calls_of_the_same_second_and_size(db):
    calls = [call(n, 500 + n, output, app=app) for app, output in (("shop", 20), ("chat", 35)) for n in range(8)]
    assert [receipt.accepted for receipt in send(calls, batch=8)] == [8, 8]
    assert send(calls)[0].duplicates == len(stored()) == 16


def test_a_plan_made_for_a_few_events_does_not_read_them_all_once_there_are_many(db):
    send([call(90 * n, 100 + n, 20) for n in range(6)])
    fetch(SQL("ANALYZE usage_event, usage_knownid"))
    send([call(90 * n, 100 + n, 20) for n in range(6, 20)], batch=1)
    send([call(n, 100, 20, id=f"other-{n}") for n in range(2_000)])

    [(before,)] = fetch(ROWS_READ)
    assert send([call(90, 101, 20)])[0].duplicates == 1
    [(after,)] = fetch(ROWS_READ)
    assert 0 < after - before < 50


@pytest.mark.parametrize("batch", [1, 7, 1_000])
@pytest.mark.parametrize("mark", ["tenant", "session", "request_hash", "ttft_ms"])
def test_calls_of_one_second_and_prompt_are_told_apart_by_what_else_they_state(db, mark, batch):
    def marked(n, output):
        return call(n // 30, 500, output, **{mark: 200.3 + n if mark == "ttft_ms" else f"user-{n}"})

    finals = [marked(n, 20 + n) for n in range(60)]
    send(finals, batch)
    again = finals + [marked(n, 1) for n in range(60)]
    random.Random(batch).shuffle(again)
    assert sum(receipt.accepted for receipt in send(again, batch)) == 0
    assert stored() == [(500, 20 + n) for n in range(60)]


def test_a_providers_id_is_one_call_whatever_else_its_records_state(db):
    send([call(0, 500, 40, id=PROVIDER_ID, session="a"), call(0, 500, 90, id=PROVIDER_ID, session="b")])
    assert stored() == [(500, 90)]
