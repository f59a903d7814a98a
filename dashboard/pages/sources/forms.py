from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from ingest import limits
from ingest.sources.forms import OptionsForm
from ingest.usage.models import ApiKey, Scope


class KeyForm(forms.ModelForm):
    scope = forms.ChoiceField(
        choices=[(scope.value, scope.value) for scope in Scope],
        help_text="Ingest sends usage and releases; read gets figures; admin does everything.",
    )

    class Meta:
        model = ApiKey
        fields = ["name", "scope", "app", "tenant_group"]

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        if given.get("scope") != Scope.INGEST and (given.get("app") or given.get("tenant_group")):
            self.add_error("scope", "Only an ingest key can be bound. Other keys read every app's figures.")


class SeveralFilesInput(forms.FileInput):
    allow_multiple_selected = True


class SeveralFilesField(forms.FileField):
    widget = SeveralFilesInput

    def clean(self, data: Any, initial: Any = None) -> list[UploadedFile]:
        files = [super(SeveralFilesField, self).clean(file, initial) for file in data or [None]]
        if sum(file.size for file in files) > limits.USAGE_UPLOAD_BYTES:
            limit = limits.USAGE_UPLOAD_BYTES // limits.MIB
            raise forms.ValidationError(f"The files are over {limit} MiB together. Use `cacheledger import` for those.")
        return files


class UploadForm(OptionsForm):
    uploads = SeveralFilesField(
        label="Files",
        help_text=f"JSON, CSV or XLSX; plain, gzip or ZIP; up to {limits.USAGE_UPLOAD_BYTES // limits.MIB} MiB.",
    )
