import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from ingest.formats.tokens import Tokens
from ingest.prices.book import PriceBook
from ingest.prices.rates import Product, cost_of


def listed(product, when="2026-11-03T12:00", tokens=1_000):
    """`product` is provider, model, region and tier, with a dash for one that is not stated."""
    labels = ["" if label == "-" else label for label in product.split()]
    return PriceBook([]).rates_at(Product(*labels), datetime.fromisoformat(when + "Z"), tokens)


@pytest.mark.parametrize(
    ("product", "when", "tokens", "meter", "price"),
    [
        ("anthropic claude-sonnet-4-5", "2026-01-05T12:00", 200_000, "input", "3"),
        ("anthropic claude-sonnet-4-5", "2026-01-05T12:00", 200_001, "output", "22.5"),
        ("anthropic claude-sonnet-4-20250514", "2026-01-05T12:00", 250_000, "cache_read", "0.6"),
        ("anthropic claude-sonnet-4-5 - batch", "2026-09-01T12:00", 1, "write_1h", "3"),
        ("anthropic claude-3-5-haiku-20241022 - batch", "2025-03-01T12:00", 1, "input", "0.4"),
        ("anthropic claude-opus-4-8 us", "2026-09-01T12:00", 1, "input", "5.5"),
        ("anthropic claude-opus-4-8 us", "2026-09-01T12:00", 1, "web_searches", "10"),
        ("anthropic claude-opus-4-5 us", "2026-09-01T12:00", 1, "input", "5"),
        ("anthropic claude-opus-4-8 - fast", "2026-09-01T12:00", 1, "cache_read", "1"),
        ("openai gpt-6.2-sol", "2026-12-20T12:00", 1, "write_30m", "2.5"),
        ("openai gpt-6.2-sol", "2026-12-20T12:00", 1, "write_12h", "5"),
        ("openai gpt-6.2-sol - ultrafast", "2027-03-01T00:00", 1, "input", "12"),
        ("openai gpt-5.4-2026-03-05 eu", "2026-12-20T12:00", 1, "input", "2.75"),
        ("openai gpt-5.6-sol - flex", "2026-08-20T23:59", 1, "input", "2.5"),
        ("openai gpt-5.6-sol - flex", "2026-08-21T00:00", 1, "input", "2"),
        ("openai gpt-4o - batch", "2026-01-05T12:00", 1, "input", "1.25"),
        ("azure gpt-5.4 - priority", "2026-12-20T12:00", 1, "input", "5"),
        ("azure gpt-5.4 eu", "2026-12-20T12:00", 1, "input", "2.75"),
        ("azure gpt-6-astra us", "2026-12-20T12:00", 1, "input", "11"),
        ("azure gpt-6-astra EU", "2026-12-20T12:00", 1, "input", "12"),
        ("azure gpt-6.2-sol apac", "2026-12-20T12:00", 1, "write_12h", "6"),
        ("azure gpt-5.6-sol", "2026-08-20T23:59", 1, "input", "5"),
        ("azure gpt-5.6-sol", "2026-09-01T00:00", 1, "input", "4"),
        ("azure gpt-5.6-luna", "2026-08-01T00:00", 1, "input", "0.2"),
        ("bedrock amazon.nova-pro-v1:0 us-east-1", "2026-01-05T12:00", 1, "input", "0.8"),
        ("bedrock global.anthropic.claude-sonnet-4-5-20250929-v1:0", "2026-01-05T12:00", 1, "input", "3"),
        ("bedrock global.anthropic.claude-sonnet-4-5-20250929-v1:0", "2026-01-05T12:00", 300_000, "input", "6"),
        ("bedrock eu.anthropic.claude-sonnet-4-5-20250929-v1:0", "2026-01-05T12:00", 1, "input", "3.3"),
        ("bedrock us-gov.anthropic.claude-sonnet-4-5-20250929-v1:0", "2026-01-05T12:00", 1, "input", "3.6"),
        ("bedrock claude-sonnet-4-5 global", "2026-01-05T12:00", 1, "input", "3"),
        ("bedrock us.amazon.nova-pro-v1:0 - batch", "2026-01-05T12:00", 1, "input", "0.4"),
        ("google gemini-3.8-flash - flex", "2026-12-20T12:00", 1, "cache_read", "0.0375"),
        ("google models/gemini-2.5-pro - flex", "2026-11-20T12:00", 1, "cache_read", "0.125"),
        ("google gemini-2.5-pro", "2026-12-20T12:00", 1, "input", "0.75"),
        ("vertex gemini-4-hydrogen global", "2027-01-12T00:00", 1, "write_5m", "1.875"),
        ("vertex claude-sonnet-4-5@20250929 europe-west1", "2026-01-05T12:00", 1, "input", "3.3"),
        ("xai grok-4.3", "2026-12-20T12:00", 200_000, "input", "2.5"),
        ("alibaba qwen-plus-latest", "2026-12-20T12:00", 1, "input", "0.4"),
        ("alibaba qwen4-max", "2026-12-20T12:00", 1, "write_1h", "3"),
        ("alibaba qwen3-max-2026-01-23", "2026-12-20T12:00", 40_000, "input", "2.4"),
        ("deepseek deepseek-v4-pro", "2026-06-01T02:00", 1, "input", "0.435"),  # Before there were peak hours.
        ("deepseek deepseek-v4-pro", "2026-08-22T02:00", 1, "input", "1.32"),  # The last Saturday that had them.
        ("deepseek deepseek-v4-pro", "2026-08-29T02:00", 1, "input", "0.66"),
        ("deepseek deepseek-v4-pro", "2026-08-31T02:00", 1, "input", "1.32"),
        ("deepseek deepseek-v4-pro", "2026-10-01T02:00", 1, "input", "0.66"),  # National Day.
        ("deepseek deepseek-v4-flash", "2026-08-31T02:00", 1, "input", "0.44"),
        ("deepseek deepseek-chat", "2025-09-04T17:00", 1, "input", "0.135"),
        ("deepseek deepseek-chat", "2025-09-05T15:59", 1, "input", "0.27"),
        ("deepseek deepseek-chat", "2025-09-05T16:00", 1, "input", "0.56"),
    ],
)
def test_a_published_price_is_exact(product, when, tokens, meter, price):
    rates = listed(product, when, tokens)
    assert getattr(rates, meter) == Decimal(price)
    assert meter not in rates.assumed


@pytest.mark.parametrize(
    ("product", "meter", "price"),
    [
        ("anthropic claude-sonnet-4-5 - priority", "input", "3"),
        ("bedrock claude-sonnet-4-5-20250929", "input", "3.3"),
        ("anthropic claude-opus-4-8 us batch", "input", "2.75"),
        ("openai gpt-4o", "write_30m", "2.5"),
        ("moonshot kimi-k2", "cache_read", "0.57"),
        ("alibaba qwen3.7-max", "cache_read", "0.5"),
        ("vertex gemini-2.5-pro", "input", "1.25"),
        ("azure DeepSeek-V4-Pro", "input", "1.74"),
        ("azure grok-3-mini", "input", "0.3"),
        ("azure gpt-4o-mini-2024-07-18.ft-0e208cf3", "input", "0.3"),
        ("azure gpt-5.4 apac", "input", "2.75"),
        ("azure gpt-5.4", "web_searches", "10"),
        ("azure gpt-5.6-sol", "input", "5"),
        ("bedrock eu.amazon.nova-pro-v1:0 us-east-1", "input", "0.8"),
        ("bedrock us.amazon.nova-pro-v1:0 us-west-1", "input", "0.8"),
        ("bedrock amazon.nova-pro-v1:0", "input", "0.8"),
        ("bedrock arn:aws:bedrock:eu-west-2::foundation-model/amazon.nova-pro-v1:0 us", "input", "0.8"),
        ("bedrock openai.gpt-oss-120b-1:0 ap-south-1", "input", "0.15"),
        ("bedrock global.openai.gpt-5.4", "input", "2.75"),
    ],
)
def test_a_price_that_is_not_published_is_marked_as_assumed(product, meter, price):
    rates = listed(product, "2026-12-20T12:00")
    assert getattr(rates, meter) == Decimal(price)
    assert meter in rates.assumed


@pytest.mark.parametrize(
    ("product", "when", "price"),
    [("azure gpt-5.6-sol", "2026-08-25T12:00", 5), ("azure gpt-5.6-luna-2026-07-09", "2026-07-31T12:00", 1)],
)
def test_azure_does_not_borrow_the_date_of_a_price_cut(product, when, price):
    rates = listed(product, when)
    assert (rates.input, "input" in rates.assumed) == (price, True)


@pytest.mark.parametrize(
    "product",
    [
        "anthropic claude-opus-4-5-mini",
        "anthropic claude-opus-4-5-mini-20261101",
        "anthropic claude-opus-4-10",
        "anthropic claude-sonnet-4-5-1",
        "vertex claude-opus-4-5-mini@20261101",
        "bedrock global.anthropic.claude-opus-4-7-mini-v1:0",
        "azure o4-mini-deep-research",
        "deepseek deepseek-r1-distill-qwen-7b",
        "google gemini-2.5-pro-ultra",
    ],
)
def test_a_name_that_only_contains_a_listed_one_is_estimated(product):
    rates = listed(product)
    assert {"input", "output"} <= rates.assumed
    assert "this name is not listed" in rates.description


@pytest.mark.parametrize(
    "product",
    [
        "anthropic claude-opus-4-5-20251101",
        "anthropic claude-4.5-opus",
        "anthropic claude-opus-4-6[1m]",
        "anthropic claude-3-7-sonnet-latest",
        "vertex claude-3-5-sonnet-v2@20241022",
        "vertex claude-opus-4-1@20250805",
        "vertex claude-opus-4-6@default",
        "bedrock us.anthropic.claude-3-5-sonnet-20241022-v2:0",
        "bedrock us.meta.llama3-3-70b-instruct-v1:0",
        "google gemini-2.5-pro-preview-05-06",
        "google gemini-2.5-flash-lite-preview-09-2025",
        "google gemini-2.0-flash-001",
        "openai ft:gpt-4o-mini-2024-07-18:acme::a1B2",
        "mistral mistral-large-latest",
    ],
)
def test_a_release_of_a_listed_model_is_exact(product):
    assert "input" not in listed(product).assumed


@pytest.mark.parametrize("product", ["openai my-deployment", "in-house claude-sonnet-4-5", "not-anthropic claude-2"])
def test_an_unknown_model_has_no_price(product):
    assert listed(product) is None


def test_standard_prices_agree_with_the_catalogues_own_arithmetic():
    when, tokens = datetime(2026, 12, 20, tzinfo=UTC), Tokens(input=700, cache_read=9_000, output=300)
    usage = Usage(input_tokens=tokens.prompt, cache_read_tokens=tokens.cache_read, output_tokens=tokens.output)
    compared = 0
    for provider in providers:
        if provider.id not in ("anthropic", "openai", "google", "mistral", "groq"):
            continue
        for model in provider.models:
            rates = PriceBook([]).rates_at(Product(provider.id, model.id), when, tokens.prompt)
            if rates and model.is_match(model.id) and not rates.missing & {"input", "output"}:
                theirs = calc_price(usage, model.id, provider_id=provider.id, genai_request_timestamp=when)
                assert cost_of(tokens, rates).total == theirs.total_price, model.id
                compared += 1
    assert compared > 250


@pytest.mark.parametrize(
    "product",
    [
        Product("deepseek", "deepseek-v4-flash"),
        Product("deepseek", "deepseek-reasoner"),
        Product("openai", "gpt-5.6-sol", "eu", "priority"),
        Product("bedrock", "us.anthropic.claude-opus-4-6-v1"),
        Product("vertex", "gemini-2.5-pro", "", "batch"),
    ],
)
def test_slots_give_each_request_the_rates_of_its_own_time_and_size(product):
    book, chance = PriceBook([]), random.Random(1)
    starts, ends = datetime(2025, 8, 30, 5, tzinfo=UTC), datetime(2027, 1, 5, tzinfo=UTC)
    slots = book.rate_periods(product, starts, ends)
    for _ in range(200):
        when, size = starts + (ends - starts) * chance.random(), chance.choice([0, 200_000, 200_001, 272_001])
        for instant in (when, chance.choice(slots).ends - timedelta(microseconds=1)):
            holding = [s.rates for s in slots if s.starts <= instant < s.ends and s.min_tokens <= size < s.max_tokens]
            assert holding == [book.rates_at(product, instant, size)] == [book.work_out_rates(product, instant, size)]


def test_all_unknown_tiers_share_one_rate_card():
    first, second = (listed(f"anthropic claude-sonnet-4-5 - {tier}") for tier in ("7f3a", "c91e"))
    assert first == second != listed("anthropic claude-sonnet-4-5")
