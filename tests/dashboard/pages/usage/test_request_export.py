import csv
import gzip
import io
from datetime import date
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from dashboard.reports.request_csv import IncompleteExport
from ingest.rollups.freezing import freeze
from ingest.usage.models import Event, FrozenMonth
from tests.support.books import call
from tests.support.ledger import event, usage

EXPORT = "/requests/export.csv?period=all"


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr("dashboard.reports.request_csv.SLICE", 4)
    monkeypatch.setattr("dashboard.reports.request_csv.PIECE", 3)
    monkeypatch.setattr("ingest.limits.RESULT_ROWS", 8)


def command(*arguments):
    call_command("export", *arguments, stdout=(printed := io.StringIO()))
    return printed.getvalue()


def test_every_request_is_exported_once_and_they_add_up_to_the_figure(ledger, reader):
    ledger.add_price(effective_from="2026-10-15", input="2", cache_read="0.2", cache_write="2.5", output="10")
    sent = [call(day, input=9000 * n + 1, write=3) for day in ("09-30", "10-20") for n in range(14)]
    ledger.send(sent)
    rows, totals = reader.csv(reader.link("/requests/?period=all", "Download CSV")), ledger.totals()
    assert sorted(row["id"] for row in rows) == sorted(each["id"] for each in sent)
    assert {row["input_price"] for row in rows} == {"2", "3", "4", "6"}  # Before and after, for short and long prompts.
    for figure in ("cost", "savings"):
        assert sum(Decimal(row[figure]) for row in rows) == Decimal(totals[figure])
    assert "cacheledger export" in reader.text("/requests/?period=all")


def test_text_stays_text_and_unknowns_stay_empty(ledger, reader):
    block = {"prompt_tokens": 30, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 0}}
    ledger.send([event(id='=a,"b"', prompt="@x,y", provider="openai", model="unheard-of", usage=block)])
    [row] = reader.csv(EXPORT)
    expected = {
        "id": '\'=a,"b"',
        "prompt": "'@x,y",
        "cache_read": "0",
        "write_5m": "",
        "cost": "",
        "estimated": "False",
    }
    assert {name: row[name] for name in expected} == expected


def test_the_command_and_a_compressed_download_give_the_same_filtered_file(ledger, signed_in):
    ledger.send(event(prompt=prompt, usage=usage(input=1, read=n)) for prompt in "ab" for n in range(10))
    ledger.send([call("11-30", prompt="a")])
    printed = command("--from", "2026-12-01", "--prompt", "a", "--only", "hits")
    url = "/requests/export.csv?from=2026-12-01&prompt=a&only=hits"
    download = signed_in("viewer").get(url, headers={"Accept-Encoding": "gzip"})
    assert gzip.decompress(download.getvalue()).decode() == printed
    assert sorted(int(row["cache_read"]) for row in csv.DictReader(io.StringIO(printed))) == list(range(1, 10))


def test_a_paused_download_does_not_keep_others_from_theirs(ledger, reader):
    ledger.send(event(prompt=str(number)) for number in range(9))
    first = reader.get(EXPORT)
    assert len(reader.csv(EXPORT)) == 9
    assert len(first.getvalue().splitlines()) == 1 + 9


def test_an_export_that_comes_up_short_fails(ledger, reader):
    ledger.send(event(id=f"call-{number}") for number in range(9))
    download = reader.get(EXPORT)
    Event.objects.filter(request_id="call-1").delete()
    with pytest.raises(IncompleteExport):
        download.getvalue()
    with pytest.raises(CommandError, match="Only 8 of 9"):
        command()


def test_a_range_with_dropped_events_is_refused(ledger, reader):
    ledger.send([call("09-10"), call("10-10")])
    ledger.roll_up()
    freeze(date(2026, 9, 1))
    FrozenMonth.objects.update(dropped_at=timezone.now())
    assert "dropped the requests of September 2026. Start on 2026-10-01" in reader.text(EXPORT, status=400)
    assert len(reader.csv("/requests/export.csv?from=2026-10-01")) == 1
