"""The ways in which misses are broken down. Each is shown by diagnosis/cards/tallies.html."""

from typing import NamedTuple

from django.http import QueryDict

from dashboard.diagnosis.findings.misses import Drift, Misses, PromptTally, Tally
from dashboard.pages.components import NOT_SET
from dashboard.pages.prompts.links import prompt_url

ROWS_SHOWN = 12


class TallyRow(NamedTuple):
    tally: Tally
    title: str
    note: str = ""
    url: str = ""


def by_cause(misses: Misses) -> list[TallyRow]:
    return [TallyRow(tally, tally.label, tally.kind.meaning) for tally in misses.causes]


def by_drift(misses: Misses, params: QueryDict) -> list[TallyRow]:
    def note(tally: Drift) -> str:
        return tally.sentence + ("" if tally.segment else " Send segments to learn which part.")

    return [TallyRow(it, _version(it), note(it), prompt_url(params, it.prompt)) for it in misses.drift[:ROWS_SHOWN]]


def by_advice(misses: Misses) -> list[TallyRow]:
    return [TallyRow(tally, tally.advice) for tally in misses.unexplained]


def by_prompt(misses: Misses, params: QueryDict) -> list[TallyRow]:
    return [TallyRow(it, _version(it), it.label, prompt_url(params, it.prompt)) for it in misses.prompts[:ROWS_SHOWN]]


def _version(tally: Drift | PromptTally) -> str:
    return f"{tally.prompt or NOT_SET} {tally.prompt_version}".rstrip()
