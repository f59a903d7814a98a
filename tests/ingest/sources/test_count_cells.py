"""Empty, bad and unknown cells in a table of counts."""

import pytest

from ingest.usage.models import Event
from tests.support.bills import as_csv
from tests.support.sources import counts

CALL = {"timestamp": "2026-12-01T09:30:00Z", "provider": "anthropic", "model": "claude-sonnet-4-5"}
PLAIN = {"input_tokens": 100, "cache_read_tokens": 1600, "cache_write_tokens": 0, "output_tokens": 50}
INCLUSIVE = {"prompt_tokens": 1700, "cached_tokens": 1600, "completion_tokens": 50}
FLATTENED = {"usage.input_tokens": 100, "usage.output_tokens": 50}


@pytest.mark.parametrize(("cells", "column"), [(row, name) for row in (PLAIN, INCLUSIVE, FLATTENED) for name in row])
def test_an_empty_count_cell_is_an_error_that_names_its_column(write, run_import, cells, column):
    printed = run_import(write("a.csv", as_csv(CALL | cells, CALL | cells | {column: ""})))
    assert printed.startswith("1 stored")
    assert f"line 3: {column} is empty" in printed


def test_a_null_prompt_count_in_json_is_an_error_too(write, run_import):
    rows = [CALL | INCLUSIVE, CALL | INCLUSIVE | {"prompt_tokens": None}]
    assert "line 2: prompt_tokens is empty" in run_import(write("a.jsonl", rows))


def test_a_failed_call_and_a_model_without_writes_may_leave_cells_empty(ledger, write, run_import):
    other = CALL | PLAIN | {"provider": "openai", "model": "gpt-5", "cache_write_tokens": ""}
    assert run_import(write("a.csv", as_csv(other, CALL | {"status": "error"}))).startswith("2 stored")
    assert ledger.totals()["missing_usage_requests"] == 1


@pytest.mark.parametrize("column", ["latency_ms", "ttft_ms", "quality", "prefix_tokens", "segments"])
def test_a_bad_optional_cell_loses_only_its_value(write, run_import, column):
    printed = run_import(write("a.csv", as_csv(CALL | PLAIN | {column: "n/a"})))
    assert f"Rows with a value of {column} that could not be read" in printed
    assert (Event.objects.get().input, getattr(Event.objects.get(), column)) == (100, None)


@pytest.mark.parametrize("cells", [PLAIN, INCLUSIVE])
@pytest.mark.parametrize(
    ("more", "estimated"),
    [
        ({"Video Tokens": "1,200"}, 1),
        ({"file_search_calls": 2}, 1),
        ({"total_tokens": 1_700}, 1),
        ({"Total Tokens": "1,750", "reasoning_tokens": 20}, 0),
        ({"video_tokens": 0, "max_tokens": 4096, "tokens_per_second": 80, "temperature": 1, "cost": 2}, 0),
    ],
)
def test_a_count_that_no_reader_used_makes_the_request_estimated(ledger, write, run_import, cells, more, estimated):
    run_import(write("a.csv", as_csv(CALL | cells | more)))
    totals = ledger.totals()
    assert (counts(totals), totals["estimated_requests"]) == ((1, 100, 1600, 0, 50), estimated)


def test_a_row_keeps_the_id_that_the_first_release_gave_it(write, run_import):
    """Otherwise importing a file again after an upgrade would double it."""
    run_import(write("a.csv", as_csv(CALL | PLAIN | {"video_tokens": 5})))
    assert Event.objects.get().request_id == "row-e4837a28d5324b3eb5282a844204364d-0"


# Each table, and the id that release 0.1.0 gave its last row.
RELEASED_IDS = {
    "web searches beside OpenAI's names": (
        "timestamp,prompt_tokens,cached_tokens,cache_write_tokens,completion_tokens,web_searches\n"
        "2026-12-01T09:30Z,900,100,50,20,2\n",
        "98e25ac4fcfe24cc37edfa6666dc51b6",
    ),
    "after an empty read count": (
        "input_tokens,cache_read_tokens,output_tokens\n10,,5\n20,100,5\n",
        "7c895d622e90ddedbfc8a15ab60b5260",
    ),
    "after an empty input count": (
        "input_tokens,cache_read_tokens,output_tokens\n,100,5\n20,100,5\n",
        "5e9293a9c3da9a50c2db781e63c3c96d",
    ),
    "after an empty count in a block": (
        "usage.input_tokens,usage.output_tokens,latency_ms,provider\n10,,5,anthropic\n20,100,12,anthropic\n",
        "7014ccb859f1d1169cf64c640570fc91",
    ),
    "after a bad latency": (
        "input_tokens,cache_read_tokens,output_tokens,latency_ms\n10,0,5,n/a\n20,100,5,12.5\n",
        "3014139fffc13ec1e7bee6e0ae146d1f",
    ),
}


@pytest.mark.parametrize("name", RELEASED_IDS)
def test_a_row_without_an_id_keeps_the_one_that_the_release_gave_it(write, run_import, name):
    table, digest = RELEASED_IDS[name]
    run_import(write("a.csv", table), "--provider", "openai", "--model", "gpt-6", "--time", "now")
    assert Event.objects.get(request_id=f"row-{digest}-0").web_searches == 2 * ("web_searches" in table)


@pytest.mark.parametrize(
    ("cells", "estimated"),
    [
        (INCLUSIVE, 1),
        (PLAIN | {"total_tokens": 1800}, 1),
        (INCLUSIVE | {"cache_ttl": "30m"}, 0),
        (INCLUSIVE | {"cache_write_12h_tokens": 50}, 0),
    ],
)
def test_a_gpt_write_is_exact_only_if_the_row_gives_its_lifetime(ledger, write, run_import, cells, estimated):
    row = CALL | cells | {"provider": "openai", "model": "gpt-5.6-sol", "cache_write_tokens": 50}
    run_import(write("a.csv", as_csv(row)))
    totals = ledger.totals()
    assert (totals["cache_write_tokens"], totals["unpriced_requests"], totals["estimated_requests"]) == (
        50,
        0,
        estimated,
    )
