import json
from decimal import Decimal
from types import SimpleNamespace

import pytest
from django.http import QueryDict

from dashboard.pages.diagnosis.instructions import instruction_for
from dashboard.pages.prompts.links import prompt_url
from dashboard.reports.numbers import about
from tests.support.alerts import HIT, ago, evaluate, release, run_of
from tests.support.diagnosis import cold, diagnose, hit
from tests.support.ledger import event

ALL_TIME = "period=all"


def expiring(count=100, start=0, **labels):
    """Half an hour apart, so that each misses under the 5m TTL and would hit under 1h."""
    return [cold(start + n * 1_800, **labels) for n in range(count)]


def test_prompts_are_ranked_by_what_a_fix_would_save_and_not_by_cost(ledger, reader):
    dear = [hit(n * 60, prompt="dear", prefix="d", output=90_000) for n in range(10)]
    unpriced = [cold(0, prompt="unpriced", model="unheard-of")]
    diagnose(ledger, expiring(prompt="wasteful") + dear + unpriced)
    page = reader.get(f"/prompts/?{ALL_TIME}")
    assert [row["prompt"] for row, *_ in page.context["rows"]] == ["wasteful", "dear", "unpriced"]
    [fix] = ledger.get("fixes", period="all").json()["results"]
    assert round(page.context["advice"].per_month, 2) == round(Decimal(fix["monthly_saving"]), 2)
    text = reader.text(f"/prompts/?{ALL_TIME}")
    assert text.index("Change the TTL from 5m to 1h") < text.index("None found") < text.index("Cannot tell")


def test_a_fix_that_two_versions_of_a_prompt_share_counts_once(ledger, reader):
    diagnose(ledger, expiring() + expiring(3, 100 * 1_800, prompt_version="v2", prefix="b"))
    advice = reader.get(f"/prompts/?{ALL_TIME}").context["advice"]
    assert len(advice.fixes) == 2
    assert advice.per_month == advice.fixes[0].per_month


def test_what_could_be_saved_is_unknown_without_prices_and_zero_without_fixes(ledger, reader):
    diagnose(ledger, [cold(0, app="a", model="unheard-of"), hit(0, app="b"), hit(60, app="b")])
    assert "Could still save – Cannot tell" in reader.text(f"/cards/fixes/?{ALL_TIME}&app=a")
    assert "Could still save $0.00" in reader.text(f"/cards/fixes/?{ALL_TIME}&app=b")


def test_a_problem_of_under_a_day_is_kept_out_of_the_headline(ledger, reader):
    diagnose(ledger, expiring(prompt="old") + expiring(10, 90 * 1_800, prompt="new", prefix="b"))
    card = f"/cards/fixes/?{ALL_TIME}"
    advice = reader.get(card).context["advice"]
    old, new = ({fix.target.prompt: about(fix.per_month) for fix in advice.fixes}[name] for name in ("old", "new"))
    assert f"Could still save {old} a month, estimated Plus {new} if" in reader.text(card)
    assert f"Could still save {new} a month if it goes on" in reader.text(f"{card}&prompt=new")


def test_the_same_fix_in_two_environments_says_which_is_which(ledger, reader):
    diagnose(ledger, expiring(environment="production") + expiring(environment="staging", prefix="b"))
    text = reader.text(f"/cards/fixes/?{ALL_TIME}")
    assert ("5m to 1h production" in text, "5m to 1h staging" in text) == (True, True)


def test_two_apps_that_use_one_name_are_told_apart(ledger, reader):
    evaluate(ledger, release(app="broken"), run_of(300, ago(hours=2), app="sound", usage=HIT), diagnose=True)
    listed = reader.text("/prompts/")
    assert ("broken Alert firing" in listed, "sound Healthy" in listed) == (True, True)

    both = "/prompts/profile/?prompt=support"
    sound, broken = (reader.text(reader.link(both, app)) for app in ("sound", "broken"))
    assert "No alert is firing. The version in use is v1" in sound
    assert ("Requests 300" in sound, "Regressed" in sound) == (True, False)
    assert ("support v2 regressed" in broken, "v2 Regressed" in broken) == (True, True)
    assert "No alert is firing in sound" in reader.text(both)


def test_a_prompt_that_was_rolled_back_is_not_shown_by_its_broken_version(ledger, reader):
    evaluate(ledger, release(ago(hours=5)))
    evaluate(ledger, run_of(300, ago(minutes=30)))
    [(_, health)] = reader.get("/prompts/profile/?prompt=support").context["health"]
    assert health.judgement.release.version == "v1"


@pytest.mark.parametrize("name", ["", "..", "a/b?c&d=e #f", "<b>"])
def test_any_name_has_a_page(ledger, reader, name):
    ledger.send([event(prompt=name or None), event(prompt="other")])
    page = reader.get(prompt_url(QueryDict(ALL_TIME), name))
    assert (page.context["name"], page.context["report"].totals["requests"]) == (name, 1)
    assert "<b>" not in page.text


def test_the_list_of_releases_leads_to_the_prompt(ledger, reader):
    evaluate(ledger, release(prompt="triage", app="shop"))
    assert reader.link("/releases/", "All versions") == "/prompts/profile/?app=shop&prompt=triage"


def test_without_exactly_one_prompt_the_page_leads_to_the_list(reader):
    assert reader.get("/prompts/profile/?period=7d").redirect_chain == [("/prompts/?period=7d", 302)]
    assert reader.get("/prompts/profile/?prompt=a&prompt=b").redirect_chain == [("/prompts/?prompt=a&prompt=b", 302)]


@pytest.mark.parametrize(
    ("provider", "model", "kind", "scenario", "change"),
    [
        ("anthropic", "claude-opus-4-5", "change_ttl", "1h", {"cache_control": {"type": "ephemeral", "ttl": "1h"}}),
        ("vertex", "claude-opus-4-5", "turn_on", "5m", {"cache_control": {"type": "ephemeral", "ttl": "5m"}}),
        ("bedrock", "us.anthropic.claude-opus", "change_ttl", "1h", {"cachePoint": {"type": "default", "ttl": "1h"}}),
        ("bedrock", "amazon.nova-pro-v1:0", "turn_on", "5m", {"cachePoint": {"type": "default"}}),
        ("openai", "gpt-5.6", "change_ttl", "12h", {"prompt_cache_options": {"ttl": "12h"}}),
        ("openai", "gpt-5.6", "turn_off", "off", {"prompt_cache_options": {"mode": "explicit"}}),
        ("anthropic", "claude-opus-4-5", "turn_off", "off", {}),
        ("moonshot", "kimi-k3", "change_ttl", "1h", {}),
    ],
)
def test_a_fix_gives_the_change_in_its_providers_terms(provider, model, kind, scenario, change):
    fix = SimpleNamespace(target=SimpleNamespace(provider=provider, model=model), kind=kind, scenario=scenario)
    code = instruction_for(fix).code
    assert json.loads(code if code.startswith("{") else f"{{{code}}}") == change
