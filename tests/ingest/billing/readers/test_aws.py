from datetime import date
from decimal import Decimal

import pytest

from tests.support.bills import as_csv, meaning, read_lines

MARKETPLACE = {
    "line_item_product_code": "4a524th30q",
    "product": '{"product_name":"Claude Sonnet 4.6 (Amazon Bedrock Edition)","region":"us-east-1"}',
    "line_item_line_item_description": "AWS Marketplace software usage|us-east-1|Million Input Tokens",
    "pricing_unit": "Units",
}
SONNET = "claude-sonnet-4-6"


def row(usage_type, **columns):
    return {
        "line_item_usage_start_date": "2026-12-01T00:00:00Z",
        "line_item_line_item_type": "Usage",
        "line_item_product_code": "AmazonBedrock",
        "line_item_usage_type": usage_type,
        "line_item_usage_amount": "2",
        "pricing_unit": "1K tokens",
        "line_item_unblended_cost": "1.5",
        **columns,
    }


@pytest.mark.parametrize(
    ("usage_type", "columns", "expected"),
    [
        ("USE1-Claude4.6Sonnet-cache-read-input-token-count", {}, ("tokens", SONNET, "cache_read", "", 2000)),
        (
            "EU-Nova2.0Lite-output-tokens-flex-cross-region-global",
            {},
            ("tokens", "nova-2-lite", "output", "flex", 2000),
        ),
        (
            "USE1-anthropic.claude-haiku-4-5-mantle-cache-write-tokens-1h-standard",
            {"pricing_unit": "1M tokens"},
            ("tokens", "claude-haiku-4-5", "write_1h", "", 2_000_000),
        ),
        (
            "USE1-MP:USE1_InputTokenCount_Global_Batch-Units",
            MARKETPLACE,
            ("tokens", SONNET, "input", "batch", 2_000_000),
        ),
        ("USE1-MP:USE1_CacheWrite1hInputTokenCount-Units", MARKETPLACE, ("tokens", SONNET, "write_1h", "", 2_000_000)),
        ("APN1-MP:APN1_cache_read_tokens_standard-Units", MARKETPLACE, ("tokens", SONNET, "cache_read", "", 2_000_000)),
        ("USE1-MP:USE1_OutputTokenCount-Units", {"line_item_product_code": "x"}, ("unknown", "", "output", "", 2000)),
        ("USE1-Claude4.6Sonnet-input-tokens", {"line_item_line_item_type": "Credit"}, ("credit", "", "", "", None)),
        ("", {"line_item_line_item_type": "Tax"}, ("tax", "", "", "", None)),
        ("USE1-MP:USE1_Reserved_1Month_InputTPM-Units", MARKETPLACE, ("fee", "", "", "", None)),
        ("USE1-TimedStorage-ByteHrs", {"line_item_product_code": "AmazonS3"}, None),
    ],
)
def test_native_and_marketplace_rows_are_understood(usage_type, columns, expected):
    (line,) = read_lines(as_csv(row(usage_type, **columns)))
    assert (meaning(line), line.amount) == (expected, Decimal("1.5"))


def test_a_unit_that_is_unclear_keeps_the_money_and_says_so():
    (line,) = read_lines(as_csv(row("USE1-Claude4.6Sonnet-input-tokens", pricing_unit="Units")))
    assert (line.amount, line.tokens) == (Decimal("1.5"), None)
    assert 'unit "Units"' in line.note


def test_a_discount_counts_once_beside_net_costs():
    usage = row("USE1-Claude4.6Sonnet-input-tokens")
    discount = usage | {"line_item_line_item_type": "EdpDiscount", "line_item_unblended_cost": "-0.15"}
    for rows in ([usage, discount], [usage | {"line_item_net_unblended_cost": "1.35"}, discount]):
        assert sum(line.amount for line in read_lines(as_csv(*rows))) == Decimal("1.35")


def test_a_correction_to_an_earlier_month_is_booked_in_this_one():
    correction = row("USE1-Claude4.6Sonnet-input-tokens", bill_billing_period_start_date="2027-01-01T00:00:00Z")
    (line,) = read_lines(as_csv(correction))
    assert (line.starts.date(), line.charge.kind, line.tokens) == (date(2027, 1, 1), "fee", None)
