"""The Runs view, and where the views open for a user who has no run yet."""

import json
import re
from datetime import date

import pytest
from playwright.sync_api import expect

import tracing
from tests import servers
from tests.browser.actions import (
    address,
    answer,
    at_step,
    card,
    message,
    pick,
    press,
    seen,
    settings,
    shows,
    sign_in,
    step,
    tab,
    upload,
)
from tests.released.releases import HERE as RELEASED
from tracing.bundled.gallery import example
from tracing.bundled.workload import WORKLOAD

pytestmark = [pytest.mark.browser, pytest.mark.slow]
FILES = RELEASED / "510316f" / "files"
PASSWORD = "open sesame"
WORKLOAD_IDS = [run.id for run in WORKLOAD]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def url(folder, flags):
    with servers.app(folder, *flags) as process:
        yield process.url


@pytest.fixture(scope="module", params=[["--view-only"], ["--password", PASSWORD]], ids=" ".join)
def limited_url(request, tmp_path_factory):
    """An app that starts none of the owner's jobs, and has no model to load."""
    folder = tmp_path_factory.mktemp("limited")
    offline = {"HF_HUB_CACHE": str(folder / "empty"), "HF_HUB_OFFLINE": "1"}
    with servers.app(folder, *request.param, **offline) as process:
        yield process.url


def enter(visit, url):
    page = visit(url, ready=".lens-lattice rect, .lens-sign-in")
    if page.locator(".lens-sign-in").count():
        sign_in(page, "x", PASSWORD)
    return page


def sides(page):
    place = address(page)
    return [place.get("a"), *place.get("b", "").split(",")]


def assert_views_open_on_the_workload(page):
    first_step = step(page)
    page.keyboard.press("ArrowLeft")
    at_step(page, first_step - 1)
    tab(page, "Runs")
    workload = page.get_by_label("Example workload", exact=True)
    for run in WORKLOAD:
        figure = tracing.summarize(run.path).acceptance_length
        expect(workload.get_by_role("link", name=run.title)).to_contain_text(f"{figure:.2f}")
    expect(workload.get_by_role("button", name="Delete")).to_have_count(0)
    tab(page, "Compare")
    expect(seen(page, ".lens-compare table").first).to_be_visible()
    assert sides(page) == WORKLOAD_IDS
    tab(page, "What if")
    page.reload()
    expect(seen(page, "h2")).to_contain_text(WORKLOAD[0].title)
    assert "trace" not in address(page)
    tab(page, "Inspect")
    shows(page, example("arithmetic").prompt.text)
    at_step(page, first_step - 1)


def test_the_views_open_on_the_workload_until_the_user_has_a_run(url, visit):
    page = visit(url)
    assert_views_open_on_the_workload(page)
    answer(page, "My own")
    own = address(page)["run"]
    tab(page, "What if")
    expect(seen(page, "h2")).to_contain_text("My own")
    tab(page, "Compare")
    expect(page.get_by_label("A", exact=True)).to_have_value(own)


def test_the_views_open_on_the_workload_in_every_kind_of_app(limited_url, visit):
    assert_views_open_on_the_workload(enter(visit, limited_url))


def test_an_example_that_was_chosen_or_linked_to_stays_in_view(url, visit):
    page = visit(url)
    pick(page, "Arithmetic")
    tab(page, "What if")
    expect(seen(page, "h2")).to_contain_text("Arithmetic")
    linked = visit(f"{url}#view=whatif&run=example-arithmetic", ready="h2:visible")
    expect(seen(linked, "h2")).to_contain_text("Arithmetic")


def test_an_app_advises_no_button_that_it_lacks(limited_url, visit):
    page = enter(visit, f"{limited_url}#run=example-fault")
    expect(page.locator(".lens-inspect")).to_contain_text("dflash2-lens doctor --probe")
    lacking = "Probe likely fixes|Check it is lossless|Replay A|button below|Estimate the speed"
    for view in ("Inspect", "Runs", "Compare", "What if"):
        tab(page, view)
        expect(page.locator(".lens-views")).to_have_attribute("aria-busy", "false")
        assert not re.search(lacking, seen(page, ".lens-view").text_content())


def delete(page, row, accepts=True):
    """Press a row's Delete, and give the question that the browser then asks."""
    questions = []

    def reply(dialog):
        questions.append(dialog.message)
        return dialog.accept() if accepts else dialog.dismiss()

    page.once("dialog", reply)
    row.get_by_role("button", name="Delete").click()
    return questions[0]


def test_counters_and_benchmarks_have_a_figure_and_a_date_and_can_be_deleted(url, visit, folder):
    log = FILES / "counters" / "vllm.log"
    results = FILES / "whole-bench" / "results.json"
    requests = json.loads(results.read_text())["arms"][0]["requests"]
    tokens = sum(request["tokens"] - 1 for request in requests)  # the first is the prefill's
    steps = sum(request["steps"] for request in requests)
    page = visit(url)
    for title, file, name, figure in (
        ("Servers' counters", log, "vllm.log", tracing.engine_counters(log).acceptance_length),
        ("Benchmarks", results, "results", tokens / steps),
    ):
        upload(page, "Open", file)
        expect(seen(page, "h2")).to_contain_text("Runs › ")
        tab(page, "Runs")
        row = card(page, title).locator("tbody tr")
        expect(row).to_contain_text(f"{figure:.2f} tokens a step")
        expect(row).to_contain_text(date.today().isoformat())
        assert f"Delete “{name}" in delete(page, row)
        expect(card(page, title)).to_have_count(0)
        assert file.exists()
    assert not [*folder.glob("home/counters/*.json"), *folder.glob("home/benchmarks/*.json")]
    assert address(page).keys().isdisjoint({"log", "bench"})


def test_the_delete_dialog_tells_runs_of_one_name_apart(url, visit):
    page = visit(url)
    ids = []
    for temperature in (0.5, 0):
        settings(page, temperature=temperature)
        answer(page, "Twins")
        ids.append(address(page)["run"])
    tab(page, "Runs")
    rows = card(page, "Your runs").locator("tbody tr", has_text="Twins")
    older = delete(page, rows.nth(1), accepts=False)
    newer = delete(page, rows.nth(0))
    assert "temperature 0.5" in older and ids[0] in older
    assert "temperature 0.5" not in newer and ids[1] in newer
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(ids[0])
    tab(page, "Inspect")
    shows(page, example("arithmetic").prompt.text)


def test_a_stopped_set_is_marked_in_the_lists_and_on_its_page(url, visit, tmp_path):
    (tmp_path / "many.txt").write_text("".join(f"Prompt {n}\n" for n in range(500)))
    page = visit(url)
    upload(page, "Open", tmp_path / "many.txt")
    page.get_by_role("button", name=re.compile(r"Run \d+ requests")).click()
    expect(page.locator(".lens-job")).to_contain_text(re.compile(r"Prompt ([3-9]|\d\d+) of"))
    press(page, "Stop")
    expect(message(page)).to_contain_text("It was stopped")
    expect(seen(page, ".lens-set")).to_contain_text("This set was stopped early")
    tab(page, "Runs")
    expect(card(page, "Your runs").locator("tr", has_text="many.txt")).to_contain_text("stopped")
    tab(page, "Inspect")
    expect(page.locator(".lens-history a", has_text="many.txt")).to_contain_text("stopped early")
