import gzip
import io
import json
import random
import re
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from django.core.management import CommandError, call_command

from ingest import limits
from ingest.sources.files import batches
from ingest.usage.models import Event
from tests.support.ledger import event, trace_events
from tests.support.sources import counts

CLAUDE = ("--provider", "anthropic", "--model", "claude-sonnet-4-5")
NOW = ("--time", "now")
HEADER = "timestamp,provider,model,input_tokens,cache_read_tokens,cache_write_tokens,output_tokens\n"
ROW = "2026-12-13T09:30:00Z,anthropic,claude-sonnet-4-5,50,2100,0,300\n"
TWO_EVENTS = [event(id="a"), event(id="b")]
TWO_LINES = "".join(f"{json.dumps(one)}\n" for one in TWO_EVENTS)
BARE = {"fingerprint": "f1", "input_tokens": 50, "cache_read_tokens": 2100, "cache_write_tokens": 0}
RESAVED = (
    "Usage in December\n\nTIMESTAMP;Provider;Model;Input Tokens;Cache Read Tokens;Cache Write Tokens;Output Tokens\n"
    + "13.12.2026 10:30;anthropic;claude-sonnet-4-5;50;2100;0;300\n;;;;;;\n" * 2
)
LAYOUTS = {
    "JSON Lines": TWO_LINES,
    "gzip": gzip.compress(TWO_LINES.encode()),
    "UTF-16 with empty lines": TWO_LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "array": json.dumps(TWO_EVENTS),
    "indented array with a BOM": json.dumps(TWO_EVENTS, indent=2).encode("utf-8-sig"),
    "indented objects": "\n".join(json.dumps(one, indent=2) for one in TWO_EVENTS),
    "numbers as pandas writes them": 2
    * '{"provider": "x", "model": "y", "input_tokens": 50.0, "cache_read_tokens": "2100", "output_tokens": 300}\n',
    "CSV": HEADER + ROW * 2,
    "CSV with text and totals beside the counts": HEADER.replace("\n", ",input,response,tokens,time\n")
    + ROW.replace("\n", ",Hi,Hello,2450,1.2\n") * 2,
    "CSV saved by a spreadsheet": RESAVED.encode("utf-16"),
    "CSV with OpenAI's names": "provider,model,prompt_tokens,cached_tokens,completion_tokens\n"
    + "openai,gpt-5.4,2150,2100,300\n" * 2,
    "CSV of a flattened block": "provider,model,usage.input_tokens,usage.cache_read_input_tokens,usage.output_tokens\n"
    + "anthropic,claude-sonnet-4-5,50,2100,300\n" * 2,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_totals_once(ledger, write, run_import, layout):
    path = write("usage", LAYOUTS[layout])
    assert run_import(path, "--zone", "Europe/Berlin", *NOW).startswith("2 stored, 0 updated, 0 repeated, 0 rejected")
    assert run_import(path, "--zone", "Europe/Berlin", *NOW).startswith("0 stored, 0 updated, 2 repeated")
    assert counts(ledger.totals()) == (2, 100, 4200, 0, 600)


@pytest.mark.parametrize("template", ["{}\n", "[{}]"], ids=["lines", "array"])
def test_json_in_another_encoding_is_read_once_that_is_stated(write, run_import, template):
    path = write("a.json", template.format(json.dumps(event(app="Büro"), ensure_ascii=False)).encode("cp1252"))
    with pytest.raises(CommandError, match="the encoding option"):
        run_import(path)
    run_import(path, "--encoding", "Windows-1252")
    assert Event.objects.get().series.app == "Büro"


def test_stating_utf_8_allows_a_byte_order_mark(write, run_import):
    assert run_import(write("a.jsonl", TWO_LINES.encode("utf-8-sig")), "--encoding", "UTF8").startswith("2 stored")


@pytest.mark.parametrize("name", ["klingon", "zlib", "punycode", "undefined"])
def test_a_name_that_is_no_encoding_is_refused(write, run_import, name):
    with pytest.raises(CommandError, match="--encoding: This is not an encoding"):
        run_import(write("a.jsonl", TWO_LINES), "--encoding", name)


def test_no_mangled_file_crashes_the_import(write, run_import):
    dice = random.Random(6)
    for content in LAYOUTS.values():
        for _ in range(6):
            mangled = bytearray(content if isinstance(content, bytes) else content.encode())
            mangled[dice.randrange(len(mangled))] = dice.choice(b'\0\xff"{[,.\n-9e')
            with suppress(CommandError):
                assert "stored" in run_import(write("usage", bytes(mangled)), "--zone", "UTC", *NOW)


def test_a_resaved_copy_adds_nothing(write, run_import):
    run_import(write("usage.csv", HEADER + ROW * 2))
    assert run_import(write("copy.csv", RESAVED), "--zone", "Europe/Berlin").startswith("0 stored")


def test_the_bare_layout_takes_what_it_lacks_from_options(write, run_import):
    printed = run_import(write("bare.jsonl", [BARE]), *CLAUDE, "--time", "2026-12-01T09:30Z", "--prompt", "support")
    stored = Event.objects.get()
    assert (stored.input, stored.cache_read, stored.prefix) == (50, 2100, "f1")
    assert (stored.timestamp, stored.series.prompt) == (datetime(2026, 12, 1, 9, 30, tzinfo=UTC), "support")
    assert "Rows with no output count" in printed


@pytest.mark.parametrize("name", ["cache_creation_tokens", "cache_write_input_tokens"])
def test_other_tools_names_for_writes_are_read(write, run_import, name):
    run_import(write("a.csv", f"input_tokens,{name}\n50,2100\n"), *CLAUDE, *NOW)
    assert Event.objects.get().write_5m == 2100


def test_a_row_names_every_option_that_it_needs_at_once(write, run_import):
    printed = run_import(write("a.jsonl", [BARE, BARE | {"provider": "anthropic"}, event()]))
    needed = [re.findall(r"as in --(\w+)", line) for line in printed.splitlines() if line.startswith("Rejected")]
    assert needed == [["time", "provider", "model"], ["time", "model"]]


def test_options_do_not_override_the_file(write, run_import):
    run_import(write("a.jsonl", [event(app="helpdesk")]), "--app", "other", "--model", "other", "--region", "eu")
    assert str(Event.objects.get().series) == "helpdesk anthropic claude-sonnet-4-5 eu"


def test_a_grown_file_adds_only_its_new_rows(write, run_import):
    assert run_import(write("a.jsonl", [BARE] * 2), *CLAUDE, *NOW).startswith("2 stored")
    assert run_import(write("a.jsonl", [BARE] * 3), *CLAUDE, *NOW).startswith("1 stored, 0 updated, 2 repeated")


def test_equal_undated_rows_of_different_files_are_different_calls(write, run_import):
    run_import(write("monday.jsonl", [BARE | {"input_tokens": 1}, BARE]), *CLAUDE, *NOW)
    assert run_import(write("tuesday.jsonl", [BARE | {"input_tokens": 2}, BARE]), *CLAUDE, *NOW).startswith("2 stored")


def test_broken_lines_are_named_and_the_rest_is_stored(write, run_import):
    good = [json.dumps(event()).encode() for _ in range(2)]
    lines = [
        b'"cut": 1}',
        good[0],
        b"",
        json.dumps(event(status="lost")).encode(),
        b'{"app": "\xff"}',
        good[1],
        b'{"id": "x',
    ]
    printed = run_import(write("a.jsonl", b"\n".join(lines)))
    assert printed.startswith("2 stored, 0 updated, 0 repeated, 4 rejected")
    for expected in (
        "line 1:",
        "line 4: status",
        "line 5: Invalid UTF-8",
        "line 7: The last line is cut",
    ):
        assert expected in printed


def test_broken_rows_are_named_and_can_be_fixed_without_doubling_the_rest(write, run_import):
    rows = [ROW, ROW.replace(",50,", ",many,"), ROW.replace("\n", ",1,2\n"), ROW, ROW[:-9]]
    printed = run_import(write("a.csv", HEADER + "".join(rows)))
    assert printed.startswith("2 stored, 0 updated, 0 repeated, 3 rejected")
    for expected in ('line 3: input_tokens "many" is not a number', "line 4: it has 9 cells", "line 6: the row is cut"):
        assert expected in printed
    assert run_import(write("a.csv", HEADER + ROW * 5)).startswith("3 stored")


@pytest.mark.parametrize(
    "content",
    [json.dumps(TWO_EVENTS)[:-30], gzip.compress(TWO_LINES.encode() * 9_000, compresslevel=0)[:99_000]],
    ids=["array", "gzip"],
)
def test_a_cut_off_file_keeps_what_came_before(write, run_import, content):
    with pytest.raises(CommandError, match=r"cut off in item 2|damaged or incomplete"):
        run_import(write("usage", content))
    assert Event.objects.filter(request_id="a").exists()


@pytest.mark.parametrize(
    ("time", "message"), [("2026-12-01 09:30", "has no time zone"), ("01/02/2026 09:30Z", "day or the month first")]
)
def test_an_ambiguous_time_is_named_and_not_guessed(write, run_import, time, message):
    with pytest.raises(CommandError, match=f"Line 2.*{message}"):
        run_import(write("a.csv", HEADER + ROW.replace("2026-12-13T09:30:00Z", time)))
    assert message in run_import(write("a.jsonl", [event(timestamp=time), event(id="dated")]))
    assert Event.objects.get().request_id == "dated"


def test_a_record_past_a_limit_is_refused_and_the_rest_is_stored(write, run_import, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 100_000)
    huge, deep = event(note="x" * 300_000), '{"provider": "x", "usage": {"a": ' + "[" * 5_000 + "]" * 5_000 + "}}"
    printed = run_import(write("a.jsonl", f"{json.dumps(huge)}\n{deep}\n{TWO_LINES}"))
    assert printed.startswith("2 stored, 0 updated, 0 repeated, 2 rejected")
    with pytest.raises(CommandError, match="Item 3 is over"):
        run_import(write("a.json", f"[{deep}, {json.dumps(event())}, {json.dumps(huge)}]"))
    assert Event.objects.count() == 3


def test_a_helper_process_stores_its_share_and_its_rejections_keep_their_lines(live, write, monkeypatch):
    monkeypatch.setattr(batches, "SMALL_IMPORT", 0)
    monkeypatch.setattr(batches, "BATCH_EVENTS", 2)
    for name, value in live.env.items():
        monkeypatch.setenv(name, value)
    events = [
        event(id=f"helped-{line}", app="helped", status="lost" if line in (4, 9) else "ok") for line in range(1, 12)
    ]
    with live.orm():
        call_command("import", write("a.jsonl", events), stdout=(printed := io.StringIO()))
    assert "lines 4, 9: status" in printed.getvalue()
    assert live.metrics(app="helped", period="all")["totals"]["requests"] == 9


def test_a_folders_other_files_are_passed_over(write, run_import, tmp_path):
    write("deep/usage.jsonl.gz", LAYOUTS["gzip"])
    other = write("settings.json", '{"theme": "dark"}')
    write("notes.txt", "hello")
    assert run_import(tmp_path).splitlines() == [
        "2 stored, 0 updated, 0 repeated, 0 rejected, from 1 file.",
        "Files without usage, passed over: 1",
    ]
    with pytest.raises(CommandError, match="No usage was found"):
        run_import(other)


@pytest.mark.parametrize(("option", "value"), [("--zone", "Mars"), ("--time", "soon"), ("--date-order", "x")])
def test_a_bad_option_is_named(write, run_import, option, value):
    with pytest.raises(CommandError, match=option):
        run_import(write("a.jsonl", TWO_EVENTS), option, value)


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        ("anthropic-pi", (910, 4_738, 97_923_144, 5_981_552, 271_051)),
        ("anthropic-entire-cli", (20_979, 692_079, 1_854_678_429, 48_956_706 + 38_935_260, 1_878_772)),
        ("anthropic-entire-git-sync", (5_619, 461_511, 1_198_640_200, 8_303 + 19_925_086, 3_962_399)),
        ("openai-entire-git-sync", (2_914, 23_964_478, 288_883_712, 0, 1_052_738)),
    ],
)
def test_the_real_traces_give_their_published_totals(ledger, samples, run_import, trace, expected):
    run_import(samples / "traces" / f"{trace}.jsonl.gz")
    assert counts(ledger.totals()) == expected
    conversations = {one["session"] for one in trace_events(samples, trace)}
    assert Event.objects.values("session").distinct().count() == len(conversations)
