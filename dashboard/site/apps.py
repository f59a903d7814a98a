from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "dashboard.site"

    def ready(self) -> None:
        from dashboard.site import celery  # noqa: F401 - shared tasks bind to this app.
