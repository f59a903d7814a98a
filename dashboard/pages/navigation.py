"""The links that one visitor gets to the pages of `menu.py`."""

from collections.abc import Iterable
from functools import cached_property

from django.http import HttpRequest
from django.urls import reverse

from dashboard.accounts.access import access_of, has_role
from dashboard.accounts.team_limits import may_open
from dashboard.pages import filters
from dashboard.pages.components import Link
from dashboard.pages.menu import ENTRIES, MENU, PAGES, SETTINGS, Entry, Page


class Navigation:
    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.paths = {name: reverse(name) for name in PAGES}
        # A record, such as one bill, belongs to the page with the longest path above its own.
        above = [name for name, path in self.paths.items() if self._lies_under(path)]
        self.page = PAGES[max(above, key=self.paths.__getitem__)] if above else None
        self.entry = next((entry for entry in ENTRIES if self.page in entry.pages), None)

    def menu(self) -> dict[str, list[Link]]:
        """The entries under each question."""
        links = {question: list(filter(None, map(self._entry_link, entries))) for question, entries in MENU.items()}
        return {question: found for question, found in links.items() if found}

    @cached_property
    def tabs(self) -> list[Link]:
        """A record has a breadcrumb instead."""
        if not self.entry or not self.is_at_page:
            return []
        pages = [page for page in self.allowed(self.entry.pages) if page == self.page or not self.is_unused(page)]
        return [Link(page.label, self._url(page), page == self.page) for page in pages] if len(pages) > 1 else []

    @property
    def is_at_page(self) -> bool:
        return self.request.path in self.paths.values()

    @property
    def is_in_settings(self) -> bool:
        return self.entry in SETTINGS or self.request.path == reverse("settings")

    def allowed(self, pages: Iterable[Page]) -> list[Page]:
        user = self.request.user
        return [page for page in pages if has_role(user, page.role) and may_open(user, page.name)]

    def is_unused(self, page: Page) -> bool:
        return page.is_used is not None and not page.is_used(access_of(self.request))

    def _entry_link(self, entry: Entry) -> Link | None:
        pages = self.allowed(entry.pages)
        return Link(entry.label, self._url(pages[0]), entry == self.entry) if pages else None

    def _url(self, page: Page) -> str:
        keeps_filters = page.filtered and self.page and self.page.filtered
        # On the page of one prompt, these name the record and are no filter that the visitor chose.
        shared = filters.shared(self.request.GET, without=() if self.is_at_page else ("app", "prompt"))
        return self.paths[page.name] + (shared.removesuffix("?") if keeps_filters else "")

    def _lies_under(self, path: str) -> bool:
        return self.request.path == path or (path != "/" and self.request.path.startswith(path))
