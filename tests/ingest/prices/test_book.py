"""Contracts, discounts and aliases."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from ingest.formats.tokens import METERS
from ingest.prices.book import PriceBook
from ingest.prices.models import Alias, ContractPrice, Discount, RateCard
from ingest.prices.rates import Product

JUNE, JULY, NOW = (datetime(2026, month, 1, tzinfo=UTC) for month in (6, 7, 11))
SONNET = Product("anthropic", "claude-sonnet-4-5")


def contract(product=SONNET, effective_from=JUNE, currency="USD", **fields):
    fields |= {meter: Decimal(fields[meter]) for meter in METERS if meter in fields}
    return ContractPrice(**product._asdict(), effective_from=effective_from, currency=currency, **fields)


def rates(*terms, product=SONNET, when=NOW, tokens=1_000):
    return PriceBook(terms).rates_at(product, when, tokens)


def test_a_contract_holds_from_its_start_until_its_end():
    terms = contract(input="2", effective_until=JULY)
    assert [rates(terms, when=when).input for when in (JUNE - timedelta(seconds=1), JUNE, JULY)] == [3, 2, 3]


def test_rates_that_a_contract_does_not_name_follow_its_input_rate_and_are_assumed():
    found = rates(contract(input="2", cache_read="0.1"))
    assert (found.cache_read, found.write_1h, found.output, found.web_searches) == (Decimal("0.1"), 4, 10, 10)
    assert {"write_1h", "output"} <= found.assumed
    assert not {"input", "cache_read", "web_searches"} & found.assumed


def test_a_contract_for_one_rate_leaves_the_others_at_list():
    found = rates(contract(output="12"))
    assert (found.input, found.output, "input" in found.assumed) == (3, 12, False)


@pytest.mark.parametrize(("tier", "tokens", "price"), [("batch", 1, 1), ("", 250_000, 4), ("batch", 250_000, 2)])
def test_other_contexts_follow_by_the_catalogues_multipliers_and_are_assumed(tier, tokens, price):
    found = rates(contract(input="2"), product=SONNET._replace(service_tier=tier), tokens=tokens)
    assert (found.input, "input" in found.assumed) == (price, True)


@pytest.mark.parametrize("context", [{"service_tier": "batch"}, {"region": "eu"}])
def test_a_contract_for_one_context_beats_a_later_general_one_and_leaves_other_contexts_alone(context):
    special = SONNET._replace(**context)
    found = rates(contract(special, input="0.7"), contract(effective_from=JULY, input="2"), product=special)
    assert (found.input, "input" in found.assumed) == (Decimal("0.7"), False)
    assert rates(contract(special, input="0.7")).source == "list"


def test_a_long_context_contract_starts_above_its_threshold():
    slots = PriceBook([contract(input="5", above_tokens=150_000)]).rate_periods(SONNET, JULY, NOW)
    assert [(period.min_tokens, period.rates.input) for period in slots] == [(0, 3), (150_001, 5), (200_001, 10)]


def test_a_later_contract_replaces_only_the_rates_it_names():
    found = rates(contract(input="2", output="11"), contract(effective_from=JULY, output="9"))
    assert (found.input, found.output) == (2, 9)


def test_a_model_that_is_not_listed_has_only_what_its_contract_names():
    private = Product("in-house", "llama-tuned")
    terms = contract(private, currency="CNY", input="2", output="8")
    found = rates(terms, product=private)
    assert (found.currency, found.input, found.cache_read, found.assumed) == ("CNY", 2, None, frozenset())
    assert rates(terms, product=private._replace(service_tier="batch")) is None


def test_dollar_list_prices_never_fill_in_a_contract_in_another_currency():
    found = rates(contract(currency="EUR", output="12"))
    assert (found.currency, found.output, found.input, found.web_searches) == ("EUR", 12, None, None)


@pytest.mark.parametrize("named", ["claude-sonnet-4-5", "claude-sonnet-4-5-20250929"])
@pytest.mark.parametrize(
    "called",
    [
        "claude-sonnet-4-5",
        "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/global.anthropic.claude-sonnet-4-5-20250929-v1:0",
    ],
)
def test_every_name_of_a_model_finds_its_contract(named, called):
    found = rates(contract(Product("bedrock", named), input="2"), product=Product("bedrock", called))
    assert (found.input, "input" in found.assumed) == (2, False)


def test_a_snapshot_with_a_list_price_of_its_own_is_not_covered_by_the_undated_name():
    terms = contract(Product("openai", "gpt-4o"), input="2")
    assert rates(terms, product=Product("openai", "gpt-4o-2024-08-06")).input == 2
    assert rates(terms, product=Product("openai", "gpt-4o-2024-05-13")).input == 5


def test_a_discount_lowers_list_prices_and_never_a_contract():
    discount = Discount(provider="anthropic", effective_from=JUNE, percent=Decimal(10))
    assert (rates(discount).source, rates(discount).input) == ("discount", Decimal("2.7"))
    assert rates(discount, contract(input="2")).input == 2
    assert rates(discount, product=Product("openai", "gpt-4o")).source == "list"


def test_an_alias_is_priced_as_the_model_it_meant_at_the_time():
    terms = (
        Alias(provider="azure", name="Prod-Chat", model="gpt-4o"),
        Alias(provider="azure", name="prod-chat", model="gpt-5.6-sol", effective_from=JULY),
    )
    before, after = (rates(*terms, product=Product("azure", "prod-chat"), when=when) for when in (JUNE, JULY))
    assert (before.input, after.input) == (Decimal("2.5"), 5)
    assert (after.write_5m, "write_5m" in after.assumed) == (Decimal("6.25"), False)


def test_a_contract_for_a_deployment_outlives_its_alias():
    deployment = Product("azure", "prod-chat")
    terms = contract(deployment, input="2"), Alias(provider="azure", name="prod-chat", model="gpt-4o")
    found = rates(*terms, product=deployment)
    assert (found.input, found.cache_read) == (2, 1)


def test_equal_rates_share_one_card_that_gives_them_back(db):
    third = rates(contract(input="1"))  # Its other rates are scaled by a third.
    card = RateCard.objects.intern([third])[third]
    same, other = RateCard.objects.intern([rates(contract(input="1.00")), rates()]).values()
    assert same == card != other
    assert RateCard.objects.get(pk=card).rates == third
