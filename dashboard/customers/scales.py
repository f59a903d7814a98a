"""Adds up the weights of tenants or sessions, to put them in order."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dashboard.cache.columns import Column
from dashboard.customers import storage
from dashboard.customers.identities import Kind, last_number
from dashboard.customers.reading import Reading
from dashboard.customers.weights import SORTS, Order

SAMPLE_STEP = 101

Flags = Mapping[Kind, Column]  # For each number, whether the rows of that tenant or session count.


class Scores(NamedTuple):
    numbers: Column
    values: Column  # For each of them, a float that is smallest for the first in order.
    total: int  # How many have selected requests, whether they were weighed or not.


class Scales:
    def __init__(self, reading: Reading, kind: Kind, order: Order) -> None:
        self.kind, self.order, self.size = kind, order, 1 + last_number(kind)
        self.factors = {it.starts: reading.factors(at, order.figure) for at, it in enumerate(reading.slices)}
        self.rows_added = 0
        self._totals = np.zeros((len(SORTS[order.figure]), self.size))
        self._is_known, self._has_unknown = np.zeros((2, self.size), bool)

    def add(
        self, group: str, wanted: Sequence[storage.Pieces], only: Flags, lines: Sequence[Column] | None = None
    ) -> None:
        """The selected rows in some pieces of a group of arrays. `lines` has flags that narrow each one's lines."""
        weights = SORTS[self.order.figure]
        names = list(dict.fromkeys(["line", self.kind, *weights, *only]))
        with storage.streamed(wanted, *(f"{group}.{name}" for name in names)) as stream:
            for at, loaded in enumerate(stream):
                arrays, factors = dict(zip(names, loaded, strict=True)), self.factors[wanted[at].slice.starts]
                # For each row: 1 if it counts, -1 if it counts but its figure is unknown, and else 0.
                of_lines = np.where(np.isnan(factors), -1, factors > 0) * (lines[at] if lines else 1)
                states = of_lines.astype(np.int8).take(arrays["line"])
                for key, flags in only.items():
                    states *= flags.take(arrays[key])
                self.rows_added += int(np.count_nonzero(states))
                self._has_unknown[arrays[self.kind].take(np.flatnonzero(states < 0))] = True
                rows = np.flatnonzero(states > 0)
                numbers = arrays[self.kind].take(rows).astype(np.intp)
                self._is_known[numbers] = True
                is_converted = ((factors > 0) & (factors != 1)).any()
                rates = factors.take(arrays["line"].take(rows)) if is_converted else None
                for total, name in zip(self._totals, weights, strict=True):
                    values = arrays[name].take(rows).astype(float)
                    np.add.at(total, numbers, values if rates is None else values * rates)

    def scores(self) -> Scores:
        numbers = np.flatnonzero(self._is_known | self._has_unknown)
        values = self.order.scores(*self._totals.take(numbers, axis=1))
        values[~self._is_known.take(numbers)] = np.inf
        return Scores(numbers, values, len(numbers))


def smallest(values: Column, count: int) -> Column:
    """The positions of the smallest values, in order. Ties keep their order, so that pages never overlap."""
    sample = np.sort(values[::SAMPLE_STEP])  # None of the smallest values can be above those of a sample.
    candidates = np.flatnonzero(values <= (sample[count - 1] if count <= len(sample) else np.inf))
    return candidates[np.argsort(values[candidates], kind="stable")[:count]]
