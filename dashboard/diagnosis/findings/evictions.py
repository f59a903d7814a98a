"""How often a provider fails to read an entry that is still alive."""

from dataclasses import dataclass, replace
from statistics import median

from dashboard.diagnosis.reading import Reading, Row
from ingest.formats.tokens import Tokens
from ingest.iterables import grouped_by

LABELS = ("provider", "model", "prompt")
COUNTED = ("requests", "observed", "evicted")
# A model's usual rate is the median of its prompts, since one prompt's unexplained misses may be its own fault.
LEAST_PROMPTS, LEAST_CHANCES = 3, 100


@dataclass(frozen=True)
class Evictions:
    rate: float  # Of the tokens that were alive.
    chances: float  # About how many requests found an entry alive, and so could have shown an eviction.


def key_of(row: Row) -> tuple[str, ...]:
    return row.provider, row.model, row.prompt


def eviction_rates(reading: Reading, rows: list[Row]) -> dict[tuple[str, ...], float]:
    """By `key_of`, for the replay's rows. A prompt that had few chances to show one takes after its model's others."""
    own = everyone = _observed(rows)
    if reading.selection.filters and any(not it.rate for it in own.values()):
        same_models = replace(reading.selection, filters={"model": list({row.model for row in rows})})
        everyone = _observed(Reading(same_models, reading.currency).rows("replay", *LABELS, only=COUNTED))
    well_tried = grouped_by(lambda key: key[:2], (key for key, it in everyone.items() if it.chances >= LEAST_CHANCES))
    usual = {
        model: median(everyone[key].rate for key in keys)
        for model, keys in well_tried.items()
        if len(keys) >= LEAST_PROMPTS
    }

    def expected(usual_rate: float, chances: float) -> float:
        """Each chance that passed without an eviction makes the usual rate less likely to hold for this prompt."""
        return usual_rate / (1 + usual_rate * chances)

    return {key: it.rate or expected(usual.get(key[:2], 0), it.chances) for key, it in own.items()}


def _observed(rows: list[Row]) -> dict[tuple[str, ...], Evictions]:
    found = {}
    for key, group in grouped_by(key_of, rows).items():
        tokens, evicted = [Tokens(*row.observed) for row in group], sum(row.evicted for row in group)
        alive, size = evicted + sum(it.cache_read for it in tokens), sum(it.prompt for it in tokens)
        found[key] = Evictions(evicted / max(1, alive), sum(row.requests for row in group) * alive / max(1, size))
    return found
