from django.urls import path

from dashboard.diagnosis.views import MissesView, TtlReplayView

urlpatterns = [
    path("misses", MissesView.as_view(), name="misses"),
    path("ttl-replay", TtlReplayView.as_view(), name="ttl-replay"),
]
