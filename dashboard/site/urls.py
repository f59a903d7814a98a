from django.urls import URLPattern, URLResolver, include, path

from dashboard.site import openapi
from dashboard.site.audit_log import audit_log
from dashboard.site.monitoring import views as monitoring

handler400 = "dashboard.site.errors.bad_request"
handler404 = "dashboard.site.errors.not_found"
handler500 = "dashboard.site.errors.server_error"

api: list[URLPattern | URLResolver] = [
    path("schema", openapi.SchemaView.as_view(), name="schema"),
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
    path("", include("ingest.sources.urls")),
    path("api/docs/", openapi.docs, name="api-docs"),
    path("audit-log/", audit_log, name="audit-log"),
    path("metrics", monitoring.PrometheusView.as_view(), name="prometheus"),
    path("healthz", monitoring.ready, name="ready"),
    path("livez", monitoring.alive, name="alive"),
    path("", include("dashboard.site.accounts.urls")),
    path("", include("dashboard.pages.usage.urls")),
    path("", include("dashboard.pages.alerts.urls")),
    path("", include("dashboard.pages.diagnosis.urls")),
    path("", include("dashboard.pages.finance.urls")),
    path("", include("dashboard.pages.prices.urls")),
    path("", include("dashboard.pages.sources.urls")),
    path("", include("dashboard.pages.bills.urls")),
]
