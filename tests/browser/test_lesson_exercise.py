"""The lesson's exercise, and its frame on a phone."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.actions import button, press, seen
from tracing.features.lesson.chapters import lesson_view
from tracing.features.lesson.lesson_file import save_lesson

pytestmark = pytest.mark.browser
LESSON = lesson_view()
ROUNDS = LESSON["rounds"]
SCENES = [chapter["scene"] for chapter in LESSON["chapters"]]
EXERCISE = f"#chapter={SCENES.index('guess') + 1}"
PHONES = [(390, 844), (360, 640)]
# The parts of the subject that are beside the window, over its top, or under Back and Next.
OUT_OF_SIGHT = """() => {
  const bottom = document.querySelector(".lens-slide > nav").getBoundingClientRect().top;
  return [...document.querySelectorAll("[data-subject]")].filter((node) => {
    const box = node.getBoundingClientRect();
    return box.left < -1 || box.right > innerWidth + 1 || box.top < -1 || box.bottom > bottom + 1;
  }).map((node) => node.textContent || node.outerHTML);
}"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("lesson") / "lesson.html"
    save_lesson(path)
    return path.as_uri()


def phone(width, height):
    return {"viewport": {"width": width, "height": height}, "has_touch": True, "is_mobile": True}


def words(page):
    return page.locator(".lens-spoken")


def test_a_changed_vote_is_shown_and_a_second_class_starts_afresh(file, visit):
    page = visit(file + EXERCISE, ready=".lens-votes")
    untouched = page.locator(".lens-slide").inner_html()
    right = ROUNDS[0]["accepted"]
    expect(page.locator(".lens-draft-slot")).to_have_text([f"slot {slot}" for slot in range(7)])
    for key in ("0", "PageUp", str(right)):
        page.keyboard.press(key)
    page.reload()
    expect(words(page)).to_contain_text(f"You changed your guess from 0 to {right}")
    expect(words(page)).to_contain_text(f"In slot {right} it wanted")
    expect(page.locator("[data-fate=rejected]")).to_contain_text(f"slot {right}")
    expect(page.locator(".lens-votes [aria-pressed=true]")).to_have_text(str(right))
    expect(page.locator(".lens-score")).to_contain_text("0 right of 1")

    button(page, "Next").dblclick()  # stops at the question
    expect(words(page)).to_contain_text("How many")
    for key in ("PageDown", "PageUp", str(ROUNDS[1]["accepted"])):
        page.keyboard.press(key)
    expect(words(page)).to_contain_text("after the answer, so it is not scored")
    press(page, "Start again")
    assert page.locator(".lens-slide").inner_html() == untouched


@pytest.mark.slow
def test_guessing_on_a_phone_counts_each_vote_once_and_leaks_nothing(file, visit):
    page = visit(file + EXERCISE, ready=".lens-votes", **phone(390, 700))
    for number, question in enumerate(ROUNDS):
        for part in (".lens-passage", ".lens-drafts", ".lens-votes"):
            expect(seen(page, part)).to_be_in_viewport(ratio=1)
        shown = page.locator(".lens-guessing").inner_html()
        assert not re.search('data-fate|data-right="true"', shown)
        button(page, f"{(question['accepted'] + bool(number)) % 8} accepted").tap()
        expect(words(page)).to_contain_text(f"accepted {question['accepted']} of 7 drafts")
        button(page, "Back").tap()
        button(page, f"{question['accepted']} accepted").tap()
        expect(seen(page, ".lens-score")).to_contain_text(f"1 right of {number + 1}")
        button(page, "Next").tap()
    expect(page.locator(".lens-guessing")).to_have_count(0)


@pytest.mark.slow
def test_the_arrows_turn_the_slides_again_once_a_slider_has_been_dragged(file, visit):
    page = visit(f"{file}#chapter={SCENES.index('costs') + 1}", ready="input[type=range]")
    page.get_by_role("slider").first.click()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".lens-lesson")).to_have_attribute("data-beat", "2")


@pytest.mark.slow
@pytest.mark.parametrize(("width", "height"), PHONES)
def test_on_a_phone_each_slide_opens_on_its_subject_with_next_in_reach(file, visit, width, height):
    page = visit(file, ready=".lens-scene > *", **phone(width, height))
    for chapter in LESSON["chapters"]:
        for number in range(len(chapter["beats"])):
            assert page.evaluate(OUT_OF_SIGHT) == [], (chapter["title"], number + 1)
            for name in ("Back", "Next"):
                expect(button(page, name)).to_be_in_viewport(ratio=1)
            page.locator(".lens-lesson").evaluate("(x) => { x.scrollTop = x.scrollHeight; }")
            page.keyboard.press("PageDown")
    expect(button(page, "Next")).to_be_disabled()
