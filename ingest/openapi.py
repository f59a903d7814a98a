"""Lets a view document itself with the msgspec types that it really decodes and returns."""

from typing import Any

import msgspec
from drf_spectacular.extensions import OpenApiAuthenticationExtension

_components: dict[str, Any] = {}


def schema_of(annotation: Any) -> dict[str, Any]:
    (schema,), components = msgspec.json.schema_components([annotation], ref_template="#/components/schemas/{name}")
    _components.update(components)
    return schema


def add_components(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """A post-processing hook for drf-spectacular."""
    schemas = result.setdefault("components", {}).setdefault("schemas", {})
    # Intake names an unknown field under `warnings` and goes on; only its decoder's fast path forbids one.
    schemas |= _components | {"UsageEvent": _components["UsageEvent"] | {"additionalProperties": True}}
    return result


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = "ingest.usage.auth.KeyAuthentication"
    name = "apiKey"
    priority = 1

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
