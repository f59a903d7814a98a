from django.urls import path

from dashboard.pages.prompts import profile, ranking

urlpatterns = [
    path("prompts/", ranking.prompt_list, name="prompts"),
    # A name may be empty or "..", which no path can hold. It is given as the filter `prompt`.
    path("prompts/profile/", profile.prompt_page, name="prompt"),
]
