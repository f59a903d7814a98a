from django.urls import path

from ingest.releases import views

urlpatterns = [
    path("releases", views.ReleasesView.as_view(), name="releases"),
    path("releases/<path:prompt>/<str:version>/revoke", views.RevocationView.as_view(), name="revoke-release"),
]
