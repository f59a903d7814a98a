"""Sorts spans into calls, spans that repeat the counts of calls, and spans whose counts cannot be stored."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ingest.sources.otlp import tools
from ingest.sources.otlp.call import Call, call_in
from ingest.sources.otlp.conventions import INFERENCE_KINDS, WRAPPER_KINDS
from ingest.sources.otlp.events import app_of
from ingest.sources.otlp.tools import anthropic, vercel
from ingest.sources.otlp.wire import Span
from ingest.usage.problems import Fault

SpanId = tuple[str, str]

MOST_LAYERS = 8  # Of spans around one call. A framework, an instrumentation, the SDK and the API make four.
UNKNOWN_KIND = "The span or log record has token counts, but its operation is not chat, completion or embeddings"
LONE_SEARCH = "The span of a tool that the provider ran came without that of its request, so its fee is not counted"
SAME_FAILURE_NS = 10**9  # An error passes through all the layers around a call within this time.


@dataclass
class Batch:
    calls: list[Call] = field(default_factory=list)
    repeats: list[Call] = field(default_factory=list)  # Their counts should be those of calls in the same trace.
    rejected: list[Fault] = field(default_factory=list)


def sort_spans(spans: Iterable[Span]) -> Batch:
    batch = Batch()
    calls: dict[SpanId, Call] = {}
    steps: dict[SpanId, list[Call]] = defaultdict(list)
    others: dict[SpanId, Call] = {}
    searches: list[tuple[Call, SpanId]] = []  # Each run of a paid tool, and its request.
    for position, span in enumerate(spans):
        tools.adapt(call := call_in(span))
        kind = str(call.facts.get("kind", "")).rpartition(".")[2].lower()
        if anthropic.is_step(span):
            steps[span.trace_id, span.parent_id].append(call)
            batch.repeats.append(call)
        elif anthropic.is_search(span):
            steps[span.trace_id, span.parent_id].append(call)
            if anthropic.is_billed_search(span):
                searches.append((call, (span.trace_id, span.parent_id)))
        elif vercel.is_providers_tool(span):
            searches.append((call, (span.trace_id, span.parent_id)))
        elif _is_call(call, kind):
            if call.unreadable:
                batch.rejected.append(Fault(app_of(call), "usage", f"{call.unreadable} is not a whole number"))
            else:
                calls[span.trace_id, span.span_id or f"#{position}"] = call
        else:
            others[span.trace_id, span.span_id] = call
            if not _has_counts(call):
                continue
            if span.trace_id and (kind in WRAPPER_KINDS or (span.span_id and not kind)):
                batch.repeats.append(call)
            else:
                batch.rejected.append(Fault(app_of(call), "operation", UNKNOWN_KIND))

    for parent in steps.keys() & calls.keys():
        anthropic.add_steps(calls[parent], steps[parent])
    for made in {made for _, made in searches} & calls.keys() - steps.keys():
        vercel.note_providers_tool(calls[made])
    batch.rejected += (Fault(app_of(call), "web_search", LONE_SEARCH) for call, made in searches if made not in calls)
    batch.calls = _without_repeated_failures(_without_outer_spans(calls))
    if any("prompt" in other.facts for other in others.values()):
        _name_prompts(batch.calls, others | calls)
    return batch


def _is_call(call: Call, kind: str) -> bool:
    if not kind:
        return "model" in call.facts and bool(call.counts or call.unreadable)
    # A span is a call even if it has no usage. A log record without any may only be about a call.
    has_usage = call.counts or call.leftovers or call.unreadable
    is_whole_call = call.span.span_id or call.span.end_ns or has_usage or "error" in call.facts
    return kind in INFERENCE_KINDS and bool(is_whole_call)


def _has_counts(call: Call) -> bool:
    if any(call.counts.values()) or call.facts.get("aggregated_input"):
        return True
    return any(call.leftovers.values()) and ("model" in call.facts or "model" in call.span.attributes)


def _without_outer_spans(calls: dict[SpanId, Call]) -> list[Call]:
    """A framework's span around the SDK's is the same call, seen twice. The inner one takes what the outer adds."""
    outer_ids = _sums_of_calls(calls)
    for span_id, call in calls.items():
        if span_id in outer_ids or not call.span.parent_id:
            continue
        for outer in _ancestors(call, calls):
            if outer.counts.get("input") not in (None, call.counts.get("input")):
                break
            outer_ids.add((outer.span.trace_id, outer.span.span_id))
            _inherit(call, outer)
    return [call for span_id, call in calls.items() if span_id not in outer_ids]


def _sums_of_calls(calls: dict[SpanId, Call]) -> set[SpanId]:
    """The spans that look like one call, but whose input is that of several calls directly below them."""
    inputs: dict[SpanId, list[int]] = defaultdict(list)
    for call in calls.values():
        if call.counts.get("input") and (parent := (call.span.trace_id, call.span.parent_id)) in calls:
            inputs[parent].append(call.counts["input"])
    return {outer for outer, each in inputs.items() if len(each) > 1 and sum(each) == calls[outer].counts.get("input")}


def _without_repeated_failures(calls: list[Call]) -> list[Call]:
    """A failure has no id or counts to be matched by, and two libraries may trace it in different traces.

    It is the same failure if another library's span for the same app and model surrounds it, and ends just after it.
    """
    kept = [call for call in calls if not _is_bare_failure(call)]
    recent: deque[tuple[Call, set[str]]] = deque(maxlen=MOST_LAYERS)  # Each with the libraries that have reported it.
    for call in sorted(filter(_is_bare_failure, calls), key=lambda call: (call.span.end_ns, -call.span.start_ns)):
        for inner, libraries in recent:
            if call.span.library not in libraries and _surrounds(call, inner):
                libraries.add(call.span.library)
                _inherit(inner, call)
                break
        else:
            kept.append(call)
            recent.append((call, {call.span.library}))
    return kept


def _is_bare_failure(call: Call) -> bool:
    return call.span.failed and not (call.counts or call.block or call.leftovers)


def _surrounds(outer: Call, inner: Call) -> bool:
    return (
        all(outer.facts.get(fact) == inner.facts.get(fact) for fact in ("app", "model"))
        and outer.span.start_ns <= inner.span.start_ns
        and outer.span.end_ns - inner.span.end_ns <= SAME_FAILURE_NS
    )


def _name_prompts(calls: list[Call], spans: dict[SpanId, Call]) -> None:
    """Strands and the Vercel AI SDK 7 name the agent only on its own span, above those of its calls."""
    for call in calls:
        if not call.facts.get("prompt"):
            names = (outer.facts.get("prompt") for outer in _ancestors(call, spans))
            call.facts["prompt"] = next(filter(None, names), None)


def _ancestors(call: Call, spans: dict[SpanId, Call]) -> Iterator[Call]:
    """From the parent upwards, for as long as each is among these spans."""
    span = call.span
    for _ in range(MOST_LAYERS):
        outer = spans.get((span.trace_id, span.parent_id)) if span.parent_id else None
        if outer is None or outer is call:
            return
        yield outer
        span = outer.span


def _inherit(inner: Call, outer: Call) -> None:
    inner.shows |= outer.shows
    inner.ran_paid_tool |= outer.ran_paid_tool and "web_searches" not in inner.counts
    inner.facts = outer.facts | inner.facts
    inner.counts = {name: count for name, count in outer.counts.items() if name != "total"} | inner.counts
    inner.own_fields = outer.own_fields | inner.own_fields
    inner.leftovers = outer.leftovers | inner.leftovers
    if not inner.span.content:
        inner.span = inner.span._replace(content=outer.span.content, dropped_attributes=outer.span.dropped_attributes)
    inner.block, inner.response = inner.block or outer.block, inner.response or outer.response
