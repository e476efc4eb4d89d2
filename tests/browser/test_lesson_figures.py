"""The lesson's sampler and costs: the sums that a student would do with what is on the screen."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.actions import press
from tracing.bundled.gallery import example
from tracing.features.lesson import lesson_view, save_lesson

pytestmark = pytest.mark.browser
LESSON = lesson_view()
PROJECTOR = {"viewport": {"width": 1280, "height": 720}}
SMALL_PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
TENTH = 0.0501  # how far a figure with one decimal place may be from its sum
READ_COLUMNS = """(columns) => columns.map((column) => {
  const box = (selector) => column.querySelector(selector)?.getBoundingClientRect();
  const roll = box(".lens-roll");
  return {
    token: column.querySelector("span").textContent,
    marked: column.ariaCurrent === "true",
    figures: [...column.querySelectorAll("b")].map((figure) => Number(figure.textContent)),
    heights: [...column.firstChild.children].map((bar) => bar.getBoundingClientRect().height),
    leftover: box(".lens-bar-p .lens-striped")?.height ?? 0,
    isRollStriped: roll && roll.y + roll.height / 2 < box(".lens-bar-q .lens-striped").bottom,
  };
})"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return save_lesson(tmp_path_factory.mktemp("figures") / "lesson.html").as_uri()


def open_chapter(visit, file, scene, **options):
    """The page at the first press of a scene's chapter, and that chapter's presses."""
    scenes = [chapter["scene"] for chapter in LESSON["chapters"]]
    index = scenes.index(scene)
    page = visit(f"{file}#chapter={index + 1}", ready=f".lens-{scene}", **options)
    return page, LESSON["chapters"][index]["beats"]


def text_of(page, selector):
    return " ".join(page.locator(selector).inner_text().split())


def numbers(pattern, text):
    match = re.search(pattern.replace("#", r"(\d+(?:\.\d+)?)"), text)
    assert match, text
    return [float(number) for number in match.groups()]


def check_draw(page):
    """Hold the sampler's words against its chart, and return the kind of thing that they tell."""
    text = f"{text_of(page, '.lens-spoken')} {text_of(page, '.lens-story')}"
    columns = page.locator(".lens-column").evaluate_all(READ_COLUMNS)
    marked = next(column for column in columns if column["marked"])
    q, p = marked["figures"][:2]
    pixels_a_point = marked["heights"][0] / q
    for column in columns:
        expected = [pixels_a_point * figure for figure in column["figures"]]
        assert column["heights"] == pytest.approx(expected, abs=1.5)
    for row in zip(*(column["figures"] for column in columns), strict=True):
        assert sum(row) == 100
    assert f"“{marked['token']}”" in text

    if "We roll" in text:
        assert numbers("# ÷ # ≈ #%", text) == [p, q, round(100 * p / q)]
        (roll,) = numbers("and get #", text)
        assert (roll > p) == marked["isRollStriped"] == ("part: rejected" in text)
        return "rejected" if roll > p else "accepted"
    if "always accepted" in text:
        assert p >= q
        return "sure"
    if "Replaced by" in text:
        parts = [max(0, column["figures"][1] - column["figures"][0]) for column in columns]
        stripes = [column["leftover"] / pixels_a_point for column in columns]
        assert stripes == pytest.approx(parts, abs=0.5)
        assert numbers("chance: # in #", text) == [p - q, sum(parts)]
        return "replaced"
    if len(marked["figures"]) == 2:
        assert numbers("” # times in 100 .*” # times in 100", text) == [q, p]
        return "chances"

    gap = max(abs(column["figures"][2] - column["figures"][1]) for column in columns)
    if "on average" in text:
        assert gap == 0
        assert numbers(r"# \+ # = #", text) == [q, p - q, p]
        return "average"
    assert (f"within {gap} of" if gap else "each equals") in text
    return "many"


def check_costs(page):
    """Do the slide's sums, hold its bars and its verdict against them, and return the speed-up."""
    text = text_of(page, ".lens-costs")
    batch, length, verify = numbers("at once # Tokens a step # Verifying a draft #", text)
    parts = numbers("weights # ms requests # ms drafting # ms verifying # ms", text)
    plain_tokens, one_pass, plain = numbers("Plain: # tokens × # ms ≈ # ms", text)
    step_tokens, step = numbers("With drafts: # tokens in # ms", text)
    top, bottom, speed_up = numbers("# ÷ # ≈ #×", text)
    assert (plain_tokens, step_tokens, top, bottom) == (length, length, plain, step)
    assert (one_pass, step) == pytest.approx((sum(parts[:2]), sum(parts)))
    assert parts[3] == pytest.approx(batch * 7 * verify, abs=TENTH)
    assert plain == pytest.approx(length * one_pass, abs=TENTH)
    assert speed_up == pytest.approx(plain / step, abs=TENTH)

    plain_bar, step_bar = (bar.bounding_box() for bar in page.locator(".lens-stack").all())
    assert plain_bar["width"] / step_bar["width"] == pytest.approx(plain / step, rel=0.01)
    words = text_of(page, ".lens-spoken")
    assert ("rafting pays" in words, "rafting loses" in words) == (speed_up > 1, speed_up < 1)
    for time in re.findall(r"([\d.]+) ms", words):
        assert float(time) in (step, parts[3])
    return speed_up


def check_fit(page):
    size = page.locator(".lens-lesson").evaluate("(node) => [node.scrollWidth, node.scrollHeight]")
    assert size == [page.viewport_size["width"], page.viewport_size["height"]]


def test_the_samplers_chances_are_those_of_a_recorded_step():
    draws = LESSON["draws"]
    shown = set(zip(draws["p"][:-1], draws["q"][:-1], strict=True))
    steps = [step for step in example("sampling").steps if step.p]
    assert any(shown <= set(zip(step.p[0], step.q[0], strict=True)) for step in steps)


def test_every_press_of_the_sampler_shows_what_it_says(file, visit):
    page, beats = open_chapter(visit, file, "sampler", **PROJECTOR)
    for beat in beats:
        assert check_draw(page) == beat["stage"]
        page.keyboard.press("PageDown")


def test_every_press_of_the_costs_shows_what_it_says(file, visit):
    page, beats = open_chapter(visit, file, "costs", **PROJECTOR)
    speeds = []
    for _ in beats:
        expect(page.locator(".lens-outcome")).to_contain_text("not a measurement")
        published = re.findall(r"Published: ([\d.]+)×", text_of(page, ".lens-costs"))
        speeds.append((check_costs(page), published))
        page.keyboard.press("PageDown")
    assert speeds == [(3.5, ["3.51"]), (2.2, ["2.20"]), (0.8, []), (1.2, [])]


@pytest.mark.slow
@pytest.mark.parametrize("screen", [PROJECTOR, SMALL_PHONE], ids=["projector", "phone"])
def test_new_draws_show_what_they_say_and_fit(file, visit, screen):
    page, _ = open_chapter(visit, file, "sampler", **screen)
    kinds = set()
    for name in 40 * ["Draw 1"] + 5 * ["Draw 100", "Draw 10,000"]:
        press(page, name)
        kinds.add(check_draw(page))
        check_fit(page)
    assert kinds >= {"accepted", "replaced", "many"}


@pytest.mark.slow
@pytest.mark.parametrize("screen", [PROJECTOR, SMALL_PHONE], ids=["projector", "phone"])
def test_the_words_follow_the_sliders_which_stay_in_place(file, visit, screen):
    page, _ = open_chapter(visit, file, "costs", **screen)
    place = page.locator(".lens-sliders").bounding_box()
    for name, value in [
        ("Verifying a draft", "0.5"),
        ("Requests at once", "128"),
        ("Tokens a step", "8"),
        ("Tokens a step", "1"),
        ("Verifying a draft", "0"),
        ("Tokens a step", "1.08"),
        ("Tokens a step", "8"),
        ("Requests at once", "32"),
        ("Verifying a draft", "0.112"),
    ]:
        page.get_by_label(name).fill(value)
        check_costs(page)
        check_fit(page)
        assert "Published:" not in text_of(page, ".lens-costs")
        assert page.locator(".lens-sliders").bounding_box() == pytest.approx(place, abs=1)
    page.get_by_label("Tokens a step").fill("4.74")
    expect(page.locator(".lens-published")).to_contain_text("2.20×")
    page.get_by_label("Requests at once").press("ArrowRight")
    expect(page.locator(".lens-sliders")).to_contain_text("Requests at once 33")


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["sampler", "costs"])
def test_every_press_fits_a_small_phone_whole(file, visit, scene):
    page, beats = open_chapter(visit, file, scene, **SMALL_PHONE)
    for _ in beats:
        check_fit(page)
        page.keyboard.press("PageDown")
