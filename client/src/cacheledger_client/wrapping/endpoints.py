"""What a request's address says: whether it is a model call, and to which provider, region and model."""

import re
from functools import lru_cache

MODEL_CALL = re.compile(
    r"(/chat/completions|/responses|/responses/compact|/v1/messages"
    r"|/model/(?P<bedrock>.+)/invoke(-with-response-stream)?"
    r"|/models/(?!count-tokens)(?P<vertex>[^/]+):(rawPredict|streamRawPredict))$"
)
STORED_RESPONSE = re.compile(r"/responses/resp_[^/]+$")

PROVIDER_HOSTS = {
    r"\.azure\.(com|us|cn)$": "azure",
    r"^bedrock-[\w-]+\.(?P<region>[\w-]+)\.": "bedrock",
    r"(^|\.)((?P<region>[\w-]+)-)?aiplatform\.([\w.]+\.)?googleapis\.com$": "vertex",
    r"^generativelanguage\.googleapis\.com$": "google",
    r"\.deepseek\.com$": "deepseek",
    r"\.aliyuncs\.com$": "alibaba",
    r"\.(moonshot\.(ai|cn)|kimi\.(ai|com))$": "moonshot",
    r"\.(bigmodel\.cn|z\.ai)$": "zhipu",
    r"\.x\.ai$": "xai",
    r"\.mistral\.ai$": "mistral",
    r"\.groq\.com$": "groq",
    r"(^|\.)openrouter\.ai$": "openrouter",
    r"^(?P<region>us|eu)\.api\.openai\.com$": "openai",
}


@lru_cache(maxsize=256)
def labels_of_endpoint(host: str, path: str) -> dict[str, str] | None:
    """None unless a POST here calls a model. An unknown host is taken for a gateway to the API's own maker."""
    call = MODEL_CALL.search(path)
    if not call:
        return None
    provider = "anthropic" if path.endswith("/messages") else "openai"
    labels = {"provider": provider}
    for cloud in ("bedrock", "vertex"):
        if call[cloud]:
            labels = {"provider": cloud, "model": call[cloud]}
    for pattern, name in PROVIDER_HOSTS.items():
        if match := re.search(pattern, host):
            return labels | {"provider": name} | {key: value for key, value in match.groupdict().items() if value}
    return labels
