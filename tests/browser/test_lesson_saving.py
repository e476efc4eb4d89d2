"""The lesson's charts and its table save as files, which hold what the slide shows."""

import csv
import re
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests import servers
from tests.browser.actions import press
from tests.browser.pictures import saved_by, texts_of
from tracing.features.lesson import lesson_view, save_lesson

pytestmark = [pytest.mark.browser, pytest.mark.slow]

CHAPTERS = lesson_view()["chapters"]
SLIDES = [
    (chapter["scene"], beat.get("stage"), f"chapter={number}&beat={beat_number}")
    for number, chapter in enumerate(CHAPTERS, 1)
    for beat_number, beat in enumerate(chapter["beats"], 1)
]
PROJECTOR = {"viewport": {"width": 1280, "height": 720}, "reduced_motion": "reduce"}
SMALL_PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
FIGURES = ".lens-columns, .lens-times, .lens-prompt-charts, .lens-slide table"
READ_BARS = """(bars) => bars.map((bar) => {
  const { left, right, height } = bar.getBoundingClientRect();
  const end = Math.min(right, bar.closest(".lens-stack")?.getBoundingClientRect().right ?? right);
  return { width: Math.max(0, end - left), height, colour: getComputedStyle(bar).backgroundColor };
})"""
TITLE_END = """(title) => {
  const range = new Range();
  range.selectNodeContents(title);
  return range.getBoundingClientRect().right;
}"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return save_lesson(tmp_path_factory.mktemp("saving") / "lesson.html").as_uri()


def places_of(scene, stage=None):
    places = [
        place
        for slide_scene, slide_stage, place in SLIDES
        if slide_scene == scene and stage in (None, slide_stage)
    ]
    assert places
    return places


def go_to(page, place):
    page.evaluate("(place) => { location.hash = place; }", place)
    chapter, beat = re.findall(r"\d+", place)
    expect(page.locator(f"[data-chapter='{chapter}'][data-beat='{beat}']")).to_be_visible()


def save_as(page, kind, folder):
    page.locator(".lens-save summary").click()
    return saved_by(page, f"Save as {kind}", folder)


def assert_same_bars(page, selector, side, path):
    """Hold the file's solid bars against the slide's: their colours, and their sizes to scale."""
    shown = page.locator(selector).evaluate_all(READ_BARS)
    drawn = []
    for shape in ElementTree.parse(path).iterfind("{*}g/{*}rect"):
        is_swatch = shape.get("width") == shape.get("height") == "11"
        if shape.get("fill") != "#ffffff" and not shape.get("fill-opacity") and not is_swatch:
            drawn.append(shape)
    colours = [tuple(map(int, re.findall(r"\d+", bar["colour"]))) for bar in shown]
    assert [tuple(bytes.fromhex(shape.get("fill")[1:])) for shape in drawn] == colours
    sizes = [float(shape.get(side)) for shape in drawn]
    scale = max(bar[side] for bar in shown) / max(sizes)
    assert [scale * size for size in sizes] == pytest.approx([bar[side] for bar in shown], abs=1)


def assert_has_texts(page, selector, path):
    saved = " ".join(texts_of(path))
    shown = page.locator(selector).all_text_contents()
    assert shown
    assert [text for text in shown if text not in saved] == []


@pytest.mark.parametrize("screen", [PROJECTOR, SMALL_PHONE], ids=["projector", "phone"])
def test_a_slide_has_a_menu_beside_its_title_just_when_it_has_a_figure(file, visit, screen):
    page = visit(file, ready=".lens-slide", **screen)
    for _, _, place in SLIDES:
        go_to(page, place)
        menu = page.locator(".lens-save summary:visible")
        assert menu.count() == page.locator(FIGURES).count(), place
        if menu.count():
            title_end = page.locator(".lens-slide h2").evaluate(TITLE_END)
            assert title_end <= menu.bounding_box()["x"], place


def test_each_chart_of_chances_saves_as_shown(file, visit, tmp_path):
    page = visit(file, ready=".lens-slide", **PROJECTOR)

    def check():
        path = save_as(page, "SVG", tmp_path)
        assert_same_bars(page, ".lens-column > div > div", "height", path)
        assert_has_texts(page, ".lens-column :is(b, span), .lens-key span, .lens-spoken", path)
        stripes = page.locator(".lens-striped").count()
        stripes += page.locator(".lens-bar-surplus, .lens-bar-leftover").count()
        assert path.read_text("utf-8").count("stroke-dasharray") == stripes

    for place in places_of("sampler"):
        go_to(page, place)
        check()
    for name in ("Draw 100", "Draw 1"):
        press(page, name)
        check()


def test_each_chart_of_times_saves_as_an_estimate_with_its_settings(file, visit, tmp_path):
    page = visit(file, ready=".lens-slide", **PROJECTOR)

    def check():
        path = save_as(page, "SVG", tmp_path)
        assert_same_bars(page, ".lens-pass > i", "width", path)
        parts = "legend, .lens-times p, .lens-key span, .lens-sliders b, .lens-published"
        assert_has_texts(page, parts, path)
        speed_up = page.locator(".lens-speed-up b").text_content().removeprefix("≈ ")
        assert f"With drafts, about {speed_up} as fast as plain" in texts_of(path)
        return " ".join(texts_of(path))

    for place in places_of("costs"):
        go_to(page, place)
        check()
    page.get_by_label("Requests at once").fill("97")
    page.get_by_label("Tokens a step").fill("2.05")
    words = check()
    assert "Requests at once: 97. Tokens a step: 2.05." in words
    assert "Published" not in words


def test_the_convolutions_chart_saves_on_white_from_a_dark_page(file, visit, tmp_path):
    (place,) = places_of("convolution", "prompts")
    page = visit(f"{file}#{place}", ready=".lens-slide", color_scheme="dark", **PROJECTOR)
    path = save_as(page, "SVG", tmp_path)
    assert_has_texts(page, ".lens-set-name > *, .lens-measured-bar, .lens-chart-heads span", path)
    picture = Image.open(save_as(page, "PNG", tmp_path)).convert("RGB")
    assert (picture.width, picture.getpixel((0, 0))) == (2560, (255, 255, 255))
    page.emulate_media(color_scheme="light")
    assert_same_bars(page, ".lens-measured-bar i", "width", path)


def test_the_sums_save_as_shown_with_the_convolution_on_and_off(file, visit, tmp_path):
    page = visit(file, ready=".lens-slide", **PROJECTOR)
    names = set()
    for place in places_of("convolution", "channels"):
        go_to(page, place)
        path = save_as(page, "CSV", tmp_path)
        names.add(path.name)
        _, *saved = csv.reader(path.read_text("utf-8-sig").splitlines())
        rows = page.locator("tbody tr").all_inner_texts()
        shown = [re.findall(r"-?[\d.]+", row.replace("−", "-")) for row in rows]
        assert [list(map(float, row)) for row in saved] == [list(map(float, row)) for row in shown]
    assert names == {"lesson-sums-convolution-on.csv", "lesson-sums-convolution-off.csv"}


def test_the_menus_keys_neither_turn_the_slide_nor_end_the_presentation(visit, tmp_path):
    place = places_of("costs")[0]
    with servers.app(tmp_path, "--view-only", HF_HUB_OFFLINE="1") as process:
        page = visit(f"{process.url}#view=learn&{place}", ready=".lens-costs", **PROJECTOR)
        page.keyboard.press("p")
        page.locator(".lens-lesson .lens-save summary").press("Space")
        choice = page.locator(".lens-lesson").get_by_role("button", name="Save as PNG")
        expect(choice).to_be_in_viewport(ratio=1)
        page.keyboard.press("Escape")
        expect(choice).to_be_hidden()
        assert page.locator(".lens-presenting").count() == 1
        assert place in page.url
        page.keyboard.press("PageDown")
        page.wait_for_function("location.hash.includes('beat=2')")
        page.keyboard.press("Escape")
        expect(page.locator(".lens-presenting")).to_have_count(0)
