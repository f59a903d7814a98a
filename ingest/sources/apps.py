from django.apps import AppConfig


class SourcesConfig(AppConfig):
    name = "ingest.sources"

    def ready(self) -> None:
        from ingest.corrections.orders import undoing_deletion
        from ingest.sources.files.versions.returning import refuse_two_versions

        undoing_deletion.connect(refuse_two_versions)
