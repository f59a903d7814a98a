from django.contrib.auth.models import AbstractUser
from django.db import models

from dashboard.site.access import Role


class User(AbstractUser):
    role = models.TextField(choices=Role.choices, blank=True, help_text="Without a role, a user can open nothing.")
