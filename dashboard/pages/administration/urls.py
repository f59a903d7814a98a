from django.urls import path

from dashboard.pages.administration import groups, teams, users
from dashboard.pages.administration.audit_log import audit_log
from dashboard.pages.administration.settings import settings_index

urlpatterns = [
    path("settings/", settings_index, name="settings"),
    path("audit-log/", audit_log, name="audit-log"),
    path("users/", users.users, name="users"),
    path("users/<int:pk>/role", users.change_access, name="user-role"),
    path("users/<int:pk>/link", users.new_password_link, name="user-link"),
    path("users/teams/", teams.team_list, name="teams"),
    path("users/teams/new/", teams.edit_team, name="add-team"),
    path("users/teams/<int:pk>/", teams.edit_team, name="edit-team"),
    path("users/teams/<int:pk>/remove/", teams.remove_team, name="remove-team"),
    path("users/groups/", groups.group_list, name="groups"),
    path("users/groups/<int:pk>/remove/", groups.remove_group, name="remove-group"),
]
