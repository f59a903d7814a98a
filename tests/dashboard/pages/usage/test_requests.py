from tests.support.diagnosis import cold, diagnose, hit
from tests.support.ledger import event, usage

REQUESTS = "/requests/?period=all"


def test_a_request_shows_its_counts_prices_and_arithmetic(ledger, reader):
    ledger.send([event(id="msg_a", usage=usage(input=50, read=2000, write=1000, output=300))])
    text = reader.text("/requests/?id=msg_a")
    assert "Cache read 2,000 × $0.30 per million $0.0006" in text
    assert "Cache write, 5 minutes 1,000 × $3.75 per million $0.00375" in text
    assert "Cost, estimated $0.009" in text
    assert "Read discount 2,000 × ($3.00 − $0.30) $0.0054" in text
    assert "Net savings $0.00465" in text


def test_an_unpriced_request_says_why(ledger, reader):
    ledger.send([event(id="msg_a", model="unheard-of")])
    text = reader.text("/requests/?id=msg_a")
    assert "unheard-of on anthropic has no price" in text
    assert "$" not in text


def test_a_count_that_the_provider_does_not_report_is_not_shown_as_zero(ledger, reader):
    block = {"prompt_tokens": 3000, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 2048}}
    ledger.send([event(provider="openai", model="gpt-4o", usage=block)])
    assert "952 2,048 – 7" in reader.text(REQUESTS)


def test_paging_reaches_every_request_once(ledger, reader):
    ledger.send(event(id=f"msg_{number}") for number in range(60))
    pages = [reader.get(REQUESTS), reader.get(reader.link(REQUESTS, "Older"))]
    ids = [row["request"].event.request_id for page in pages for row in page.context["rows"]]
    assert sorted(ids) == sorted(f"msg_{number}" for number in range(60))


def test_an_unknown_request_is_not_found(reader):
    assert "No requests with the id" in reader.text("/requests/?id=nothing")
    reader.get("/requests/1_1/", status=404)


def test_requests_that_lack_only_an_exchange_rate_are_listed_as_unpriced(ledger, reader):
    ledger.add_price(model="yuan", currency="CNY", input="7", cache_read="1", cache_write="7", output="9")
    ledger.post("exchange-rates", {"date": "2026-12-02", "base": "USD", "quote": "CNY", "rate": "7"})
    converted = event(id="converted", model="yuan", timestamp="2026-12-02T09:00:00Z")
    ledger.send([event(id="no-rate", model="yuan"), event(id="no-price", model="unheard-of"), event(), converted])
    unpriced = f"{REQUESTS}&only=unpriced"
    assert {row["request"].event.request_id for row in reader.get(unpriced).context["rows"]} == {"no-rate", "no-price"}
    assert {row["id"] for row in reader.csv(reader.link(unpriced, "Download CSV"))} == {"no-rate", "no-price"}


def test_an_app_that_lacks_only_an_exchange_rate_is_not_told_to_add_a_price(ledger, reader, settings):
    settings.REPORTING_CURRENCY = "EUR"
    ledger.send([event(timestamp=None)])
    text = reader.text("/sources/")
    assert "No exchange rate Prices in USD" in text
    assert "Unpriced models" not in text


def test_audio_has_its_own_lines_in_the_cost_and_the_savings(ledger, reader):
    details = {"cached_tokens": 700, "audio_tokens": 600, "cached_tokens_details": {"audio_tokens": 500}}
    block = {"input_tokens": 1000, "output_tokens": 0, "input_token_details": details}
    ledger.send([event(id="voice", provider="openai", model="gpt-realtime", usage=block)])
    text = reader.text("/requests/?id=voice")
    assert "Uncached input 200 × $4.00 per million $0.0008" in text
    assert "Uncached input, audio 100 × $32.00 per million (assumed) $0.0032" in text
    assert "Cost, estimated $0.00428" in text
    assert "Read discount 200 × ($4.00 − $0.40) 500 × ($32.00 − $0.40) $0.01652" in text


def test_the_misses_tab_pages_through_every_miss_and_no_hit(ledger, reader):
    same_moment = [cold(0, id=f"first-{n}", prefix=f"p{n}", prompt=f"p{n}") for n in range(55)]
    diagnose(ledger, [*same_moment, cold(0, id="cold"), hit(60, id="hit"), cold(900, id="expired")])
    tab = reader.link(REQUESTS, "Misses")
    pages = [reader.get(tab), reader.get(reader.link(tab, "Older"))]
    ids = [row["request"].event.request_id for page in pages for row in page.context["rows"]]
    assert ids[0] == "expired"
    assert sorted(ids) == sorted([*(each["id"] for each in same_moment), "cold", "expired"])
    assert [row["id"] for row in reader.csv(reader.link(tab, "Download CSV"))] == ids
    assert len(reader.get(f"{tab}&prompt=support").context["rows"]) == 2
