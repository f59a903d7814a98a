import pytest
from django.template import RequestContext, Template
from django.test import RequestFactory
from django.urls import reverse

from tests.support.diagnosis import ALL, cold, diagnose, hit
from tests.support.ledger import usage

PAGES = ("prompts", "misses", "prefixes", "ttl-replay", "isolation", "control-group", "response-caches")


def render(tag, **context):
    return Template(f"{{% load diagnosis %}}{{% {tag} %}}").render(RequestContext(RequestFactory().get("/"), context))


@pytest.mark.parametrize("name", PAGES)
def test_a_page_without_any_usage_says_how_to_send_some(signed_in, name):
    assert "Where is your usage?" in signed_in("viewer").get(reverse(name)).text


def test_a_request_that_missed_says_why_and_a_hit_says_nothing(ledger, signed_in):
    diagnose(ledger, [cold(0), hit(60, id="fine"), cold(900, id="expired")])
    viewer = signed_in("viewer")
    fine, expired = (viewer.get("/requests/", {"id": name}, follow=True).text for name in ("fine", "expired"))
    assert "Miss:" not in fine
    assert "TTL expired" in expired
    assert "10,000 more tokens could have been read" in expired


def test_a_request_that_read_only_part_of_its_prefix_is_not_called_a_hit(ledger, signed_in):
    diagnose(ledger, [cold(0), hit(60, usage=usage(read=2000, write=8000))])
    assert "Partial hit" in signed_in("viewer").get("/requests/", {"period": "all"}).text


def test_a_request_that_read_only_a_few_tokens_is_listed_as_a_miss(ledger, signed_in):
    diagnose(ledger, [hit(0, prefix_tokens=None), hit(60, usage=usage(read=3, write=9_997), prefix_tokens=None)])
    listed = signed_in("viewer").get("/requests/", {"period": "all"}).text
    assert (listed.count(">Hit<"), listed.count(">Miss<")) == (1, 1)


def test_an_hour_of_traffic_leads_with_what_it_cost_so_far(ledger, signed_in):
    diagnose(ledger, [cold(n * 60, prefix=f"p{n}") for n in range(61)])
    page = signed_in("viewer").get(reverse("fixes-card"), {"period": "all"}).text
    assert "<strong>$2.07</strong> so far" in page
    assert "$1,470 a month if it goes on" in page


def test_the_panel_passes_over_the_misses_that_every_release_has(ledger):
    diagnose(ledger, [cold(0), cold(1, prompt="b", prefix="b"), cold(900)])
    assert "Main cause: TTL expired (33% of missed tokens)." in render("miss_panel selection", selection=ALL)
