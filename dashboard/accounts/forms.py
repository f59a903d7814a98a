from typing import Any

from django import forms
from django.contrib.auth import forms as auth_forms

from dashboard.accounts import throttle
from dashboard.accounts.access import Role
from dashboard.accounts.models import GroupGrant, User
from ingest.teams.forms import TeamLimitForm

PASSWORD_HELP = "At least 10 characters, and not a common password."


class SignInForm(auth_forms.AuthenticationForm):
    error_messages = {**auth_forms.AuthenticationForm.error_messages, "invalid_login": "Wrong username or password."}

    def clean(self) -> dict[str, Any]:
        username = self.cleaned_data.get("username")
        if self.errors or not username or not self.request:
            return self.cleaned_data
        if not throttle.admits(self.request, username):
            minutes = throttle.WINDOW.seconds // 60
            raise forms.ValidationError(f"Too many failed attempts. Try again in {minutes} minutes.", code="throttled")
        cleaned = super().clean()
        throttle.forgive(self.request, username)
        return cleaned


class ShortHelp(forms.BaseForm):
    """One line of help in place of Django's list of password rules."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.help_text = PASSWORD_HELP if name.endswith("password1") else ""


class FirstAdminForm(ShortHelp, auth_forms.UserCreationForm):
    class Meta:
        model = User
        fields = ["username"]
        widgets = {"username": forms.TextInput(attrs={"autocomplete": "username"})}


class ChoosePasswordForm(ShortHelp, auth_forms.SetPasswordForm):
    pass


class ChangePasswordForm(ShortHelp, auth_forms.PasswordChangeForm):
    pass


class AccessForm(TeamLimitForm):
    role = forms.ChoiceField(choices=Role.choices, initial=Role.VIEWER)
    teams_help = (
        "Tick none for the whole company. "
        "Otherwise they see only these teams' usage, releases, alerts and budgets, and no bill or statement."
    )

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("role") == Role.ADMIN and self.cleaned_data.get("teams"):
            self.add_error("teams", "An admin manages the whole installation, and cannot be limited to teams.")


class NewUserForm(AccessForm):
    class Meta:
        model = User
        fields = ["username", "role"]
        help_texts = {"username": ""}
        widgets = {"username": forms.TextInput(attrs={"autocomplete": "off"})}


class UserAccessForm(AccessForm):
    role = forms.ChoiceField(choices=[("", "No access"), *Role.choices], required=False)

    class Meta:
        model = User
        fields = ["role"]


class GroupGrantForm(AccessForm):
    class Meta:
        model = GroupGrant
        fields = ["group", "role"]

    def validate_unique(self) -> None:
        """Naming a listed group changes it."""
