"""Runs, Compare and What if open on the bundled workload, in each kind of app, with no model."""

import re

import pytest
from playwright.sync_api import expect

import tracing
from tests import servers
from tests.browser.actions import card, press, seen, sign_in, tab
from tracing.bundled.workload import ABOUT, WORKLOAD

pytestmark = [pytest.mark.browser, pytest.mark.slow]
PASSWORD = "a class's password"
APPS = {
    "the owner's": (),
    "view-only": ("--view-only",),
    "shared": ("--password", PASSWORD),
}
# Starts the app so that it leaves a file behind if it ever imports torch.
WATCHING_FOR_TORCH = """
import os, pathlib, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "torch":
        pathlib.Path(os.environ["TORCH_MARK"]).touch()

sys.addaudithook(watch)
from tracing.cli.main import main
main(["serve", *sys.argv[1:]])
"""


@pytest.mark.parametrize("kind", APPS)
def test_each_view_shows_its_worth_with_no_model(kind, visit, tmp_path):
    torch_mark = tmp_path / "torch was imported"
    environment = {
        "HF_HUB_CACHE": str(tmp_path / "empty"),
        "HF_HUB_OFFLINE": "1",
        "TORCH_MARK": str(torch_mark),
    }
    start = ("-c", WATCHING_FOR_TORCH)
    with servers.app(tmp_path / "app", *APPS[kind], start=start, **environment) as process:
        if kind == "shared":
            page = visit(process.url, ready="input[type=password]")
            sign_in(page, "Ada", PASSWORD)
        else:
            page = visit(process.url)
        summaries = [tracing.summarize(run.id) for run in WORKLOAD]
        check_runs(page, summaries)
        check_compare(page, summaries, can_replay=kind == "the owner's")
        check_what_if(page)
    assert not torch_mark.exists()


def check_runs(page, summaries):
    tab(page, "Runs")
    workload = page.get_by_role("region", name="Example workload")
    expect(workload).to_contain_text(ABOUT)
    for summary in summaries:
        expect(workload).to_contain_text(f"{summary.acceptance_length:.2f}")


def check_compare(page, summaries, can_replay):
    tab(page, "Compare")
    view = seen(page, ".lens-compare")
    expect(view.locator(".lens-verdict")).to_contain_text("C (N-gram lookup) is clearly behind")
    expect(view).to_contain_text(ABOUT)
    for summary in summaries:
        low, high = summary.acceptance_length_interval
        figure = f"{summary.acceptance_length:.2f} ({low:.2f} to {high:.2f})"
        expect(card(page, "Runs")).to_contain_text(figure)

    press(page, "Change the runs")
    press(page, "Remove C")
    press(page, "Remove B")
    expect(view).to_contain_text("Choose B")
    assert ("replay" in view.inner_text().lower()) == can_replay
    assert ("Settings" in view.inner_text()) == can_replay


def check_what_if(page):
    tab(page, "What if")
    view = seen(page, ".lens-whatif")
    expect(view.locator(".lens-advice")).to_contain_text(re.compile(r"95% interval"))
    expect(view).to_contain_text(ABOUT)
    expect(view.get_by_label("Policies", exact=True).locator("tr[data-key=chain]")).to_be_visible()
    assert "No interval can be given" not in view.inner_text()
