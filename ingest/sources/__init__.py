"""Usage from where it already is: OpenTelemetry, LiteLLM, log files and coding agents."""
