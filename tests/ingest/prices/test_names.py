import pytest

from ingest.prices.names import model_family, parse_model


@pytest.mark.parametrize(
    "name",
    [
        "claude-sonnet-4-5-20250929",
        "Claude Sonnet 4.5",
        "claude-4.5-sonnet",
        "claude-sonnet-4-5@20250929",
        "anthropic/claude-sonnet-4.5",
        "publishers/anthropic/models/claude-sonnet-4-5",
        "anthropic.claude-sonnet-4-5-20250929-v1:0",
        "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "arn:aws:bedrock:us-east-1:123456789012:inference-profile/global.anthropic.claude-sonnet-4-5-20250929-v1:0",
    ],
)
def test_every_spelling_of_a_model_has_one_family(name):
    assert model_family(name) == "claude-sonnet-4-5"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("gpt-4o", "gpt-4o-mini"),
        ("claude-sonnet-4", "claude-sonnet-4-5"),
        ("amazon.titan-embed-text-v1", "amazon.titan-embed-text-v2:0"),
        ("deepseek-v3", "deepseek-v4"),
        ("gpt-4o-2024-08-06", "gpt-4o-2024-11-20"),
    ],
)
def test_different_models_stay_apart(one, other):
    assert not parse_model(one).may_be(parse_model(other))
