from collections.abc import Callable
from typing import IO, Any

from django import forms

from ingest.tables import TableError


class TableForm(forms.Form):
    """A file that is valid if `read` can read it. What was read becomes the cleaned value."""

    file = forms.FileField(help_text="CSV or XLSX, as your spreadsheet saves it.")

    def __init__(self, read: Callable[[IO[bytes]], list[Any]], *args: Any) -> None:
        super().__init__(*args)
        self.read = read

    def clean_file(self) -> list[Any]:
        try:
            return self.read(self.cleaned_data["file"])
        except TableError as error:
            raise forms.ValidationError(f"{error} Nothing was imported.") from None
