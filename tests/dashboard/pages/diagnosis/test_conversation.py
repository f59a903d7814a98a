import re
from datetime import timedelta
from decimal import Decimal
from html import unescape

import pytest
from django.urls import reverse
from django.utils import timezone
from plotly.graph_objects import Figure

from dashboard.alerts.models import Alert
from dashboard.demo.stories import conversation as story
from dashboard.diagnosis.findings import conversations
from dashboard.diagnosis.findings.conversations import read_conversation
from dashboard.reports.requests import position_of
from ingest.usage.access import FULL_ACCESS, Access
from ingest.usage.models import Event
from tests.support.alerts import MISS, evaluate, release
from tests.support.chained import Claude
from tests.support.diagnosis import diagnose, turn

PAUSED = [(0, 0, 5_000), (30, 5_000, 1_000), (630, 0, 7_000), (660, 7_000, 1_000)]


@pytest.fixture
def viewer(signed_in):
    return signed_in("viewer")


def stored(sent):
    return Event.objects.prefetch_related("series").get(request_id=sent["id"])


def page_of(viewer, sent, query=""):
    return viewer.get(reverse("conversation", args=[position_of(stored(sent))]) + query)


def ids(conversation):
    return [each.request.event.request_id for each in conversation.turns]


def test_a_session_shows_its_turns_with_their_pauses_misses_and_costs(ledger, viewer):
    events = [turn(*counts) for counts in PAUSED]
    diagnose(ledger, [*events, turn(9_000, 0, 5_000, session="another"), turn(9, 0, 5_000, app="another")])
    page = page_of(viewer, events[1])
    turns = page.context["conversation"].turns
    assert [each.pause and each.pause.seconds for each in turns] == [None, 30, 600, 30]
    assert [(each.miss.cause.public_name, each.miss.cost) for each in turns if each.miss] == [
        ("ttl_expired", Decimal("0.0207"))  # 6,000 tokens written at $3.75 a million, and not read at $0.30.
    ]
    assert page.context["cost"] == Decimal("0.062136")
    read, written, uncached, misses = page.context["chart"]["data"]
    assert (read["y"], written["y"], uncached["y"]) == ([0, 5_000, 0, 7_000], [5_000, 1_000, 7_000, 1_000], [3] * 4)
    assert (misses["x"], [note["text"] for note in page.context["chart"]["layout"]["annotations"]]) == ([2], ["10 min"])
    Figure(page.context["chart"]["data"], page.context["chart"]["layout"])
    assert "Inferred" not in page.text


def test_the_demos_conversation_is_inferred_and_each_of_its_misses_is_named(ledger, viewer):
    events = story.events(timezone.now())
    diagnose(ledger, events)
    page = page_of(viewer, events[-1])
    turns = page.context["conversation"].turns
    assert {at: each.miss.cause.public_name for at, each in enumerate(turns) if at and each.miss} == {
        story.AFTER_BREAK: "ttl_expired",
        story.REWRITTEN: "prefix_drift",
        story.EVICTED: "provider_miss",
    }
    assert len(turns) == story.TURNS
    assert "Inferred" in page.text
    assert "message 3" in page.text


def test_the_conversations_of_one_session_are_shown_apart_or_together(ledger, viewer):
    claude = Claude(session="s")
    claude.converse(0, "main")
    claude.converse(20, "side call", turns=2)
    diagnose(ledger, claude.events)
    assert len(page_of(viewer, claude.events[0]).context["rows"]) == 3
    assert len(page_of(viewer, claude.events[0], "?show=session").context["rows"]) == 5


@pytest.mark.parametrize("is_inferred", [False, True])
def test_a_long_conversation_is_read_a_window_at_a_time(ledger, monkeypatch, is_inferred):
    monkeypatch.setattr(conversations, "MOST_TURNS", 4)
    claude = Claude()
    claude.converse(0, "long", turns=12)
    events = claude.events if is_inferred else [turn(5 * n, 0, 5_000) for n in range(12)]
    diagnose(ledger, events)
    for chosen, first, earlier, later in [(0, 0, False, True), (6, 4, True, True), (11, 8, True, False)]:
        found = read_conversation(FULL_ACCESS, stored(events[chosen]))
        assert ids(found) == [event["id"] for event in events[first : first + 4]]
        assert (found.may_begin_earlier, found.may_end_later) == (earlier, later)
        assert found.turns[0].pause == (timedelta(seconds=5) if earlier else None)


def test_the_search_for_a_session_stops_in_heavy_traffic_and_can_be_carried_on(ledger, monkeypatch):
    monkeypatch.setattr(conversations, "SEARCH_EVENTS", 15)
    ours = [turn(100 * n, 0, 5_000) for n in range(4)]
    diagnose(ledger, [*ours, *(turn(10 * n + 1, 0, 5_000, session=None) for n in range(30))])
    found = read_conversation(FULL_ACCESS, stored(ours[0]))
    assert (ids(found), found.may_end_later) == ([event["id"] for event in ours[:2]], True)
    assert ours[2]["id"] in ids(read_conversation(FULL_ACCESS, stored(ours[1])))


def test_a_reader_sees_no_turns_of_an_app_that_is_not_theirs(ledger, viewer, monkeypatch):
    diagnose(ledger, events := [turn(*counts) for counts in PAUSED])
    monkeypatch.setattr("dashboard.pages.diagnosis.conversation.access_of", lambda _: Access(frozenset({"other"})))
    assert page_of(viewer, events[0]).status_code == 404


def test_a_request_with_no_conversation_has_no_link_and_says_what_to_send(ledger, viewer):
    diagnose(ledger, [alone := turn(0, 0, 5_000, session=None)])
    assert "in no known conversation" in page_of(viewer, alone).text
    assert "/conversation/" not in viewer.get(reverse("request", args=[position_of(stored(alone))])).text


def test_a_conversation_is_reached_from_a_request_a_miss_and_an_alert(ledger, viewer):
    evaluate(ledger, events := release(new={"usage": MISS, "session": "s"}), diagnose=True)
    alert = Alert.objects.get(kind="release_regressed")
    request = reverse("request", args=[position_of(stored(events[-1]))])
    card = unescape(re.search(r'data-load="(.*?)"', viewer.get(alert.get_absolute_url()).text)[1])
    for url in (request, reverse("requests"), reverse("misses"), card):
        link = re.search(r'href="(/requests/[^/"]+/conversation/)"', viewer.get(url).text)
        assert link, url
        assert len(viewer.get(link[1]).context["rows"]) == 60
