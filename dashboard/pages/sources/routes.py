"""The answers to "Where is your usage?". Each has its instructions in templates/sources/routes."""

from typing import NamedTuple


class Route(NamedTuple):
    title: str
    summary: str
    needs_key: bool = True
    recipes: tuple[str, ...] = ()  # Their headings in docs/recipes.md.


ROUTES = {
    "provider": Route(
        "At my provider",
        "Paste an admin key for Anthropic, OpenAI or OpenRouter, or connect a cloud. Daily totals, with no code.",
        needs_key=False,
    ),
    "client": Route(
        "In a Python app",
        "Wrap your client in one line. This tells you the most, including why each request missed.",
        recipes=("LangChain", "OpenAI Agents", "Pydantic AI", "google-genai", "boto3", "Self-hosted server"),
    ),
    "opentelemetry": Route(
        "In OpenTelemetry",
        "Point an exporter here. Also for the Vercel AI SDK and Claude Code.",
        recipes=("Vercel AI SDK", "Claude Code"),
    ),
    "litellm": Route("In LiteLLM", "Add a callback to the proxy’s configuration.", recipes=("LiteLLM",)),
    "files": Route("In log files", "Import JSON, CSV, or the logs of Claude Code, Codex or Bedrock.", needs_key=False),
    "http": Route("Somewhere else", "Post JSON from any language, or send a test request with curl."),
}
