"""A shared app whose sign-in cannot be told, has ended, or is from before a restart."""

import json
import urllib.error

import pytest
from playwright.sync_api import expect
from starlette.requests import Request
from starlette.responses import Response

from tests import servers
from tests.browser.actions import press, run, seen, settings, sign_in, upload
from tests.visitor import Refused, Visitor
from tracing.bundled.gallery import example
from tracing.format.trace import dumps
from tracing.ui.app import build_app
from tracing.ui.site import Site

PASSWORD = "a class's password"
SIGN_IN_FORM = "input[type=password]"


@pytest.fixture
def url(monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    blocks = build_app(Site(password=PASSWORD, view_only=True))
    _, url, _ = blocks.launch(server_port=servers.free_port(), prevent_thread_lock=True, quiet=True)
    yield url.rstrip("/")
    blocks.close(verbose=False)


@pytest.fixture
def renamed_cookie(monkeypatch):
    """Makes Gradio keep its sign-in in cookies of another name, by which it still knows it."""
    set_cookie = Response.set_cookie
    read_cookies = Request.cookies.fget

    def renamed(name):
        return name.replace("access-token", "session")

    class Cookies(dict):
        def get(self, name, default=None):
            return super().get(renamed(name), default)

    def set_renamed(response, key, **cookie):
        set_cookie(response, renamed(key), **cookie)

    monkeypatch.setattr(Response, "set_cookie", set_renamed)
    monkeypatch.setattr(Request, "cookies", property(lambda self: Cookies(read_cookies(self))))


def test_a_sign_in_that_cannot_be_told_gets_no_workspace_and_no_upload(url, renamed_cookie):
    visitor = Visitor.__new__(Visitor)
    with pytest.raises(Refused, match="cannot tell your sign-in"):
        visitor.__init__(url, PASSWORD)
    assert json.load(visitor.opener.open(f"{url}/config"))["components"]  # Gradio admits them
    with pytest.raises(urllib.error.HTTPError, match="401"):
        visitor.upload("small.json", b"{}")


def test_signing_out_ends_that_sign_in_alone(url):
    leaving = Visitor(url, PASSWORD)
    staying = Visitor(url, PASSWORD)
    staying.call("open_traces", paths=[staying.upload("mine.json", dumps(example("plain")))])
    leaving.call("sign_out")
    with pytest.raises(urllib.error.HTTPError, match="401"):
        leaving.call("runs")
    assert [run["name"] for run in staying.call("runs")["saved"]] == ["mine.json"]


@pytest.mark.browser
def test_the_page_says_that_a_sign_in_cannot_be_told(url, renamed_cookie, visit):
    page = visit(url, ready=SIGN_IN_FORM)
    sign_in(page, "x", PASSWORD)
    expect(page.get_by_role("alert")).to_contain_text("cannot tell your sign-in")


@pytest.mark.slow
@pytest.mark.browser
def test_a_tab_tells_a_sign_out_from_a_restart(visit, flags, tmp_path):
    words = (*flags, "--max-new-tokens", 400)
    with servers.app(tmp_path, *words, DFLASH2_LENS_PASSWORD=PASSWORD) as app:
        first = visit(app.url, ready=SIGN_IN_FORM)
        first.on("dialog", lambda dialog: dialog.accept())
        sign_in(first, "x", PASSWORD)
        expect(seen(first, ".lens-lattice")).to_have_count(1)
        second = first.context.new_page()
        second.goto(app.url)
        status = second.locator(".lens-status")
        settings(second, New_tokens=400)
        run(second, "Mine")
        expect(second.locator(".lens-job")).to_be_visible()

        press(first, "Sign out")
        signed_out = "You are signed out, and your runs here are gone. Sign in"
        expect(status).to_have_text(signed_out, use_inner_text=True)
        upload(second, "Open", example("plain").save(tmp_path / "plain.json"))
        expect(status).to_have_text(signed_out, use_inner_text=True)

        sign_in(first, "x", PASSWORD)
        expect(second.locator(".lens-connection")).to_be_hidden()
        expect(status).not_to_contain_text("started again")
        expect(first.get_by_role("link", name="Japanese")).to_be_visible()
    first.get_by_role("link", name="Japanese").click()
    connection = first.locator(".lens-connection")
    expect(connection).to_have_text("The app does not answer. Trying again.")
    with servers.app(tmp_path, "--view-only", port=app.port, DFLASH2_LENS_PASSWORD=PASSWORD):
        expect(connection).to_contain_text("started again, so your sign-in and your runs")
        press(first, "Sign in")
        expect(first.locator(SIGN_IN_FORM)).to_be_visible()
