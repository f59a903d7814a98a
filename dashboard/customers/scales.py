"""Adds up the weights of tenants or sessions, to put them in order."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from dashboard.cache.columns import Column, opens_run
from dashboard.customers import storage
from dashboard.customers.identities import Kind, last_number
from dashboard.customers.reading import Reading
from dashboard.customers.weights import SORTS, Order

SAMPLE_STEP = 101
FEW_SHARE = 0.2  # Of all numbers. Sorting more rows than this takes longer than it saves.

Flags = Mapping[Kind, Column]  # For each number, whether the rows of that tenant or session count.


class Scores(NamedTuple):
    numbers: Column
    values: Column  # For each of them, a float that is smallest for the first in order.
    total: int  # How many have selected requests, whether they were weighed or not.


class Weighed(NamedTuple):
    """Some rows of one slice."""

    numbers: Column  # The tenant or session of each row whose figure is known.
    weights: list[Column]  # Of those rows, in the reader's currency.
    unknown: Column  # The tenant or session of each other row.

    @property
    def rows(self) -> int:
        return len(self.numbers) + len(self.unknown)


class Scales:
    def __init__(self, reading: Reading, kind: Kind, order: Order) -> None:
        self.kind, self.order, self.size = kind, order, 1 + last_number(kind)
        self.factors = {it.starts: reading.factors(at, order.figure) for at, it in enumerate(reading.slices)}

    def weigh(
        self, group: str, wanted: Sequence[storage.Pieces], only: Flags, lines: Sequence[Column] | None = None
    ) -> Generator[Weighed]:
        """The selected rows in some pieces of a group of arrays. `lines` has flags that narrow each one's lines."""
        figures = SORTS[self.order.figure]
        names = list(dict.fromkeys(["line", self.kind, *figures, *only]))
        with storage.streamed(wanted, *(f"{group}.{name}" for name in names)) as stream:
            for at, loaded in enumerate(stream):
                arrays, factors = dict(zip(names, loaded, strict=True)), self.factors[wanted[at].slice.starts]
                # For each row: 1 if it counts, -1 if it counts but its figure is unknown, and else 0.
                of_lines = np.where(np.isnan(factors), -1, factors > 0) * (lines[at] if lines else 1)
                states = of_lines.astype(np.int8).take(arrays["line"])
                for key, flags in only.items():
                    states *= flags.take(arrays[key])
                rows, numbers = np.flatnonzero(states > 0), arrays[self.kind]
                weights = [arrays[name].take(rows) for name in figures]
                if ((factors > 0) & (factors != 1)).any():
                    weights = [it.astype(float) * factors.take(arrays["line"].take(rows)) for it in weights]
                yield Weighed(numbers.take(rows), weights, numbers.take(np.flatnonzero(states < 0)))

    def scores(self, weighed: Generator[Weighed]) -> Scores:
        with closing(weighed):  # Or after an error, its query would keep the connection from rolling back.
            return _add_up(weighed, self.order, self.size)

    def scores_of_few(self, weighed: Sequence[Weighed]) -> Scores:
        """Numbers them afresh, since an array with room for every session is slow even to allocate."""
        if not 0 < sum(it.rows for it in weighed) < self.size * FEW_SHARE:
            return _add_up(weighed, self.order, self.size)
        present = np.sort(np.concatenate([numbers for it in weighed for numbers in (it.numbers, it.unknown)]))
        present = present[opens_run(present)]
        renumbered = (
            Weighed(present.searchsorted(numbers), weights, present.searchsorted(unknown))
            for numbers, weights, unknown in weighed
        )
        return _add_up(renumbered, self.order, len(present))._replace(numbers=present)


def _add_up(weighed: Iterable[Weighed], order: Order, size: int) -> Scores:
    totals, (is_known, has_unknown) = np.zeros((len(SORTS[order.figure]), size)), np.zeros((2, size), bool)
    for rows in weighed:
        numbers = rows.numbers.astype(np.intp)
        is_known[numbers] = has_unknown[rows.unknown] = True
        for total, weights in zip(totals, rows.weights, strict=True):
            np.add.at(total, numbers, weights.astype(float))
    numbers = np.flatnonzero(is_known | has_unknown)
    values = order.scores(*totals.take(numbers, axis=1))
    values[~is_known.take(numbers)] = np.inf
    return Scores(numbers, values, len(numbers))


def smallest(values: Column, count: int) -> Column:
    """The positions of the smallest values, in order. Ties keep their order, so that pages never overlap."""
    sample = np.sort(values[::SAMPLE_STEP])  # None of the smallest values can be above those of a sample.
    candidates = np.flatnonzero(values <= (sample[count - 1] if count <= len(sample) else np.inf))
    return candidates[np.argsort(values[candidates], kind="stable")[:count]]
