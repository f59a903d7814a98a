from django.apps import AppConfig


class AlertsConfig(AppConfig):
    name = "dashboard.alerts"

    def ready(self) -> None:
        from dashboard.alerts.activity import note_changes
        from ingest.rollups.signals import rollups_changed

        rollups_changed.connect(note_changes)
