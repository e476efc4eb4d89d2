"""From a server's files to a verdict, in the page."""

import json
import re

import pytest
from playwright.sync_api import expect

import tracing
from tests import servers
from tests.browser.actions import (
    address,
    answer,
    button,
    card,
    download,
    message,
    press,
    seen,
    settings,
    shows,
    tab,
    upload,
)
from tests.conftest import INPUTS, json_lines, words_for
from tests.kinds.files import write_all

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture(scope="module")
def url(agent, tmp_path_factory):
    folder = tmp_path_factory.mktemp("traffic")
    with servers.app(folder, *words_for(agent), "--max-new-tokens", 8) as process:
        yield process.url


def saved(page, folder):
    return tracing.load(download(page, "Save", "Trace as JSON", folder))


def test_a_file_is_previewed_with_its_notices_and_runs_with_its_own_options(url, visit, tmp_path):
    page = visit(url)
    tab(page, "Runs")
    preview = page.get_by_label("Preview")
    upload(page, "Open", INPUTS / "shift-jis.csv")
    expect(preview).to_contain_text("is not Unicode")
    upload(page, "Open", INPUTS / "list.yaml")
    expect(message(page)).to_contain_text("YAML")
    expect(preview).to_contain_text("shift-jis.csv")

    upload(page, "Open", INPUTS / "request-options.jsonl")
    expect(preview).to_contain_text("Not honoured: response_format")
    page.reload()
    button(page, "Run 1 request").dblclick()
    expect(message(page)).to_contain_text("Saved 1 answer as")
    tab(page, "Inspect")
    expect(seen(page, ".lens-viewer")).to_contain_text("Not honoured: response_format")
    trace = saved(page, tmp_path)
    assert (trace.run.sampling.presence_penalty, len(trace.prompt.tools)) == (1.5, 1)

    press(page, "Reuse")
    answer(page, "Again")
    again = saved(page, tmp_path / "again")
    assert again.prompt.tools == trace.prompt.tools


def test_a_log_is_replayed(url, visit, tmp_path):
    chats = json.loads((INPUTS / "sharegpt.json").read_text().replace("plum", "<b>plum</b>"))
    page = visit(url)
    tab(page, "Runs")
    upload(page, "Open", json_lines(tmp_path / "chats.jsonl", chats))
    press(page, "Replay 3 logged answers")
    expect(page.get_by_label("Doctor, on the whole set")).to_contain_text("cannot-tell")
    card(page, "3 traces").locator("tbody tr").first.click()
    expect(seen(page, ".lens-text")).to_contain_text("A <b>plum</b>.")


def test_penalties_and_stop_strings_are_set_in_the_page(url, visit, tmp_path):
    page = visit(url)
    settings(page, Frequency_penalty=0.5, Stop_strings="END\n\\n\\n", min_p=0.1)
    answer(page, "Hello")
    expect(seen(page, ".lens-about")).to_contain_text("with penalties")
    page.reload()
    shows(page, "Hello")
    used = saved(page, tmp_path).run.sampling
    assert (used.frequency_penalty, used.min_p, used.stop) == (0.5, 0.1, ("END", "\n\n"))


def test_an_engines_log_is_drawn_and_found_again(url, visit, engines):
    page = visit(url)
    upload(page, "Open", engines / "llama-sound.log")
    for _ in range(2):
        expect(seen(page, ".lens-view")).to_contain_text("3.75")
        expect(seen(page, ".lens-view")).to_contain_text("40.0%")
        expect(seen(page, ".lens-chart .main-svg").first).to_be_visible()
        assert address(page)["view"] == "counters"
        page.reload()


def test_one_open_offers_a_logs_counters_and_names_the_models_of_its_replay(url, visit, tmp_path):
    files = write_all(tmp_path)
    page = visit(url + "#view=learn", ready="header")
    with page.expect_file_chooser() as chooser:
        button(page, "Open").press("Enter")
    chooser.value.set_files(files / "served.jsonl")
    preview = page.get_by_label("Preview")
    expect(preview).to_be_focused()
    line = preview.locator(".lens-replay-models")
    expect(line).to_contain_text(re.compile("target .*agent.* and the drafter .*dflash2"))
    expect(line).to_contain_text("the same target, drafter and settings")
    settings(page, Selector=False, Drafter="ngram")
    expect(line).to_contain_text(re.compile("drafter ngram, with .*selector off"))
    page.reload()
    expect(line).to_contain_text("selector off")
    press(page, "See its counters")
    expect(seen(page, "h2")).to_contain_text("served")
    page.go_back()
    expect(preview.locator(".lens-primary")).to_have_text("Replay 2 logged answers")

    upload(page, "Open", files / "table.csv")
    expect(preview.locator(".lens-primary")).to_have_text("Run 2 requests")
    upload(page, "Open", files / "quiet.txt")
    expect(message(page)).to_contain_text("quiet.txt is a log")
    press(page, "Close")
    expect(preview).to_be_hidden()
