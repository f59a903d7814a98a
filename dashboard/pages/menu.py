"""Where every page is found. An entry of the menu opens its first page, and its other pages are tabs."""

from collections.abc import Callable
from typing import NamedTuple

from dashboard.accounts.access import Role
from dashboard.diagnosis.models.sums import RepeatSum
from ingest.prices.models import ExchangeRate
from ingest.usage.access import Access
from ingest.usage.selection import values_in_use


class Page(NamedTuple):
    name: str  # Of its URL.
    label: str
    purpose: str = ""  # Shown under Settings, and searched.
    filtered: bool = False  # The period and filters follow a visitor among these pages, and can be saved as a view.
    role: Role = Role.VIEWER
    is_used: Callable[[Access], bool] | None = None  # Until it is, the page is offered only by Settings and search.


class Entry(NamedTuple):
    label: str
    pages: list[Page]


def _has_control_group(access: Access) -> bool:
    return "control" in values_in_use(access, "cohort")


def _has_response_cache(access: Access) -> bool:
    """Hashes of requests count too, since the page tells from them whether such a cache would pay."""
    repeats = access.limit(RepeatSum.objects.all(), "series__app")
    return any(values_in_use(access, "response_cache_result")) or repeats.exists()


def _has_exchange_rates(access: Access) -> bool:
    return ExchangeRate.objects.exists()


MENU = {
    "What do we spend?": [
        Entry("Overview", [Page("overview", "Overview", "Cost and savings at a glance", filtered=True)]),
        Entry(
            "Explore",
            [
                Page("explore", "Explore", "Chart any figure by any label", filtered=True),
                Page("saved-views", "Saved views", "Periods and filters that someone kept"),
            ],
        ),
        Entry(
            "Customers",
            [
                Page("tenants", "Customers", "What each tenant costs and saves", filtered=True),
                Page("sessions", "Sessions", "What each conversation or agent run costs", filtered=True),
                Page("isolation", "Tenant isolation", "Whether one customer read another’s cache", filtered=True),
            ],
        ),
        Entry("Requests", [Page("requests", "Requests", "Single calls, and how each was priced", filtered=True)]),
    ],
    "What could we save?": [
        Entry(
            "Prompts",
            [
                Page("prompts", "Prompts", "Which prompt to change first, and what that is worth", filtered=True),
                Page("misses", "Miss causes", "Why requests miss the cache", filtered=True),
                Page("fixes", "Tracked fixes", "What the fixes that you made have saved"),
                Page("prefixes", "Prefixes", "How often each cached prefix is reused", filtered=True),
                Page("ttl-replay", "TTL replay", "What another cache lifetime would cost", filtered=True),
                Page("model-replay", "Another model", "What the same traffic would cost elsewhere", filtered=True),
                Page(
                    "control-group",
                    "Control group",
                    "Measure caching against calls made without it",
                    filtered=True,
                    is_used=_has_control_group,
                ),
                Page(
                    "response-caches",
                    "Response caches",
                    "Measure your own caches of whole answers",
                    filtered=True,
                    is_used=_has_response_cache,
                ),
            ],
        ),
    ],
    "Is anything broken?": [
        Entry("Alerts", [Page("alerts", "Alerts", "What needs attention now")]),
        Entry("Releases", [Page("releases", "Releases", "Whether each new prompt version kept its cache")]),
    ],
    "Do the books add up?": [
        Entry(
            "Finance",
            [
                Page("statements", "Statements", "Each month’s savings, to sign and close"),
                Page("reconciliation", "Reconciliation", "Whether the bill agrees with the usage"),
                Page("bills", "Bills", "Upload invoices and cost exports"),
            ],
        ),
        Entry(
            "Budgets",
            [
                Page("budgets", "Budgets", "This month’s spend and forecast against each limit"),
                Page("digest", "Weekly digest", "The summary that is sent each week"),
            ],
        ),
    ],
}

# The menu's last entry opens a page that lists these.
SETTINGS = [
    Entry(
        "Usage sources",
        [
            Page("source-set-up", "Set-up", "Start sending usage"),
            Page("sources", "Apps", "What each app sends, and what it leaves out"),
            Page("keys", "Keys", "Create, rotate and revoke API keys", role=Role.ADMIN),
            Page("usage-upload", "Import files", "Load past usage from logs", role=Role.ADMIN),
            Page("connections", "Connections", "Pull bills from providers"),
            Page("corrections", "Corrections", "Delete or relabel usage that was sent wrongly"),
        ],
    ),
    Entry(
        "Prices",
        [
            Page("prices", "Models in use", "The price of each model that you call"),
            Page("price-terms", "Your terms", "Contract prices, discounts and aliases"),
            Page("list-prices", "List prices", "Update the providers’ public prices"),
            Page("price-changes", "Changes", "Who changed which price"),
            Page("exchange-rates", "Exchange rates", "Use more than one currency", is_used=_has_exchange_rates),
        ],
    ),
    Entry(
        "Notifications",
        [
            Page("alert-rules", "Alert rules", "What raises an alert"),
            Page("destinations", "Destinations", "Send alerts to Slack, PagerDuty, email or a webhook"),
        ],
    ),
    Entry(
        "People",
        [
            Page("users", "Users", "Invite people and give them roles", role=Role.ADMIN),
            Page("teams", "Teams", "Who owns which apps", role=Role.ADMIN),
            Page("groups", "Sign-on groups", "Take roles from single sign-on", role=Role.ADMIN),
            Page("audit-log", "Audit log", "Who changed what, and when"),
        ],
    ),
    Entry("Developers", [Page("api-docs", "API reference", "Every call, with examples")]),
]

ENTRIES = [*(entry for entries in MENU.values() for entry in entries), *SETTINGS]
PAGES = {page.name: page for entry in ENTRIES for page in entry.pages}
