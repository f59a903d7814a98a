from django.urls import path

from ingest.usage.views import EventsView

urlpatterns = [path("events", EventsView.as_view(), name="events")]
