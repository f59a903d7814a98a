import copy
import gzip
import json
import random

from tests.support.ledger import event

BLOCKS = [
    {
        "prompt_tokens": 9,
        "total_tokens": 12,
        "cost": 0.1,
        "prompt_tokens_details": {"cached_tokens": 3, "cache_creation": {"ttl_1h_tokens": 1}},
    },
    {
        "input_tokens": 9,
        "cache_creation": {"ephemeral_1h_input_tokens": 4},
        "inference_geo": "us",
        "iterations": [{"type": "advisor_message", "model": "m", "input_tokens": 1}],
    },
    {"inputTokens": 9, "cacheWriteInputTokens": 5, "cacheDetails": [{"ttl": "1h", "inputTokens": 5}]},
    {"promptTokenCount": 9, "trafficType": 1, "promptTokensDetails": [{"modality": "AUDIO"}]},
    {"total_input_tokens": 9, "total_cached_tokens": 3},
    {"inputTokens": 9, "inputTokenDetails": {"cacheReadTokens": 3}, "raw": {"input_tokens": 6}},
    {"input_tokens": 9, "input_token_details": {"cache_read": 3}},
]
ODD_VALUES = [
    *(None, True, -1, 0, 0.5, 1e-320, 1e-40, 2**31, 2**64, 1e308, 199_999_999, [], {}, [[]], {"\0": "\0"}),
    *("", " ", "7", "NaN", "\0", "\ud800", "é" * 256, "x" * 300, "%s{}", "2026-12-01T00:00:00+23:59"),
]


def mutated(rng, value):
    value = copy.deepcopy(value)
    holder = value
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.8):
            holder[key] = rng.choice(ODD_VALUES)
            return value
        holder = holder[key]


def test_mutated_events_are_stored_or_rejected_and_always_roll_up(ledger):
    rng = random.Random(1)
    optional = {"tenant": "t", "prefix": "p", "segments": {"a": "b"}, "ttft_ms": 1, "quality": 1, "region": "r"}
    events = [
        mutated(rng, event(**optional, **rng.choice([{"usage": block}, {"response": {"id": "r", "usage": block}}])))
        for block in BLOCKS * 300
    ]
    answer = ledger.post("events", events).json()
    assert answer["accepted"] + answer["updated"] + answer["duplicates"] + len(answer["rejected"]) == len(events)
    assert 300 < answer["accepted"] <= ledger.totals()["requests"]
    assert {ledger.post("events", each).status_code for each in events[:300]} == {200, 400}
    assert ledger.post("events?dry_run=true", events).status_code == 200


def test_damaged_bytes_never_cause_a_server_error(ledger):
    rng = random.Random(2)
    whole = json.dumps([event(usage=block) for block in BLOCKS]).encode()
    for body in (whole, whole[1:-1].replace(b"}, {", b"}\n{"), gzip.compress(whole)) * 60:
        position = rng.randrange(len(body))
        damaged = body[:position] + rng.randbytes(rng.randrange(3)) + body[position + rng.choice([1, 40, 9999]) :]
        assert ledger.post("events", damaged).status_code in (200, 400)
