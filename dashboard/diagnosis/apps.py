from django.apps import AppConfig


class DiagnosisConfig(AppConfig):
    name = "dashboard.diagnosis"

    def ready(self) -> None:
        from dashboard.diagnosis.slices import note_changes
        from ingest.rollups.signals import rollups_changed

        rollups_changed.connect(note_changes)
