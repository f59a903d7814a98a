from django.urls import path

from dashboard.pages.usage import empty, explore, labels, overview, request_detail, request_export, requests

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("explore/", explore.explore, name="explore"),
    path("explore/export.csv", explore.export, name="explore-csv"),
    path("requests/", requests.request_list, name="requests"),
    path("requests/export.csv", request_export.export, name="requests-csv"),
    path("requests/<str:position>/", request_detail.request_detail, name="request"),
    path("label-values/", labels.label_values, name="label-values"),
    path("usage-arrived/", empty.usage_arrived, name="usage-arrived"),
]
