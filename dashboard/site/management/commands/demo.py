from collections.abc import Callable
from typing import Any

from dashboard.site.accounts.links import demo_link
from dashboard.site.management.commands import serve


class Command(serve.Command):
    help = "Serve an example company, kept apart from real data."

    def prepare(self) -> None:
        from dashboard.site.demo.run import populate

        populate()

    def processes(self, *args: Any) -> dict[str, Callable]:
        from dashboard.site.demo.run import trickle

        return {**super().processes(*args), "trickle": trickle}

    def greeting(self) -> str:
        return f"The demo is running. Ctrl-C stops it. This link signs you in:\n\n  {demo_link()}\n"
