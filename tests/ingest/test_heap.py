from types import SimpleNamespace

import pytest

from ingest import heap
from ingest.usage import event_labels, series
from ingest.usage.hashing import identity_hasher


@pytest.fixture
def process(monkeypatch):
    """A process whose size and use of the processor the test sets."""
    state = SimpleNamespace(size=100_000_000, used=0.0, shrinks=[])
    monkeypatch.setattr(heap, "_size", lambda: state.size)
    monkeypatch.setattr(heap, "time", SimpleNamespace(process_time=lambda: state.used))
    monkeypatch.setattr(heap, "_trim", lambda: state.shrinks.append(state.size))
    return state


def test_a_process_shrinks_once_after_a_burst_and_never_during_it(process):
    shrinker = heap.Shrinker(calm_share=0.1)
    shrinker.look()
    process.size, process.used = 200_000_000, heap.LOOK_SECONDS
    shrinker.look()
    assert not process.shrinks

    shrinker.look()
    shrinker.look()
    assert process.shrinks == [200_000_000]


def test_growth_counts_from_the_smallest_size_since_the_last_shrinking(process):
    shrinker = heap.Shrinker(calm_share=0.1)
    for process.size in (50_000_000, 50_000_000 + heap.GROWTH_BYTES, 90_000_000):
        shrinker.look()
    assert process.shrinks == [90_000_000]


def test_intake_forgets_its_tables_and_hashes_as_before(db, process):
    hasher, shrinker = identity_hasher(), heap.Shrinker(calm_share=0.1)
    event_labels._known[b"key"], series._ids[("app",)] = (("app",), 0), 1
    process.size *= 2
    shrinker.look()

    assert (event_labels._known, series._ids) == ({}, {})
    assert identity_hasher() is not hasher
    assert identity_hasher()("acme") == hasher("acme")


@pytest.mark.parametrize(("seconds", "releases"), [(0.05, 0), (2, 1)])
def test_only_a_long_job_gives_up_its_connection(monkeypatch, seconds, releases):
    released = []
    monkeypatch.setattr(heap, "time", SimpleNamespace(monotonic=iter([100, 100 + seconds]).__next__))
    monkeypatch.setattr(heap, "release_free_memory", lambda: released.append(True))
    with heap.releasing_if_long():
        assert not released
    assert len(released) == releases
