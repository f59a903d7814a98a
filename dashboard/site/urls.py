from django.urls import include, path

api = [
    path("", include("ingest.usage.urls")),
    path("", include("ingest.prices.urls")),
    path("", include("ingest.releases.urls")),
    path("", include("ingest.billing.urls")),
    path("", include("dashboard.reports.urls")),
    path("", include("dashboard.diagnosis.urls")),
    path("", include("dashboard.alerts.urls")),
    path("", include("dashboard.finance.urls")),
]

urlpatterns = [
    path("api/v1/", include((api, "api"))),
    path("", include("dashboard.pages.usage.urls")),
    path("", include("dashboard.pages.alerts.urls")),
    path("", include("dashboard.pages.diagnosis.urls")),
    path("", include("dashboard.pages.finance.urls")),
    path("", include("dashboard.pages.prices.urls")),
    path("", include("dashboard.pages.sources.urls")),
]
