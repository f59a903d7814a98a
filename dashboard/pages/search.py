"""One search for whatever a visitor has a name or id of. It scans no events, so their number does not slow it."""

import re

from django.db.models import Q, Value
from django.db.models.functions import Concat
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from dashboard.accounts.access import access_of
from dashboard.alerts.verdicts.listing import visible_releases
from dashboard.customers.identities import Kind
from dashboard.customers.search import find_identities
from dashboard.pages.components import Link
from dashboard.pages.menu import PAGES
from dashboard.pages.navigation import Navigation
from dashboard.reports.requests import find_requests
from ingest.usage.access import Access
from ingest.usage.selection import values_in_use

SHOWN = 8  # Of each kind.
READ = SHOWN + 1  # One more tells that there are more.


def search(request: HttpRequest) -> HttpResponse:
    text = request.GET.get("q", "").replace("\0", "").strip()
    found = _find(request, text) if text else {}
    links = [link for some in found.values() for link in some]
    if len(links) == 1:
        return redirect(links[0].url)
    groups = [(title, some[:SHOWN], len(some) > SHOWN) for title, some in found.items() if some]
    return render(request, "search.html", {"searched": text, "groups": groups})


def _find(request: HttpRequest, text: str) -> dict[str, list[Link]]:
    access = access_of(request)
    return {
        "Requests": _requests(access, text),
        "Prompts": _labels(access, "prompt", text, page="prompt"),
        "Apps": _labels(access, "app", text),
        "Models": _labels(access, "model", text),
        "Releases": _releases(access, text),
        "Customers": _identities(access, "tenant", text),
        "Sessions": _identities(access, "session", text),
        "Pages": _pages(request, text),
    }


def _requests(access: Access, text: str) -> list[Link]:
    return [
        Link(
            f"{text} · {found.event.series.app} · {found.event.series.model}", reverse("request", args=[found.position])
        )
        for found in find_requests(access, text)
    ]


def _labels(access: Access, label: str, text: str, page: str = "overview") -> list[Link]:
    """The shortest come first, so that an exact match is never cut off."""
    matches = (value for value in values_in_use(access, label) if text.casefold() in value.casefold())
    return [Link(value, reverse(page, query={label: value})) for value in sorted(matches, key=len)[:READ]]


def _releases(access: Access, text: str) -> list[Link]:
    named = visible_releases(access).alias(name=Concat("prompt", Value(" "), "version"))
    name = text.replace(" · ", " ")  # As tables and charts join the two.
    found = named.filter(Q(name__icontains=name) | Q(reason__icontains=text)).order_by("-released_at")[:READ]
    return [Link(str(release), reverse("release", args=[release.pk])) for release in found]


def _identities(access: Access, kind: Kind, text: str) -> list[Link]:
    return [Link(who.label, reverse(kind, args=[who.id])) for who in find_identities(access, kind, text, READ)]


def _pages(request: HttpRequest, text: str) -> list[Link]:
    pages = Navigation(request).allowed(PAGES.values())
    singular = re.sub(r"(?i)(?<=\w{4})e?s$", "", text)
    start_of_word = re.compile(rf"\b{re.escape(singular)}", re.IGNORECASE)
    found = [page for page in pages if start_of_word.search(f"{page.label} {page.purpose}")]
    return [Link(page.label, reverse(page.name)) for page in found]
