"""What users filter and group by: the labels that events send, and the values that follow from those labels."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
from django.db.models import Expression, JSONField, OuterRef, QuerySet, Subquery, TextField, Value
from django.db.models.expressions import Func
from django.db.models.functions import Cast, Coalesce, Concat, NullIf
from xxhash import xxh64_hexdigest

from ingest.iterables import grouped_by
from ingest.prices.models import Alias
from ingest.prices.names import family_name
from ingest.teams.models import OwnedApp
from ingest.usage import tags
from ingest.usage.access import Access
from ingest.usage.models.series import DIMENSION_FIELDS, Series, TagKey
from ingest.usage.series_sets import Groups, is_among
from ingest.usage.series_table import MISSING, Coded, Numbers, Outdated, SeriesTable, read_series

OFFERED_TAGS = 16  # Of each app, so that one that sends ids as keys does not fill the menus.


class Derived(NamedTuple):
    """A dimension that is worked out on reading, so that it also holds for the whole history."""

    title: str
    labels: tuple[str, ...]  # Those that it follows from.
    value: Callable[[], Expression | Subquery]  # For one series. Null where it has none.


class JsonText(Func):
    template, arg_joiner, output_field = "(%(expressions)s)", " ->> ", TextField()


def _team() -> Subquery:
    return Subquery(OwnedApp.objects.filter(app=OuterRef("app")).values("team__name"))


def _model_family() -> Expression:
    """A deployment's name counts as the model behind it, unless it has stood for several."""
    aliases = grouped_by(lambda alias: (alias.provider, alias.name.lower()), Alias.objects.standing())
    families = {}
    for provider, model in read_series(lambda table: _groups_of_all(table, ("provider", "model"))).labels:
        behind = {family_name(alias.model) for alias in aliases.get((provider, model.lower()), ())}
        families[f"{provider} {model}"] = behind.pop() if len(behind) == 1 else family_name(model)
    return JsonText(Value(families, JSONField()), Concat("provider", Value(" "), "model", output_field=TextField()))


DERIVED = {
    "team": Derived("Team", ("app",), _team),
    "model_family": Derived("Model family", ("provider", "model"), _model_family),
}
TITLES = {name: str(field.verbose_name) for name, field in DIMENSION_FIELDS.items()}
TITLES |= {name: derived.title for name, derived in DERIVED.items()}


def _derived(name: str) -> Derived | None:
    if (key := tags.key_in(name)) is None:
        return DERIVED.get(name)
    return Derived(f"Tag {key}", ("tags",), lambda: JsonText(Cast(NullIf("tags", Value("")), JSONField()), Value(key)))


def is_dimension(name: str) -> bool:
    return name in TITLES or tags.key_in(name) is not None


def title_of(name: str) -> str:
    return derived.title if (derived := _derived(name)) else TITLES[name]


def offered(access: Access, also: Iterable[str] = ()) -> dict[str, str]:
    """The titles of the dimensions that menus list, by name. Any other tag still works in a URL."""
    by_app = grouped_by(lambda it: it.app, access.limit(TagKey.objects.order_by("pk")))
    keys = {it.key for of_app in by_app.values() for it in of_app[:OFFERED_TAGS]}
    return {name: title_of(name) for name in (*TITLES, *(tags.PREFIX + key for key in sorted(keys)), *also)}


def column_of(name: str) -> str:
    """A dimension's name in SQL and in querysets. A tag's key is a sender's text, so it never stands there."""
    return f"tag_{xxh64_hexdigest(name.encode())}" if name.startswith(tags.PREFIX) else name


def labels_behind(names: Iterable[str]) -> set[str]:
    sources = (derived.labels if (derived := _derived(name)) else (name,) for name in names)
    return set(chain.from_iterable(sources))


def with_dimensions(series: QuerySet[Series], names: Iterable[str]) -> QuerySet[Series]:
    """Makes these dimensions readable like labels, each under its `column_of`. Where there is no value, it is ""."""
    found = {column_of(name): derived for name in names if (derived := _derived(name))}
    return series.annotate(
        **{column: Coalesce(it.value(), Value(""), output_field=TextField()) for column, it in found.items()}
    )


def series_with_ids(ids: Numbers) -> QuerySet[Series]:
    return Series.objects.filter(is_among(ids, by_index=True, column="id"))


def coded(table: SeriesTable, name: str) -> Coded:
    """A label or dimension of every series. A derived one is worked out once for each combination of its labels."""
    if not (derived := _derived(name)):
        return table.column(name)
    groups = _groups_of_all(table, derived.labels)
    examples = groups.examples
    found = dict(with_dimensions(series_with_ids(examples), [name]).values_list("pk", column_of(name)))
    if len(found) < len(examples):
        raise Outdated
    values = sorted(set(found.values()))
    positions = {value: position for position, value in enumerate(values)}
    codes = np.full(len(table.is_stored), MISSING)
    codes[groups.ids] = np.array([positions[found[pk]] for pk in examples.tolist()], int)[groups.numbers]
    return Coded(values, codes)


def _groups_of_all(table: SeriesTable, labels: Iterable[str]) -> Groups:
    return Groups.of(np.flatnonzero(table.is_stored), list(map(table.column, labels)))
