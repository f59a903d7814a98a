"""The recipes of the Set-up page. They are read from the manual, so that the two cannot differ."""

import re
from dataclasses import dataclass
from functools import cache

from django.conf import settings
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

MANUAL = settings.ASSETS_DIR / "docs" / "recipes.md"
# What the manual has in place of the reader's own server and key.
EXAMPLE_URL, EXAMPLE_KEY = "http://127.0.0.1:8000", "YOUR_KEY"

SECTION = re.compile(r"^### ([^\n]+)\n(.*?)^```(\w+)\n(.*?)\n```$(.*?)(?=^### |\Z)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Recipe:
    name: str
    introduction: SafeString
    language: str
    code: str
    notes: SafeString
    hour_write: str  # In the words of the manual's table, as is the tier.
    tier: str

    def code_for(self, url: str, key: str) -> str:
        return self.code.replace(EXAMPLE_URL, url).replace(EXAMPLE_KEY, key)


@cache
def recipes() -> dict[str, Recipe]:
    text = MANUAL.read_text(encoding="utf-8")
    rows = (line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| "))
    outcomes = {name: (hour_write, tier) for name, _, hour_write, tier in rows}
    return {
        name: Recipe(name, _html(introduction), language, code, _html(notes), *outcomes[name])
        for name, introduction, language, code, notes in SECTION.findall(text)
    }


def _html(markdown: str) -> SafeString:
    return mark_safe(MarkdownIt().renderInline(markdown.strip()))
