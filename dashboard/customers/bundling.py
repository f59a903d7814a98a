"""Keeps the weights of a merged slice's tenants so that a filter reads little more than one item for each tenant.

A *bundle* is a set of lines whose weights are added up by tenant beforehand: all lines, or those that share the values
of one or two labels. It is kept if that halves the items. A filter reads the bundles within it, and its other lines.

    bundles                        Each bundle's lines, as bits, and where its items are; most items saved first
    bundle.tenant, bundle.cost, …  The items: one for all of a tenant's rows that rank alike, with the line of the first
    tenant.tenant, tenant.cost, …  As in any slice, but in order of their line
    tenant.starts                  Where each line begins in those
"""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from dashboard.cache.columns import Column, opens_run, table
from dashboard.customers.packing import ANY_SERIES
from dashboard.customers.rows import Arrays, Rows, concatenate, narrow
from ingest.formats.blocks import REPORTS_WRITES
from ingest.rollups.sums import rates_of
from ingest.usage.access import FULL_ACCESS
from ingest.usage.models.series import LABELS
from ingest.usage.selection import Selection

COLUMNS = ("tenant", "line", "cost", "savings", "read", "prompt")
LEAST_SHARE = 0.01  # Of the rows. A rarer value is read quickly enough from its lines.
LEAST_SHARE_OF_PAIR = 0.1  # There are far more pairs of values.


def rank_classes(pricings: Sequence[Sequence[int]]) -> Column:
    """Equal for pricings under which the same figures are known, in the same currency."""
    keys = [(kind & ~REPORTS_WRITES, rates.currency if (rates := rates_of(card)) else "") for card, kind in pricings]
    return np.array([keys.index(key) for key in keys])


def bundle_tenants(arrays: Arrays, lines: Column, pricings: Sequence[Sequence[int]]) -> Arrays:
    """From what `pack_sums` gives. Lines that rank alike must be neighbours."""
    rows = {name: arrays[f"tenant.{name}"] for name in COLUMNS}
    sizes, classes = np.bincount(rows["line"], minlength=len(lines)), rank_classes(pricings)[lines["pricing"]]
    found = []
    for members in _common_sets(lines["series"], sizes):
        own = np.flatnonzero(members.take(rows["line"]))
        firsts = np.flatnonzero(opens_run(rows["tenant"].take(own)) | opens_run(classes.take(rows["line"].take(own))))
        if 2 * len(firsts) <= len(own):
            found.append((len(own) - len(firsts), members, _add_runs(rows, own, firsts)))
    found.sort(key=lambda it: -it[0])

    counts = np.array([len(items["line"]) for _, _, items in found], int)
    bits = np.packbits(np.array([members for _, members, _ in found], bool).reshape(-1, len(lines)), axis=1)
    items, by_line = concatenate([items for _, _, items in found], COLUMNS), np.argsort(rows["line"], kind="stable")
    return {
        **arrays,
        "bundles": np.asarray(table(lines=bits, start=counts.cumsum() - counts, count=counts)),
        **{f"bundle.{name}": column for name, column in items.items()},
        **{f"tenant.{name}": column.take(by_line) for name, column in rows.items()},
        "tenant.starts": narrow(np.append(0, sizes.cumsum())),
    }


def _common_sets(series: Column, sizes: Column) -> list[Column]:
    """Flags for each line. Hits on a response cache are in no set, since a selection leaves them out."""
    ids, labels = Selection(FULL_ACCESS).series_with(*LABELS)
    usual = np.isin(series, np.append(ids, ANY_SERIES))
    shares, sets = sizes * usual / sizes.sum(), [usual]
    for label in labels:
        _, positions = np.unique(label.codes.take(series), return_inverse=True)
        sets += [usual & (positions == at) for at in np.flatnonzero(np.bincount(positions, shares) >= LEAST_SHARE)]
    wide = _distinct(members for members in sets if shares[members].sum() >= LEAST_SHARE_OF_PAIR)
    sets += [both for one, other in combinations(wide, 2) if shares[both := one & other].sum() >= LEAST_SHARE_OF_PAIR]
    return _distinct(members for members in sets if members.any())


def _distinct(sets: Iterable[Column]) -> list[Column]:
    return list({members.tobytes(): members for members in sets}.values())


def _add_runs(rows: Rows, own: Column, firsts: Column) -> Rows:
    def total(name: str, dtype: type) -> Column:
        return np.add.reduceat(rows[name].take(own).astype(dtype), firsts)

    return {
        **{name: rows[name].take(own[firsts]) for name in ("tenant", "line")},
        **{name: total(name, float).astype(np.float32) for name in ("cost", "savings")},
        **{name: narrow(total(name, np.int64)) for name in ("read", "prompt")},
    }
