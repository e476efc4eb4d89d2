import os
import shutil

import pytest
from marionette_driver.marionette import Marionette
from playwright.sync_api import expect, sync_playwright

from tests.conftest import unavailable
from tests.servers import app, free_port

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
NAMES = ("chromium", "chromium-browser", "google-chrome")
TIMEOUT_MS = int(os.environ.get("BROWSER_TIMEOUT_MS", 90_000))
expect.set_options(timeout=TIMEOUT_MS)


def chromium():
    """Return Chromium's path, or None if there is none."""
    if path := os.environ.get("CHROMIUM"):
        return path
    for name in NAMES:
        if path := shutil.which(name):
            return path
    return None


@pytest.fixture(scope="session")
def browser():
    if chromium() is None:
        unavailable("needs Chromium on PATH, or its path in CHROMIUM")
    # The headless shell builds no window around a page, and so opens one in half the time.
    path = os.environ.get("CHROMIUM") or shutil.which("chromium-headless-shell") or chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """An app with no model and no network. A module that needs another app has its own `url`."""
    folder = tmp_path_factory.mktemp("app")
    with app(folder, HF_HUB_CACHE=str(folder / "empty"), HF_HUB_OFFLINE="1") as process:
        yield process.url


@pytest.fixture
def firefox(tmp_path):
    """An ordinary Firefox, through Mozilla's own driver. Playwright needs a build of its own."""
    if (path := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        unavailable("needs Firefox on PATH")
    driver = Marionette(bin=path, headless=True, port=free_port(), gecko_log=str(tmp_path / "log"))
    driver.start_session()
    driver.set_window_rect(width=1366, height=850)
    yield driver
    driver.cleanup()


@pytest.fixture
def visit(browser):
    """Opens a page. Any script error, or request to another host, fails the test."""
    contexts = []
    faults = []

    def open_page(url, ready=".lens-lattice rect", **options):
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1366, "height": 768}} | options)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.requests = []
        origin = url.partition("#")[0]

        def note_request(request):
            page.requests.append(request.url)
            if not request.url.startswith((origin, "data:", "blob:")):
                faults.append(request.url)

        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", note_request)
        page.goto(url)
        page.wait_for_selector(ready, timeout=TIMEOUT_MS)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
