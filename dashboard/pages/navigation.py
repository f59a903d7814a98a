"""The one navigation, grouped by the job that a visitor came to do."""

from typing import NamedTuple

from django.http import HttpRequest
from django.urls import NoReverseMatch, reverse

from dashboard.site.access import Role, has_role

SECTIONS = {
    "Usage": {"overview": "Overview", "explore": "Explore", "requests": "Requests"},
    "Finance": {
        "statements": "Statements",
        "reconciliation": "Reconciliation",
        "bills": "Bills",
        "prices": "Prices",
        "exchange-rates": "Exchange rates",
    },
    "On call": {
        "releases": "Releases",
        "alerts": "Alerts",
        "alert-rules": "Alert rules",
        "destinations": "Destinations",
    },
    "Improve": {
        "misses": "Miss causes",
        "prefixes": "Prefixes",
        "ttl-replay": "TTL replay",
        "isolation": "Isolation",
        "control-group": "Control group",
        "response-caches": "Response caches",
    },
    "Set up": {"sources": "Sources and keys", "users": "Users", "audit-log": "Audit log", "api-docs": "API reference"},
}
ADMIN_ONLY = {"users"}


class Link(NamedTuple):
    label: str
    url: str
    current: bool = False


def url_of(name: str) -> str:
    try:
        return reverse(name)
    except NoReverseMatch:
        return ""


def sections(request: HttpRequest) -> dict[str, list[Link]]:
    """The current link is the one with the longest path that the page lies under."""
    hidden = set() if has_role(request.user, Role.ADMIN) else ADMIN_ONLY
    urls = {name: url_of(name) for pages in SECTIONS.values() for name in pages if name not in hidden}
    above = [url for url in urls.values() if request.path == url or (len(url) > 1 and request.path.startswith(url))]
    current = max(above, key=len, default=None)
    return {
        title: [Link(label, urls[name], urls[name] == current) for name, label in pages.items() if name in urls]
        for title, pages in SECTIONS.items()
    }
