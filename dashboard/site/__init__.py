"""Settings, URLs, accounts, the Celery app, the command line and local services."""
