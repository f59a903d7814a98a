"""How long the overview takes to be drawn in Chromium: with an empty browser cache, and after a filter click."""

import shutil
import statistics

from bench import harness  # isort: skip
from django.conf import settings
from playwright.sync_api import sync_playwright

EVENTS = 10_000_000
RUNS = 7
# From the click, or else the start of navigation, to the frame that shows the last chart.
STOPWATCH = """
    addEventListener("click", () => sessionStorage.setItem("clicked", Date.now()), true);
    new MutationObserver(() => {
      if (document.querySelector(".chart:not([data-drawn])")) return;
      const started = sessionStorage.getItem("clicked") ?? performance.timeOrigin;
      requestAnimationFrame(() => (window.drawnAfter = Date.now() - started));
    }).observe(document, { subtree: true, attributeFilter: ["data-drawn"] });
"""


def drawn_after(page):
    milliseconds = page.wait_for_function("() => window.drawnAfter", polling=100).json_value()
    page.evaluate("delete window.drawnAfter")
    return milliseconds


def visit(browser, url, session):
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        context.add_cookies([{"name": settings.SESSION_COOKIE_NAME, "value": session, "url": url}])
        context.add_init_script(STOPWATCH)
        page = context.new_page()
        page.goto(url)
        first = drawn_after(page)
        page.locator(".ranking a").first.click()
        return first, drawn_after(page)


def measure(url, session):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        visits = [visit(browser, url, session) for _ in range(RUNS)]
    for name, times in zip(("empty browser cache", "after a filter click"), zip(*visits, strict=True), strict=True):
        harness.show(f"Overview drawn, {name}", f"median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")


if __name__ == "__main__":
    options = harness.parser(__doc__).parse_args()
    with harness.serving() as server:
        server.load(int(EVENTS * options.scale), options.seed)
        measure(server.url, server.session)
