"""From a server's logs to whether drafting pays, in the page."""

import pytest
from playwright.sync_api import expect

from tests import servers
from tests.browser.actions import address, card, press, seen, tab, upload
from tests.browser.whatif_actions import costs_choice, fill_times, time_field
from tests.counters.timed_files import with_and_without

CHART = ".lens-chart .main-svg"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with servers.app(tmp_path_factory.mktemp("pays"), HF_HUB_OFFLINE="1") as process:
        yield process.url


def test_two_logs_lead_to_their_comparison_and_the_address_keeps_it(url, visit, tmp_path):
    page = visit(url)
    upload(page, "Open", *with_and_without(tmp_path))
    verdict = seen(page, ".lens-compare .lens-verdict")
    for _ in range(2):
        expect(verdict.locator("b")).to_have_text("Which is faster depends on the load.")
        expect(verdict).to_contain_text("A shows no drafts")
        expect(seen(page, CHART).first).to_be_visible()
        expect(page.get_by_label("B", exact=True)).to_have_value(address(page)["b"])
        page.reload()
    expect(verdict).to_be_visible()
    expect(page.get_by_role("button", name="Save the worst prompts")).to_be_hidden()
    press(page, "Change the runs")
    press(page, "Swap A and B")
    expect(verdict).to_contain_text("B shows no drafts")
    page.get_by_label("B", exact=True).select_option("example-prose")
    expect(card(page, "Nothing was compared")).to_contain_text("cannot be taken together")
    page.go_back()
    expect(verdict).to_contain_text("B shows no drafts")


def test_a_log_leads_to_what_if_and_to_compare(url, visit, tmp_path):
    plain, drafting = with_and_without(tmp_path)
    page = visit(url)
    view = seen(page, ".lens-view")
    upload(page, "Open", drafting)
    expect(card(page, "Speed by load").locator(CHART).first).to_be_visible()
    page.get_by_role("link", name="Compare with another file").click()
    expect(card(page, "Choose B, to compare with A")).to_contain_text("a run with no drafter")
    upload(page, "Open two files", plain)
    expect(seen(page, ".lens-verdict")).to_contain_text("depends on the load")

    tab(page, "What if")
    expect(view).to_contain_text("give your server's costs")
    costs_choice(page).select_option(label="My own times…")
    fill_times(page, {"1 token": "10", "4 tokens": "25", "Drafter": "1"})
    for _ in range(2):
        expect(view).to_contain_text("fastest with 1 draft")
        expect(time_field(page, "4 tokens")).to_have_value("25")
        page.reload()

    subject = page.get_by_label("What to work from")
    subject.select_option(address(page)["b"].removeprefix("log:"))
    expect(card(page, "Nothing can be estimated")).to_contain_text("counts no drafts")
    subject.select_option("")
    expect(page.get_by_label("Policies", exact=True)).to_be_visible()
    assert "log" not in address(page)
