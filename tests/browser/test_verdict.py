"""The verdict in the page: its next step, its costliest segment, and the probe's button."""

import pytest
from playwright.sync_api import expect

import tracing
from tests.browser.actions import address, seen
from tests.features.doctor.answers import answers
from tests.servers import app

pytestmark = pytest.mark.browser

SHOW_STEPS = "Show the steps of the prompts with category “<b>poems</b>”"


def saved_workload(folder, **run):
    workload = answers("sums", 3, 0.9, **run) + answers("<b>poems</b>", 2, 0.3, **run)
    for number, made in enumerate(workload):
        made.save(folder / f"{number:04}.json")
    return folder


def follow_the_verdict(page):
    expect(seen(page, "p.lens-next-step").first).to_contain_text("Next step: ")
    page.get_by_role("button", name=SHOW_STEPS).first.press("Enter")
    chips = seen(page, ".lens-next-step .lens-chip")
    expect(chips).to_contain_text(["0003.json", "0004.json"])
    expect(chips.first).to_be_focused()
    page.keyboard.press("Enter")
    expect(seen(page, ".lens-chip[aria-pressed=true]")).to_contain_text("<b>poems</b>")


def test_the_verdict_leads_to_the_costliest_segment_in_an_export(visit, tmp_path):
    exported = tracing.export(saved_workload(tmp_path / "set"), tmp_path / "x.html")
    page = visit(exported.as_uri(), ready="tbody tr")
    follow_the_verdict(page)
    expect(seen(page, ".lens-pager")).to_contain_text("0003.json")


@pytest.mark.slow
def test_the_app_offers_no_probe_of_a_draft_model(visit, tmp_path):
    folder = saved_workload(tmp_path / "set", method="draft_model")
    with app(tmp_path / "app", folder) as server:
        run = address(visit(server.url))["run"]
        page = visit(f"{server.url}/#view=set&run={run}", ready="p.lens-verdict:visible")
        probe = page.get_by_role("button", name="Probe likely fixes")
        check = page.get_by_role("button", name="Check it is lossless")
        expect(check).to_have_count(1)
        expect(probe).to_have_count(0)
        follow_the_verdict(page)
        assert address(page)["trace"] == "4"
        expect(check).to_have_count(1)
        expect(probe).to_have_count(0)
        page.goto(f"{server.url}/#run=example-fault")
        expect(probe).to_have_count(1)
