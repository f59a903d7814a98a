from django.dispatch import Signal

# Sent with `terms` that are being added or withdrawn. Each receiver returns a list of warnings for the user.
warnings_wanted = Signal()
