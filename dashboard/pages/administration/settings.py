from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.pages.menu import PAGES, SETTINGS
from dashboard.pages.navigation import Navigation


def settings_index(request: HttpRequest) -> HttpResponse:
    navigation = Navigation(request)
    unused = [page for page in navigation.allowed(PAGES.values()) if navigation.is_unused(page)]
    groups = {
        entry.label: [page for page in navigation.allowed(entry.pages) if page not in unused] for entry in SETTINGS
    }
    return render(request, "administration/settings.html", {"groups": groups | {"Not in use yet": unused}})
