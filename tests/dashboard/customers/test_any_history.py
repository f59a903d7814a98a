"""Whatever happened to the events, the sums by tenant, session, tag and team are those of the single requests."""

import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.http import QueryDict

from dashboard.customers import jobs, shortlisting, slices
from dashboard.customers.reading import Reading
from dashboard.customers.requests import costliest_requests
from dashboard.reports.query import UsageQuery
from dashboard.reports.requests import list_requests
from ingest.rollups import jobs as rollups
from ingest.usage import tags
from ingest.usage.access import FULL_ACCESS
from ingest.usage.erasure import erase_tenant
from ingest.usage.hashing import pseudonym
from tests.support.corrections import delete, relabel, undo
from tests.support.customers import ranked, sum_up
from tests.support.ledger import event

ADDITIVE = ("requests", "cost", "savings", "cache_read_tokens", "output_tokens", "unpriced_requests")
MODELS = {"own-model": "own", "claude-sonnet-4-5": "anthropic", "gpt-realtime": "openai", "sonar": "perplexity"}
QUERIES = [
    {},
    {"prompt": "p"},
    {"from": "2026-10-30T05:00:00Z", "to": "2026-11-01T07:00:00Z", "app": "a"},
    {"team": "Second", "tag.tier": "x"},
]
TEAM_OF = {"a": "First", "b": "Second"}  # In the end. The first team starts with both, and "c" never has one.
GROUP_OF = {
    "tenant": lambda call: pseudonym(call.tenant),
    "session": lambda call: pseudonym(call.session),
    "tag.feature": lambda call: tags.from_text(call.series.tags).get("feature"),
    "team": lambda call: TEAM_OF.get(call.series.app),
}


def instant(rng):
    """Four days, across a month's end and New York's end of daylight saving."""
    return datetime(2026, 10, 29, 6, tzinfo=UTC) + timedelta(minutes=15 * rng.randrange(380), seconds=-rng.randrange(2))


def new_call(rng, number):
    model, cached = rng.choice(list(MODELS)), rng.choice([0, rng.randrange(90_000)])
    block = {"prompt_tokens": cached + rng.randrange(40, 9_000), "prompt_tokens_details": {"cached_tokens": cached}}
    if model == "gpt-realtime":
        block["prompt_tokens_details"]["audio_tokens"] = rng.randrange(40)
    call = event(id=str(number), timestamp=instant(rng), provider=MODELS[model], model=model, usage=block)
    if rng.random() < 0.2:
        call["provider"], block["cost"] = "openrouter", rng.random() * rng.choice([1e-4, 3])
    call["tags"] = {key: rng.choice("xy") for key in ("feature", "tier") if rng.random() < 0.7}
    return call | {"app": rng.choice("abc"), "prompt": rng.choice("pq")}


def record_of(call, rng):
    """A repeat may add output, and may be the first record to name a tenant or session."""
    who = {"tenant": rng.choice([None, *"ABCDE"]), "session": rng.choice([None, rng.randrange(30)])}
    return call | who | {"usage": rng.choice([None, *[call["usage"] | {"completion_tokens": rng.randrange(500)}] * 5])}


def make_history(ledger, rng):
    calls, corrections = [new_call(rng, number) for number in range(120)], []
    ledger.post("teams", {"name": "First", "apps": ["a", "b"]})
    for step in range(14):
        sent = rng.sample(calls, 16)
        ledger.send(record_of(call, rng) for call in sent)
        some = [call["id"] for call in sent[:4]]
        match step % 7:
            case 1 | 5:
                rates = {name: Decimal(rng.randrange(1, 9999)) / 1000 for name in ("input", "cache_read", "output")}
                model = rng.choice(list(MODELS))
                ledger.add_price(provider=MODELS[model], model=model, effective_from=instant(rng), **rates)
            case 2:
                corrections.append(delete(ledger, ids=some))
            case 3:
                corrections.append(relabel(ledger, {"prompt": "p", "app": "a"}, ids=some))
            case 4:
                erase_tenant(rng.choice("ABCDE"), "test")
            case 6:
                undo(ledger, corrections.pop())
        for job in (rollups.add_new_events, rollups.catch_up, jobs.catch_up):
            if rng.random() < 0.6:
                job()
    ledger.post("teams", {"name": "Second", "apps": ["b"]})


def query_of(params):
    given = QueryDict(mutable=True)
    given.update(params)
    return UsageQuery.from_params(FULL_ACCESS, given, "all")


def numbers(row, names=ADDITIVE):
    return {name: Decimal(row[name] or 0) for name in names}


def sums_by(ledger, kind, params):
    """Each row of the answer, with the value that it is for."""
    if kind in ("tenant", "session"):
        return [(row["id"], row) for row in ranked(ledger, f"{kind}s", **params)["results"]]
    return [(row[kind] or None, row) for row in ledger.get("metrics", group_by=kind, **params).json()["rows"]]


@pytest.mark.parametrize(("seed", "zone"), [(1, "Asia/Kolkata"), (2, "America/New_York")])
def test_sums_by_tenant_session_tag_and_team_add_up_to_the_total_exactly(ledger, settings, monkeypatch, seed, zone):
    settings.TIME_ZONE = zone
    monkeypatch.setattr(slices, "MOST_EVENTS", 20)
    monkeypatch.setattr(shortlisting, "LISTED_PER_LINE", 1)
    monkeypatch.setattr(shortlisting, "LISTED_OVERALL", 0)
    make_history(ledger, random.Random(seed))
    sum_up(ledger)

    for params in QUERIES:
        totals = ledger.get("metrics", **params).json()["totals"]
        requests = list_requests(query_of(params), count=1000)
        assert len(requests) == totals["requests"] > (5 if "team" in params else 10)
        for kind, group_of in GROUP_OF.items():
            rows = sums_by(ledger, kind, params)
            assert {name: sum(numbers(row)[name] for _, row in rows) for name in ADDITIVE} == numbers(totals)

            expected = defaultdict(Counter)
            for each in requests:
                money = {"cost": each.price.cost or 0, "savings": each.price.savings or 0}
                expected[group_of(each.event) or None].update(requests=1, **money)
            assert {value: numbers(row, ADDITIVE[:3]) for value, row in rows} == expected

        costs = sorted((each.price.cost for each in requests if each.price.cost is not None), reverse=True)
        assert [each.price.cost for each in costliest_requests(Reading(query_of(params)))] == costs[:100]

    for figure, order in (("cost", "highest"), ("savings", "lowest"), ("hit_rate", "highest")):
        whole = ranked(ledger, "sessions", sort=figure, order=order)["results"]
        known = [Decimal(row[figure]) for row in whole if row[figure] is not None]
        assert known == sorted(known, reverse=order == "highest")
        pages = [ledger.get("sessions", sort=figure, order=order, limit=7, offset=at) for at in range(0, 35, 7)]
        assert [row for page in pages for row in page.json()["results"]] == whole
