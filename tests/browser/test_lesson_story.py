"""The diagram of the lesson's step, as it is drawn on a projector and on phones."""

import pytest
from playwright.sync_api import expect

from tracing.features.lesson import lesson_view, save_lesson

pytestmark = [pytest.mark.browser, pytest.mark.slow]
LESSON = lesson_view()
STEP = LESSON["step"]
PLACES = {
    beat["stage"]: (chapter_number, beat_number)
    for chapter_number, chapter in enumerate(LESSON["chapters"], 1)
    if chapter["scene"] in ("race", "outline", "step")
    for beat_number, beat in enumerate(chapter["beats"], 1)
}
SCREENS = [(1280, 720), (390, 844), (360, 640)]
# The texts of a scene that are off screen or under the buttons, and those that run into another.
MISPLACED = """(scene) => {
  const bottom = Math.min(innerHeight, document.querySelector("nav").getBoundingClientRect().top);
  const texts = [...scene.querySelectorAll(".lens-diagram span, .lens-phases span, .lens-lane")];
  const misplaced = texts.filter((text) => {
    const box = text.getBoundingClientRect();
    const collides = texts.some((other) => {
      const near = other.getBoundingClientRect();
      const sharesColumn = near.left < box.right && box.left < near.right;
      return other !== text && sharesColumn && near.top < box.bottom && box.top < near.bottom;
    });
    return collides || box.left < 0 || box.right > innerWidth || box.top < 0 || box.bottom > bottom;
  });
  return texts.length ? misplaced.map((text) => text.textContent) : ["nothing is drawn"];
}"""


@pytest.fixture
def open_lesson(tmp_path, visit):
    def open_at(width, height):
        address = save_lesson(tmp_path / "lesson.html").as_uri()
        viewport = {"width": width, "height": height}
        return visit(address, ready=".lens-lane", viewport=viewport, reduced_motion="reduce")

    return open_at


def show(page, stage):
    chapter, beat = PLACES[stage]
    page.evaluate(f"location.hash = 'chapter={chapter}&beat={beat}'")
    page.wait_for_selector(f".lens-lesson[data-chapter='{chapter}'][data-beat='{beat}']")


@pytest.mark.parametrize("screen", SCREENS)
def test_each_slide_opens_with_its_words_and_its_whole_picture(open_lesson, screen):
    page = open_lesson(*screen)
    for stage in PLACES:
        show(page, stage)
        assert page.locator(".lens-scene").evaluate(MISPLACED) == [], stage
        expect(page.locator(".lens-spoken")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("screen", SCREENS[:2])
def test_every_layer_of_the_target_crosses_every_slot(open_lesson, screen):
    page = open_lesson(*screen)
    show(page, "verify")
    start, size = ("x", "width") if screen[0] > screen[1] else ("y", "height")
    layers = [layer.bounding_box() for layer in page.locator(".lens-is-layer").all()]
    drafts = [draft.bounding_box() for draft in page.locator(".lens-is-picked").all()]
    assert (len(layers), len(drafts)) == (STEP["layers"], len(STEP["path"]))
    for draft in drafts:
        middle = draft[start] + draft[size] / 2
        assert all(layer[start] < middle < layer[start] + layer[size] for layer in layers)


def test_the_verdict_shows_drafts_thrown_away_and_follows_a_turned_phone(open_lesson):
    page = open_lesson(390, 844)
    show(page, "verdict")
    verdicts = page.locator(".lens-is-verdict")
    expect(verdicts).to_have_text(["accepted"] * 4 + ["rejected"] + ["thrown away"] * 2)
    assert len({verdict.bounding_box()["x"] for verdict in verdicts.all()}) == 1
    page.set_viewport_size({"width": 844, "height": 390})
    expect(page.locator(".lens-diagram > svg")).to_have_attribute("viewBox", "0 0 1216 420")
    assert len({verdict.bounding_box()["y"] for verdict in verdicts.all()}) == 1
