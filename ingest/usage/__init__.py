"""The event, API keys, intake and storage."""
