"""The registry of prompt versions."""
