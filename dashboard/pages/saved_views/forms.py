from typing import cast

from django import forms
from django.http import QueryDict

from dashboard.accounts.models import User
from dashboard.pages.saved_views.addresses import Address
from dashboard.reports.models import SavedView
from ingest.teams.models import Team


class SavedViewForm(forms.ModelForm):
    class Meta:
        model = SavedView
        fields = ["name", "team", "address"]
        labels = {"team": "Share with"}
        widgets = {"address": forms.HiddenInput}

    def __init__(self, user: User, data: QueryDict | None, address: str) -> None:
        super().__init__(data, instance=SavedView(saved_by=user, address=address))
        team = cast(forms.ModelChoiceField, self.fields["team"])
        team.empty_label = None if user.is_limited else "The whole company"
        if user.is_limited:
            team.queryset, team.required = Team.objects.filter(pk__in=user.team_ids), True

    def clean_address(self) -> str:
        address = Address.of(self.cleaned_data["address"]).checked()
        return self.fields["address"].clean(address)  # Escaping may have made it too long.
