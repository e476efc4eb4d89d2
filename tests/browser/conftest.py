import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import unavailable

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
NAMES = ("chromium", "chromium-browser", "google-chrome")
TIMEOUT_MS = 90_000
expect.set_options(timeout=TIMEOUT_MS)


def chromium():
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)


@pytest.fixture(scope="session")
def browser():
    if chromium() is None:
        unavailable("needs Chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page. Any script error, or request to another host, fails the test."""
    contexts, faults = [], []

    def open_page(url, ready=".lens-plot svg", **options):
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1440, "height": 1000}} | options)
        )
        page = contexts[-1].new_page()
        page.requests = []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: page.requests.append(request.url))
        page.on(
            "request", lambda r: r.url.startswith((url, "data:", "blob:")) or faults.append(r.url)
        )
        page.goto(url)
        page.wait_for_selector(ready, timeout=TIMEOUT_MS)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
