from django.urls import path

from dashboard.pages.alerts import alerts, destinations, releases, rules

urlpatterns = [
    path("releases/", releases.release_list, name="releases"),
    path("releases/new/", releases.register_release, name="register-release"),
    path("releases/<int:pk>/", releases.release_detail, name="release"),
    path("releases/<int:pk>/card/", releases.release_card, name="release-card"),
    path("releases/<int:pk>/revoke/", releases.revoke_release, name="revoke-release"),
    path("releases/<int:pk>/reinstate/", releases.reinstate_release, name="reinstate-release"),
    path("alerts/", alerts.alert_list, name="alerts"),
    path("alerts/<int:pk>/", alerts.alert_detail, name="alert"),
    path("alerts/<int:pk>/acknowledge/", alerts.acknowledge_alert, name="acknowledge-alert"),
    path("alerts/<int:pk>/resolve/", alerts.resolve_alert, name="resolve-alert"),
    path("alerts/<int:pk>/silence/", alerts.silence_alert, name="silence-alert"),
    path("alerts/rules/", rules.rule_list, name="alert-rules"),
    path("alerts/rules/<slug:kind>/", rules.edit_rule, name="alert-rule"),
    path("alerts/destinations/", destinations.destination_list, name="destinations"),
    path("alerts/destinations/new/", destinations.edit_destination, name="add-destination"),
    path("alerts/destinations/<int:pk>/", destinations.edit_destination, name="edit-destination"),
    path("alerts/destinations/<int:pk>/test/", destinations.try_destination, name="test-destination"),
    path("alerts/destinations/<int:pk>/remove/", destinations.remove_destination, name="remove-destination"),
]
