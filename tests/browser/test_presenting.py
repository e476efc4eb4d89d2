"""A trace in front of a class: Present and Guess, in an export and in the app."""

import io
import re

import pytest
from marionette_driver import Wait
from marionette_driver.keys import Keys
from PIL import Image, ImageChops
from playwright.sync_api import expect

import tracing
from tests import builders
from tests.browser.actions import at_step, button, press, seen, shows, upload
from tracing.bundled.gallery import example

pytestmark = pytest.mark.browser
PROJECTOR = {"width": 1280, "height": 720}
WINDOWS = [(1280, 720), (1024, 768), (1920, 1080), (1366, 650)]
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
QUESTION = "How many drafts"
TOOLTIPS = """() => [...document.querySelectorAll("[title]")]
  .filter((node) => node.checkVisibility({ visibilityProperty: true }))
  .map((node) => node.title)"""
# Repainting a part of the window shades round corners a little otherwise. Out of 255.
REPAINT_NOISE = 8
# Keys that show something of a step or of later steps, outside a game.
PRYING_KEYS = ["End", "w", "/", "Shift+ArrowRight", "l", "j"]


def exported(visit, trace, path, redact=False, **options):
    address = tracing.export(trace, path, redact=redact).as_uri()
    return visit(address, ready=".lens-viewer[aria-busy=false]", **options)


def sentence(page):
    return seen(page, ".lens-sentence")


def hit(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def with_another_end(trace, index):
    """Return a trace that is the same up to a step's drafts, and then ends at another point."""
    step = trace.steps[index]
    accepted = 0 if step.accepted else 1
    others = step.token_ids() - {step.path[accepted], *step.emitted}
    emitted = [*step.path[:accepted], min(others)]
    kept = step.position + 1 - len(trace.prompt.token_ids)
    output = trace.output.model_copy(update={"token_ids": trace.output.token_ids[:kept] + emitted})
    last = step.model_copy(update={"accepted": accepted, "emitted": emitted})
    return trace.model_copy(update={"steps": [*trace.steps[:index], last], "output": output})


def differences(page, other):
    """Return the ways in which a person could tell two pages apart."""
    pages = (page, other)
    for each in pages:
        each.wait_for_selector(".lens-viewer[aria-busy=false]")
    pairs = {
        "text": [each.locator("body").inner_text() for each in pages],
        "read out": [each.locator("body").aria_snapshot() for each in pages],
        "tooltips": [each.evaluate(TOOLTIPS) for each in pages],
    }
    ways = {way for way, (first, second) in pairs.items() if first != second}
    pictures = [Image.open(io.BytesIO(each.screenshot())).convert("RGB") for each in pages]
    if any(most > REPAINT_NOISE for _, most in ImageChops.difference(*pictures).getextrema()):
        ways.add("picture")
    return ways


def assert_alike_until_the_answer(page, other, index):
    """Play two games that differ from a step's answer on. Until it is told, they look alike."""
    while True:
        assert not differences(page, other)
        at = seen(page, ".lens-viewer").get_attribute("data-step")
        if int(at) == index and QUESTION in sentence(page).inner_text():
            break
        hit(page, "PageDown")
        hit(other, "PageDown")
    hit(page, *PRYING_KEYS)
    hit(other, *PRYING_KEYS)
    assert not differences(page, other)
    hit(page, "PageDown")
    hit(other, "PageDown")
    at_step(page, index)
    assert differences(page, other) >= {"text", "read out", "picture"}


def lookup():
    """Return a trace of n-gram lookup, in which steps 0, 2, 3 and 6 have no drafts."""
    steps = [
        builders.step([], 0, 5),
        builders.step([1, 2, 3], 1, 6),
        builders.step([], 0, 7),
        builders.step([], 0, 8),
        builders.step([4, 5, 6], 2, 9),
        builders.step([1, 2], 2, 3),
        builders.step([], 0, 7),
    ]
    return builders.trace(steps, method="ngram", selector=False, drafter=None)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("name", "index"),
    [
        ("arithmetic", 0),
        slow("arithmetic", 5),
        slow("sampling", 3),
        slow("dspark", 2),
        slow("japanese", 3),
        slow("rescue", 7),  # its last step
        slow("lookup", 4),
    ],
)
def test_nothing_tells_an_answer_before_its_reveal(visit, tmp_path, name, index):
    trace = lookup() if name == "lookup" else example(name)
    page = exported(visit, trace, tmp_path / "a.html")
    other = exported(visit, with_another_end(trace, index), tmp_path / "b.html")
    hit(page, "Home", "g")
    hit(other, "Home", "g")
    assert_alike_until_the_answer(page, other, index)


@pytest.mark.slow
def test_nor_does_the_app_with_a_long_trace_and_another_path(url, visit, tmp_path):
    candidates = [[1, 4, 5], [3, 2, 6], [5, 1, 2]]
    steps = [
        builders.step([1, 3, 5], n % 2, 4 - n % 2 * 2, candidates=candidates) for n in range(600)
    ]
    trace = builders.trace(steps)
    pages = []
    for name, version in (("a", trace), ("b", with_another_end(trace, 304))):
        page = visit(url)
        upload(page, "Open", version.save(tmp_path / f"{name}.json"))
        shows(page, "p")
        page.evaluate("location.hash = location.hash.replace(/step=\\d+/, 'step=302&path=oracle')")
        at_step(page, 302)
        page.mouse.move(0, 0)
        hit(page, "g")
        pages.append(page)
    assert_alike_until_the_answer(*pages, 304)


@pytest.mark.slow
def test_a_redacted_trace_is_presented_but_not_guessed(visit, tmp_path):
    page = exported(visit, example("sampling"), tmp_path / "x.html", redact=True)
    hit(page, "Home", "p", "g")
    expect(sentence(page)).to_contain_text("Guessing needs the text")
    expect(seen(page, ".lens-votes")).to_have_count(0)
    hit(page, "PageDown")
    at_step(page, 1)


@pytest.mark.slow
def test_a_reload_shows_no_answer_even_for_a_moment(url, visit):
    page = visit(url + "#run=example-arithmetic&step=7")
    shows(page, example("arithmetic").prompt.text)
    hit(page, "g", str(example("arithmetic").steps[7].accepted), "PageDown")
    at_step(page, 8)
    page.wait_for_function("location.hash.includes('step=8')")
    page.add_init_script("""
      window.told = [];
      new MutationObserver(() => {
        const answers = "[data-kind=point], .lens-step[data-step='8'], .lens-insides, [data-fate]";
        for (const node of document.querySelectorAll(answers)) {
          if (node.checkVisibility({ visibilityProperty: true })) told.push(node.outerHTML);
        }
      }).observe(document, { subtree: true, childList: true, attributes: true });
    """)
    page.reload()
    expect(sentence(page)).to_contain_text(QUESTION)
    expect(page.locator(".lens-below .lens-chart").first).to_be_attached()
    expect(seen(page, ".lens-score")).to_contain_text("1 right of 1")
    assert page.evaluate("told") == []
    hit(page, "PageDown")
    page.wait_for_function("told.length")


@pytest.mark.parametrize(
    ("forward", "back"),
    [("PageDown", "PageUp"), slow("ArrowRight", "ArrowLeft"), slow("ArrowDown", "ArrowUp")],
)
def test_a_clicker_goes_through_every_phase_of_every_step(visit, tmp_path, forward, back):
    page = exported(visit, lookup(), tmp_path / "x.html", viewport=PROJECTOR)
    hit(page, "Home", "p")
    expect(button(page, "Back")).to_be_disabled()
    said = [sentence(page).inner_text()]
    while button(page, "Next").is_enabled():
        hit(page, forward)
        said.append(sentence(page).inner_text())
    at_step(page, 6)
    assert len(said) == 4 + 3 * 3  # a step with drafts has its block, its walk and its end
    for words in reversed(said):
        assert sentence(page).inner_text() == words
        hit(page, back)
    at_step(page, 0)


@pytest.mark.slow
def test_a_whole_game_twice_with_a_changed_vote(visit, tmp_path):
    trace = example("rescue")
    page = exported(visit, trace, tmp_path / "x.html", viewport=PROJECTOR)
    hit(page, "Home", "g")
    for index, step in enumerate(trace.steps):
        at_step(page, index)
        button(page, f"{step.accepted} accepted").dblclick()
        expect(sentence(page)).to_contain_text("Right!")
        expect(seen(page, ".lens-score")).to_contain_text(f"{index + 1} right of {index + 1}")
        hit(page, "PageDown")
    expect(sentence(page)).to_contain_text("The game ends here")
    expect(button(page, "Next")).to_be_disabled()

    press(page, "Start again")
    at_step(page, 0)
    expect(page.locator(".lens-score")).to_be_empty()
    hit(page, "1", "PageUp", "2")
    page.reload()
    expect(sentence(page)).to_contain_text("You changed your guess from 1 to 2")
    button(page, "Next").dblclick()
    expect(sentence(page)).to_contain_text(QUESTION)
    hit(page, "Escape")
    page.reload()
    expect(seen(page, ".lens-step")).to_have_count(len(trace.steps))


@pytest.mark.slow
def test_a_game_passes_over_steps_with_nothing_to_guess(visit, tmp_path):
    page = exported(visit, lookup(), tmp_path / "x.html")
    hit(page, "Home", "g")
    expect(sentence(page)).to_contain_text("Nothing was drafted")
    for index in (1, 4, 5):
        hit(page, "PageDown")
        at_step(page, index)
        expect(sentence(page)).to_contain_text(QUESTION)
        hit(page, "PageDown")
    expect(sentence(page)).to_contain_text("The game ends here")
    hit(page, "r")
    at_step(page, 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sampling", "dspark"])
def test_the_prompt_and_the_whole_round_fit_the_window(visit, tmp_path, name):
    trace = example(name)
    prompt = trace.prompt.model_copy(update={"text": "Which of the many words is last? " * 8})
    page = exported(visit, trace.model_copy(update={"prompt": prompt}), tmp_path / "x.html")
    for width, height in WINDOWS:
        page.set_viewport_size({"width": width, "height": height})
        for key in ("p", "PageDown", "g", "0", "PageUp", "1"):
            hit(page, key)
            for part in (".lens-asked", ".lens-presenting"):
                overflow = "(x) => [x.scrollWidth - x.clientWidth, x.scrollHeight - x.clientHeight]"
                assert seen(page, part).evaluate(overflow) == [0, 0], (width, key, part)
        hit(page, "Escape")


@pytest.mark.slow
def test_a_game_by_touch(visit, tmp_path):
    page = exported(visit, example("arithmetic"), tmp_path / "x.html", **PHONE)
    for name in ("Present", "Guess", "5 accepted", "Next", "0 accepted", "Back"):
        button(page, name).tap()
        expect(button(page, "Next")).to_be_in_viewport(ratio=1)
        expect(sentence(page)).to_be_in_viewport(ratio=1)
    expect(seen(page, ".lens-score")).to_contain_text("1 right of 2")


@pytest.mark.slow
def test_a_game_in_firefox(firefox, tmp_path):
    firefox.navigate(tracing.export(example("arithmetic"), tmp_path / "x.html").as_uri())
    Wait(firefox, 30).until(lambda _: firefox.find_elements("css selector", ".lens-lattice rect"))
    keys = firefox.actions.sequence("key", "keyboard")
    keys.send_keys(f"{Keys.HOME}g5{Keys.PAGE_DOWN}").perform()
    text = firefox.execute_script("return document.body.innerText")
    assert re.search(f"{QUESTION}.*1 right of 1", text, re.DOTALL)
    assert "tokens a step" not in text
