"""The change to a request that carries out a fix, in its provider's terms."""

import json
from typing import NamedTuple

from dashboard.diagnosis.findings.fixes import Fix
from dashboard.diagnosis.findings.scenario_costs import OFF
from ingest.formats.cache_rules import cache_rules


class Instruction(NamedTuple):
    text: str
    code: str = ""


def instruction_for(fix: Fix) -> Instruction:
    provider, model = fix.target.provider, fix.target.model.lower()
    if fix.kind == "stable_prefix":
        return Instruction(
            "Send the tools and the system text byte for byte the same, in the same order. Put whatever varies, such "
            "as the time, an id or a user’s name, in the last user message, after any cache breakpoint."
        )
    if fix.kind == "warm_up":
        return Instruction(
            "Send one request with the same prefix, and wait until its answer begins before you send the rest. "
            "Each model, region and account has its own cache, so warm each."
        )
    if fix.kind == "padded":
        return Instruction(
            "Add text that never changes, such as examples or reference material, to the system prompt until the "
            f"tools and system text come to {cache_rules(provider, model).minimum:,} tokens."
        )
    if provider == "bedrock" and "gpt-" not in model:
        return _cache_point(fix.scenario, is_claude="claude" in model)
    if "claude" in model:
        return _cache_control(fix.scenario)
    if "gpt-" in model:
        return _cache_options(fix.scenario, was_off=fix.kind == "turn_on")
    wanted = "turn caching off" if fix.scenario == OFF else f"ask for the {fix.scenario} cache lifetime"
    return Instruction(f"See the documentation of {provider} for how to {wanted} with {fix.target.model}.")


def _cache_control(ttl: str) -> Instruction:
    if ttl == OFF:
        return Instruction("Remove every cache_control from the request.")
    text = "Put this on the last block that never changes, usually the end of the system prompt"
    field = _field("cache_control", {"type": "ephemeral", "ttl": ttl})
    return Instruction(f"{text}, and in place of any other cache_control.", field)


def _cache_point(ttl: str, is_claude: bool) -> Instruction:
    if ttl == OFF:
        return Instruction("Remove every cachePoint and cache_control from the request.")
    text = "With Converse, add this block after the last one that never changes, and in place of any other cachePoint."
    if not is_claude:  # Nova has one lifetime.
        return Instruction(text, json.dumps({"cachePoint": {"type": "default"}}))
    block = json.dumps({"cachePoint": {"type": "default", "ttl": ttl}})
    return Instruction(f"{text} With InvokeModel, set the ttl of each cache_control to {ttl}.", block)


def _cache_options(ttl: str, was_off: bool) -> Instruction:
    if ttl == OFF:
        text = "Add this to the request, and remove every prompt_cache_breakpoint."
        return Instruction(text, _field("prompt_cache_options", {"mode": "explicit"}))
    text = "Set this in the request." + " Only the Responses API takes this lifetime." * (ttl == "12h")
    return Instruction(
        text, _field("prompt_cache_options", {"mode": "implicit", "ttl": ttl} if was_off else {"ttl": ttl})
    )


def _field(name: str, value: dict[str, str]) -> str:
    return f'"{name}": {json.dumps(value)}'
