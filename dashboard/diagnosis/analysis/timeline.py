"""The one question that every judgement rests on: which was the last request like this one?

Requests are analysed a slice of time at a time. Each slice leaves a memory of its last answer for every key that it
asked about, and later slices start from there. So the result does not depend on where the slices are cut.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from dashboard.diagnosis.analysis.tables import Column, Table, columns_of, stack, table

DAY = 86_400
MEMORY_SECONDS = 8 * DAY  # Long enough that a weekly job's prefix counts as expired rather than new.

Memory = Mapping[str, Table]  # For each question, one row per key, in order of key.


class Timeline:
    def __init__(self, time: Column, memories: Sequence[Memory] = ()) -> None:
        """`time` is each request's start, ascending. `memories` are those of earlier slices, newest first."""
        self.time = time
        self.memories = memories
        self.memory: dict[str, Table] = {}

    def before(
        self, question: str, key: Column, *, where: Column | None = None, among: Column | None = None, **facts: Column
    ) -> Table:
        """For each request, the `facts` of the last earlier one with the same key, and how long ago that was.

        Only requests `where` take part, and only those `among` can be found. If there is none, `found` is false,
        `idle` is infinite and the facts are zero.
        """
        asking = np.arange(len(key)) if where is None else np.flatnonzero(where)
        rows = table(key=key, time=self.time, **facts)
        answers = np.zeros_like(rows)
        if len(asking):
            carried = self._recall(question, np.unique(key[asking]), like=rows)
            findable = np.ones(len(asking), bool) if among is None else among[asking]
            earlier, self.memory[question] = _scan(
                stack([carried, rows[asking]]), np.append(carried.time > 0, findable)
            )
            answers[asking] = earlier[len(carried) :]
        idle = self.time - answers.time
        found = idle <= MEMORY_SECONDS
        answers[~found] = 0
        return table(found=found, idle=np.where(found, idle, np.inf), **columns_of(answers, without=["key"]))

    def streak(self, question: str, key: Column, value: Column, *, where: Column, limit: int) -> Table:
        """Like `before`, with the `length` of the run of equal values that the earlier request ended, up to `limit`."""
        previous = self.before(question, key, where=where, value=value, length=np.zeros(len(key), np.int64))
        if not where.any():
            return previous
        asking = np.flatnonzero(where)
        order = asking[np.argsort(key[asking], kind="stable")]
        opens = _opens(key[order])
        continues = (previous.found & (previous.value == value))[order]
        start = np.maximum.accumulate(np.where(opens | ~continues, np.arange(len(order)), 0))
        carried = np.where(continues, previous.length[order], 0)
        lengths = np.minimum(np.arange(len(order)) - start + 1 + carried[start], limit)
        self.memory[question].length = lengths[np.roll(opens, -1)]
        previous.length[order] = np.where(opens, previous.length[order], np.roll(lengths, 1))
        return previous

    def _recall(self, question: str, keys: Column, like: Table) -> Table:
        found = [like[:0]]
        for memory in self.memories:
            if len(keys) and question in memory:
                rows = memory[question]
                at = np.searchsorted(rows.key, keys).clip(max=len(rows) - 1)
                known = rows.key[at] == keys
                found.append(rows[at[known]])
                keys = keys[~known]
        return stack(found)


def _opens(sorted_keys: Column) -> Column:
    return np.append(True, sorted_keys[1:] != sorted_keys[:-1])


def _scan(rows: Table, findable: Column) -> tuple[Table, Table]:
    """The last findable row of the same key before each row, and after all rows. A row of zeros stands for none."""
    order = np.argsort(rows.key, kind="stable")
    keys, position = rows.key[order], np.arange(len(rows))
    opens = _opens(keys)
    latest = np.maximum.accumulate(np.where(findable[order], position, -1))
    so_far = np.where(latest >= np.maximum.accumulate(position * opens), order[latest], -1)

    previous = np.empty_like(order)
    previous[order] = np.where(opens, -1, np.roll(so_far, 1))
    padded = stack([rows, np.zeros(1, rows.dtype)])
    final = padded.take(so_far[np.roll(opens, -1)])
    final.key = keys[opens]
    return padded.take(previous), final


def changed_keys(old: Memory, new: Memory) -> dict[str, Column]:
    """The keys about which a later slice would now be told something else."""
    changed = {}
    for question in {*old, *new}:
        rows = stack([memory[question] for memory in (old, new) if question in memory])
        _, first, copies = np.unique(np.asarray(rows).view(f"V{rows.itemsize}"), return_index=True, return_counts=True)
        changed[question] = np.unique(rows.key[first[copies == 1]])
    return changed
