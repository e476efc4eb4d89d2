"""Everything recorded, in an app that has no model and no network."""

import re

import pytest
from playwright.sync_api import expect

import tracing
from tests import builders, servers
from tests.browser.actions import (
    at_step,
    button,
    card,
    click_bar,
    column,
    download,
    focused,
    line,
    message,
    node,
    pick,
    press,
    seen,
    shows,
    step,
    tab,
    upload,
)
from tests.browser.markup import MARKUP, assert_markup_is_text, with_markup
from tests.browser.pictures import save_lattice, texts_of
from tests.features.record.test_replay_log import replays
from tests.format.test_format import FIXTURES, VERSION_1
from tracing.bundled.gallery import EXAMPLES, example
from tracing.format.results import Arm, RequestResult, Results
from tracing.report.telling import telling_step
from tracing.runs.tables.outcomes import outcomes

pytestmark = pytest.mark.browser
PATHS = {entry.name: entry.path for entry in EXAMPLES}
PENCILS = example("arithmetic").prompt.text


def test_the_first_screen_and_moving_through_a_trace(url, visit):
    page = visit(url)
    trace = example("arithmetic")
    expect(page.locator(".lens-hint")).to_contain_text("not on this computer yet")
    at = telling_step(trace)
    step_outcomes = outcomes(trace)
    at_step(page, at)
    expect(page.locator(".lens-aside .bars")).to_be_attached()
    for part in (".lens-text", ".lens-lattice", ".lens-sentence", ".lens-aside .lens-chart"):
        expect(seen(page, part)).to_be_in_viewport(ratio=1)
    expect(seen(page, ".lens-lattice")).to_contain_text(re.compile("final text.*accept point"))

    node(page, 0, trace.steps[at].candidates[0][2]).click()
    expect(seen(page, ".lens-detail")).to_contain_text("the best scores lead to")
    expect(line(page, "onward")).to_have_count(1)
    expect(seen(page, ".lens-matrix-grid svg")).to_have_count(1)
    for key, expected in (("ArrowRight", at + 1), ("Home", 0), ("End", len(trace.steps) - 1)):
        page.keyboard.press(key)
        at_step(page, expected)
    seen(page, ".lens-strip").click(position={"x": 2, "y": 20})
    missed = [
        index for index, x in enumerate(step_outcomes) if x.cause == "not a candidate" and index
    ]
    seen(page, ".lens-controls .lens-chip").filter(has_text="not a candidate").click()
    page.keyboard.press("ArrowRight")
    at_step(page, missed[1])
    click_bar(page, "Tokens per step", 1)
    expect(seen(page, ".lens-chip[aria-pressed=true]")).to_contain_text("steps of 2 tokens")
    assert step_outcomes[step(page)].length == 2
    click_bar(page, "Acceptance by slot", 1)
    expect(seen(page, ".lens-chip[aria-pressed=true]")).to_contain_text("rejected in slot 1")
    assert trace.steps[step(page)].accepted == 1
    press(page, "More")
    seen(page, "select[aria-label='Show another path']").select_option("selector off")
    expect(line(page, "other")).to_have_count(1)


@pytest.mark.slow
def test_the_keyboard_keeps_its_focus(url, visit):
    page = visit(url)
    chip = seen(page, ".lens-controls .lens-chip").filter(has_text="all accepted")
    chip.focus()
    page.keyboard.press("Enter")
    expect(chip).to_be_focused()
    for name in ("Present", "Leave"):
        button(page, name).focus()
        page.keyboard.press("Enter")
        assert focused(page) == "Present"
    page.keyboard.press("Escape")
    before = step(page)
    page.keyboard.press("/")
    page.keyboard.type("zebra\n")
    expect(seen(page, ".lens-chip[aria-pressed=true]")).to_have_text("“zebra” no match")
    assert step(page) == before
    seen(page, ".lens-search").fill("pencils")
    page.keyboard.press("Enter")
    expect(seen(page, ".lens-selected")).to_contain_text("pencils")
    page.keyboard.press("Escape")
    assert focused(page) == "lens-viewer"

    page.locator(".lens-aside .lens-bars button").last.focus()
    page.keyboard.press("Enter")
    expect(seen(page, ".lens-chip[aria-pressed=true]")).to_contain_text("steps of 8 tokens")
    page.get_by_role("link", name="Code").focus()
    page.keyboard.press("Enter")
    shows(page, example("code").prompt.text)
    assert focused(page) == "example-code"


@pytest.mark.slow
def test_the_address_is_the_state_even_after_a_restart(visit, tmp_path):
    def in_its_place(page):
        shows(page, example("prose").prompt.text)
        at_step(page, 3)

    with servers.app(tmp_path, "--view-only") as app:
        page = visit(app.url)
        upload(page, "Open", PATHS["code"], PATHS["prose"])
        card(page, "2 traces").get_by_text("Describe a harbour").click()
        at_step(page, 0)
        for _ in range(3):
            page.keyboard.press("ArrowRight")
        tab(page, "Runs")
        expect(card(page, "Your runs").locator("tr[aria-current]")).to_contain_text(
            "code.json.gz and 1 more"
        )
        expect(page.get_by_role("button", name="Delete")).to_have_count(0)
        page.go_back()
        in_its_place(page)
        link = page.url
    page.get_by_role("link", name="Japanese").click()
    expect(page.locator(".lens-connection")).to_contain_text("does not answer")
    with servers.app(tmp_path, "--view-only", port=app.port):
        shows(page, example("japanese").prompt.text)
        expect(page.locator(".toast-body")).to_have_count(0)
        in_its_place(other := visit(link))
        other.reload()
        in_its_place(other)
        other.goto(link.replace("trace=2", "trace=9"))
        expect(other.locator(".lens-problem")).to_contain_text("has no trace 9. It has 2.")


@pytest.mark.slow
def test_every_example_and_every_version_1_file_draws(url, visit):
    page = visit(url, color_scheme="dark")
    for entry in EXAMPLES:
        pick(page, entry.title)
        expect(seen(page, ".lens-example")).to_contain_text(entry.notice)
    upload(page, "Open", *FIXTURES.glob("*.json"))
    prompts = card(page, f"{len(VERSION_1)} traces")
    expect(page.locator(".lens-set .lens-notices")).to_contain_text("pool unlike runs")
    click_bar(page, "Tokens per step", 0)
    card(page, "Tokens per step").locator(".lens-chips button").first.click()
    expect(seen(page, ".lens-chip[aria-pressed=true]")).to_contain_text("steps of 1 token ")
    page.go_back()
    prompts.locator("tbody tr").first.click()
    for number, path in enumerate(sorted(FIXTURES.glob("*.json")), 1):
        trace = tracing.load(path)
        expect(seen(page, ".lens-pager")).to_contain_text(f"{number} of")
        expect(seen(page, ".lens-step")).to_have_count(len(trace.steps))
        for slot, token in enumerate(trace.steps[0].path if trace.steps else ()):
            assert node(page, slot, token).count() == 1
        assert seen(page, ".lens-stage").count() == bool(trace.steps)
        page.keyboard.press("n")


@pytest.mark.slow
def test_a_bad_file_is_named_and_nothing_is_lost(url, visit, tmp_path):
    page = visit(url)
    (tmp_path / "cut.json").write_bytes((FIXTURES / "dflash2.json").read_bytes()[:900])
    upload(page, "Open", tmp_path / "cut.json")
    expect(message(page)).to_contain_text("cut.json is cut off")
    assert tracing.load(download(page, "Save", "Trace as JSON", tmp_path)) == example("arithmetic")
    csv = download(page, "Save", "Slots as CSV", tmp_path)
    assert csv.name.endswith("-example-arithmetic-slots.csv")
    assert csv.read_text(encoding="utf-8-sig").startswith('"trace","step"')
    upload(page, "Open", tmp_path / "cut.json", PATHS["code"])
    expect(page.locator(".lens-set .lens-notices")).to_contain_text("cut.json is cut off")
    upload(page, "Open", with_markup(tmp_path))
    assert_markup_is_text(page)


@pytest.mark.slow
def test_a_warning_leads_to_its_own_finding_in_the_pages_words(url, visit):
    page = visit(url, viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    upload(page, "Open", PATHS["arithmetic"], PATHS["fault"])
    card(page, "2 traces").locator("tbody tr").last.tap()
    expect(seen(page, ".lens-pager")).to_contain_text("2 of 2")
    seen(page, ".lens-warnings").tap()
    doctor = page.get_by_label("Doctor", exact=True)
    expect(doctor.get_by_text("layer-ids")).to_be_in_viewport()
    assert "“Probe likely fixes”" in doctor.inner_text() and "--" not in doctor.inner_text()

    page.evaluate("scrollTo(0, 0)")
    boxes = [x.bounding_box() for x in seen(page, "header :is(h1, a, button)").all()]
    for index, a in enumerate(boxes):
        assert 0 <= a["x"] <= 390 - a["width"]
        for b in boxes[:index]:
            gaps = [
                max(a[at] - b[at] - b[by], b[at] - a[at] - a[by])
                for at, by in (("x", "width"), ("y", "height"))
            ]
            assert max(gaps) > -0.5
    for name in ("Inspect", "Runs", "Compare", "What if", "Learn"):
        tab(page, name)
        expect(page.locator(".lens-views[aria-busy=false]")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, name


@pytest.mark.slow
def test_what_if_sorts_by_value_and_leads_to_the_steps(url, visit):
    page = visit(url + "#view=whatif&run=example-ablated", ready=".lens-whatif td")
    paths = card(page, "Another path")
    paths.get_by_role("button", name="Change").click()
    heads = paths.locator("thead th").all_text_contents()
    place = next(index for index, head in enumerate(heads) if head.startswith("Change"))
    changes = [float(x.replace("−", "-")) for x in column(paths, place) if x != "–"]
    assert changes == sorted(changes) and changes[0] < changes[1] < 0 < changes[-1]
    expect(paths.locator("tr", has_text="oracle")).to_contain_text("›")
    paths.locator("tr", has_text="selector off").click()
    expect(line(page, "other")).to_have_count(1)
    expect(seen(page, ".lens-chip[aria-pressed=true]")).to_contain_text("changed by selector off")
    page.wait_for_function("location.hash.includes('path=selector+off')")
    page.reload()
    expect(line(page, "other")).to_have_count(1)


@pytest.mark.slow
def test_an_opened_benchmark_keeps_its_own_name(url, visit, tmp_path):
    page = visit(url + "#view=runs", ready=".lens-runs td")
    request = RequestResult(prompt=0, tokens=7, steps=2)
    arm = Arm(drafter=MARKUP, concurrency=1, run=example("arithmetic").run, requests=[request])
    for dataset in ("mine", "theirs"):
        results = Results(format="dflash2-bench", version=1, dataset=dataset, prompts=1, arms=[arm])
        upload(page, "Open", results.save(tmp_path / "results.json"))
        expect(seen(page, "h2")).to_contain_text(f"results-{dataset}")
        tab(page, "Runs")
    card(page, "Benchmarks").get_by_text("results-mine").click()
    expect(card(page, "Measured here")).to_contain_text(
        re.compile(f"of mine.*{re.escape(MARKUP)}3.00")
    )
    expect(page.locator(".lens-bench .xtick").first).to_have_text(MARKUP)


@pytest.mark.slow
def test_a_long_answer_is_sent_as_it_is_needed(url, visit, tmp_path):
    steps = [builders.step([1, 3], 1, 2, candidates=[[1, 4], [3, 2]]) for _ in range(3000)]
    steps[2500] = builders.step([1, 3], 0, 7)
    page, asked = visit(url), []
    shows(page, PENCILS)
    page.on(
        "request", lambda x: "component_server" in x.url and asked.append(x.post_data_json["data"])
    )
    upload(page, "Open", builders.trace(steps, spell={7: " needle"}).save(tmp_path / "long.json"))
    shows(page, "p")
    assert seen(page, ".lens-step").count() < 300
    assert [call["with"]["number"] for call in asked if call["name"] == "page"] == [1]
    seen(page, ".lens-search").fill("needle")
    page.keyboard.press("Enter")
    at_step(page, 2500)
    expect(seen(page, ".lens-selected")).to_have_text(" needle")
    expect(seen(page, ".lens-sentence")).to_contain_text("wanted “␣needle”")
    seen(page, ".lens-text").evaluate("(text) => { text.scrollTop = 0; }")
    expect(page.locator(".lens-step[data-step='2300']")).to_be_attached()


@pytest.mark.slow
def test_a_redacted_trace_offers_nothing_that_needs_its_text(url, visit, tmp_path):
    files = [tmp_path / "a.json", tmp_path / "b.json"]
    for file in files:
        tracing.export(PATHS["sampling"], file, redact=True)
    page = visit(url)
    in_inspect = ["Probe likely fixes", "Check it is lossless", "Follow up", "Reuse"]

    def assert_offers(names, count):
        for name in names:
            expect(page.get_by_role("button", name=name)).to_have_count(count)

    assert_offers(in_inspect, 1)
    upload(page, "Open", files[0])
    expect(seen(page, ".lens-heading")).to_contain_text("Scores and probabilities are removed")
    press(page, "More")
    press(page, "Inside the drafter")
    expect(seen(page, ".lens-inside")).to_contain_text("needs the text")
    expect(seen(page, ".lens-numbers")).to_have_count(0)
    assert_offers([*in_inspect, "Look inside", "Switch it off"], 0)
    press(page, "Save")
    assert_offers(["Redacted trace as JSON"], 1)
    assert_offers(["Five steps from here"], 0)
    tab(page, "What if")
    expect(seen(page, ".lens-whatif")).to_contain_text("Exact figures need the text")
    expect(seen(page, ".lens-whatif .lens-chart").first).to_be_visible()
    assert_offers(["Draft at every position", "Estimate the speed"], 0)
    tab(page, "Compare")
    expect(seen(page, ".lens-compare")).to_contain_text("Choose B")
    assert_offers(["Replay A with the current settings", "Save the worst prompts"], 0)

    upload(page, "Open", *files)
    expect(card(page, "2 traces")).to_be_visible()
    press(page, "Save")
    assert_offers(["Page as HTML"], 1)
    assert_offers([*in_inspect, "The worst prompts as a file"], 0)
    page.goto(url + "#run=example-code")
    assert_offers(in_inspect, 1)


def test_a_replayed_log_leads_with_the_verdict_on_its_server(url, visit, tmp_path):
    page = visit(url)
    for served, verdict, next_step in (
        ([26] * 4, "than this drafter should. For the same 4 answers", "layer ids"),
        ([15] * 4, "not known whether the server loses", "“Drafter” to the server's own"),
    ):
        traces = replays(served)
        files = [trace.save(tmp_path / f"{number}.json") for number, trace in enumerate(traces)]
        upload(page, "Open", *files)
        expect(seen(page, ".lens-set .lens-verdict").first).to_contain_text(verdict)
        expect(seen(page, ".lens-next-step").first).to_contain_text(next_step)
        expect(seen(page, ".lens-next-step").first).to_be_in_viewport(ratio=1)


@pytest.mark.slow
def test_saved_insides_need_no_model(url, visit):
    page = visit(url + "#run=example-arithmetic&step=4")
    press(page, "More")
    press(page, "Inside the drafter")
    table = seen(page, ".lens-insides")
    expect(table).to_be_in_viewport()
    expect(table).to_contain_text("␣total63%")
    press(page, "Inside the next step")
    expect(table.locator("thead")).to_contain_text("slot 1␣class")


@pytest.mark.slow
def test_presenting_playing_and_saving_pictures(url, visit, tmp_path):
    page = visit(url, viewport={"width": 1280, "height": 720})
    shows(page, PENCILS)
    assert save_lattice(page, "Save as PNG", tmp_path).read_bytes().startswith(b"\x89PNG")
    saved = save_lattice(page, "Save as SVG", tmp_path)
    assert saved.name == f"example-arithmetic-step-{step(page)}.svg"
    shown = seen(page, ".lens-lattice text").all_text_contents()
    assert texts_of(saved)[:4] == shown[:4]  # its rows do not depend on the window
    page.keyboard.press("p")
    viewer = page.locator(".lens-presenting")
    page.wait_for_function("document.querySelector('.lens-lattice svg').clientWidth > 1200")
    assert viewer.evaluate("(x) => [x.scrollHeight, x.getBoundingClientRect().top]") == [720, 0]
    assert float(viewer.locator(".lens-lattice text").nth(1).get_attribute("font-size")) >= 18
    viewer.focus()
    page.keyboard.press("Space")
    page.keyboard.press("Space")
    expect(viewer.locator(".lens-lattice")).to_contain_text("mask")
    page.wait_for_timeout(1600)
    expect(viewer.locator(".lens-sentence")).to_contain_text("in one pass")  # still paused
    viewer.get_by_label("Speed").select_option("4")
    page.keyboard.press("Space")
    expect(viewer.locator(".lens-lattice")).to_contain_text("accept point")
    page.keyboard.press("?")
    expect(page.locator("dialog.lens-sheet")).to_contain_text("presentation mode")
