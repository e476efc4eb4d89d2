"""The owner's app, on the demo pair."""

import re

import pytest
from playwright.sync_api import expect

import tracing
from tests import servers
from tests.browser.actions import choose, download, drawn, finish, press, run, step, tab, upload
from tracing.format.tokens import label

pytestmark = [pytest.mark.browser, pytest.mark.demo]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("app")


@pytest.fixture(scope="module")
def url(folder):
    with servers.app(folder, "--max-new-tokens", 20) as process:
        yield process.url


def test_run_click_save_and_open_again(url, visit, tmp_path):
    page = visit(url)
    press(page, "Run")
    expect(page.locator(".lens-status")).to_contain_text("The prompt is empty")
    run(page, "What is 12 + 5?")
    finish(page, "What is 12 + 5?")
    path = download(page, "Save JSON", tmp_path)
    trace = tracing.load(path)
    assert page.locator(".lens-text").text_content().startswith(trace.output.text)

    page.locator(".lens-step").nth(2).locator("span").first.click()
    assert step(page) == 2
    wanted = {label(i, trace.tokens[i]) for row in trace.steps[2].candidates for i in row}
    shown = set(page.locator(".lens-tokens text").all_text_contents())
    assert {text for text in wanted if len(text) < 9} <= shown
    assert drawn(page, "point")

    page = visit(url)
    upload(page, "Open trace", path)
    expect(page.locator(".lens-asked")).to_have_text("What is 12 + 5?")
    assert download(page, "Save JSON", tmp_path / "again").read_bytes() == path.read_bytes()


def test_the_answer_streams_and_stop_keeps_the_steps(url, visit, tmp_path):
    page = visit(url)
    press(page, "Settings")
    page.get_by_label("New tokens").fill("3000")
    run(page, "Count from 1 to 2000.")
    expect(page.locator(".lens-status")).to_contain_text("Writing")
    expect(page.locator(".lens-step").nth(3)).to_be_attached()
    page.locator("#lens-stop").click()
    finish(page, "Count from 1 to 2000.")
    expect(page.locator(".lens-notices")).to_contain_text("Stopped early")
    trace = tracing.load(download(page, "Save JSON", tmp_path))
    assert (trace.status, len(trace.steps)) == ("cancelled", page.locator(".lens-step").count())


def test_a_wrong_model_is_explained_and_the_page_goes_on(url, visit):
    page = visit(url)
    press(page, "Settings")
    page.get_by_label("Drafter", exact=True).fill("./<b>nowhere</b>")
    run(page, "Hello")
    expect(page.locator(".lens-status")).to_contain_text("no model folder ./<b>nowhere</b>")
    choose(page, "Pair", "Demo: DSpark")
    expect(page.get_by_label("Drafter", exact=True)).to_have_value("demo-dspark")
    press(page, "Published settings")
    expect(page.get_by_label("New tokens")).to_have_value("4096")
    page.get_by_label("New tokens").fill("8")
    run(page, "Hello")
    finish(page, "Hello")
    expect(page.locator(".lens-about")).to_contain_text(
        "DSpark · SmolLM2-135M-Instruct · temperature 1"
    )
    expect(page.locator("#lens-acceptance")).to_contain_text("Beside the published figures")
    page.get_by_label("Continue the chat").check()
    run(page, "Go on")
    finish(page, "Go on")
    tab(page, "Trace and export")
    expect(page.locator("#lens-details pre")).to_contain_text(
        re.compile("Hello.*assistant.*Go on", re.S)
    )


def test_replay_probe_check_and_calibration(url, visit):
    page = visit(url)
    run(page, "What is 12 + 5?")
    finish(page, "What is 12 + 5?")
    tab(page, "What if")
    press(page, "Estimate the speed")
    expect(page.locator("#lens-whatif")).to_contain_text("Holds for the transformers engine on cpu")
    tab(page, "Doctor")
    press(page, "Check it is lossless")
    expect(page.locator("#lens-doctor")).to_contain_text("Identical")
    press(page, "Probe likely fixes")
    expect(page.locator("#lens-doctor")).to_contain_text("None of these clearly helps")
    press(page, "Settings")
    page.get_by_label("Selector").uncheck()
    tab(page, "Compare")
    press(page, "Replay with the settings")
    expect(page.locator("#lens-compare")).to_contain_text("Paired")
    expect(page.locator("#lens-compare .lens-plot.js-plotly-plot")).to_have_count(2)
    page.get_by_text("Replay a prompt and completion").click()
    page.get_by_label("Logged prompt").fill("From a log")
    page.get_by_label("Logged completion").fill("The answer is 17.")
    press(page, "Replay the log")
    expect(page.locator(".lens-text")).to_have_text("The answer is 17.")


def test_a_prompt_set_is_saved_across_a_restart_and_can_be_deleted(url, visit, folder, tmp_path):
    (tmp_path / "set.csv").write_text("id;Prompt\r\n1;Zebras?\r\n2;Apples?\r\n", encoding="utf-16")
    page = visit(url)
    tab(page, "Prompt set")
    upload(page, "Run a prompt file", tmp_path / "set.csv")
    rows = page.locator("#lens-set tbody tr")
    expect(rows).to_have_count(2)
    page.locator("#lens-set th", has_text="Prompt").click()
    expect(rows.first).to_contain_text("Apples?")
    rows.first.click()
    expect(page.locator(".lens-asked")).to_have_text("Apples?")
    tab(page, "Acceptance")
    counted = """(count) => document.querySelector("#lens-acceptance .js-plotly-plot")
        ?.data[0].y.reduce((a, b) => a + b) === count"""
    traces = [tracing.load(p) for p in sorted(folder.glob("home/runs/*_set-*/*.json*"))]
    page.wait_for_function(counted, arg=sum(len(trace.steps) for trace in traces))
    page.get_by_label("The open trace").check()
    page.wait_for_function(counted, arg=len(traces[1].steps))

    with servers.app(tmp_path, "--view-only", DFLASH2_LENS_HOME=str(folder / "home")) as restarted:
        page = visit(restarted.url)
        tab(page, "Prompt set")
        choose(page, "Saved runs", "set.csv · 2 traces")
        press(page, "Open saved run")
        expect(page.locator("#lens-set tbody tr")).to_have_count(2)
        page.once("dialog", lambda dialog: dialog.accept())
        press(page, "Delete")
        expect(page.locator(".lens-status")).to_contain_text("Deleted")
        page.close()
    assert not list((folder / "home" / "runs").glob("*_set-*"))
