from django.apps import AppConfig


class DiagnosisConfig(AppConfig):
    name = "dashboard.diagnosis"

    def ready(self) -> None:
        from dashboard.diagnosis.erasure import forget_tenant
        from dashboard.diagnosis.slices import note_changes
        from ingest.rollups.signals import rollups_changed
        from ingest.usage.erasure import erasing_tenant

        rollups_changed.connect(note_changes)
        erasing_tenant.connect(forget_tenant)
