from django.urls import path

from ingest.sources.views import LiteLLMView, TracesView

urlpatterns = [
    path("v1/traces", TracesView.as_view(), name="otlp-traces"),
    path("api/v1/litellm", LiteLLMView.as_view(), name="litellm-log"),
]
