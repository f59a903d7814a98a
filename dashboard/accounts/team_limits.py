"""What a user or key that is limited to teams may open. Everything else, a new URL too, is closed to them."""

from rest_framework import permissions
from rest_framework.request import Request

# Each of these reads through `access_of(request)`, or shows no usage at all.
OPEN_TO_TEAMS = {
    *("search", "settings", "change-password", "api-docs", "api:schema", "source-set-up", "sources"),
    *("overview", "explore", "explore-csv", "requests", "requests-csv", "request", "label-values", "usage-arrived"),
    *("tenants", "tenant", "sessions", "session", "api:tenants", "api:sessions"),
    *("prompts", "prompt", "fixes-card", "misses-card", "ttl-card"),
    *("misses", "prefixes", "ttl-replay", "isolation", "control-group", "response-caches", "conversation"),
    *("model-replay", "api:model-replay", "fixes", "fix", "api:tracked-fixes", "api:fix", "saved-views", "remove-view"),
    *("budgets", "budget", "digest", "api:budget-list", "api:budget-detail"),
    *("releases", "release", "release-card", "register-release", "revoke-release", "reinstate-release"),
    *("alerts", "alert", "alert-rules", "acknowledge-alert", "silence-alert", "resolve-alert"),
    *("prometheus", "api:metrics", "api:metrics-csv", "api:misses", "api:ttl-replay", "api:fixes", "api:isolation"),
    *("api:releases", "api:verdict", "api:alerts", "api:resolve-alert", "api:rules"),
    *("api:events", "otlp-traces", "otlp-logs", "litellm-log"),
}
REFUSAL = "This is about the whole company, and your access is limited to some teams."


def may_open(caller: object, view_name: str) -> bool:
    return view_name in OPEN_TO_TEAMS or not getattr(caller, "is_limited", False)


class WithinTeams(permissions.BasePermission):
    message = REFUSAL

    def has_permission(self, request: Request, view: object) -> bool:
        return may_open(request.auth, request.resolver_match.view_name if request.resolver_match else "")
