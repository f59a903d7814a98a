"""The one navigation, grouped by the job that a visitor came to do."""

from django.http import HttpRequest
from django.urls import reverse

from dashboard.pages import filters
from dashboard.pages.components import Link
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
        "isolation": "Tenant isolation",
        "control-group": "Control group",
        "response-caches": "Response caches",
    },
    "Set up": {"sources": "Sources and keys", "users": "Users", "audit-log": "Audit log", "api-docs": "API reference"},
}
ADMIN_ONLY = {"users"}
FILTERED = {*SECTIONS["Usage"], *SECTIONS["Improve"]}  # The period and filters follow a visitor among these.


def sections(request: HttpRequest) -> dict[str, list[Link]]:
    """The current link is the one with the longest path that the page lies under."""
    hidden = set() if has_role(request.user, Role.ADMIN) else ADMIN_ONLY
    urls = {name: reverse(name) for pages in SECTIONS.values() for name in pages if name not in hidden}
    above = [name for name, url in urls.items() if request.path.startswith(url) and (url != "/" or request.path == url)]
    current = max(above, key=lambda name: len(urls[name]), default=None)
    carried = filters.shared(request.GET).removesuffix("?") if current in FILTERED else ""
    return {
        title: [
            Link(label, urls[name] + (carried if name in FILTERED else ""), name == current)
            for name, label in pages.items()
            if name in urls
        ]
        for title, pages in SECTIONS.items()
    }
