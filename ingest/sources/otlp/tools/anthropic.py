"""The spans of Anthropic's SDK, and those that the Claude API exports from its own side.

A request has a span from each, with the same response id. Under the API's span, each step repeats its part of the sum,
and each web search has a span without counts.
"""

import re
from collections.abc import Sequence

from ingest.formats.withheld import TOOL_FEES
from ingest.prices.names import unversioned
from ingest.sources.otlp.call import Call
from ingest.sources.otlp.wire import Span

COMPACTION_INPUT, COMPACTION_OUTPUT = (f"anthropic.usage.compaction.{side}_tokens" for side in ("input", "output"))
STOP_REASON, REFUSAL_CATEGORY = "anthropic.message.stop_reason", "anthropic.message.stop_details.category"
COMPACTION, MODEL_REQUEST = "anthropic.compaction", "anthropic.model_request"
WEB_SEARCH = "anthropic.tool_use web_search"
ANSWER, IS_CUT, IS_STREAMING = "gen_ai.output.messages", "anthropic.content.truncated", "gen_ai.is_streaming"
# Only the tools that Anthropic runs itself have such ids. The answer may be cut short, so it is not parsed as JSON.
PAID_TOOL_IN_ANSWER = re.compile(r'"id": ?"srvtoolu_\w+", ?"name": ?"(web_search|advisor)"')
SDK, OPENLLMETRY = "com.anthropic.sdk", "opentelemetry.instrumentation.anthropic"

LIBRARIES = (SDK, "com.anthropic.claude-platform", OPENLLMETRY)
ATTRIBUTES = frozenset(
    {COMPACTION_INPUT, COMPACTION_OUTPUT, STOP_REASON, REFUSAL_CATEGORY, ANSWER, IS_CUT, IS_STREAMING}
)


def adapt(call: Call) -> None:
    attributes = call.span.attributes
    if call.facts.get("app") == "claude-platform":
        del call.facts["app"]  # The API's name for itself, whichever app called it.
    if attributes.get(STOP_REASON) == "refusal":
        call.response = {"stop_reason": "refusal", "stop_details": {"category": attributes.get(REFUSAL_CATEGORY)}}
    if call.span.name == "anthropic.session.outcome_evaluation":
        call.facts["kind"] = "outcome_evaluation"  # Billed, and repeated by no other span.
    # Compaction is billed beside the other counts. Its input is one sum of uncached, read and written tokens.
    compacted = call.leftovers.pop(COMPACTION_INPUT, 0)
    call.add("input", compacted)
    call.add("output", call.leftovers.pop(COMPACTION_OUTPUT, 0))
    call.is_incomplete |= bool(compacted)
    # OpenLLMetry adds the output count at the start of a stream to the final one, which already includes it.
    call.is_incomplete |= call.span.library == OPENLLMETRY and bool(attributes.get(IS_STREAMING))
    if call.span.library.startswith(SDK):
        # After a fallback, the SDK's counts add up the attempts of several models.
        models = (attributes.get(f"gen_ai.{side}.model") for side in ("request", "response"))
        call.is_incomplete |= len({unversioned(model) for model in models if isinstance(model, str)}) > 1
        call.shows |= TOOL_FEES if attributes.get(ANSWER) and not attributes.get(IS_CUT) else 0
    if call.counts and "web_searches" not in call.counts:
        _estimate_searches(call)


def _estimate_searches(call: Call) -> None:
    """The answer shows the searches that were tried, and those that failed are free. Only server tools pause a turn."""
    tools = PAID_TOOL_IN_ANSWER.findall(str(call.span.attributes.get(ANSWER)))
    call.add("web_searches", tools.count("web_search"))
    call.ran_paid_tool |= bool(tools) or call.span.attributes.get(STOP_REASON) == "pause_turn"


def is_step(span: Span) -> bool:
    """In a Managed Agents session, no span adds up the model requests, so each is a call of its own."""
    return span.name in (COMPACTION, MODEL_REQUEST) and not span.attributes.get("anthropic.session.id")


def is_search(span: Span) -> bool:
    return span.name == WEB_SEARCH


def is_billed_search(span: Span) -> bool:
    return is_search(span) and not span.failed


def add_steps(request: Call, steps: Sequence[Call]) -> None:
    """Take from the steps and searches that arrived with a request what its own span does not say."""
    request.shows |= TOOL_FEES
    if any(is_search(step.span) for step in steps):
        request.counts["web_searches"] = sum(is_billed_search(step.span) for step in steps)
        request.ran_paid_tool = False
    compactions = [step for step in steps if step.span.name == COMPACTION]
    if compactions and _sum(compactions, "input") == request.span.attributes.get(COMPACTION_INPUT):
        for count in ("read", "write", "write_5m", "write_1h"):
            request.add(count, _sum(compactions, count))
        request.is_incomplete = False
    for count in ("input", "output"):
        if (surplus := _sum(steps, count) - request.counts.get(count, 0)) > 0:
            request.leftovers[f"{MODEL_REQUEST} {count} beyond the request"] = surplus
    for step in steps:
        request.leftovers |= step.leftovers


def _sum(steps: Sequence[Call], count: str) -> int:
    return sum(step.counts.get(count, 0) for step in steps)
