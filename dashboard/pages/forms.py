from django import forms
from django.forms.renderers import TemplatesSetting

from ingest import limits


class FormRenderer(TemplatesSetting):
    field_template_name = "components/field.html"


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=limits.REASON_LENGTH, help_text="Kept with your name for the auditor.")
