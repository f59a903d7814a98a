"""Settings from the environment, and the package's logger."""

import logging
import os

log = logging.getLogger("cacheledger_client")


def setting(name: str) -> str:
    # Secrets mounted from files often end in a line break.
    return os.environ.get(f"CACHELEDGER_{name}", "").strip()


def fingerprint_key(api_key: str = "") -> str:
    """The secret behind fingerprints. All the keys of one server end in the same one, after a dot."""
    return setting("FINGERPRINT_KEY") or (api_key or setting("API_KEY")).rpartition(".")[2]
