from django.urls import path

from dashboard.pages.sources import api, set_up, views

api_urlpatterns = [
    path("imports", api.ImportsView.as_view(), name="imports"),
    path("imports/<int:pk>", api.ImportView.as_view(), name="import"),
]

urlpatterns = [
    path("sources/", views.apps, name="sources"),
    path("sources/set-up/", set_up.set_up, name="source-set-up"),
    path("sources/import/", views.upload, name="usage-upload"),
    path("sources/import/<int:pk>/undo/", views.undo_import, name="undo-import"),
    path("sources/keys/", views.key_list, name="keys"),
    path("sources/keys/<int:key_id>/arrivals/", set_up.arrivals, name="key-arrivals"),
    path("sources/keys/<int:key_id>/rotate/", views.rotate_key, name="rotate-key"),
    path("sources/keys/<int:key_id>/revoke/", views.revoke_key, name="revoke-key"),
]
