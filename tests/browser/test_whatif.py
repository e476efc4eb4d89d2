"""Exact what-if in the page."""

import pytest
from playwright.sync_api import expect

import tracing
from tests import servers
from tests.browser.actions import (
    address,
    answer,
    at_step,
    button,
    card,
    line,
    message,
    press,
    seen,
    settings,
    tab,
)

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def costs_field(page):
    return page.get_by_role("textbox", name="Your server's ms")


@pytest.fixture(scope="module")
def url(flags, tmp_path_factory):
    with servers.app(tmp_path_factory.mktemp("whatif"), *flags) as process:
        yield process.url


def row(page, policy):
    return page.get_by_label("Policies", exact=True).locator(f"tr[data-key='{policy}']")


def test_a_picked_policy_redraws_the_answer_and_survives_a_reload(url, visit):
    steps = tracing.whatif("example-prose", policies="tree:31")["policies"].steps[0]
    page = visit(f"{url}#view=whatif&run=example-prose")
    page.locator(".annotation-text", has_text="tree:31").click(force=True)
    expect(seen(page, ".lens-step")).to_have_count(int(steps))
    page.keyboard.press("ArrowRight")
    page.wait_for_url("**at=1*")
    page.reload()
    at_step(page, 1)
    assert line(page, "tree").get_attribute("d").count("M") == 31
    row(page, "verify:3").focus()
    page.keyboard.press("Enter")
    expect(seen(page, ".lens-lattice text").filter(has_text="not verified")).to_have_count(4)
    expect(row(page, "verify:3")).to_be_focused()
    page.go_back()
    expect(row(page, "tree:31")).to_have_attribute("aria-current", "true")


def test_typed_costs_recommend_and_no_file_is_run(url, visit, tmp_path):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    page = visit(f"{url}#view=whatif&run=example-prose")
    page.get_by_label("More policies").fill(f"tree: 9, <b>x</b> {tmp_path}/mine.py:f")
    costs_field(page).fill("1=30, 8=44, 32=70, draft=10")
    page.keyboard.press("Enter")
    expect(card(page, "What to deploy")).to_contain_text("[[1, 1024, 3]]")
    expect(seen(page, ".lens-advice")).to_contain_text("no policy '<b>x</b>'")
    expect(seen(page, ".lens-advice")).to_contain_text("The page runs no file")
    expect(row(page, "tree:9")).to_be_visible()
    page.get_by_label("Plot speed").check()
    expect(card(page, "Speed against drafts verified")).to_be_visible()
    page.goto(f"{url}#view=whatif&run=example-prose&policy={tmp_path}/mine.py:f")
    expect(row(page, "chain")).to_have_attribute("aria-current", "true")
    assert not (tmp_path / "ran").exists()


def test_segments_follow_the_picked_policy_which_the_table_gains(url, visit):
    page = visit(f"{url}#view=whatif&run=example-code")
    expect(card(page, "What to deploy")).to_contain_text("takes the fewest steps")
    expect(row(page, "recorded")).to_have_count(0)
    expect(row(page, "viterbi")).to_have_count(0)
    page.goto(f"{url}#view=whatif&run=example-code&policy=viterbi")
    expect(row(page, "viterbi")).to_have_attribute("aria-current", "true")
    expect(card(page, "Where the steps go")).to_contain_text("viterbi")


def test_a_new_answer_is_drafted_everywhere_and_timed(url, visit):
    page = visit(url)
    answer(page, "Hello")
    tab(page, "What if")
    expect(card(page, "Another path")).to_be_visible()
    button(page, "Draft at every position").dblclick()
    expect(row(page, "chain")).to_be_visible()
    expect(card(page, "Another path")).to_have_count(0)
    page.get_by_label("More policies").fill("block:3")
    press(page, "Apply")
    expect(page.get_by_label("Exact figures")).to_contain_text("block:3 needs the lattices")
    press(page, "Draft at every position")
    expect(row(page, "block:3")).to_be_visible()
    press(page, "Measure here")
    expect(message(page)).to_contain_text("say little about a server")
    expect(card(page, "What to deploy")).to_contain_text("At these costs")
    expect(card(page, "What to deploy")).to_contain_text("too little text")
    assert "draft=" in address(page)["costs"] == costs_field(page).input_value()


def test_a_plain_answer_takes_the_drafter_in_settings(url, visit):
    page = visit(url)
    settings(page, Drafter="none")
    answer(page, "Plain")
    settings(page, Drafter="ngram")
    tab(page, "What if")
    press(page, "Draft at every position")
    expect(row(page, "recorded")).to_contain_text("1.00")
    expect(seen(page, ".lens-about")).to_contain_text("chain")
