"""Files have millions of rows, so replacing one must hold little for each."""

import tracemalloc

import numpy as np
import pytest

from ingest.sources.files.versions.comparison import compare
from ingest.sources.files.versions.outlines import ROW, Outline
from ingest.usage.models import LABELS

ROWS = 200_000


def outline(first_key, odd_rows=0):
    rows, numbers = np.zeros(ROWS, ROW), np.arange(ROWS)
    rows["key"], rows["time"] = numbers + first_key, 1_796_117_400_000_000 + numbers * 1_300_000
    rows["input"] = rows["prompt"] = numbers % 5_000
    rows["time"][:odd_rows] += 10**12
    return Outline(rows, {0: ("",) * len(LABELS)}, "usage.csv", is_undated=False)


@pytest.mark.parametrize("odd_rows", [0, 10])
def test_comparing_two_versions_holds_little_for_each_row(odd_rows):
    new, old, known = outline(0, odd_rows), outline(ROWS), np.zeros(ROWS, bool)
    tracemalloc.start()
    like = compare(new, old, known, set())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(like.changed) == ROWS - odd_rows
    assert peak / ROWS < 100
