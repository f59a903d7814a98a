from django.apps import AppConfig
from django.urls import register_converter


class FinanceConfig(AppConfig):
    name = "dashboard.finance"

    def ready(self) -> None:
        # Importing connects their receivers.
        from dashboard.finance import drafts, lateness, months, retention  # noqa: F401

        register_converter(months.MonthConverter, "month")
