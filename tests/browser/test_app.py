"""The owner's app, on the demo pair."""

import pytest
from playwright.sync_api import expect

import tracing
from tests import servers
from tests.browser.actions import (
    address,
    answer,
    card,
    download,
    line,
    message,
    press,
    run,
    seen,
    settings,
    shows,
    step,
    tab,
    upload,
)
from tracing.bundled.gallery import example
from tracing.format.tokens import label

pytestmark = [pytest.mark.browser, pytest.mark.demo, pytest.mark.slow]
PROBE_MS = 300_000


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with servers.app(tmp_path_factory.mktemp("app"), "--max-new-tokens", 20) as process:
        yield process.url


def test_run_click_save_and_open_again(url, visit, tmp_path):
    page = visit(url)
    press(page, "Run")
    expect(message(page)).to_contain_text("The prompt is empty")
    answer(page, "What is 12 + 5?")
    path = download(page, "Save", "Trace as JSON", tmp_path)
    trace = tracing.load(path)
    assert path.name == f"what-is-12-5-{address(page)['run']}.json"
    assert seen(page, ".lens-text").text_content().startswith(trace.output.text)

    seen(page, ".lens-step").nth(2).locator("span").first.click()
    assert step(page) == 2
    press(page, "More")
    page.get_by_role("checkbox", name="Show every candidate").check()
    page.keyboard.press("Escape")
    wanted = {label(i, trace.tokens[i]) for row in trace.steps[2].candidates for i in row}
    assert {x for x in wanted if len(x) < 8} <= set(
        seen(page, ".lens-lattice text").all_text_contents()
    )
    expect(line(page, "point")).to_have_count(1)

    upload(page, "Open", path)
    expect(page.locator(".lens-history [aria-current]")).to_contain_text(path.name)
    shows(page, "What is 12 + 5?")
    again = download(page, "Save", "Trace as JSON", tmp_path / "again")
    assert again.read_bytes() == path.read_bytes()


def test_the_pair_that_is_named_is_the_one_that_runs(url, visit):
    page = visit(url)
    press(page, "Settings")
    pair = page.get_by_label("Target and drafter")
    drafter = page.get_by_label("Drafter", exact=True)
    drafter.fill("demo-dspork")
    expect(pair.locator("option:checked")).to_have_text("Other models")
    press(page, "Done")
    run(page, "Hello")
    expect(message(page)).to_contain_text("Did you mean demo-dspark?")
    settings(page, Drafter="./<b>nowhere</b>")
    press(page, "Run")
    expect(message(page)).to_contain_text("no model folder ./<b>nowhere</b>")

    press(page, "Settings")
    pair.focus()
    for _ in range(3):
        page.keyboard.press("ArrowDown")
    expect(pair).to_have_value("Demo: DSpark")
    expect(drafter).to_have_value("demo-dspark")
    press(page, "Published settings")
    expect(page.get_by_label("New tokens")).to_have_value("4096")
    page.keyboard.press("Escape")
    settings(page, New_tokens=8, Selector=False)
    answer(page, "Hello")
    about = "DSpark · SmolLM2-135M-Instruct · temperature 1 · Markov term off"
    expect(seen(page, ".lens-about")).to_have_text(about)
    expect(card(page, "Beside the published figures")).to_be_visible()

    settings(page, Drafter="ngram", Temperature=0, Selector=True, New_tokens=16)
    answer(page, example("arithmetic").prompt.text)
    expect(seen(page, ".lens-about")).to_contain_text("N-gram lookup")
    page.keyboard.press("w")
    expect(line(page, "point")).to_have_count(1)


def test_replay_probe_check_and_calibration(url, visit):
    page = visit(url)
    answer(page, "What is 12 + 5?")
    doctor = page.get_by_label("Doctor", exact=True)
    press(page, "Check it is lossless")
    expect(doctor).to_contain_text("Identical")
    press(page, "Probe likely fixes")
    expect(doctor).to_contain_text("tokens on the probe's easy prompts", timeout=PROBE_MS)
    tab(page, "What if")
    press(page, "Estimate the speed")
    expect(card(page, "Estimated speed")).to_contain_text(
        "Holds for the transformers engine on cpu"
    )
    settings(page, Selector=False)
    tab(page, "Compare")
    press(page, "Replay A with the current settings")
    expect(card(page, "Runs")).to_contain_text("On one prompt, with the same answer")
    expect(page.locator(".lens-sides .lens-lattice [data-kind=point]")).to_have_count(2)
    tab(page, "Runs")
    page.get_by_text("Paste a prompt and its answer").click()
    page.get_by_label("Logged prompt").fill("From a log")
    page.get_by_label("Logged answer").fill("The answer is 17.")
    press(page, "Replay this answer")
    expect(seen(page, ".lens-text")).to_have_text("The answer is 17.")


def test_a_verdict_leads_to_its_steps_and_to_a_fix_that_one_button_applies(url, visit):
    page = visit(f"{url}#run=example-fault")
    verdict = seen(page, ".lens-verdict")
    doctor = page.get_by_label("Doctor", exact=True)
    expect(verdict).to_contain_text("A setting is wrong.")
    expect(verdict).to_be_in_viewport()
    seen(page, ".lens-warnings").click()
    press(page, "Show its steps")
    expect(seen(page, ".lens-controls")).to_contain_text("Acceptance is low")
    expect(doctor).to_contain_text("“Probe likely fixes”")
    press(page, "Probe likely fixes")
    expect(doctor.get_by_role("button", name="Apply the fix and compare")).to_have_count(
        1, timeout=PROBE_MS
    )
    expect(doctor).not_to_contain_text("“Probe likely fixes”")
    press(page, "Apply the fix and compare")
    expect(card(page, "Runs")).to_contain_text("On one prompt, with the same answer")
    assert address(page)["a"] == "example-fault:1"


def test_looking_inside_a_step_and_switching_a_part_off(url, visit, tmp_path):
    page = visit(url + "#run=example-code&step=2")
    shows(page, example("code").prompt.text)
    press(page, "More")
    press(page, "Inside the drafter")
    page.get_by_role("button", name="Look inside").dblclick()
    expect(seen(page, ".lens-insides tbody")).to_have_count(3, timeout=PROBE_MS)
    with page.expect_download() as started:
        press(page, "Save the trace with its insides")
    assert tracing.load(started.value.path()).steps[2].inside.logit_gap < 0.01

    press(page, "Switch it off")
    result = seen(page, ".lens-ablation")
    expect(result).to_contain_text("Without the convolution, the answer takes", timeout=PROBE_MS)
    without = result.locator("svg").inner_html()
    page.get_by_role("switch").uncheck()
    assert result.locator("svg").inner_html() != without
    page.reload()
    press(page, "More")
    press(page, "Inside the drafter")
    expect(seen(page, ".lens-insides, .lens-ablation")).to_have_count(2)
