"""Where a mention of a prompt leads."""

from django.http import QueryDict
from django.urls import reverse

from dashboard.pages import filters


def prompt_url(params: QueryDict, prompt: str, app: str | None = None) -> str:
    """Keeps the period and filters, but shows every version. Without an app, the page covers all that use the name."""
    labels = {"prompt": prompt} if app is None else {"app": app, "prompt": prompt}
    return reverse("prompt") + filters.shared(params, labels, ["prompt_version"])
