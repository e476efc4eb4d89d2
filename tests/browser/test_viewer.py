"""Everything recorded, in an app that has no model and no network."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

import tracing
from tests import servers
from tests.browser.actions import (
    choose,
    click_bar,
    click_node,
    download,
    drawn,
    press,
    step,
    tab,
    upload,
)
from tests.traces.test_format import FIXTURES, VERSION_1
from tracing.bundled.gallery import EXAMPLES, example
from tracing.figures.tour import telling_step
from tracing.format.results import Arm, RequestResult, Results
from tracing.tables.outcomes import outcomes

pytestmark = pytest.mark.browser
MARKUP = '<img src=x onerror="window.ran=1"></script><b>'


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    with servers.app(folder, HF_HUB_CACHE=str(folder / "empty"), HF_HUB_OFFLINE="1") as process:
        yield process.url


@pytest.fixture
def marked(tmp_path):
    trace = example("arithmetic").model_copy(deep=True)
    trace.prompt.text = trace.prompt.rendered = trace.run.target.name = MARKUP
    for index, token in enumerate(trace.tokens.values()):
        token.bytes = (MARKUP if index % 2 else "<b>x</b>").encode().hex()
    return trace.save(tmp_path / "marked.json")


def test_moving_through_a_trace_asks_nothing_of_the_server(url, visit):
    page, trace = visit(url), example("arithmetic")
    expect(page.locator(".lens-hint")).to_contain_text("not on this computer yet")
    expect(page.locator("#lens-acceptance .js-plotly-plot").first).to_be_visible()
    at, found = telling_step(trace), outcomes(trace)
    assert step(page) == at
    page.requests.clear()
    click_node(page, 0, trace.steps[at].candidates[0][5])
    expect(page.locator(".lens-detail")).to_contain_text("From here a greedy walk goes on")
    assert drawn(page, "onward") and page.locator(".lens-heat canvas").is_visible()
    for key, expected in (("ArrowRight", at + 1), ("Home", 0), ("End", len(trace.steps) - 1)):
        page.keyboard.press(key)
        assert step(page) == expected
    page.locator(".lens-strip").click(position={"x": 2, "y": 20})
    missed = [
        index for index, outcome in enumerate(found) if outcome.cause == "not a candidate" and index
    ]
    page.locator(".lens-chip", has_text="not a candidate").click()
    page.keyboard.press("ArrowRight")
    assert step(page) == missed[1]
    page.get_by_label("Find text").fill("pencils")
    page.keyboard.press("Enter")
    assert "pencils" in page.locator(".lens-selected").text_content()
    click_bar(page, "Tokens per step", 1)
    expect(page.locator(".lens-chip[aria-pressed=true]")).to_contain_text("Tokens per step: 2")
    assert found[step(page)].length == 2
    page.get_by_label("Show another path").select_option("selector off")
    assert drawn(page, "other")
    assert page.requests == []


def test_a_page_at_rest_asks_for_no_frames(url, visit):
    page = visit(url)
    requests_within = """async (seconds) => {
      const first = requestAnimationFrame(() => {});
      await new Promise((resume) => setTimeout(resume, 1000 * seconds));
      return requestAnimationFrame(() => {}) - first - 1;
    }"""
    assert any(page.evaluate(requests_within, seconds) == 0 for seconds in range(1, 10))


def test_every_example_and_every_version_1_file_draws(url, visit):
    page = visit(url, color_scheme="dark")
    tab(page, "Learn")
    for index, one in enumerate(EXAMPLES):
        page.locator("#lens-gallery tbody tr").nth(index).click()
        expect(page.locator(".lens-example").first).to_contain_text(one.notice)
    tab(page, "Prompt set")
    upload(page, "Open trace", *FIXTURES.glob("*.json"))
    rows = page.locator("#lens-set tbody tr")
    expect(rows).to_have_count(len(VERSION_1))
    for index, path in enumerate(sorted(FIXTURES.glob("*.json"))):
        rows.nth(index).click()
        trace = tracing.load(path)
        page.wait_for_function(
            "(path) => String(Lens.App.main.steps.map((s) => s.path)) === String(path)",
            arg=[s.path for s in trace.steps],
        )
        assert page.locator(".lens-stage").first.is_visible() == bool(trace.steps)
    tab(page, "Acceptance")
    click_bar(page, "Tokens per step", 0)
    page.locator("#lens-acceptance .lens-chip").first.click()
    expect(page.locator(".lens-chip[aria-pressed=true]")).to_contain_text("Tokens per step: 1")


def test_a_bad_file_is_refused_and_the_open_trace_stays(url, visit, tmp_path):
    page = visit(url)
    (tmp_path / "cut.json").write_bytes((FIXTURES / "dflash2.json").read_bytes()[:900])
    upload(page, "Open trace", tmp_path / "cut.json")
    expect(page.locator(".lens-status")).to_contain_text("cut.json is cut off")
    assert tracing.load(download(page, "Save JSON", tmp_path)) == example("arithmetic")


def test_the_tabs(url, visit, tmp_path):
    page = visit(url)
    tab(page, "What if")
    page.locator("#lens-whatif tr", has_text="selector off").click()
    assert drawn(page, "other")
    choose(page, "Examples", "A planted fault")
    page.locator(".lens-warnings").click()
    expect(page.locator("#lens-doctor")).to_contain_text("layer-ids")
    tab(page, "Compare")
    press(page, "Compare A with B")
    expect(page.locator("#lens-compare")).to_contain_text("drafter_settings.target_layer_ids")
    tab(page, "Trace and export")
    assert (
        download(page, "Slots as CSV", tmp_path)
        .read_text(encoding="utf-8-sig")
        .startswith('"trace","step"')
    )
    tab(page, "Benchmark")
    arm = Arm(
        drafter=MARKUP,
        concurrency=1,
        run=example("arithmetic").run,
        requests=[RequestResult(prompt=0, tokens=7, steps=2)],
    )
    Results(format="dflash2-bench", version=1, dataset="d", prompts=1, arms=[arm]).save(
        tmp_path / "results.json"
    )
    upload(page, "Open results.json", tmp_path / "results.json")
    expect(page.locator("#lens-bench tbody tr").first).to_contain_text(f"{MARKUP}3.00")
    expect(page.locator("#lens-bench .xtick").first).to_have_text(MARKUP)


def test_the_tour_and_its_exercises(url, visit):
    page = visit(url)
    tab(page, "Learn")
    tour = page.locator(".lens-tour")
    expect(tour.locator("h3")).to_have_text("Why decoding is slow")
    for _ in range(tour.locator(".lens-stop").count() - 1):
        before = tour.locator("h3").text_content()
        page.keyboard.press("PageDown")
        assert tour.locator("h3").text_content() != before
    expect(tour.locator(".lens-extra")).to_contain_text("3.51×published")

    press(page, "Why the output is unchanged")
    for _ in range(4):
        press(page, "Draw 10000")
    results, drafts = map(
        float, re.findall(r"0\.\d+", tour.locator(".lens-sampled").text_content())
    )
    assert results < 0.03 < 0.15 < drafts

    press(page, "Exercise: guess the accept point")
    assert "accept point" not in tour.locator(".lens-plot").text_content()
    tour.get_by_label("Speed").select_option("4")
    accepted = example("rescue").steps[int(tour.get_attribute("data-step"))].accepted
    press(page, f"{accepted} accepted")
    expect(tour.locator(".lens-detail")).to_contain_text(f"Right: {accepted}.")


def test_presenting_playing_and_saving_pictures(url, visit, tmp_path):
    page = visit(url, viewport={"width": 1280, "height": 720})
    assert download(page, "Save the lattice as PNG", tmp_path).read_bytes().startswith(b"\x89PNG")
    assert "accept point" in "".join(
        ElementTree.parse(download(page, "Save the lattice as SVG", tmp_path)).getroot().itertext()
    )
    page.keyboard.press("p")
    viewer = page.locator(".lens-presenting")
    page.wait_for_function(
        "Lens.App.main.node.scrollHeight <= 720 && Lens.App.main.lattice.available > 1200"
    )
    assert float(viewer.locator(".lens-tokens text").nth(1).get_attribute("font-size")) >= 18
    page.keyboard.press("Space")
    page.keyboard.press("Space")
    expect(viewer.locator(".lens-plot")).to_contain_text("mask")
    page.wait_for_timeout(1600)
    expect(viewer.locator(".lens-sentence")).to_contain_text("in one pass")  # still paused
    page.keyboard.press("Space")
    expect(viewer.locator(".lens-sentence")).to_contain_text("transition score")
    expect(viewer.locator(".lens-plot")).to_contain_text("accept point")
    page.keyboard.press("?")
    expect(page.locator("dialog.lens-sheet")).to_contain_text("presentation mode")


_TOKENS = """([root, boxes, labels]) => {
  const [plot, look] = [document.querySelector(root), getComputedStyle];
  const origin = plot.getBoundingClientRect();
  const paint = (colour, opacity) => {
    const [r, g, b, alpha = 1] = colour.match(/[\\d.]+/g).map(Number);
    return alpha * opacity ? [r, g, b, 100 * alpha * opacity] : [0, 0, 0, 0];
  };
  const nodes = [...plot.querySelectorAll(boxes), ...plot.querySelectorAll(labels)];
  return nodes.map((node) => {
    const { x, y, width, height } = node.getBoundingClientRect();
    const { fill, fillOpacity, fontWeight } = look(node);
    const place = [x - origin.x, y - origin.y, width, height];
    return [node.textContent, [...place, ...paint(fill, fillOpacity), Number(fontWeight)]];
  });
}"""


def test_the_tokens_on_the_page_are_those_that_plotly_saves(visit, tmp_path):
    page = visit(tracing.export(example("dspark"), tmp_path / "x.html").as_uri())
    page.evaluate("document.body.appendChild(document.createElement('div')).id = 'saved'")
    counts = set()
    for key in ("ArrowRight", "End", "Home", "g"):
        page.keyboard.press(key)
        page.evaluate(
            "Plotly.react('saved', Lens.latticeFigure(viewer.scene(), viewer.lattice.available))"
        )
        shown = page.evaluate(_TOKENS, [".lens-plot", ".lens-tokens rect", ".lens-tokens text"])
        saved = page.evaluate(_TOKENS, ["#saved", ".bars .point path", ".textpoint text"])
        assert shown == [[text, pytest.approx(numbers, abs=1.1)] for text, numbers in saved]
        counts.add(len(shown))
    assert len(counts) > 1 and min(counts) > 200


def assert_markup_is_text(page):
    expect(page.locator(".lens-asked")).to_have_text(MARKUP)
    assert "<b>x</b>" in page.locator(".lens-tokens text").all_text_contents()
    for name in ("What if", "Doctor", "Acceptance"):
        tab(page, name)
    assert page.evaluate("() => [window.ran, document.querySelectorAll('img[src=x]').length]") == [
        None,
        0,
    ]


def test_markup_stays_text_in_the_app(url, visit, marked):
    page = visit(url)
    upload(page, "Open trace", marked)
    assert_markup_is_text(page)


def test_the_export_works_alone_and_makes_no_request(visit, marked, tmp_path):
    address = tracing.export(marked, tmp_path / "x.html").as_uri()
    page = visit(address, offline=True)
    assert_markup_is_text(page)
    page.locator(".lens-step").nth(1).click()
    page.keyboard.press("ArrowRight")
    assert step(page) == 2
    assert download(page, "Save the lattice as PNG", tmp_path).stat().st_size > 10_000
    saved = ElementTree.parse(download(page, "Save the lattice as SVG", tmp_path))
    assert "<b>x</b>" in saved.getroot().itertext()
    assert [url for url in page.requests if not url.startswith(("blob:", "data:"))] == [address]


def test_a_trace_draws_itself_in_a_notebook(visit, tmp_path):
    (tmp_path / "cell.html").write_text(
        '<meta charset="utf-8">' + example("dspark")._repr_html_(), encoding="utf-8"
    )
    page = visit((tmp_path / "cell.html").as_uri(), ready="iframe")
    expect(page.frame_locator("iframe").locator(".lens-plot")).to_contain_text("confidence")
