"""The lesson's chapter on the convolution, in the one file."""

import pytest
from playwright.sync_api import expect

from tracing.features.lesson import lesson_view, save_lesson

pytestmark = pytest.mark.browser
CHAPTERS = lesson_view()["chapters"]
CHAPTER = next(chapter for chapter in CHAPTERS if chapter["scene"] == "convolution")
WITHOUT = ["left", "left", ",", "need", "need", "the", "the"]
WITH = ["left", ",", "we", "need", "to", "calculate", "the"]
MISFITS = """(picture) => {
  const bottom = document.querySelector(".lens-slide > nav").getBoundingClientRect().top;
  const walker = document.createTreeWalker(picture, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) {
    const range = document.createRange();
    range.selectNode(walker.currentNode);
    for (const box of range.getClientRects()) texts.push({ text: walker.currentNode.data, box });
  }
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
  const isOutside = ({ box }) => box.left < 0 || box.right > innerWidth || box.bottom > bottom + 1;
  const isCovered = (one) => texts.some((other) => other !== one && overlap(one.box, other.box));
  return texts.filter((one) => isOutside(one) || isCovered(one)).map(({ text }) => text);
}"""


@pytest.fixture
def open_chapter(visit, tmp_path):
    def open_at(width=1280, height=720):
        uri = save_lesson(tmp_path / "lesson.html").as_uri()
        viewport = {"width": width, "height": height}
        page = visit(uri, ready=".lens-stop", viewport=viewport, reduced_motion="reduce")
        page.locator(".lens-stop").nth(CHAPTERS.index(CHAPTER)).dispatch_event("click")
        return page

    return open_at


def shows(page, beat, guesses):
    expect(page.locator(".lens-spoken")).to_have_text(CHAPTER["beats"][beat]["text"])
    expect(page.locator("[data-slot] > :nth-child(3) .lens-is-token")).to_have_text(guesses)
    is_on = guesses == WITH
    expect(page.get_by_role("switch", name="Convolution")).to_be_checked(checked=is_on)
    expect(page.locator(".lens-mix-arrow:visible")).to_have_count(7 if is_on else 0)


def test_the_clicker_and_the_switch_change_the_guesses_and_the_words(open_chapter):
    page = open_chapter()
    switch = page.get_by_role("switch", name="Convolution")
    shows(page, 0, WITHOUT)
    switch.dblclick()
    shows(page, 1, WITH)
    page.keyboard.press("Space")  # the switch has kept the keyboard
    shows(page, 0, WITHOUT)
    for beat, guesses in ((1, WITH), (2, WITH), (3, WITHOUT)):
        page.keyboard.press("PageDown")
        shows(page, beat, guesses)
    switch.click()
    shows(page, 2, WITH)

    rows = page.locator(".lens-channel-sums tbody tr").all()
    assert len(rows) == 3
    for row in rows:
        cells = [text.replace("−", "-") for text in row.locator("td").all_text_contents()]
        assert cells[1::2] == ["×", "+", "×", "="]
        neighbour, neighbour_weight, own, own_weight, total = map(float, cells[::2])
        assert round(neighbour * neighbour_weight + own * own_weight, 2) == total


@pytest.mark.slow
@pytest.mark.parametrize("size", [(1280, 720), (390, 844), (360, 640)])
def test_each_picture_is_whole_on_the_first_screen(open_chapter, size):
    page = open_chapter(*size)
    for beat in CHAPTER["beats"]:
        expect(page.locator(".lens-spoken")).to_have_text(beat["text"])
        assert page.locator(".lens-convolution").evaluate(MISFITS) == [], beat["text"]
        page.keyboard.press("PageDown")
