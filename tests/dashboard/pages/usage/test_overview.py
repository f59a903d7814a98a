import json
import re
from datetime import UTC, datetime
from unittest.mock import patch

import pytest

from dashboard.pages.usage import baseline
from tests.support.ledger import event, trace_events, usage

DECEMBER = "from=2026-12-01&through=2026-12-31"


def test_a_recorded_trace_shows_its_exact_cost_and_baseline(ledger, reader, samples):
    ledger.send(trace_events(samples, "anthropic-pi"))
    text = reader.text("/?period=all")
    assert re.search(r'title="Exactly: \$430.438385 − .* = \$72.9261052"', reader.get("/?period=all").text)
    assert "Cost $72.93" in text


def test_headlines_are_set_against_the_period_before(ledger, reader):
    november = "2026-11-15T12:00:00Z"
    ledger.send([event(timestamp=november, usage=usage(input=100_000, read=100_000))])
    ledger.send([event(usage=usage(input=50_000, read=150_000))])
    text = reader.text(f"/?{DECEMBER}")
    assert "Net savings $0.41 ↑ 50.0% from $0.27" in text
    assert "Hit rate 75.0% ↑ 25.0 pts from 50.0%" in text
    assert "Compared with 1 Nov – 30 Nov 2026" in text


def today_at_half_past_nine(reader):
    with patch("django.utils.timezone.now", return_value=datetime(2026, 12, 2, 9, 30, tzinfo=UTC)):
        return reader.text("/?period=today")


def test_today_is_compared_with_yesterday_up_to_the_same_minute(ledger, reader):
    times = ("01T08:00", "01T09:29", "01T09:31", "01T20:00", "02T08:00", "02T09:29")
    ledger.send(event(timestamp=f"2026-12-{at}:00Z") for at in times)
    text = today_at_half_past_nine(reader)
    assert "Requests 2 No change from 2" in text
    assert "Compared with 1 Dec, 00:00 – 1 Dec 2026, 09:30" in text


def test_an_hour_too_busy_to_sum_by_minute_is_compared_whole_and_says_so(ledger, reader, monkeypatch):
    ledger.send(event(timestamp=f"2026-12-{at}:00Z") for at in ("01T09:01", "01T09:02", "01T09:40", "02T08:00"))
    monkeypatch.setattr(baseline, "MOST_EVENTS", 1)
    text = today_at_half_past_nine(reader)
    assert ("from 3" in text, "1 Dec 2026, 10:00" in text) == (True, True)


@pytest.mark.parametrize(("read", "write", "tone"), [(1_000, 9_000, "neutral"), (10_000, 0, "good")])
def test_fewer_cold_writes_are_good_news_only_if_less_is_written(ledger, reader, read, write, tone):
    november = [usage(input=0, write=10_000), *[usage(input=0, read=10_000)] * 3]
    ledger.send([event(timestamp="2026-11-15T12:00:00Z", usage=counts) for counts in november])
    ledger.send([event(usage=usage(input=0, read=read, write=write))])
    assert re.search(r'Cold-write ratio.*?class="change (\w+)">↓', reader.get(f"/?{DECEMBER}").text, re.S)[1] == tone


def test_a_click_on_an_app_filters_the_page_and_one_on_a_prompt_opens_it(ledger, reader):
    ledger.send([event(app="shop", prompt="a", prompt_version="v1"), event(prompt="b", prompt_version="v1"), event()])
    for label, expected in {
        "shop": f"/?{DECEMBER}&app=shop",
        "a · v1": f"/prompts/profile/?{DECEMBER}&prompt=a",
        "(not set)": f"/prompts/profile/?{DECEMBER}&prompt=",
    }.items():
        assert reader.link(f"/?{DECEMBER}", label) == expected
        assert reader.get(expected).context["report"].totals["requests"] == 1


def test_what_the_money_leaves_out_is_counted_and_leads_to_the_requests(ledger, reader):
    ledger.send([event(), event(model="unheard-of"), event(usage=None), event(usage=None)])
    text = reader.text(f"/?{DECEMBER}")
    assert "1 request without a price" in text
    assert "2 requests without usage" in text
    listed = reader.text(reader.link(f"/?{DECEMBER}", "1 request"))
    assert "unheard-of" in listed
    assert "claude" not in listed


def test_traffic_without_any_price_has_unknown_savings_not_zero(ledger, reader):
    ledger.send([event(model="unheard-of")])
    text = reader.text(f"/?{DECEMBER}")
    assert "Net savings –" in text
    assert "$0.00" not in text


def test_a_day_without_traffic_has_no_hit_rate_but_saves_nothing(ledger, reader):
    ledger.send([event(), event(timestamp="2026-12-03T09:00:00Z")])

    def middle_day(figure):
        return reader.get(f"/?from=2026-12-01&through=2026-12-03&interval=day&figure={figure}").context["trend"]

    assert middle_day("hit_rate")["data"][0]["y"][1] is None
    assert middle_day("savings")["data"][0]["y"][1] == 0


@pytest.mark.parametrize("path", ["/", "/explore/", "/requests/"])
def test_each_kind_of_emptiness_says_how_to_go_on(ledger, reader, path):
    assert "Where is your usage?" in reader.text(path)

    ledger.send([event(timestamp="2026-01-05T00:00:00Z")])
    assert "The latest are from 5 January 2026" in reader.text(f"{path}?period=7d")
    assert "claude-sonnet-4-5" in reader.text(reader.link(f"{path}?period=7d", "Show the latest requests"))

    assert reader.link(f"{path}?period=all&app=nobody", "Clear the filters") == f"{path}?period=all"


def test_an_empty_page_leads_to_an_example_that_is_a_valid_event(ledger, reader):
    body = re.search(r"-d '(.*?)'", reader.text(reader.link("/", "Somewhere else")))[1]
    ledger.send([json.loads(body)])
    assert "Net savings $0.06" in reader.text("/")


def test_an_empty_installation_notices_its_first_event(ledger, reader):
    def ready(was):
        return reader.client.get(f"/usage-arrived/?was={was}").json()["ready"]

    assert not ready("first_run")
    ledger.send([event(timestamp=None)])
    assert ready("first_run")
    assert not ready("pending")
    ledger.roll_up()
    assert ready("pending")


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("/?period=fortnight", "period: Choose from"),
        ("/?through=9999-12-31", "through: Give a date"),
        ("/?from=2026-12-05&through=2026-12-01", "through: The last day cannot be before the first"),
        ("/?model=%00", "model: A label cannot hold NUL"),
        ("/explore/?figure=profit", "figure: Choose from"),
        ("/requests/?before=x", "before:"),
        ("/label-values/?dimension=digest", "dimension: Choose from"),
    ],
)
def test_a_bad_parameter_is_named(reader, url, reason):
    assert reason in reader.text(url, status=400)
