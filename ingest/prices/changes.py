"""The only ways in which prices change. Each leaves a PriceChange for the rollups and an entry for the auditor."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from ingest.audit.models import AuditEntry
from ingest.iterables import grouped_by
from ingest.locks import lock
from ingest.prices.models import ExchangeRate, PriceChange, Term
from ingest.prices.overlay import catalogue_version
from ingest.prices.signals import warnings_wanted


def _record(term: Term, verb: str, actor: object, reason: str) -> PriceChange:
    AuditEntry.record(
        actor,
        f"{term.kind}.{verb}",
        term,
        reason=reason,
        effective_from=term.effective_from,
        until=term.effective_until,
    )
    return PriceChange.objects.create(
        kind=term.kind,
        provider=term.provider,
        effective_from=term.effective_from,
        summary=f"{verb.capitalize()} {term}",
        actor=str(actor),
        reason=reason,
    )


@transaction.atomic
def add_terms(terms: Sequence[Term], actor: object, reason: str = "") -> None:
    """A term that is in force already takes that one's id, since withdrawing one of two copies would change nothing."""
    lock("price terms")
    models = {type(term) for term in terms}
    latest = {term.subject: term for model in models for term in model.objects.standing().reverse()}
    for term in terms:
        if (earlier := latest.get(term.subject)) and earlier.says_the_same_as(term):
            term.pk, term.change = earlier.pk, earlier.change
            continue
        term.change = _record(term, "added", actor, term.reason or reason)
        term.save()
        latest[term.subject] = term


@transaction.atomic
def withdraw_term(term: Term, actor: object, reason: str = "") -> None:
    """History is priced as if the term had never been entered. Withdrawing it again does nothing."""
    standing = type(term).objects.select_for_update().filter(pk=term.pk, withdrawal=None)
    if standing.exists():
        standing.update(withdrawal=_record(term, "withdrawn", actor, reason))


def warnings_about(terms: Sequence[Term]) -> list[str]:
    return [warning for _, warnings in warnings_wanted.send(None, terms=terms) for warning in warnings or ()]


def record_catalogue() -> None:
    version = catalogue_version()
    previous = PriceChange.objects.filter(kind=PriceChange.Kind.CATALOGUE).first()
    if previous and previous.summary == version:
        return
    with transaction.atomic():
        PriceChange.objects.create(
            kind=PriceChange.Kind.CATALOGUE,
            summary=version,
            actor="upgrade" if previous else "installation",
            reason="The changelog of this version says which prices changed." if previous else "",
            applied_at=None if previous else timezone.now(),  # A new installation has nothing to reprice.
        )
        if previous:
            AuditEntry.record("upgrade", "catalogue.updated", version, previous=previous.summary)


@transaction.atomic
def set_exchange_rates(rates: Sequence[ExchangeRate], actor: object) -> None:
    """A rate replaces that pair's rate of the same day, whichever way round either was entered.

    Money is converted on reading, so nothing is repriced.
    """
    lock("exchange rates")  # So that updates commit in the order of their timestamps, which caches rely on.
    latest = {(rate.pair, rate.day): rate for rate in rates}
    of_these_days = ExchangeRate.objects.filter(day__in={rate.day for rate in rates})
    stored = set(of_these_days.values_list("base", "quote", "day", "rate"))
    if all((rate.base, rate.quote, rate.day, rate.rate) in stored for rate in latest.values()):
        return
    for (base, quote), of_pair in grouped_by(lambda rate: (rate.base, rate.quote), latest.values()).items():
        ExchangeRate.objects.filter(base=quote, quote=base, day__in=[rate.day for rate in of_pair]).delete()
    for rate in rates:
        rate.actor = str(actor)
    ExchangeRate.objects.bulk_create(
        latest.values(),
        update_conflicts=True,
        unique_fields=["base", "quote", "day"],
        update_fields=["rate", "actor", "updated_at"],
    )
    subject = rates[0] if len(rates) == 1 else f"{len(latest):,} exchange rates"
    AuditEntry.record(actor, "exchange_rate.set", subject, rates=[str(rate) for rate in latest.values()])


@transaction.atomic
def remove_exchange_rate(rate: ExchangeRate, actor: object) -> None:
    AuditEntry.record(actor, "exchange_rate.removed", rate)
    rate.delete()
