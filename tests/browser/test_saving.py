"""Every chart and table can be saved, and a saved chart is the figure that Python gives."""

import csv
import json
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import expect

import tracing
from tests import servers
from tests.api.test_figures import BENCHMARK
from tests.browser.actions import LAPTOP, card, column, press, seen, tab, upload
from tests.browser.markup import MARKUP
from tests.builders import lengths, trace
from tests.counters.timed_files import with_and_without
from tests.stats.test_segments import saved, tagged
from tracing.features.compare import Scoreboard
from tracing.features.compare.comparison_report import comparison_report
from tracing.report import bundle
from tracing.runs.tables.trace_set import open_set

pytestmark = [pytest.mark.browser, pytest.mark.slow]

SET = "example-workload-dflash2"
OTHER_SET = "example-workload-dspark"
CHARTS = ".lens-chart, .js-plotly-plot, .lens-shares:not(:empty), .lens-run-bars"
TABLES = "table:not(.lens-viewer table, dialog table, .lens-insides)"  # those are the viewer's own
PICTURE_FORMATS = ["Save as SVG", "Save as PNG"]
TABLE_FORMATS = ["Save as CSV", "Save as Markdown", "Save as LaTeX"]
OFFERS = """(nodes) => nodes.map((node) => {
  const card = node.closest(".lens-card");
  const menu = card?.querySelector(".lens-save");
  const buttons = menu?.checkVisibility() ? menu.querySelectorAll("button") : [];
  return {
    card: card?.textContent.slice(0, 40),
    isNamed: /“.+”/.test(menu?.firstChild.ariaLabel),
    choices: [...buttons].map((button) => button.textContent),
  };
})"""
DRAW = """({ data, layout }) => Plotly.toImage(
  { data, layout },
  { format: "svg", imageDataOnly: true, width: layout.width, height: layout.height },
)"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with servers.app(tmp_path_factory.mktemp("saving"), HF_HUB_OFFLINE="1") as process:
        yield process.url


def unfold(page):
    folded = "details.lens-card, details.lens-section"
    page.locator(folded).evaluate_all("(all) => all.forEach((node) => { node.open = true; })")


def assert_all_can_be_saved(page, waits_for):
    """Check each chart and table of the view, once the card with this title is there."""
    expect(card(page, waits_for).first).to_be_visible()
    unfold(page)
    charts = seen(page, CHARTS).evaluate_all(OFFERS)
    tables = seen(page, TABLES).evaluate_all(OFFERS)
    assert charts or tables
    assert [offer for offer in charts if offer["choices"] != PICTURE_FORMATS] == []
    assert [offer for offer in tables if offer["choices"] != TABLE_FORMATS] == []
    assert [offer for offer in charts + tables if not offer["isNamed"]] == []


def save(menu, choice, folder):
    menu.locator("summary").click()
    with menu.page.expect_download() as started:
        menu.get_by_role("button", name=choice).click()
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def saved_charts(page, folder):
    """Save every chart of the view, and return each one's SVG by its file's name."""
    menus = seen(page, ".lens-card .lens-save:has([aria-label^='Save the chart'])").all()
    paths = [save(menu, "Save as SVG", folder) for menu in menus]
    return {path.stem: path.read_text("utf-8") for path in paths}


def shapes(svg_text):
    """What an SVG draws, without the ids that Plotly makes up for each drawing."""
    return [
        (node.tag, node.text, *(node.get(key) for key in ("d", "transform", "x", "y", "width")))
        for node in ElementTree.fromstring(svg_text).iter()
    ]


def texts(svg_text):
    return list(ElementTree.fromstring(svg_text).itertext())


def assert_python_gives(page, charts, figures):
    assert charts
    assert set(charts) <= set(figures)
    for name, svg_text in charts.items():
        drawn = page.evaluate(DRAW, json.loads(figures[name].to_json()))
        assert shapes(svg_text) == shapes(drawn), name


@pytest.mark.parametrize(
    ("address", "waits_for", "arguments", "options"),
    [
        ("view=inspect&run=example-fault", "Why steps ended", ["example-fault"], {}),
        ("view=whatif&run=example-fault", "Another path", ["example-fault"], {}),
        (f"view=set&run={SET}", "Why steps ended", [SET], {}),
        (f"view=whatif&run={SET}&costs=none", "Tokens a step", [SET], {}),
        (
            f"view=whatif&run={SET}&costs=gpu-idle&plot=speed",
            "Estimated speed",
            [SET],
            {"costs": "gpu-idle"},
        ),
    ],
)
def test_all_of_a_view_saves_and_its_charts_are_pythons(
    url, visit, tmp_path, address, waits_for, arguments, options
):
    page = visit(f"{url}#{address}", ready=".lens-view:visible", color_scheme="dark")
    assert_all_can_be_saved(page, waits_for)
    charts = saved_charts(page, tmp_path)
    assert_python_gives(page, charts, tracing.figures(*arguments, **options))


def test_all_of_a_comparison_and_of_the_runs_saves(url, visit, tmp_path):
    page = visit(f"{url}#view=compare&a={SET}&b={OTHER_SET}", ready=".lens-view:visible")
    assert_all_can_be_saved(page, "By tag")
    charts = saved_charts(page, tmp_path)
    assert list(charts) == ["runs-by-tag", "runs-step-lengths"]
    assert {"A (DFlash2)", "B (DSpark)", "maths"} <= set(texts(charts["runs-by-tag"]))
    tab(page, "Runs")
    assert_all_can_be_saved(page, "Examples of one answer")
    assert list(saved_charts(page, tmp_path)) == ["runs"]


def test_all_of_a_servers_views_save_and_their_charts_are_pythons(url, visit, tmp_path):
    plain, drafting = with_and_without(tmp_path)
    page = visit(url)
    upload(page, "Open", plain, drafting)
    assert_all_can_be_saved(page, "Files")
    assert_python_gives(page, saved_charts(page, tmp_path), tracing.figures(plain, drafting))
    upload(page, "Open", drafting)
    assert_all_can_be_saved(page, "Acceptance by slot")
    charts = saved_charts(page, tmp_path)
    tab(page, "What if")
    assert_all_can_be_saved(page, "Tokens a step")
    charts |= saved_charts(page, tmp_path)
    figures = tracing.figures(drafting)
    assert set(charts) == set(figures)
    assert_python_gives(page, charts, figures)
    assert {"estimate", "measured"} <= set(texts(charts["fewer-drafts"]))
    tab(page, "Runs")
    assert_all_can_be_saved(page, "Servers' counters")


def test_all_of_a_benchmark_saves_and_its_charts_are_pythons(url, visit, tmp_path):
    page = visit(url)
    upload(page, "Open", BENCHMARK)
    assert_all_can_be_saved(page, "Measured here")
    assert_python_gives(page, saved_charts(page, tmp_path), tracing.figures(BENCHMARK))


def test_all_of_an_export_saves_with_no_network(visit, tmp_path):
    path = tracing.export(SET, tmp_path / "set.html")
    page = visit(path.as_uri(), ready="tbody tr", offline=True)
    assert_all_can_be_saved(page, "Summary")
    assert_python_gives(page, saved_charts(page, tmp_path), tracing.figures(SET))
    tab(page, "Inspect")
    assert_all_can_be_saved(page, "Tokens per step")
    tab(page, "What if")
    assert_all_can_be_saved(page, "Where the steps go")


def test_a_saved_chart_is_the_same_from_a_dark_phone_and_a_light_laptop(visit, tmp_path):
    address = tracing.export("example-code", tmp_path / "code.html").as_uri()
    phone = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
    pictures = []
    for options in ({"viewport": LAPTOP}, phone | {"color_scheme": "dark"}):
        page = visit(address, **options)
        menu = card(page, "Acceptance by slot").locator(".lens-save")
        path = save(menu, "Save as PNG", tmp_path)
        pictures.append(Image.open(path).convert("RGBA"))
    assert path.name == "acceptance-by-slot.png"
    assert pictures[0].tobytes() == pictures[1].tobytes()
    assert pictures[0].width == 2560
    assert pictures[0].getpixel((0, 0)) == (255, 255, 255, 255)

    menu.locator("summary").tap()
    expect(menu.get_by_role("button", name="Save as PNG")).to_be_in_viewport(ratio=1)
    menu.locator("summary").tap()
    words = " ".join(texts(save(menu, "Save as SVG", tmp_path).read_text("utf-8")))
    for part in ("Acceptance by slot", "slot", "accepted", "survival", "if all before were"):
        assert part in words
    assert "Click" not in words


def test_a_table_saves_all_its_rows_in_the_order_shown_by_keyboard(visit, tmp_path):
    traces = [tagged(trace(lengths([number % 4] * 3)), number, {}) for number in range(40)]
    path = tracing.export(saved(traces, tmp_path), tmp_path / "set.html")
    page = visit(path.as_uri(), ready="tbody tr")
    listed = card(page, "40 traces")
    listed.get_by_role("button", name="Tokens a step").click()
    listed.get_by_role("button", name="Tokens a step").click()
    shown = column(listed, 0)
    assert shown != sorted(shown, key=int)

    listed.get_by_role("button", name="#").press("Shift+Tab")
    expect(page.get_by_role("button", name="Save the table “40 traces”")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    with page.expect_download() as started:
        page.keyboard.press("Enter")
    assert started.value.suggested_filename == "40-traces.csv"
    with started.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [row["#"] for row in csv.DictReader(file)] == shown
    expect(page.get_by_role("button", name="Save the table “40 traces”")).to_be_focused()

    press(page, "Save the table “40 traces”")
    page.keyboard.press("Escape")
    assert "Click" not in save(listed.locator(".lens-save"), "Markdown", tmp_path).read_text()


def test_a_users_labels_stay_text_in_a_saved_chart(visit, tmp_path):
    values = ["<b>x</b>", "$a$ & $b$", 'a"\x01b']
    traces = [
        tagged(trace(lengths([1, 2])), n, {"<i>": value}) for n, value in enumerate(values * 2)
    ]
    board = Scoreboard([open_set(traces), open_set(traces)], [MARKUP, "$5 to $10"])
    path = tmp_path / "report.html"
    content = {"benchmark": comparison_report(board)}
    path.write_text(bundle.report_page("x", content), encoding="utf-8")
    page = visit(path.as_uri(), ready=".lens-chart")
    words = " ".join(texts(saved_charts(page, tmp_path)["runs-by-tag"]))
    for label in ("<b>x</b>", "$a$ & $b$", "“<i>”", *MARKUP.split(), "$5"):
        assert label in words
    assert page.evaluate("window.ran") is None
