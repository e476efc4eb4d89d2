"""Inspect on a laptop: what its first screen holds, and where its buttons lead."""

import pytest
from playwright.sync_api import expect

import tracing
from tests import servers, tiny
from tests.browser.actions import (
    LAPTOP,
    answer,
    at_step,
    button,
    download,
    line,
    pick,
    press,
    run,
    seen,
    settings,
    shows,
    upload,
)
from tracing.bundled.gallery import EXAMPLES, example

pytestmark = [pytest.mark.browser, pytest.mark.slow]
FIRST_SCREEN = (
    ".lens-asked",
    ".lens-text",
    ".lens-strip",
    ".lens-aside .lens-chart",
    ".lens-board",
    ".lens-detail > :last-child",
)
EXERCISES = "button:text-is('Play'), button:text-is('Guess'), select[aria-label=Speed]"


@pytest.fixture(scope="module")
def url(tmp_path_factory, flags):
    folder = tmp_path_factory.mktemp("inspect")
    tiny.saved(tiny.target(max_position_embeddings=1 << 16), folder / "target")
    with servers.app(folder, *flags, "--target", folder / "target") as process:
        yield process.url


def on_a_laptop(visit, url):
    """Open the page in DejaVu Sans, the widest font that it is likely to get."""
    page = visit(url, viewport=LAPTOP)
    page.add_style_tag(content=".lens { font-family: 'DejaVu Sans' !important }")
    page.evaluate("dispatchEvent(new Event('resize'))")
    return page


def assert_fits(page):
    assert page.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, LAPTOP["width"]]
    for part in FIRST_SCREEN:
        expect(seen(page, f".lens-viewer {part}")).to_be_in_viewport(ratio=0.99)
    figures = seen(page, ".lens-numbers td, .lens-numbers th[scope=row]")
    assert not figures.evaluate_all("(all) => all.some((x) => x.scrollWidth > x.clientWidth)")


def test_every_example_fits_a_laptop_and_so_does_every_sampled_step(url, visit):
    page = on_a_laptop(visit, url)
    for entry in EXAMPLES:
        pick(page, entry.title)
        expect(seen(page, ".lens-example")).to_contain_text(entry.notice)
        shows(page, entry.prompt)
        assert_fits(page)
    press(page, "More")
    expect(seen(page, ".lens-menu[open] > div")).to_be_in_viewport(ratio=0.99)
    pick(page, "Sampling")
    shows(page, example("sampling").prompt.text)
    for index in range(len(example("sampling").steps)):
        page.keyboard.press("ArrowRight" if index else "Home")
        at_step(page, index)
        expect(seen(page, ".lens-detail > :last-child")).to_be_in_viewport(ratio=0.99)


def test_it_fits_after_a_long_prompt_and_in_a_sampled_follow_up(url, visit):
    page = on_a_laptop(visit, url)
    answer(page, "\n".join(["one two three"] * 8))
    assert_fits(page)
    settings(page, temperature=0.8)
    press(page, "Follow up")
    expect(button(page, "New conversation")).to_be_visible()
    assert_fits(page)
    answer(page, "four five")
    expect(seen(page, ".lens-numbers")).to_contain_text("target's chance, p")
    assert_fits(page)


def test_play_and_guess_belong_to_present_and_keep_their_keys(url, visit):
    page = visit(url)
    shows(page, example("arithmetic").prompt.text)
    expect(seen(page, ".lens-verdict")).to_have_count(1)
    expect(seen(page, EXERCISES)).to_have_count(0)
    for key, shown in (("g", "How many drafts"), ("Space", "in one pass")):
        page.keyboard.press(key)
        expect(seen(page, ".lens-detail")).to_contain_text(shown)
        page.keyboard.press("Escape")
        expect(seen(page, ".lens-detail")).to_contain_text("the target wanted")
    press(page, "Present")
    expect(seen(page, EXERCISES)).to_have_count(3)
    press(page, "Guess")
    press(page, "Leave")
    expect(seen(page, ".lens-detail")).to_contain_text("the target wanted")


def test_the_first_word_leads_to_step_0(url, visit):
    page = visit(url + "#run=example-prose&step=2")
    at_step(page, 2)
    seen(page, ".lens-text > span").first.click()
    at_step(page, 0)


def test_a_saved_page_opens_at_the_open_step_with_its_other_path(url, visit, tmp_path):
    page = visit(url + "#run=example-code&step=21&path=oracle")
    at_step(page, 21)
    page.keyboard.press("ArrowRight")
    saved = visit(download(page, "Save", "Page as HTML", tmp_path).as_uri())
    assert seen(saved, ".lens-viewer").get_attribute("data-step") == "22"
    expect(line(saved, "other")).to_have_count(1)
    excerpt = visit(download(page, "Save", "Five steps from here, as HTML", tmp_path).as_uri())
    at_step(excerpt, 0)
    expect(seen(excerpt, ".lens-notices").first).to_contain_text("step 0 here is step 22")


def test_looking_inside_and_switching_a_part_off_scroll_to_their_results(url, visit):
    page = visit(url, viewport=LAPTOP)
    answer(page, "one two")
    seen(page, ".lens-inside").scroll_into_view_if_needed()
    press(page, "Look inside")
    expect(seen(page, ".lens-insides")).to_be_in_viewport(ratio=0.99)
    press(page, "Switch it off")
    expect(seen(page, ".lens-ablation")).to_be_in_viewport(ratio=0.99)


def test_a_trace_saved_in_mid_run_is_not_called_stopped(url, visit, tmp_path):
    page = visit(url)
    settings(page, max_new_tokens=50_000)
    run(page, "Go on and on")
    expect(seen(page, ".lens-asked")).to_have_text("Go on and on")
    expect(seen(page, ".lens-step").nth(3)).to_be_attached()
    so_far = download(page, "Save", "Trace as JSON", tmp_path)
    press(page, "Stop")
    notices = seen(page, ".lens-heading .lens-notices")
    expect(notices).to_contain_text("Stopped early")
    upload(page, "Open", so_far)
    expect(notices).to_contain_text("Saved while the answer was still being written")
    upload(page, "Open", tracing.export(so_far, tmp_path / "part.json", steps="0:2"))
    expect(notices).to_contain_text("its run was stopped, or was still going")


def test_a_page_with_no_models_names_no_button_that_it_lacks(visit, tmp_path):
    exported = tracing.export(example("fault"), tmp_path / "fault.html")
    with servers.app(tmp_path, "--view-only") as app:
        for address in (exported.as_uri(), app.url + "#run=example-fault"):
            page = visit(address)
            shows(page, example("fault").prompt.text)
            seen(page, ".lens-inside").scroll_into_view_if_needed()
            expect(seen(page, ".lens-inside")).to_contain_text("does not hold")
            words = seen(page, ".lens-panel").inner_text()
            for lacking in ("Probe likely", "Look inside", "Settings", "button", "app's owner"):
                assert lacking not in words
