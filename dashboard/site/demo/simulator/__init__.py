"""Seeded LLM traffic against a model of a provider's cache, for the demo, the tests and the benchmarks."""

from dashboard.site.demo.simulator.endpoints import BEDROCK, CLAUDE, DEEPSEEK, GEMINI, GPT, GPT_WITH_WRITES, Endpoint
from dashboard.site.demo.simulator.run import Call, simulate
from dashboard.site.demo.simulator.workload import Segment, Workload

__all__ = [
    "BEDROCK",
    "CLAUDE",
    "DEEPSEEK",
    "GEMINI",
    "GPT",
    "GPT_WITH_WRITES",
    "Call",
    "Endpoint",
    "Segment",
    "Workload",
    "simulate",
]
