from django.urls import URLPattern, URLResolver, include, path

from dashboard.pages import api_docs
from dashboard.pages.search import search
from dashboard.pages.sources import urls as sources
from dashboard.runtime.monitoring import views as monitoring

handler400 = "dashboard.pages.errors.bad_request"
handler404 = "dashboard.pages.errors.not_found"
handler500 = "dashboard.pages.errors.server_error"

api: list[URLPattern | URLResolver] = [
    path("schema", api_docs.SchemaView.as_view(), name="schema"),
    path("", include("ingest.usage.urls")),
    path("", include(sources.api_urlpatterns)),
    path("", include("ingest.prices.urls")),
    path("", include("ingest.teams.urls")),
    path("", include("ingest.releases.urls")),
    path("", include("ingest.billing.urls")),
    path("", include("dashboard.reports.urls")),
    path("", include("dashboard.customers.urls")),
    path("", include("dashboard.reconciliation.urls")),
    path("", include("dashboard.diagnosis.urls")),
    path("", include("dashboard.fixes.urls")),
    path("", include("dashboard.alerts.urls")),
    path("", include("dashboard.finance.urls")),
    path("", include("dashboard.budgets.urls")),
    path("", include("dashboard.corrections.urls")),
]

urlpatterns = [
    path("api/v1/", include((api, "api"))),
    path("", include("ingest.sources.urls")),
    path("api/docs/", api_docs.docs, name="api-docs"),
    path("search/", search, name="search"),
    path("metrics", monitoring.PrometheusView.as_view(), name="prometheus"),
    path("healthz", monitoring.ready, name="ready"),
    path("livez", monitoring.alive, name="alive"),
    path("", include("dashboard.accounts.urls")),
    path("", include("dashboard.pages.administration.urls")),
    path("", include("dashboard.pages.usage.urls")),
    path("", include("dashboard.pages.saved_views.urls")),
    path("", include("dashboard.pages.customers.urls")),
    path("", include("dashboard.pages.prompts.urls")),
    path("", include("dashboard.pages.alerts.urls")),
    path("", include("dashboard.pages.diagnosis.urls")),
    path("", include("dashboard.pages.finance.urls")),
    path("", include("dashboard.pages.budgets.urls")),
    path("", include("dashboard.pages.prices.urls")),
    path("", include("dashboard.pages.sources.urls")),
    path("", include("dashboard.pages.corrections.urls")),
    path("", include("dashboard.pages.bills.urls")),
]
