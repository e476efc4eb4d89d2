"""A segment leads to its lattices, in the app and in an exported page."""

import pytest
from playwright.sync_api import expect

import tracing
from tests.browser.actions import address, at_step, card, column, seen, shows
from tests.builders import lengths, trace
from tests.servers import app
from tests.stats.test_segments import prose_then_code, saved, tagged

pytestmark = pytest.mark.browser

BY_TAG = "Where the steps go, by tag"
BY_PART = "Where the steps go, by part of the answer"
MARKUP = "<img src=x onerror=alert(1)>"


def workload():
    edits = [tagged(prose_then_code(), number, {"task": "edit"}) for number in (0, 1)]
    chats = [tagged(trace(lengths([0] * (20 + n))), n, {"task": MARKUP}) for n in (2, 3)]
    return edits + chats


def follow_a_tag_by_keyboard(page):
    by_tag = card(page, BY_TAG)
    assert column(by_tag, 0) == ["task “edit”", f"task “{MARKUP}”"]
    expect(by_tag).to_contain_text(f"Costliest: the prompts with task “{MARKUP}”")
    expect(by_tag.locator("img")).to_have_count(0)
    by_tag.locator("tbody tr").nth(1).press("Enter")
    expect(by_tag.locator(".lens-chip")).to_have_text(["0003.json", "0002.json"])
    expect(by_tag.locator(".lens-chip").first).to_be_focused()
    page.keyboard.press("Enter")
    shows(page, "prompt 3")


def follow_a_part_by_mouse(page):
    card(page, BY_PART).get_by_role("cell", name="Code").dblclick()
    card(page, BY_PART).get_by_role("button", name="0001.json: 30 steps").click()
    shows(page, "prompt 1")
    at_step(page, 30)
    # The trace has its own table of parts, which leads straight to their steps.
    expect(card(page, BY_PART).locator("th")).not_to_contain_text(["Prompts"])
    card(page, BY_PART).get_by_role("cell", name="Other text").click()
    at_step(page, 0)


@pytest.mark.parametrize(
    "follow",
    [follow_a_tag_by_keyboard, pytest.param(follow_a_part_by_mouse, marks=pytest.mark.slow)],
)
def test_a_segment_leads_to_its_lattices_in_an_export(follow, visit, tmp_path):
    exported = tracing.export(saved(workload(), tmp_path), tmp_path / "x.html")
    follow(visit(exported.as_uri(), ready="tbody tr"))


@pytest.mark.slow
def test_a_segment_leads_to_its_lattices_in_the_app(visit, tmp_path):
    with app(tmp_path / "app", saved(workload(), tmp_path), "--view-only") as server:
        run = address(visit(server.url))["run"]
        page = visit(f"{server.url}/#view=set&run={run}", ready="h4:visible")
        expect(seen(page, "h4").get_by_text("by tag")).to_have_count(1)
        follow_a_tag_by_keyboard(page)
        page.go_back()
        page.reload()
        follow_a_part_by_mouse(page)
