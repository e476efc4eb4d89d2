"""The page without charts, in the iframes of a post."""

import re
from pathlib import Path

import pytest
from marionette_driver import Wait
from playwright.sync_api import expect

import tracing
from tests import servers
from tests.browser.actions import at_step, download, press
from tests.browser.markup import MARKUP, with_markup
from tracing.bundled.gallery import example

pytestmark = pytest.mark.browser

SHARING = Path(__file__).parents[2] / "docs" / "sharing.md"
PHONE = {"width": 390, "height": 700}


def post_with(folder, *pages):
    """A post that embeds these pages by the line that the docs give, under a screen of text."""
    line = re.search("<iframe.*</iframe>", SHARING.read_text("utf-8"))[0]
    frames = "".join(line.replace("steps.html", page) for page in pages)
    post = folder / "post.html"
    post.write_text(
        '<!doctype html><meta name="viewport" content="width=device-width">'
        '<body style="max-width:620px;margin:auto"><input autofocus>'
        f'<p style="height:100vh"></p>{frames}<p style="height:100vh"></p>'
    )
    return post


def small_page(name, steps, folder):
    return tracing.export(example(name), folder / f"{name}.html", steps=steps, charts=False).name


@pytest.mark.parametrize("viewport", [{"width": 1366, "height": 768}, PHONE], ids=["wide", "phone"])
@pytest.mark.slow
def test_two_in_a_post_leave_it_the_focus_the_keys_and_the_scrolling(visit, tmp_path, viewport):
    pages = [small_page("arithmetic", "4:7", tmp_path), small_page("dspark", "2:5", tmp_path)]
    post_with(tmp_path, pages[0], f"{pages[1]}#dark")
    routes = {f"/{name}": (tmp_path / name).read_bytes() for name in (*pages, "post.html")}
    routes["/"] = routes["/post.html"]
    with servers.static(routes, headers={"Content-Type": "text/html"}) as address:
        page = visit(f"{address}/", ready="iframe", viewport=viewport)
        first, second = (page.frame_locator("iframe").nth(index) for index in range(2))
        at_step(first, 4)
        at_step(second, 2)
    assert page.evaluate("[scrollY, document.activeElement.tagName]") == [0, "INPUT"]
    expect(first.locator("body.dark")).to_have_count(0)
    expect(second.locator("body.dark")).to_have_count(1)

    page.keyboard.press("ArrowRight")  # the post has the keys until a frame is clicked
    press(first, "Next step")
    page.keyboard.press("ArrowRight")
    at_step(first, 6)
    at_step(second, 2)
    overflow = (
        "(node) => [node.scrollHeight - node.clientHeight, node.scrollWidth - node.clientWidth]"
    )
    for frame in (first, second):
        assert frame.locator(".lens-viewer").evaluate(overflow) == [0, 0]
    scrolled = page.evaluate("scrollY")
    page.keyboard.press("PageDown")
    page.wait_for_function("(before) => scrollY > before", arg=scrolled)


def test_it_works_alone_and_shows_markup_as_text(visit, tmp_path):
    out = tracing.export(with_markup(tmp_path), tmp_path / "x.html", steps="4:7", charts=False)
    page = visit(out.as_uri(), offline=True)
    expect(page.locator(".lens-asked")).to_have_text(MARKUP)
    assert "<b>x</b>" in page.locator(".lens-lattice text").all_text_contents()
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    assert page.get_by_role("button").all_text_contents() == ["←", "→", "Play"]
    assert [url for url in page.requests if not url.startswith(("blob:", "data:"))] == [
        out.as_uri()
    ]


@pytest.mark.slow
def test_the_save_menu_gives_the_same_file(url, visit, tmp_path):
    page = visit(url + "#run=example-arithmetic&step=4")
    at_step(page, 4)
    saved = download(page, "Save", "Three steps from here, for a blog post", tmp_path)
    assert saved.read_bytes() == (tmp_path / small_page("arithmetic", "4:7", tmp_path)).read_bytes()


@pytest.mark.slow
def test_a_post_in_firefox(firefox, tmp_path):
    firefox.navigate(post_with(tmp_path, small_page("sampling", "14:17", tmp_path)).as_uri())
    firefox.execute_script("document.querySelector('iframe').scrollIntoView()")
    firefox.switch_to_frame(firefox.find_element("css selector", "iframe"))
    Wait(firefox, 30).until(lambda _: firefox.find_elements("css selector", ".lens-lattice rect"))
    firefox.find_element("css selector", "[aria-label='Next step']").click()
    counter = firefox.find_element("css selector", ".lens-counter")
    assert Wait(firefox, 30).until(lambda _: counter.text == "Step 15")
