"""The address of a saved view: which ones may be saved, and what they show."""

from typing import NamedTuple, Self

from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.urls import reverse

from dashboard.pages import filters, menu
from dashboard.reports.query import PERIODS
from ingest.usage.access import Access
from ingest.usage.dimensions import is_dimension, title_of
from ingest.usage.selection import values_in_use

# No search is among these, since it may hold a tenant or session as the app sends it, which is never stored.
CHOICES = {*filters.SHARED, "figure", "group_by", "interval", "sort", "order", "only", "to_provider", "to_model"}


def page_titles() -> dict[str, str]:
    """By path, for the pages that can be saved."""
    titles = {page.name: page.label for page in menu.PAGES.values() if page.filtered} | {"prompt": "One prompt"}
    return {reverse(name): title for name, title in titles.items()}


class Address(NamedTuple):
    path: str
    params: QueryDict

    @classmethod
    def of(cls, text: str) -> Self:
        path, _, query = text.partition("?")
        return cls(path, QueryDict(query))

    def checked(self) -> str:
        """The text to store, which starts at the first page of results."""
        if self.path not in page_titles():
            raise ValidationError("Only a page with a period and filters can be saved, and no single record.")
        others = [name for name in self.params if name not in CHOICES and not is_dimension(name)]
        if any(self.params[name] for name in others if name not in (*filters.PAGING, "prefix")):
            raise ValidationError("A search cannot be saved. Clear it, and save the view again.")
        if any("\0" in name + value for name, value in filters.kept(self.params)):
            raise ValidationError("A label cannot hold NUL.")
        return self.path + filters.changed(self.params, {}, others).removesuffix("?")

    @property
    def filters(self) -> dict[str, list[str]]:
        return {name: values for name, values in self.params.lists() if is_dimension(name)}

    @property
    def description(self) -> str:
        has_dates = any(map(self.params.get, ("from", "to", "through")))
        period = "Fixed dates" if has_dates else PERIODS.get(self.params.get("period", ""))
        chosen = [f"{title_of(name)}: {', '.join(values)}" for name, values in self.filters.items()]
        return " · ".join(filter(None, [page_titles().get(self.path), period, *chosen]))

    def names_only_labels_of(self, access: Access) -> bool:
        return all(set(values) <= set(values_in_use(access, name)) for name, values in self.filters.items())
