"""A file without ids is imported, changed and imported again."""

import io
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command

from dashboard.pages.sources.health import apps_health
from ingest.corrections import jobs, orders
from ingest.corrections.criteria import Criteria
from ingest.sources import imports
from ingest.usage.access import FULL_ACCESS
from ingest.usage.models import Correction, Event, UsageImport
from tests.support.bills import as_csv
from tests.support.sources import MARKER, database_text

START = datetime(2026, 12, 1, 9, 30, tzinfo=UTC)
ASKED = "looks like a new version"


def row(n):
    return {
        "timestamp": (START + timedelta(seconds=437.3 * n)).isoformat(),
        "provider": "anthropic",
        "model": "claude-sonnet-4-5",
        "input_tokens": 100 + n,
        "cache_read_tokens": 2_000,
        "output_tokens": 30 + n,
    }


ROWS = [row(n) for n in range(10)]


def each(rows=ROWS, **cells):
    return [one | {name: cell(one) if callable(cell) else cell for name, cell in cells.items()} for one in rows]


def without(column, rows=ROWS):
    return [{name: cell for name, cell in one.items() if name != column} for one in rows]


def retimed(spelling, shift=timedelta(), rows=ROWS):
    return each(rows, timestamp=lambda one: format(datetime.fromisoformat(one["timestamp"]) + shift, spelling))


@pytest.fixture
def send(write, run_import):
    def send(rows, *options, name="usage.csv"):
        return run_import(write(name, as_csv(*rows)), "--zone", "UTC", "--time", "now", *options)

    return send


def stored():
    return sorted(Event.objects.values_list("input", flat=True))


def inputs(rows):
    return sorted(one["input_tokens"] for one in rows)


def undo(*records):
    call_command("imports", "--undo", *(str(record.pk) for record in records), stdout=io.StringIO())


CLEAR_VERSIONS = {
    "times without seconds": retimed("%d.%m.%Y %H:%M"),
    "times rounded to seconds": retimed("%Y-%m-%d %H:%M:%S", timedelta(seconds=0.5)),
    "an added column": each(note="checked"),
    "an added label": each(prompt="support"),
    "an added id": each(id=lambda one: f"msg_{one['input_tokens']}"),
    "a corrected first row": [ROWS[0] | {"input_tokens": 7}, *ROWS[1:]],
    "appended rows": [*ROWS, row(10), row(11)],
    "sorted rows": ROWS[::-1],
    "all of these at once": retimed("%m/%d/%Y %H:%M", rows=each([row(n) for n in range(11, -1, -1)], note="x")),
}


@pytest.mark.parametrize("change", CLEAR_VERSIONS)
def test_a_clear_new_version_replaces_the_earlier_one_even_under_another_name(send, change):
    send(ROWS)
    send(CLEAR_VERSIONS[change], "--date-order", "mdy", name="copy.csv")
    assert stored() == inputs(CLEAR_VERSIONS[change])
    assert send(CLEAR_VERSIONS[change], "--date-order", "mdy", name="copy.csv").startswith("0 stored, 0 updated")


DOUBTFUL_VERSIONS = {
    "a removed row": (ROWS, ROWS[:4] + ROWS[5:]),
    "a removed last row": (ROWS, ROWS[:-1]),
    "a corrected time": (ROWS, [ROWS[0] | {"timestamp": "2026-12-01T09:00:00Z"}, *ROWS[1:]]),
    "a corrected model": (ROWS, each(model="claude-haiku-4-5")),
    "another time zone": (ROWS, retimed("%Y-%m-%d %H:%M:%S", timedelta(hours=5.5))),
    "day and month swapped": (retimed("%Y-%d-%m %H:%M:%S"), ROWS),
    "dates without times": (ROWS, retimed("%Y-%m-%d")),
    "an added count": (without("output_tokens"), ROWS),
    "a lost column of ids": (CLEAR_VERSIONS["an added id"], ROWS),
    "one of two rows corrected": (ROWS[:2], [ROWS[0], ROWS[1] | {"input_tokens": 7}]),
    "times added": (without("timestamp"), ROWS),
    "undated, with a corrected first row": (without("timestamp"), without("timestamp", [row(77), *ROWS[1:]])),
    "undated and sorted": (without("timestamp"), without("timestamp", ROWS[::-1])),
    "undated and all alike": (without("timestamp", [row(0)] * 5), without("timestamp", each([row(0)] * 5, note="x"))),
}


@pytest.mark.parametrize("change", DOUBTFUL_VERSIONS)
def test_a_doubtful_version_stores_nothing_until_it_is_said_to_replace(send, change):
    first, second = DOUBTFUL_VERSIONS[change]
    send(first)
    before = set(Event.objects.values_list("request_id"))
    with pytest.raises(CommandError, match=f"{ASKED}.*--if-similar replace"):
        send(second)
    assert set(Event.objects.values_list("request_id")) == before
    send(second, "--if-similar", "replace")
    assert stored() == inputs(second)
    assert send(second).startswith("0 stored, 0 updated")
    assert not UsageImport.objects.exclude(fault="").exists()


def test_filling_in_the_model_that_was_asked_for_gives_ten_calls_and_clears_sources(ledger, send):
    def states():
        ledger.roll_up()
        return {app.name: [each.title for each in app.findings] for app in apps_health(FULL_ACCESS)}

    rows = [*ROWS[:9], ROWS[9] | {"model": ""}]
    assert "model is not given" in send(rows, "--app", "chat")
    assert states() == {"chat": ["Incomplete import"]}
    assert "replaces 9 of its calls" in send(rows, "--app", "chat", "--model", "claude-sonnet-4-5")
    assert (ledger.totals()["requests"], states()) == (10, {"chat": []})


@pytest.mark.parametrize(("answer", "apps"), [("replace", {"search": 10}), ("add", {"chat": 10, "search": 10})])
def test_the_same_file_under_another_app_is_moved_or_added(ledger, send, answer, apps):
    send(ROWS, "--app", "chat")
    with pytest.raises(CommandError, match="10 calls with another app"):
        send(ROWS, "--app", "search")
    for _ in range(2):
        send(ROWS, "--app", "search", "--if-similar", answer)
    assert {app: ledger.totals(app=app)["requests"] for app in apps} == apps
    assert Event.objects.count() == sum(apps.values())


@pytest.mark.parametrize("change", ["a corrected first row", "an added column"])
@pytest.mark.parametrize(("changed", "kept"), [("chat", "search"), ("search", "chat")])
def test_of_two_files_that_were_both_kept_a_new_version_replaces_only_its_own(ledger, send, change, changed, kept):
    send(ROWS, "--app", "chat")
    send(ROWS, "--app", "search", "--if-similar", "add")
    before = ledger.totals(app=kept)
    send([*CLEAR_VERSIONS[change], row(10)], "--app", changed, "--if-similar", "replace")
    assert ledger.totals(app=kept) == before
    assert ledger.totals(app=changed)["requests"] == 11


def test_a_longer_export_with_ids_replaces_the_rows_that_had_none(send):
    send(ROWS)
    send(longer := each([row(900), *ROWS], id=lambda one: f"msg_{one['input_tokens']}"))
    assert stored() == inputs(longer)


def test_a_part_that_lost_its_ids_replaces_no_other_call_of_that_import(send):
    send(CLEAR_VERSIONS["an added id"])
    send(ROWS[2:6], "--if-similar", "replace")
    assert stored() == inputs(ROWS)


def test_exports_that_meet_within_a_minute_lose_no_call_of_that_minute(send):
    minute = each([row(n) for n in range(20, 26)], timestamp="2026-12-01T12:00:00Z")
    first = retimed("%Y-%m-%d %H:%M", rows=ROWS + minute[:-1])
    second = retimed("%Y-%m-%d %H:%M", rows=minute[1:] + [row(n) for n in range(30, 40)])
    send(first)
    with pytest.raises(CommandError, match=ASKED):
        send(second)
    send(second, "--if-similar", "add")
    assert stored() == inputs(first + second[4:])


def test_undoing_one_correction_never_makes_both_versions_count(ledger, send):
    send(ROWS)
    send(each(note="x"))
    with pytest.raises(orders.Refused, match="Undo that import instead"):
        orders.undo("test", Correction.objects.get())
    undo(UsageImport.objects.first())
    with pytest.raises(orders.Refused, match="Import the file again"):
        orders.undo("test", Correction.objects.first())
    assert ledger.totals()["requests"] == 10


def delete(criteria):
    correction = orders.submit("test", Correction.Action.DELETE, criteria, "A mistake")
    jobs.catch_up()
    correction.refresh_from_db()
    return correction


ALL_CALLS = Criteria(filters={"provider": ["anthropic"]})
FIRST_CALLS = Criteria(end=START + timedelta(minutes=25))


@pytest.mark.parametrize(("criteria", "count"), [(ALL_CALLS, 10), (FIRST_CALLS, 4)])
@pytest.mark.parametrize("change", ["all of these at once", "an added id"])
def test_deleted_calls_do_not_return_beside_a_new_version_that_has_them(send, criteria, count, change):
    send(ROWS)
    deletion = delete(criteria)
    send(CLEAR_VERSIONS[change], "--date-order", "mdy")
    later = UsageImport.objects.first()
    with pytest.raises(orders.Refused, match=f"import {later.pk} .* has {count} of them"):
        orders.undo("test", deletion)

    undo(later)
    orders.undo("test", deletion)
    jobs.catch_up()
    assert stored() == inputs(ROWS)


@pytest.mark.parametrize("is_back", [True, False])
def test_two_versions_that_were_both_deleted_do_not_both_return(send, is_back):
    send(ROWS)
    send(each(note="x"))
    replacement, deletion = Correction.objects.get(), delete(ALL_CALLS)
    orders.undo("test", replacement)
    if is_back:
        jobs.catch_up()
    with pytest.raises(orders.Refused, match="would count twice"):
        orders.undo("test", deletion)


def test_the_first_of_three_versions_does_not_return_beside_the_last(send):
    for rows in (ROWS, each(note="x"), each(note="y")):
        send(rows)
    with pytest.raises(orders.Refused, match="would count twice"):
        orders.undo("test", Correction.objects.last())

    _, second, third = UsageImport.objects.order_by("pk")
    undo(third), undo(second)
    assert stored() == inputs(ROWS)


def test_a_replaced_version_does_not_return_while_the_new_one_is_on_its_way_back(send):
    send(ROWS)
    send(each(note="x"))
    replacement = Correction.objects.get()
    orders.undo("test", delete(ALL_CALLS))
    with pytest.raises(orders.Refused, match="would count twice"):
        orders.undo("test", replacement)


@pytest.mark.parametrize("later", [ROWS, [*ROWS, row(10)], [row(n) for n in range(10, 20)]])
def test_a_deletion_can_be_undone_after_an_import_that_has_no_other_form_of_its_calls(send, later):
    send(ROWS)
    deletion = delete(FIRST_CALLS)
    send(later)
    orders.undo("test", deletion)
    jobs.catch_up()
    assert stored() == sorted({*inputs(ROWS), *inputs(later)})


def test_a_file_that_is_imported_again_before_its_undo_has_run_is_kept(send):
    send(ROWS)
    imports.undo("test", UsageImport.objects.get())
    send(ROWS)
    jobs.catch_up()
    assert stored() == inputs(ROWS)


def test_calls_with_ids_say_that_they_keep_their_app(send):
    rows = CLEAR_VERSIONS["an added id"]
    send(rows, "--app", "chat")
    assert "keep their labels" not in send(rows, "--app", "chat")
    assert "keep their labels" in send(rows, "--app", "search")


OTHER_FILES = {
    "the same counts on the next day": (ROWS, retimed("%Y-%m-%dT%H:%M:%S.%f", timedelta(days=1))),
    "other counts at the same times": (ROWS, each(input_tokens=lambda one: one["input_tokens"] + 500)),
    "equal counts at other times": (
        each(ROWS[::2], **row(0) | {"timestamp": lambda one: one["timestamp"]}),
        ROWS[1::2],
    ),
    "undated, with a few rows alike": (without("timestamp"), without("timestamp", [row(n) for n in range(7, 17)])),
}


@pytest.mark.parametrize("files", OTHER_FILES)
def test_two_files_that_only_look_alike_both_count(send, files):
    first, second = OTHER_FILES[files]
    send(first)
    send(second)
    assert stored() == inputs(first + second)


def test_two_servers_with_one_steady_call_are_not_merged_in_silence(send):
    steady = each(input_tokens=8, output_tokens=0)
    send(each(steady, server="a"), name="a.csv")
    with pytest.raises(CommandError, match=ASKED):
        send(each(steady, server="b"), name="b.csv")
    send(each(steady, server="b"), "--if-similar", "add", name="b.csv")
    assert Event.objects.count() == 20


def test_a_log_that_grows_and_is_then_changed_counts_each_row_once(send):
    for length in (4, 5, 6, 6, 10):
        send(ROWS[:length])
    assert UsageImport.objects.count() == 4
    send(corrected := each([*ROWS[:4], ROWS[4] | {"input_tokens": 7}, *ROWS[5:]], note="x"))
    assert stored() == inputs(corrected)


def test_a_rolling_export_keeps_the_days_that_it_no_longer_covers(send):
    send(ROWS)
    send(each([row(n) for n in range(6, 20)], note="x"), "--if-similar", "replace")
    assert stored() == inputs(map(row, range(20)))


def test_a_rolling_export_of_a_busy_app_asks_nothing(send):
    busy = [row(n) | {"timestamp": (START + timedelta(seconds=5 * n)).isoformat()} for n in range(100)]
    send(busy[:60])
    send(busy[30:])
    assert stored() == inputs(busy)


def test_a_part_of_a_file_deletes_nothing_and_says_so(send):
    send(ROWS)
    assert "lacks 6 calls" in send(ROWS[2:6], name="part.csv")
    assert stored() == inputs(ROWS)


def test_a_version_that_is_cut_off_deletes_only_what_it_brings(send):
    send(ROWS)
    with pytest.raises(CommandError, match="Line 7"):
        send(each([*ROWS[:5], ROWS[5] | {"input_tokens": "1.000"}], note="x"), "--if-similar", "replace")
    assert stored() == inputs(ROWS)


def test_one_file_of_a_folder_is_replaced_alone(write, run_import, tmp_path):
    write("a.csv", as_csv(*ROWS[::2]))
    write("b.csv", as_csv(*ROWS[1::2]))
    run_import(tmp_path)
    write("a.csv", as_csv(*ROWS[2::2]))
    run_import(tmp_path, "--if-similar", "replace")
    assert stored() == inputs(ROWS[1:])


def test_a_file_from_before_imports_were_recorded_is_recognised(send):
    send(ROWS)
    Event.objects.update(import_id=None, routes=None)
    UsageImport.objects.all().delete()
    assert send(ROWS).startswith("0 stored")
    assert "version 0.1.0" in send(each(note="x"))
    assert stored() == inputs(ROWS)


@pytest.mark.parametrize("change", ["an added column", "a corrected first row"])
def test_undoing_a_new_version_brings_back_the_earlier_one(ledger, send, change):
    send(ROWS)
    before = ledger.totals()
    send([*CLEAR_VERSIONS[change], row(10)])
    second, first = UsageImport.objects.all()
    with pytest.raises(CommandError, match=f"Import {second.pk} replaced calls of this one"):
        undo(first)
    undo(second)
    undo(second)
    assert ledger.totals() == before
    assert [each.state for each in imports.standings([first, second])] == ["imported", "undone"]
    undo(first)
    assert ledger.totals()["requests"] == 0
    assert send(ROWS).startswith("10 stored")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ROWS[0] | {"timestamp": ""}, ROWS[1]], "line 2: timestamp is empty"),
        ([without("timestamp")[0] | {"Start": "2026-12-01 09:30"}], "If Start is the time of the call"),
        (without("timestamp"), "lines 2-11: timestamp is not given"),
    ],
)
def test_a_row_that_lost_its_time_is_rejected_until_a_time_is_stated(write, db, rows, message):
    path, printed = write("a.csv", as_csv(*rows)), io.StringIO()
    with suppress(CommandError):
        call_command("import", path, stdout=printed)
    assert message in printed.getvalue()
    call_command("import", path, "--time", "2026-12-01T08:00Z", stdout=printed)
    assert stored() == inputs(rows)
    assert not Event.objects.filter(timestamp__gt=START + timedelta(days=1)).exists()


def test_a_file_that_is_dated_now_on_request_says_so(send):
    assert "dated now: 10" in send(without("timestamp"))
    assert UsageImport.objects.get().undated == 10
    assert "dated now" not in send(without("timestamp"))


@pytest.mark.parametrize(("cell", "count"), [("1.200", 1_200), ("1.000", 1_000)])
def test_a_count_with_a_dot_is_read_once_the_decimal_mark_is_stated(send, cell, count):
    rows = [ROWS[0] | {"input_tokens": cell}]
    with pytest.raises(CommandError, match="--decimal-mark comma"):
        send(rows)
    send(rows, "--decimal-mark", "comma")
    assert stored() == [count]


def test_the_record_of_a_rejected_cell_does_not_quote_it(send):
    send([ROWS[0], ROWS[1] | {"input_tokens": f'"{MARKER}"'}])
    assert UsageImport.objects.get().fault == "A row was rejected: input_tokens is not a number."
    assert MARKER not in database_text()
