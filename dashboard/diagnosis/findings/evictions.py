"""How often a provider fails to read an entry that is still alive."""

from dataclasses import replace
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from dashboard.diagnosis.reading import Reading, Row
from ingest.formats.tokens import Tokens
from ingest.iterables import grouped_by

LABELS = ("provider", "model", "prompt")
COUNTED = ("requests", "observed", "evicted")
# A model's usual rate is the median of its prompts, since one prompt's unexplained misses may be its own fault.
LEAST_PROMPTS, LEAST_CHANCES = 3, 100


class Evictions(NamedTuple):
    rate: float  # Of the tokens that were alive.
    chances: float  # About how many requests found an entry alive, and so could have shown an eviction.


key_of = attrgetter(*LABELS)


def eviction_rates(reading: Reading, rows: list[Row]) -> dict[tuple[str, ...], float]:
    """By `key_of`, for the priced models. A prompt that had few chances to show one takes after its model's others."""
    priced = {row.model for row in rows if row.price.rates}
    own = everyone = _observed([row for row in rows if row.model in priced])
    if reading.selection.filters and (models := {model for (_, model, _), it in own.items() if not it.rate}):
        same_models = replace(reading.selection, filters={"model": list(models)})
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
    found: dict[tuple[str, ...], Evictions] = {}
    for key, group in grouped_by(key_of, rows).items():
        tokens = Tokens(*map(sum, zip(*(row.observed for row in group), strict=True)))
        evicted, requests = sum(row.evicted for row in group), sum(row.requests for row in group)
        alive = evicted + tokens.cache_read
        found[key] = Evictions(evicted / max(1, alive), requests * alive / max(1, tokens.prompt))
    return found
