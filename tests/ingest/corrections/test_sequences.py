"""Corrections among retries, merges, other corrections and erasure."""

import time
from itertools import permutations

import pytest
from django.urls import reverse
from psycopg.sql import SQL

from ingest.corrections import jobs, steps
from ingest.db import fetch
from ingest.formats.tokens import Flag
from ingest.sources.activity import latest_by_app
from ingest.usage.access import FULL_ACCESS
from ingest.usage.erasure import erase_tenant
from ingest.usage.intake import take_in
from ingest.usage.models import DeletedEvent, Event, KnownId, MergedId, Route
from ingest.usage.rows import Sender
from tests.support.corrections import correct, delete, relabel, undo
from tests.support.ledger import Ledger, api_client, event, usage


def requests_by(ledger, *labels):
    rows = ledger.metrics(group_by=",".join(labels))["rows"]
    return {" ".join(row[label] or "-" for label in labels): row["requests"] for row in rows}


def everything():
    events = Event.objects.order_by("key").values()
    return (
        [{name: value for name, value in row.items() if name != "batch"} for row in events],
        sorted(KnownId.objects.values_list("key", flat=True)),
        list(MergedId.objects.order_by("key").values()),
    )


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(steps, "EVENTS_PER_STEP", 2)


@pytest.mark.parametrize("labels", [None, {"app": "other", "provider": "bedrock", "prompt": ""}])
@pytest.mark.parametrize("rolled_up", [True, False])
def test_undoing_leaves_every_row_and_figure_as_it_was(ledger, labels, rolled_up):
    details = {"tenant": "t", "prompt": "p", "segments": {"system": "x"}, "ttft_ms": 81.5, "service_version": "7"}
    ledger.send([event(app="wrong", **details) for _ in range(5)] + [event(app="right")])
    rows, figures = everything(), rolled_up and ledger.totals()

    number = correct(ledger, "relabel" if labels else "delete", {"app": "wrong"}, labels)
    assert requests_by(ledger, "app") == {"right": 1} | ({"other": 5} if labels else {})
    assert undo(ledger, number)["restored"] == 5

    assert everything() == rows
    assert requests_by(ledger, "app") == {"wrong": 5, "right": 1}
    assert figures in (False, ledger.totals())
    assert not DeletedEvent.objects.exists()


def test_a_deleted_call_can_be_sent_again_with_smaller_counts_and_undoing_then_keeps_those(ledger):
    ledger.send([event(id=name, usage=usage(9000, output=900)) for name in "ab"])
    number = delete(ledger, ids=["a", "b"])

    receipt = ledger.send([event(id="a", usage=usage(90, output=9))])
    assert (receipt["accepted"], receipt["warnings"]) == (1, [])
    assert ledger.totals()["output_tokens"] == 9

    assert undo(ledger, number)["restored"] == 1
    assert ledger.totals()["output_tokens"] == 909
    assert ledger.send([event(id="b", usage=usage(9000, output=900))])["duplicates"] == 1


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_overlapping_corrections_are_undone_in_any_order(ledger, order):
    ledger.send([event(id="a", app="sent", prompt="p")])
    changes = [{"app": "first", "region": "eu"}, {"app": "second", "prompt": "q"}, None]
    standing = {correct(ledger, "relabel" if it else "delete", {"ids": ["a"]}, it): it for it in changes}

    for number in [list(standing)[position] for position in order]:
        undo(ledger, number)
        del standing[number]
        labels = {"app": "sent", "prompt": "p", "region": "-"}
        for change in standing.values():
            labels |= change or {}
        expected = {} if None in standing.values() else {" ".join(labels.values()): 1}
        assert requests_by(ledger, *labels) == expected


@pytest.mark.parametrize(
    "labels", [{"provider": "bedrock"}, {"model": "claude-haiku-4-5"}, {"prompt": ""}, {"app": "b"}]
)
def test_a_retry_of_a_relabelled_call_counts_once_under_either_label_and_keeps_the_new_one(ledger, labels):
    [(label, value)] = labels.items()
    sent = event(id="a", app="a", prompt="p", usage=usage(1000, output=1))
    ledger.send([sent])
    number = relabel(ledger, labels, ids=["a"])

    assert ledger.send([sent, sent | labels])["duplicates"] == 2
    assert ledger.send([sent | {"usage": usage(1200, output=50), "region": "eu"}])["updated"] == 1
    assert requests_by(ledger, label, "region") == {f"{value or '-'} eu": 1}

    undo(ledger, number)
    assert requests_by(ledger, label, "region") == {f"{sent[label]} eu": 1}
    assert ledger.totals()["output_tokens"] == 50


@pytest.mark.parametrize("first_moved", [0, 5])
def test_relabelled_calls_of_a_constant_id_count_once_under_either_provider(ledger, first_moved):
    times = [f"2026-12-01T09:{minute:02}:00Z" for minute in range(10)]
    calls = [event(id="chatcmpl-1", timestamp=at, usage=usage(100 + n, output=50)) for n, at in enumerate(times)]
    ledger.send(calls)
    number = relabel(ledger, {"provider": "bedrock"}, **{"from": times[first_moved], "to": "2026-12-02"})

    moved = [call | {"provider": "bedrock"} for call in calls[first_moved:]]
    assert ledger.send(moved)["duplicates"] == len(moved)
    assert ledger.send(calls)["duplicates"] == 10
    undo(ledger, number)
    assert requests_by(ledger, "provider") == {"anthropic": 10}
    assert [ledger.send(moved[:1])["accepted"] for _ in range(2)] == [1, 0]


def test_a_key_bound_to_either_app_can_finish_a_call_that_was_moved(ledger):
    senders = {app: Ledger() for app in ("old", "new")}
    for app, sender in senders.items():
        sender.client = api_client("ingest", name=app, app=app)
    senders["old"].send([event(id="a", usage=usage(1000, output=1))])
    relabel(ledger, {"app": "new"}, app="old")

    for output, sender in enumerate(senders.values(), start=2):
        assert sender.send([event(id="a", usage=usage(1000, output=output))])["updated"] == 1
    assert requests_by(ledger, "app") == {"new": 1}


def test_a_tag_selects_and_is_set_on_its_own(ledger):
    ledger.send(event(tags={"feature": name, "plan": "free"}) for name in ("serach", "chat"))
    number = relabel(ledger, {"tag.feature": "search"}, **{"tag.feature": "serach"})
    assert requests_by(ledger, "tag.feature", "tag.plan") == {"search free": 1, "chat free": 1}
    undo(ledger, number)
    assert requests_by(ledger, "tag.feature", "tag.plan") == {"serach free": 1, "chat free": 1}


def test_a_new_model_brings_its_price(ledger):
    ledger.send([event(model="my-deployment", usage=usage(100_000))])
    relabel(ledger, {"model": "claude-sonnet-4-5"}, model="my-deployment")
    assert ledger.totals()["cost"] == "0.3"


def test_writes_that_name_no_lifetime_get_that_of_the_new_model(ledger):
    sent = event(provider="openai", model="my-deployment", tokens={"cache_write": 1000, "output": 1})
    ledger.send([sent])
    number = relabel(ledger, {"model": "gpt-5.6"}, model="my-deployment")
    ledger.send([sent | {"tokens": {"cache_write": 1000, "output": 50}}])
    assert Event.objects.values_list("write_5m", "write_30m", "output").get() == (0, 1000, 50)
    undo(ledger, number)
    assert Event.objects.values_list("write_5m", "write_30m").get() == (1000, 0)


def test_a_label_that_a_correction_set_is_not_inferred_until_it_is_undone(ledger):
    ledger.send([event(prompt="p", service_version="7")])
    number = relabel(ledger, {"prompt_version": "7"}, prompt="p")
    assert Event.objects.get().inferred_labels == []
    undo(ledger, number)
    assert Event.objects.get().inferred_labels == ["prompt_version"]


@pytest.mark.parametrize("sent_again", [None, "msg_own", "invented"])
def test_a_call_that_two_routes_reported_goes_and_returns_with_both_ids(ledger, sent_again):
    def send(name):
        return take_in([event(id=name)], Sender("app", route=Route.OTLP if name == "invented" else Route.EVENTS))

    send("msg_own"), send("invented")
    assert ledger.totals()["requests"] == 1

    number = delete(ledger, ids=["invented"])
    assert (ledger.totals()["requests"], KnownId.objects.count()) == (0, 0)
    if sent_again:
        assert send(sent_again).accepted == 1
    undo(ledger, number)
    assert ledger.totals()["requests"] == 1

    assert [send(name).warnings for name in ("msg_own", "invented")] == [[], []]
    assert ledger.totals()["requests"] == 1


def test_calls_that_share_an_id_still_count_once_while_some_or_all_are_deleted(ledger):
    calls = [event(id="same", timestamp=f"2026-12-0{day}T09:00:00Z", usage=usage(day)) for day in range(1, 6)]
    ledger.send(calls)
    before = everything()

    first = delete(ledger, to="2026-12-02")
    assert ledger.send(calls[1:])["duplicates"] == 4
    rest = delete(ledger, ids=["same"])
    assert not KnownId.objects.exists()
    undo(ledger, rest), undo(ledger, first)
    assert everything() == before
    assert ledger.send(calls)["duplicates"] == 5

    again = delete(ledger, ids=["same"])
    ledger.send(calls)
    assert undo(ledger, again)["restored"] == 0
    assert ledger.totals()["input_tokens"] == 15


def with_constant_id(second, size, **fields):
    return event(id="chatcmpl-1", timestamp=f"2026-12-01T09:00:{second:02}Z", usage=usage(size, output=50), **fields)


def sizes():
    return sorted(Event.objects.values_list("input", flat=True))


@pytest.mark.parametrize("later", [[7], [7, 8, 9]])
def test_undoing_brings_back_every_call_of_a_constant_id_that_is_still_being_sent(ledger, later):
    calls = [with_constant_id(size, size) for size in range(1, 7)]
    ledger.send(calls)
    relabelling = relabel(ledger, {"region": "eu"}, ids=["chatcmpl-1"])
    number = delete(ledger, ids=["chatcmpl-1"])
    undo(ledger, relabelling)
    ledger.send(calls_since := [with_constant_id(size, size) for size in later])

    assert undo(ledger, number)["restored"] == 6
    assert requests_by(ledger, "region") == {"-": 6 + len(later)}
    assert ledger.send(calls + calls_since)["duplicates"] == 6 + len(later)


def test_calls_of_a_constant_id_that_were_sent_again_with_other_counts_are_not_brought_back(ledger):
    ledger.send(with_constant_id(size // 3, 900 + size) for size in range(9))
    number = delete(ledger, ids=["chatcmpl-1"])
    ledger.send([with_constant_id(size // 3, 100 + size) for size in range(6)] + [with_constant_id(2, 907)])

    assert undo(ledger, number)["restored"] == 2
    assert sizes() == [100, 101, 102, 103, 104, 105, 906, 907, 908]
    assert ledger.totals()["input_tokens"] == sum(sizes())


def test_a_call_that_was_never_deleted_does_not_stand_in_for_another_of_the_same_second(ledger):
    ledger.send(with_constant_id(0, size) for size in range(1, 7))
    number = correct(ledger, "delete", {"ids": ["chatcmpl-1"]}, run=False)
    jobs.take_step()
    undo(ledger, number)
    assert sizes() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("name", "expected"), [("request-1", [7, 900]), ("msg_01XFDUDYJgAACzvnptvVoYEL", [7])])
def test_another_apps_call_stands_in_for_a_deleted_one_only_under_a_providers_id(ledger, name, expected):
    ledger.send([event(id=name, app="a", usage=usage(900, output=50))])
    number = delete(ledger, app="a")
    ledger.send([event(id=name, app="b", usage=usage(7, output=50), timestamp=None)])
    undo(ledger, number)
    assert sizes() == expected
    assert ledger.totals()["input_tokens"] == sum(expected)


def test_a_bound_key_cannot_take_the_place_of_another_apps_deleted_call(ledger):
    name, bound = "msg_01XFDUDYJgAACzvnptvVoYEL", Ledger()
    bound.client = api_client("ingest", name="b", app="b")
    ledger.send([event(id=name, app="a", usage=usage(900, output=50))])
    number = delete(ledger, app="a")
    bound.send([event(id=name, usage=usage(7, output=50))])
    undo(ledger, number)
    assert requests_by(ledger, "app") == {"a": 1, "b": 1}


@pytest.mark.parametrize("late", [{"usage": None, "timestamp": None}, {"usage": usage(1000, output=1)}])
def test_a_score_or_a_streams_start_that_arrives_for_a_deleted_call_does_not_keep_its_usage_away(ledger, late):
    whole = event(id="a", usage=usage(1000, output=900))
    ledger.send([whole])
    figures = ledger.totals()
    number = delete(ledger, ids=["a"])
    ledger.send([event(id="a", quality=0.5, **late)])
    ledger.roll_up()

    assert undo(ledger, number)["restored"] == 1
    assert Event.objects.values_list("output", "quality").get() == (900, 0.5)
    assert [ledger.totals()[name] for name in ("requests", "cost")] == [1, figures["cost"]]
    assert ledger.send([whole])["duplicates"] == 1


@pytest.mark.parametrize("order", [1, -1])
def test_a_call_that_was_deleted_twice_returns_with_its_later_counts(ledger, order):
    numbers = []
    for size in (900, 7):
        ledger.send([event(id="a", usage=usage(size, output=50))])
        numbers.append(delete(ledger, ids=["a"]))
    for number in numbers[::order]:
        undo(ledger, number)
    assert sizes() == [7]


def test_a_call_that_was_under_way_during_a_deletion_does_not_stand_in_for_another_of_the_same_second(ledger):
    second = int(time.time()) - 5
    calls = [event(id="chatcmpl-1", timestamp=second, usage=usage(size, output=50)) for size in range(1, 8)]
    ledger.send(calls[:-1])
    number = delete(ledger, ids=["chatcmpl-1"])
    ledger.send(calls[-1:])
    undo(ledger, number)
    assert sizes() == [1, 2, 3, 4, 5, 6, 7]


def test_undoing_does_not_compare_each_call_that_was_sent_again_with_all_the_others(ledger, monkeypatch):
    def send(size):
        ledger.send(event(id=f"a{n}", timestamp=1_796_000_000 + n, usage=usage(size)) for n in range(12_000))

    monkeypatch.setattr(steps, "EVENTS_PER_STEP", 20_000)
    send(900)
    number = delete(ledger, provider="anthropic")
    send(7)
    fetch(SQL("SET LOCAL statement_timeout = '5s'"))  # It takes a tenth of that.
    assert undo(ledger, number)["restored"] == 0


def test_traffic_that_arrives_during_a_correction_is_left_alone(ledger):
    calls = [event(app="a", timestamp=f"2026-12-01T09:0{minute}:00Z") for minute in range(5)]
    ledger.send([*calls, event(app="a", timestamp=None)])
    correct(ledger, "delete", {"app": "a"}, run=False)
    jobs.take_step()
    assert ledger.metrics()["pending"] is True

    ledger.send([calls[0], event(app="a", timestamp=None)])
    jobs.catch_up()
    assert (ledger.totals()["requests"], ledger.metrics()["pending"]) == (2, False)


def test_one_that_is_still_running_can_be_undone(ledger):
    ledger.send(event(app="a") for _ in range(5))
    number = correct(ledger, "delete", {"app": "a"}, run=False)
    jobs.take_step()
    answer = undo(ledger, number)
    assert (answer["state"], answer["changed"], answer["restored"]) == ("undone", 2, 2)
    assert ledger.totals()["requests"] == 5


def test_a_step_that_dies_leaves_its_work_for_the_next(ledger, monkeypatch):
    def die(*args, **kwargs):
        raise SystemExit

    ledger.send(event(app="a") for _ in range(5))
    number = correct(ledger, "relabel", {"app": "a"}, {"region": "eu"}, run=False)
    jobs.take_step()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(steps.events_corrected, "send", die)
        jobs.take_step()
    jobs.catch_up()
    assert requests_by(ledger, "region") == {"eu": 5}
    assert ledger.get(f"corrections/{number}").json()["changed"] == 5


def test_undoing_does_not_bring_back_a_tenant_that_was_erased_meanwhile(ledger):
    ledger.send([event(id="a", tenant="leaving", session="s")])
    number = delete(ledger, ids=["a"])
    assert erase_tenant("leaving", "test") == 1
    undo(ledger, number)
    assert Event.objects.values_list("tenant", "session").get() == (None, None)
    assert Event.objects.get().flags & Flag.ERASED


def test_deleted_calls_leave_the_filter_menus_and_the_time_of_the_last_call(ledger, client, django_user_model):
    def seen():
        ledger.totals()
        offered = client.get(reverse("label-values"), {"dimension": "prompt"}).json()["values"]
        return offered, f"{latest_by_app(FULL_ACCESS)['a'].at:%d %H:%M}"

    client.force_login(django_user_model.objects.create(username="viewer", role="viewer"))
    times = {"right": "2026-12-01T09:10:00Z", "wrong": "2026-12-02T15:20:00Z"}
    ledger.send(event(app="a", prompt=prompt, timestamp=at) for prompt, at in times.items())
    number = delete(ledger, prompt="wrong")
    assert seen() == (["right"], "01 09:10")
    undo(ledger, number)
    assert seen() == (["right", "wrong"], "02 15:20")


@pytest.mark.parametrize(
    ("body", "locks"), [(None, []), ({"messages": [{"role": "user", "content": "Hi"}]}, ["rollups"])]
)
def test_a_step_waits_for_the_rollups_only_where_linking_could_change_its_events(ledger, monkeypatch, body, locks):
    taken = []
    monkeypatch.setattr(steps, "lock", taken.append)
    ledger.send([event(app="a", request=body)])
    relabel(ledger, {"region": "eu"}, app="a")
    assert taken == locks
