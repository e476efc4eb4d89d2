"""What stands round the views: the header's messages, the prompt box, the history and Settings."""

import json

import pytest
from playwright.sync_api import expect

from tests import servers
from tests.browser.actions import (
    LAPTOP,
    answer,
    button,
    message,
    pick,
    press,
    prompt_box,
    run,
    seen,
    setting,
    settings,
    shows,
    tab,
)
from tests.ui.test_page import RELEASED_DEFAULTS
from tracing.bundled.gallery import example
from tracing.runs import library

pytestmark = [pytest.mark.browser, pytest.mark.slow]
PHONE = {"width": 390, "height": 750}
SAVED_RUNS = 23


@pytest.fixture(scope="module")
def url(tmp_path_factory, flags):
    folder = tmp_path_factory.mktemp("frame")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DFLASH2_LENS_HOME", str(folder / "home"))
        for number in range(SAVED_RUNS):
            library.save(example("plain"), f"Run {number}")
    with servers.app(folder, *flags) as process:
        yield process.url


def top_of_viewer(page):
    return seen(page, ".lens-viewer").bounding_box()["y"]


def test_a_long_prompt_a_follow_up_and_a_message_leave_the_viewer_where_it_is(url, visit):
    page = visit(url, viewport=LAPTOP)
    top = top_of_viewer(page)
    assert top < 100
    prompt_box(page).fill("\n".join(f"Line {number}" for number in range(8)))
    assert prompt_box(page).evaluate("(box) => box.scrollHeight <= box.clientHeight")
    prompt_box(page).press("Enter")
    expect(seen(page, ".lens-asked")).to_contain_text("Line 0")
    expect(page.locator(".lens-job")).to_be_hidden()
    expect(page.locator(".lens-prompt-box")).to_contain_text("8 lines")
    assert top_of_viewer(page) == top
    press(page, "Follow up")
    expect(button(page, "New conversation")).to_be_visible()
    press(page, "Run")
    expect(message(page)).to_contain_text("The prompt is empty")
    assert top_of_viewer(page) == top


@pytest.mark.parametrize("width", [390, 1000])
def test_in_a_narrow_window_the_history_is_behind_a_button(url, visit, width):
    page = visit(url, viewport={"width": width, "height": 750})
    history = page.locator(".lens-history")
    expect(history).to_be_hidden()
    press(page, "History")
    pick(page, "Prose")
    shows(page, example("prose").prompt.text)
    expect(history).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_prompt_box_is_a_few_tab_presses_from_the_top_however_many_runs(url, visit):
    page = visit(url)
    links = page.locator(".lens-history li a")
    expect(links.nth(SAVED_RUNS)).to_be_attached()
    page.get_by_role("link", name="Inspect").focus()
    for _ in range(8):  # four tabs, Open, Settings, the history and the box
        page.keyboard.press("Tab")
    expect(prompt_box(page)).to_be_focused()
    page.keyboard.press("Shift+Tab")
    expect(page.locator(".lens-history [aria-current]")).to_be_focused()
    for key in ("Home", "ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(links.nth(1)).to_have_attribute("aria-current", "true")
    expect(links.nth(1)).to_be_focused()


def test_a_message_goes_with_the_next_move(url, visit):
    page = visit(url)
    moves = (
        lambda: prompt_box(page).fill(" "),
        lambda: pick(page, "Code"),
        page.go_back,
        lambda: tab(page, "Learn"),
    )
    for move in moves:
        press(page, "Run")
        expect(message(page)).to_contain_text("The prompt is empty")
        move()
        expect(message(page)).to_be_hidden()


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE])
def test_a_long_message_covers_nothing_and_stays_in_sight(url, visit, viewport):
    page = visit(url, viewport=viewport)
    settings(page, drafter="./" + "no such folder/" * 12)
    run(page, "Hello")
    expect(message(page)).to_contain_text("no such folder")
    covered = message(page).evaluate("""(message) => {
        const own = message.getBoundingClientRect();
        return [...document.querySelectorAll("a, button, summary, textarea")].filter((control) => {
            const other = control.getBoundingClientRect();
            return !message.contains(control) && control.checkVisibility()
                && other.left < own.right && own.left < other.right
                && other.top < own.bottom && own.top < other.bottom;
        }).map((control) => control.textContent);
    }""")
    assert covered == []
    page.mouse.wheel(0, 2000)
    page.wait_for_function("scrollY > 200")
    expect(message(page)).to_be_in_viewport(ratio=1)


def test_the_end_of_an_earlier_job_greets_no_one(url, visit):
    page = visit(url)
    answer(page, "Mine")
    settings(page, drafter="./nowhere")
    run(page, "Hello")
    expect(message(page)).to_contain_text("nowhere")
    for later in (visit(url), page):
        with later.expect_response(lambda reply: '"job"' in (reply.request.post_data or "")):
            later.reload()
        shows(later, "Mine" if later is page else example("arithmetic").prompt.text)
        assert message(later).text_content() == ""


def test_a_field_of_settings_says_what_it_does(url, visit):
    page = visit(url, viewport=LAPTOP)
    press(page, "Settings")
    page.get_by_text("More settings").click()
    setting(page, "seed").focus()
    help_line = page.locator(".lens-settings-foot p")
    expect(help_line).to_have_text(setting(page, "seed").get_attribute("aria-description"))
    expect(help_line).to_be_in_viewport(ratio=1)
    expect(button(page, "Done")).to_be_in_viewport(ratio=1)


def test_the_settings_and_the_prompt_that_a_release_stored_are_found_again(visit, tmp_path):
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    stored = {
        f"dflash2-lens settings {RELEASED_DEFAULTS}": {"temperature": "0.6"},
        "dflash2-lens prompt": {"text": "Unsent", "earlier": earlier},
    }
    items = [{"name": name, "value": json.dumps(value)} for name, value in stored.items()]
    with servers.app(tmp_path) as process:
        state = {"cookies": [], "origins": [{"origin": process.url, "localStorage": items}]}
        page = visit(process.url, storage_state=state)
        expect(setting(page, "temperature")).to_have_value("0.6")
        expect(prompt_box(page)).to_have_value("Unsent")
        expect(page.locator(".lens-conversation summary")).to_contain_text("After 2 messages")
