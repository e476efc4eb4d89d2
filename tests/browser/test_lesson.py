"""The lesson, in an app with no model and no network, and as a file."""

import re

import pytest
from marionette_driver import Wait
from playwright.sync_api import expect

from tests import servers
from tests.browser.actions import pick, seen, tab
from tracing.features.lesson.chapters import lesson_view

pytestmark = pytest.mark.browser
LESSON = lesson_view()
PLACES = [
    (c + 1, b + 1)
    for c, chapter in enumerate(LESSON["chapters"])
    for b in range(len(chapter["beats"]))
]
PROJECTOR = {"viewport": {"width": 1280, "height": 720}, "reduced_motion": "reduce"}
PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
MEASURE = """(lesson) => {
  const walker = document.createTreeWalker(lesson, NodeFilter.SHOW_TEXT), texts = [];
  while (walker.nextNode()) if (walker.currentNode.data.trim()) texts.push(walker.currentNode.parentElement);
  const boxes = [...lesson.querySelectorAll(".lens-diagram > div > span")];
  const scene = lesson.querySelector(".lens-scene").getBoundingClientRect();
  return {
    smallest: Math.min(...texts.map((node) => parseFloat(getComputedStyle(node).fontSize))),
    size: [lesson.scrollWidth, lesson.scrollHeight], scene: scene.height,
    cut: boxes.filter((node) => node.offsetWidth > node.parentElement.offsetWidth).map((node) => node.textContent),
  };
}"""  # noqa: E501


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lesson")
    with servers.app(folder, "--view-only", HF_HUB_OFFLINE="1") as process:
        yield process.url


@pytest.fixture
def file(cli, tmp_path):
    cli("export", "--lesson", "--out", tmp_path / "lesson.html")
    return (tmp_path / "lesson.html").as_uri()


def at(page, chapter, beat):
    expect(
        seen(page, f".lens-lesson[data-chapter='{chapter}'][data-beat='{beat}']")
    ).to_be_visible()


def words(page):
    return page.locator(".lens-spoken")


@pytest.mark.slow
def test_the_whole_lesson_by_clicker_fits_a_projector(url, visit):
    page = visit(url, **PROJECTOR)
    pick(page, "Prose")
    tab(page, "Learn")
    page.keyboard.press("p")  # before it has loaded
    for place in PLACES:
        at(page, *place)
        measured = page.locator(".lens-lesson").evaluate(MEASURE)
        assert measured.pop("scene") > 460, place
        assert measured == {"smallest": 24, "size": [1280, 720], "cut": []}, place
        assert not re.search("undefined|NaN|^$", words(page).text_content()), place
        page.keyboard.press("PageDown")
    assert page.locator(".lens-presenting").count() == 1
    page.keyboard.press("PageUp")
    page.wait_for_function(f"location.hash.includes('beat={PLACES[-2][1]}')")
    page.reload()
    at(page, *PLACES[-2])


@pytest.mark.slow
def test_the_race_ends_with_one_text_at_the_recorded_times(file, visit):
    page = visit(file, ready=".lens-lane")
    expect(page.locator(".lens-finished")).to_have_count(1)
    expect(page.locator(".lens-finished")).to_contain_text("Speculative27 passes")
    expect(page.locator(".lens-finished")).to_have_count(2)
    plain, drafted = page.locator(".lens-lane p").all_inner_texts()
    assert plain == drafted and "48 - 15 = 33" in plain


@pytest.mark.slow
def test_the_file_in_firefox(file, firefox):
    firefox.navigate(file + "#chapter=8")
    script = "return document.querySelectorAll('.lens-is-picked').length"
    assert Wait(firefox, 30).until(lambda _: firefox.execute_script(script)) == 7
