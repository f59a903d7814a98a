"""Claude Sonnet 4.5 lists at $15 for a million output tokens, so each call here costs $1.50."""

import json
from datetime import date
from decimal import Decimal

import pytest
from django.http import QueryDict
from django.utils import timezone

from dashboard.reconciliation import queries, reconcile
from ingest.billing.mappings import set_mapping
from ingest.billing.models import AccountMapping, LineMapping
from ingest.prices.models import ExchangeRate
from tests.support.bills import as_csv, reconciliation, upload
from tests.support.ledger import event

CALL = Decimal("1.5")


def call(day=1, time="12:00", **fields):
    return event(**{"timestamp": f"2026-12-{day:02}T{time}:00Z", "tokens": {"output": 100_000}} | fields)


def cost(amount, day=1, **columns):
    labels = {"model": "Claude Sonnet 4.5", "token_type": "output", "cost_type": "token"}
    return {"usage_date_utc": f"2026-12-{day:02}", "cost_usd": amount} | labels | columns


def used(output, day=1, **columns):
    labels = {"usage_date_utc": f"2026-12-{day:02}", "model_version": "claude-sonnet-4-5-20250929"}
    return labels | {"usage_input_tokens_no_cache": 0, "usage_output_tokens": output} | columns


def plain(amount, day=1, **columns):
    return {"day": f"2026-12-{day:02}", "provider": "anthropic", "cost": amount, "currency": "USD"} | columns


def test_days_without_a_settled_bill_are_unknown_and_no_difference(ledger):
    today = timezone.now().date()
    ledger.send([call(1), call(2), call(timestamp=timezone.now())])
    nothing = reconciliation(ledger)
    assert (nothing["billed"], nothing["difference"], len(nothing["unknown_days"])) == (None, None, 31)

    upload(ledger, as_csv(cost("1.50")))
    answer = reconciliation(ledger, end="2026-12-03")
    assert (answer["difference"], answer["unknown_days"], answer["unknown_metered"]) == (0, ["2026-12-02"], "1.5")

    assert "still open" in upload(ledger, as_csv(cost("0.10", usage_date_utc=today)))["notes"][0]
    assert reconciliation(ledger, start=today, end="")["billed"] is None


TWO_CALLS_A_DAY = [(day, time) for day in (1, 2) for time in ("08:00", "20:00")]


@pytest.mark.parametrize("start", ["2026-12-01", "2026-12-02"])
def test_the_last_day_of_an_undated_bill_is_unknown_if_it_alone_is_short(ledger, start):
    ledger.send([call(*when) for when in TWO_CALLS_A_DAY])
    assert "a part of 2026-12-02" in upload(ledger, as_csv(cost(2 * CALL, 1), cost(CALL, 2)))["notes"][0]
    answer = reconciliation(ledger, start=start, end="2026-12-03")
    assert (answer["causes"], answer["unknown_days"], answer["unknown_metered"]) == ({}, ["2026-12-02"], "3")
    assert "may have been exported that day" in answer["notes"][0]


@pytest.mark.parametrize(("exported_at", "difference"), [("2026-12-02T14:00Z", 0), ("2026-12-03T09:00Z", -CALL)])
def test_the_time_of_the_export_settles_whether_a_short_last_day_is_a_difference(ledger, exported_at, difference):
    ledger.send([call(*when) for when in TWO_CALLS_A_DAY])
    upload(ledger, as_csv(cost(2 * CALL, 1), cost(CALL, 2)), exported_at=exported_at)
    answer = reconciliation(ledger, end="2026-12-03")
    assert answer["difference"] == difference
    assert not any("ends on" in note for note in answer["notes"])


def test_a_bill_that_is_as_short_on_the_day_before_is_compared_to_its_end_with_a_note(ledger):
    ledger.send([call(*when) for when in TWO_CALLS_A_DAY])
    upload(ledger, as_csv(cost(CALL, 1), cost(CALL, 2)))
    answer = reconciliation(ledger, end="2026-12-03")
    assert (answer["difference"], answer["unknown_days"]) == (-2 * CALL, [])
    assert any("ends on 2026-12-02 with less" in note for note in answer["notes"])


def test_a_cost_that_cannot_be_converted_is_unknown_and_not_zero(ledger):
    ledger.send([call()])
    upload(ledger, as_csv(plain("10.5", currency="CNY")))
    assert reconciliation(ledger)["unknown_metered"] is None


def test_events_beside_the_range_that_may_explain_a_shift_make_it_pending(ledger):
    upload(ledger, as_csv(used(100_000, 1), used(0, 2)))
    ledger.roll_up()
    ledger.send([call(2, "00:01")])
    assert ledger.get("reconciliation", provider="anthropic", to="2026-12-02").json()["pending"]


def test_a_price_changed_during_a_reconciliation_and_taken_back_leaves_no_stale_figure(ledger, monkeypatch):
    def set_price(output):
        ledger.add_price(output=output)
        ledger.roll_up()

    def interrupted(provider, edges, grain, read=queries._rollup_rows):
        if grain == "hour":
            set_price(20)
        return read(provider, edges, grain)

    ledger.send([call()])
    set_price(10)
    upload(ledger, as_csv(plain(1)), time_zone="Asia/Shanghai")
    with monkeypatch.context() as patch:
        patch.setattr(queries, "_rollup_rows", interrupted)
        assert reconciliation(ledger)["metered"] == 2
    set_price(10)
    assert reconciliation(ledger)["metered"] == 1


def test_a_token_export_is_valued_at_our_prices_and_then_sharpens_the_cost_export(ledger):
    ledger.send([call()])
    tokens = upload(ledger, as_csv(used(300_000)))
    valued = reconciliation(ledger)
    assert (valued["estimated"], valued["causes"]) == (True, {"billed_not_logged": 2 * CALL})

    upload(ledger, as_csv(cost("3.60")))
    both = reconciliation(ledger)
    assert (both["billed"], both["estimated"]) == (Decimal("3.6"), False)
    assert both["causes"] == {"billed_not_logged": Decimal("2.4"), "different_rate": Decimal("-0.3")}

    ledger.client.delete(f"/api/v1/bills/{tokens['id']}")
    money_alone = reconciliation(ledger)
    assert money_alone["causes"] == {"unexplained": Decimal("2.1")}
    assert "usage export" in money_alone["notes"][0]


@pytest.mark.parametrize(
    ("amounts", "prices"),
    [
        ({"input_cache_write_5m": "3.38"}, {"write_5m": "3.375"}),
        ({"input_cache_write_5m": "3.30"}, {"write_5m": "3.3"}),
        ({"input_cache_write_5m": "3.13", "output": "12.50"}, {"write_5m": "3.125", "output": "12.5"}),
    ],
)
def test_the_implied_price_is_the_contracts_and_not_the_rounded_amount(ledger, amounts, prices):
    output = 1_000_000 * ("output" in amounts)
    ledger.send(call(tokens={"cache_write": 100_000, "output": output // 10}) for _ in range(10))
    upload(ledger, as_csv(*(cost(amount, token_type=name) for name, amount in amounts.items())))
    upload(ledger, as_csv(used(output, usage_input_tokens_cache_write_5m=1_000_000)))
    assert [each["billed"] for each in reconciliation(ledger)["implied_prices"]] == [prices]


def test_a_bill_for_peak_hours_implies_the_off_peak_price_which_a_contract_names(ledger, signed_in):
    labels = {"provider": "deepseek", "model": "deepseek-v4-pro"}
    ledger.add_price(**labels, output="4")
    ledger.send([call(time="02:00", tokens={"output": 1_000_000}, **labels)])
    upload(ledger, as_csv(plain("6.00", output_tokens=1_000_000, **labels)))
    (price,) = reconciliation(ledger, "deepseek")["implied_prices"]
    assert (price["ours"], price["billed"]) == ({"output": "4"}, {"output": "3"})
    assert "off-peak. Peak hours cost 2 times as much" in signed_in().get("/reconciliation/").text
    ledger.add_price(**labels, effective_from=price["since"], **price["billed"])
    assert reconciliation(ledger, "deepseek")["difference"] == 0


def test_the_offer_names_the_region_whose_surcharge_is_in_the_bills_rate(ledger, signed_in):
    ledger.send([call(model="claude-sonnet-4-6", region="us")])
    upload(ledger, as_csv(plain("1.32", model="claude-sonnet-4-6", output_tokens=100_000)))
    ledger.roll_up()
    (offer,) = signed_in().get("/reconciliation/").context["offers"]
    assert ledger.post("prices", QueryDict(offer.form_url.partition("?")[2]).dict()).status_code == 201
    assert reconciliation(ledger)["difference"] == 0


@pytest.mark.parametrize(
    ("model", "region", "prompt", "named"),
    [("claude-sonnet-4-6", "us", 1000, ("us", None)), ("gpt-5.5", "", 300_000, ("", 272_000))],
)
def test_the_offer_adds_no_surcharge_twice(ledger, signed_in, model, region, prompt, named):
    labels = {"provider": "openai" if "gpt" in model else "anthropic", "model": model}
    tokens = {"input": prompt, "output": 100_000}
    ledger.send([call(region=region, tokens=tokens, **labels), call(timestamp="2026-11-10T12:00:00Z", **labels)])
    upload(ledger, as_csv(plain("1.20", input_tokens=prompt, output_tokens=100_000, **labels)))
    ledger.roll_up()
    client = signed_in("finance")
    (offer,) = client.get("/reconciliation/").context["offers"]
    form = client.get(offer.form_url).context["form"]
    assert (form["region"].value() or "", form["above_tokens"].value() and int(form["above_tokens"].value())) == named
    assert ledger.post("prices", QueryDict(offer.form_url.partition("?")[2]).dict()).status_code == 201
    assert abs(reconciliation(ledger, labels["provider"])["difference"]) < Decimal("0.01")


def test_taking_the_implied_price_removes_the_rate_difference(ledger):
    ledger.send([call(day, tokens={"output": 123_457}) for day in (1, 2, 3)])
    upload(ledger, as_csv(cost("1.85", 1), cost("1.67", 2), cost("1.67", 3)))
    upload(ledger, as_csv(*(used(123_457, day) for day in (1, 2, 3))))
    (price,) = reconciliation(ledger)["implied_prices"]
    assert (price["since"], price["billed"], price["ours"]) == ("2026-12-02", {"output": "13.5"}, {"output": "15"})

    ledger.add_price(model=price["model"], effective_from=price["since"], **price["billed"])
    assert list(reconciliation(ledger)["causes"]) == ["rounding"]


def test_a_discount_that_the_bill_shows_needs_no_token_counts(ledger):
    ledger.send([call()])
    upload(ledger, as_csv(cost("1.20", list_price_usd="1.50")))
    assert reconciliation(ledger)["causes"] == {"different_rate": Decimal("-0.3")}


@pytest.mark.parametrize(
    ("rows", "causes"),
    [
        ([("standard", 100_000, "1.50"), ("batch", 400_000, "3.00")], {"billed_not_logged": 3}),
        ([("batch", 100_000, "0.75")], {"different_rate": Decimal("-0.75")}),
    ],
)
def test_unlogged_batch_traffic_is_told_from_logged_traffic_at_the_batch_price(ledger, rows, causes):
    ledger.send([call()])
    upload(ledger, as_csv(*(cost(amount, usage_type=tier) for tier, _, amount in rows)))
    upload(ledger, as_csv(*(used(output, usage_type=tier) for tier, output, _ in rows)))
    assert reconciliation(ledger)["causes"] == causes


def test_one_request_without_usage_does_not_account_for_a_flood(ledger):
    ledger.send([call(day, **fields) for day in (1, 3) for fields in ({}, {"tokens": None, "status": "cancelled"})])
    upload(ledger, as_csv(used(180_000, 1), used(2_100_000, 3)))
    assert reconciliation(ledger)["causes"] == {"missing_usage": Decimal("1.2"), "billed_not_logged": 30}


def test_searches_are_a_difference_only_as_far_as_they_were_not_logged(ledger):
    usage = {"input_tokens": 0, "output_tokens": 100_000, "server_tool_use": {"web_search_requests": 3}}
    ledger.send([call(tokens=None, usage=usage)])
    upload(ledger, as_csv(cost("1.50"), cost("0.07", model="--", token_type="--", cost_type="web_search")))
    assert reconciliation(ledger)["causes"] == {"non_token_charges": Decimal("0.04")}


def test_a_model_without_a_price_is_not_called_unlogged(ledger):
    ledger.send([call(model="claude-next")])
    upload(ledger, as_csv(plain(4, model="claude-next", output_tokens=100_000)))
    assert reconciliation(ledger)["causes"] == {"unpriced": 4}


def test_a_shift_across_the_end_of_the_range_is_seen_from_inside_it(ledger):
    ledger.send([call(1), call(1, "23:59"), call(2)])
    upload(ledger, as_csv(plain(CALL, 1), plain(2 * CALL, 2)))
    assert reconciliation(ledger, end="2026-12-02")["causes"] == {"day_boundary": -CALL}


@pytest.mark.parametrize("reporting_zone", ["UTC", "Asia/Kolkata"])
def test_days_are_the_providers_own(ledger, settings, reporting_zone):
    settings.TIME_ZONE = reporting_zone
    ledger.send([call(1, "15:59"), call(1, "16:00"), call(2, "03:00")])
    upload(ledger, as_csv(plain(CALL, 1), plain(2 * CALL, 2)), time_zone="Asia/Shanghai")
    answer = reconciliation(ledger)
    assert [(row["metered"], row["causes"]) for row in answer["rows"]] == [(CALL, {}), (2 * CALL, {})]


def test_the_bills_currency_needs_a_rate_which_is_never_taken_as_one(ledger):
    ledger.send([call()])
    upload(ledger, as_csv(plain("10.5", currency="CNY")))
    missing = reconciliation(ledger)
    assert missing["billed"] is None
    assert "from USD to CNY" in missing["notes"][0]

    ExchangeRate.objects.create(day=date(2026, 11, 30), base="USD", quote="CNY", rate=7)
    answer = reconciliation(ledger)
    assert (answer["currency"], answer["metered"], answer["difference"]) == ("CNY", Decimal("10.5"), 0)
    assert round(reconciliation(ledger, currency="USD")["billed"], 6) == CALL


def test_accounts_are_pooled_until_they_are_mapped(ledger):
    ledger.send([call(account="prod"), call(account="dev"), call(account="dev"), call(account="elsewhere")])
    upload(ledger, as_csv(cost("3.00", workspace="Production"), cost("1.50", workspace="Development")))
    assert reconciliation(ledger)["difference"] == -CALL

    set_mapping(AccountMapping, "test", "anthropic", "Production", account="prod")
    set_mapping(AccountMapping, "test", "anthropic", "Development", account="dev")
    answer = reconciliation(ledger)
    assert {row["account"]: row["difference"] for row in answer["rows"]} == {"prod": CALL, "dev": -CALL}
    assert answer["unknown_metered"] == "1.5"


def test_a_line_that_is_not_understood_keeps_its_money_until_it_is_mapped(ledger):
    ledger.send([call(provider="bedrock", model="global.anthropic.claude-sonnet-4-5-20250929-v1:0")])
    day = {"lineItem/UsageStartDate": "2026-12-01T00:00:00Z", "lineItem/CurrencyCode": "USD"}
    tokens = {"lineItem/UsageType": "EU-MP:Tokens", "lineItem/UsageAmount": "0.2", "pricing/unit": "1M tokens"}
    storage = {"lineItem/UsageType": "EU-TimedStorage-ByteHrs", "lineItem/UnblendedCost": 40}
    bill = upload(ledger, as_csv(day | tokens | {"lineItem/UnblendedCost": 3}, day | storage))
    before = reconciliation(ledger, "bedrock")
    assert (bill["total"], bill["other_services"], before["billed"]) == ("43", "40", 3)
    assert before["causes"] == {"unexplained": CALL}

    set_mapping(LineMapping, "test", "bedrock", "EU-MP:Tokens", model="claude-sonnet-4-5", meter="output")
    assert reconciliation(ledger, "bedrock")["causes"] == {"billed_not_logged": CALL}


def test_a_monthly_bill_is_compared_only_as_a_whole_month(ledger):
    ledger.add_price(provider="alibaba", model="qwen-x", output=10)
    times = ("2026-10-31T15:00:00Z", "2026-10-31T16:00:00Z", "2026-11-20T00:00:00Z")
    ledger.send([call(provider="alibaba", model="qwen-x", timestamp=time) for time in times])
    item = {"InstanceID": "1;ws;qwen-x;output_token;0", "Usage": 300, "UsageUnit": "1K tokens", "PretaxAmount": 3}
    upload(ledger, json.dumps({"Data": {"BillingCycle": "2026-11", "Items": [item]}}), currency="USD")

    month = reconciliation(ledger, "alibaba", "2026-11-01", "2026-12-01")
    assert (month["metered"], month["causes"], month["unknown_days"]) == (2, {"billed_not_logged": 1}, [])
    assert reconciliation(ledger, "alibaba", "2026-11-01", "2026-11-15")["billed"] is None


def routed(request_id, charge):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "cost": charge}
    return call(id=request_id, provider="openrouter", model="openai/gpt-5", tokens=None, usage=usage)


def activity(**charges):
    row = {"created_at": "2026-12-01 12:00:01", "model_permaslug": "openai/gpt-5-20260709"}
    row |= {"tokens_prompt": 100, "tokens_completion": 10}
    return as_csv(*(row | {"generation_id": name, "cost_total": charge} for name, charge in charges.items()))


def test_stated_charges_are_checked_request_by_request(ledger):
    ledger.send([routed("a", "0.0001536"), routed("b", "0.2")])
    assert reconciliation(ledger, "openrouter")["stated"] == "0.2001536"

    upload(ledger, activity(a="0.000153", c="0.2"))
    answer = reconciliation(ledger, "openrouter")
    swapped = {"billed_not_logged": Decimal("0.2"), "logged_not_billed": Decimal("-0.2")}
    assert (answer["matched_requests"], answer["causes"]) == (1, swapped | {"rounding": Decimal("-0.0000006")})

    ledger.send([routed("c", "0.2")])
    assert "billed_not_logged" not in reconciliation(ledger, "openrouter")["causes"]


def test_a_request_billed_on_the_next_day_is_a_shift_while_that_day_is_still_open(ledger):
    ledger.send([call(id="a"), call(time="23:59", id="b")])
    bill = as_csv(plain(CALL, 1, request_id="a"), plain(CALL, 2, request_id="b"))
    upload(ledger, bill, exported_at="2026-12-02T09:00Z")
    answer = reconciliation(ledger)
    assert (answer["metered"], answer["causes"]) == (2 * CALL, {"day_boundary": -CALL})


def test_ids_that_never_match_fall_back_to_days(ledger):
    ledger.send([routed("ours", "0.2")])
    upload(ledger, activity(theirs="0.2"))
    answer = reconciliation(ledger, "openrouter")
    assert (answer["causes"], "No request id" in answer["notes"][0]) == ({}, True)


def test_a_request_on_two_rows_meets_its_event_once(ledger):
    ledger.send([call(id="a", tokens={"input": 100_000, "output": 100_000})])
    upload(
        ledger,
        as_csv(plain("0.3", request_id="a", input_tokens=100_000), plain(CALL, request_id="a", output_tokens=100_000)),
    )
    answer = reconciliation(ledger)
    assert (answer["metered"], answer["causes"]) == (Decimal("1.8"), {})


def test_a_discount_does_not_hide_unlogged_traffic_from_the_tolerance(ledger):
    ledger.send([call()])
    upload(ledger, as_csv(plain(CALL, model="claude-sonnet-4-5", output_tokens=200_000), plain(9, kind="tax")))
    ledger.roll_up()
    result = reconcile("anthropic", date(2026, 12, 1), date(2027, 1, 1))
    assert (result.difference - result.causes["tax"], result.exceeds(), result.exceeds(amount=Decimal(2))) == (
        0,
        True,
        False,
    )


def test_the_answer_is_pending_until_the_rollups_have_the_events(ledger):
    upload(ledger, as_csv(cost("1.50")))
    ledger.send([call()])
    assert ledger.get("reconciliation").json()["pending"] is True


@pytest.mark.parametrize(
    "params",
    [{}, {"from": "December"}, {"from": "2026-12-02", "to": "2026-12-01"}, {"from": "2020-01-01", "to": "2026-01-01"}],
)
def test_a_bad_question_is_refused(ledger, params):
    assert ledger.get("reconciliation", **params, **({"provider": "x"} if params else {})).status_code == 400
