"""Chromium pages that fail their test on a console error or a request to anywhere else."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Error, sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
MOST_TABS = 150
# Chromium reads only the last such list, so this one repeats Playwright's.
UNWANTED_FEATURES = """
    AimEnabled AvoidCorsURLLoaderRestartOnRedirect AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose
    HttpsFirstBalancedModeAutoEnable HttpsUpgrades LensOverlay MediaRouter NetworkTimeServiceQuerying OptimizationHints
    PaintHolding PreconnectToSearch SuppressFullscreenFromUnfocusedView ThirdPartyStoragePartitioning
"""
ADDRESS_BAR_PAGES = ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup"]  # Each window would load them, unseen.
ARGUMENTS = [
    # No other host can be reached. A Playwright route could see to that too, but it turns the cache off.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    # Drawing without a graphics card is cheaper than emulating one.
    "--disable-gpu",
    "--disable-software-rasterizer",
    f"--disable-features={','.join(UNWANTED_FEATURES.split() + ADDRESS_BAR_PAGES)}",
]


def tab_to(target):
    """Reach an element by keyboard alone. Returns the keyboard, to type or press Enter with."""
    target.page.wait_for_load_state()
    for _ in range(MOST_TABS):
        if target.evaluate("element => element === document.activeElement"):
            return target.page.keyboard
        target.page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}.")


@pytest.fixture(scope="module")
def browser():
    """Per module, because Playwright's event loop would get in the way of tests that run their own."""
    with sync_playwright() as playwright:
        program = next(filter(None, map(shutil.which, NAMES)), None)
        try:
            chromium = playwright.chromium.launch(executable_path=program, args=ARGUMENTS)
        except Error:
            if program:
                raise
            pytest.skip("Browser tests need Chromium on PATH, or `playwright install chromium`.")
        yield chromium
        chromium.close()


@pytest.fixture
def visitor(browser):
    """A page that is not signed in. A test that expects a console error takes it out of `page.problems`."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    page = context.new_page()
    page.problems = problems = []

    def note_if_outside(request):
        if urlsplit(request.url.removeprefix("blob:")).hostname != "127.0.0.1":
            problems.append(f"Outside request: {request.url}")

    context.on("request", note_if_outside)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    yield page
    context.close()
    assert problems == []


@pytest.fixture
def page(live, visitor):
    """Signed in to the live server as an admin: `page.goto(live.url + "/")`."""
    visitor.context.add_cookies([live.session_cookie()])
    return visitor
