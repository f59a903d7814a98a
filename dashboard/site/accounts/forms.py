from django.contrib.auth.forms import UserCreationForm

from dashboard.site.models import User


class FirstAdminForm(UserCreationForm):
    class Meta:
        model = User
        fields = ["username"]
        help_texts = {"username": ""}
