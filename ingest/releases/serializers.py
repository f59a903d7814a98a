from typing import Any

from rest_framework import serializers

from ingest import limits
from ingest.releases.models import RELEASE_TIME, Release


class ReleaseSerializer(serializers.ModelSerializer):
    registered = serializers.BooleanField(read_only=True, help_text="False if the version was only seen in traffic.")

    class Meta:
        model = Release
        fields = [
            "prompt",
            "version",
            "released_at",
            "fingerprint",
            "reason",
            "approver",
            "url",
            "registered",
            "inferred",
            "revoked_at",
            "revoked_because",
        ]
        extra_kwargs = {
            "released_at": {
                "required": False,
                "allow_null": True,
                "help_text": "Default: its first request, or now if it has had none.",
                "validators": RELEASE_TIME,
            },
            **{name: {"allow_null": True} for name in ("fingerprint", "reason", "approver", "url")},
        }
        validators: list[object] = []  # Registering a version again is allowed.


_RELEASE = ReleaseSerializer()  # Building its fields takes much longer than using them.


def as_seen_by(app: str | None, release: Release) -> dict[str, Any]:
    return {**_RELEASE.to_representation(release), "fingerprint": release.fingerprint_for(app)}


class RevocationSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=limits.REASON_LENGTH, allow_blank=True, default="")
