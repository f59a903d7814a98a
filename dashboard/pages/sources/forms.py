import re
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from ingest import limits
from ingest.sources.files.importer import Importer
from ingest.sources.files.summary import Summary
from ingest.sources.forms import OptionsForm
from ingest.usage.models import ApiKey

FLAG = re.compile(r", as in --([a-z-]+) ([\w:-]+)")  # How the readers of files name an option.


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

    def import_files(self, actor: object) -> Summary:
        """Within the request: handing the files to a worker would mean storing the prompts in them."""
        files = self.cleaned_data["uploads"]
        importer = Importer(", ".join(file.name for file in files), self.options, actor)
        for file in files:
            importer.add(file, file.name)
        return importer.finish()


class AppKeyForm(forms.ModelForm):
    class Meta:
        model = ApiKey
        fields = ["name"]
        labels = {"name": "Name of your app"}
        help_texts = {"name": "Such as support-bot. Its requests are listed under this name."}


class UndoForm(forms.Form):
    reason = forms.CharField(max_length=limits.REASON_LENGTH, help_text="For the audit log.")


def in_form_terms(message: str) -> str:
    """With the form's fields in place of the command's flags."""

    def field_for(flag: re.Match[str]) -> str:
        form, name = OptionsForm(), flag[1].replace("-", "_")
        if name not in form.fields:
            return flag[0]
        choice = dict(getattr(form.fields[name], "choices", ())).get(flag[2])
        return f" under {form[name].label}" + (f", with “{choice}”" if choice else f", such as {flag[2]}")

    return FLAG.sub(field_for, message)


def in_api_terms(message: str) -> str:
    return FLAG.sub(lambda flag: f", as in {flag[1].replace('-', '_')}={flag[2]}", message)
