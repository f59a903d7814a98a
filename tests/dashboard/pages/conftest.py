import csv
import io
import re
from html import unescape

import pytest
from django.utils.html import strip_tags


class Reader:
    """A signed-in viewer who reads pages as text."""

    def __init__(self, client, ledger):
        self.client, self.ledger = client, ledger

    def get(self, url, status=200):
        self.ledger.roll_up()
        response = self.client.get(url, follow=True)
        assert response.status_code == status
        return response

    def text(self, url, status=200):
        html = re.sub(r"<script.*?</script>", "", self.get(url, status).text)
        return " ".join(unescape(strip_tags(html.replace("<t", " <t"))).split())

    def link(self, url, label):
        """Where the link with this text leads."""
        [target, *_] = re.findall(rf'href="([^"]*)"[^>]*>\s*{re.escape(label)}\s*<', self.get(url).text)
        return url.partition("?")[0] * target.startswith("?") + unescape(target)

    def csv(self, url):
        return list(csv.DictReader(io.StringIO(self.get(url).getvalue().decode())))


@pytest.fixture
def reader(signed_in, ledger):
    return Reader(signed_in("viewer"), ledger)
