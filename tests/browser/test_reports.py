"""What every report has: words that explain themselves, tables that sort, and charts."""

import re

import pytest
from playwright.sync_api import expect

import tracing
from tests.browser.actions import address, card, column, seen, shows
from tests.builders import lengths, trace
from tests.servers import app
from tests.stats.test_segments import saved, tagged
from tracing.bundled.gallery import example
from tracing.report import blocks, bundle

pytestmark = [pytest.mark.browser, pytest.mark.slow]

ACCEPTED = (1, 3, 0, 2)  # in each step, by trace


def four_traces(folder):
    traces = [tagged(trace(lengths([count] * 4)), n, {}) for n, count in enumerate(ACCEPTED)]
    return saved(traces, folder)


@pytest.fixture
def show(visit, tmp_path):
    """Opens a page of some blocks."""

    def open_page(*report, **options):
        path = tmp_path / "report.html"
        path.write_text(bundle.report_page("x", {"benchmark": report}), encoding="utf-8")
        return visit(path.as_uri(), ready=".lens-card", **options)

    return open_page


SURVIVAL = blocks.text("Words", "Survival falls. Survival again, and “a chain” in quotes.")


def test_a_term_explains_itself_on_hover_and_on_focus(show):
    page = show(SURVIVAL)
    meaning = page.get_by_role("tooltip")
    expect(page.locator(".lens-term")).to_have_text(["Survival"])

    page.locator(".lens-term").hover()
    expect(meaning).to_contain_text("Of the steps that checked a slot")
    page.mouse.move(600, 600)
    expect(meaning).to_have_count(0)

    page.get_by_role("button", name="Benchmark").press("Tab")
    expect(page.locator(".lens-term")).to_have_accessible_description(re.compile("Of the steps"))
    page.keyboard.press("Escape")
    expect(meaning).to_have_count(0)


def test_a_term_explains_itself_on_touch_within_a_phones_screen(show):
    report = blocks.text("Words", "Near the right edge stands the word survival.")
    page = show(report, viewport={"width": 360, "height": 640}, has_touch=True, is_mobile=True)
    page.locator(".lens-term").tap()
    meaning = page.get_by_role("tooltip")
    expect(meaning).to_be_in_viewport(ratio=1)
    page.get_by_role("heading", name="Words").tap()
    expect(meaning).to_have_count(0)


def test_a_meaning_goes_when_its_word_does(show):
    page = show(SURVIVAL)
    page.locator(".lens-term").hover()
    expect(page.get_by_role("tooltip")).to_be_visible()
    page.locator(".lens-card").evaluate("(card) => card.remove()")
    expect(page.get_by_role("tooltip")).to_have_count(0)


def test_a_users_words_in_a_table_are_not_taken_for_terms(show):
    rows = [("a bicycle chain", "overruled")]
    page = show(blocks.table("T", "", ("Prompt", "Cause"), rows, explains=[1]))
    expect(page.locator(".lens-term")).to_have_text(["overruled"])


def test_changes_sort_by_their_size_and_a_third_click_undoes_the_order(show):
    changes = ["+9% (+1% to +17%)", "unknown", "-12% (-20% to -3%)", "+105%", "–", "-3%"]
    rows = list(zip("abcdef", changes, strict=True))
    page = show(blocks.table("T", "", ("Policy", "Change in speed"), rows))
    for order in ("cfadbe", "dafcbe", "abcdef"):
        page.get_by_role("button", name="Change in speed").click()
        assert "".join(column(page, 0)) == order


def sort_and_go_through_the_traces(page, return_to_the_set):
    table = card(page, "4 traces")
    table.get_by_role("button", name="Tokens a step").click()
    assert column(table, 0) == ["3", "1", "4", "2"]
    table.locator("tbody tr").first.click()
    shows(page, "prompt 2")
    for key, number in (("n", 0), ("n", 3), ("n", 1), ("n", 2), ("b", 1)):
        page.keyboard.press(key)
        shows(page, f"prompt {number}")
    return_to_the_set()
    expect(table.locator("tr[aria-current] td").first).to_have_text("2")
    assert column(table, 0) == ["3", "1", "4", "2"]


def test_n_follows_the_tables_order_in_an_export(visit, tmp_path):
    exported = tracing.export(four_traces(tmp_path), tmp_path / "x.html")
    page = visit(exported.as_uri(), ready="tbody tr")
    sort_and_go_through_the_traces(page, page.get_by_role("button", name="The set").click)


def test_the_apps_table_keeps_its_order_and_n_follows_it(visit, tmp_path):
    with app(tmp_path / "app", four_traces(tmp_path), "--view-only") as server:
        first_page = visit(server.url, ready=".lens-app")
        expect(first_page).to_have_url(re.compile("run="))
        run = address(first_page)["run"]
        page = visit(f"{server.url}#view=set&run={run}", ready=".lens-set tbody tr")

        def reload_and_return():
            page.reload()
            seen(page, "[data-key=set]").click()

        sort_and_go_through_the_traces(page, reload_and_return)


def test_a_tables_rows_are_one_tab_stop_and_the_arrows_move_among_them(visit, tmp_path):
    exported = tracing.export(four_traces(tmp_path), tmp_path / "x.html")
    page = visit(exported.as_uri(), ready="tbody tr")
    table = card(page, "4 traces")
    rows = table.locator("tbody tr")
    table.locator("th button").last.press("Tab")
    expect(rows.first).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(rows.nth(1)).to_be_focused()
    page.keyboard.press("Tab")
    expect(table.locator("tbody :focus")).to_have_count(0)
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("End")
    page.keyboard.press("Enter")
    shows(page, "prompt 3")


def counts_chart(title, counts, **extra):
    data = [blocks.bars(range(1, len(counts) + 1), counts)]
    axes = (blocks.axis("tokens"), blocks.axis("steps"))
    return blocks.chart(title, "", data, *axes, name="bars") | extra


def test_an_axis_of_counts_has_no_halves(show):
    page = show(counts_chart("Few", [1, 0, 2], wide=True))
    expect(page.locator(".ytick")).to_have_text(["0", "1", "2"])
    expect(page.locator(".xtick")).to_have_text(["1", "2", "3"])


def test_the_bar_of_tokens_that_were_no_candidate_keeps_its_label(visit, tmp_path):
    page = visit(tracing.export(example("arithmetic"), tmp_path / "x.html").as_uri())
    ranks = card(page, "The wanted token's rank")
    ranks.scroll_into_view_if_needed()
    expect(ranks.locator(".xtick")).to_have_text(
        ["1", "3", "5", "7", "9", "11", "13", "15", "none"]
    )


def test_a_lattice_and_its_colours_fit_on_paper(visit, tmp_path):
    page = visit(tracing.export(example("arithmetic"), tmp_path / "x.html").as_uri())
    page.emulate_media(media="print")
    # A printer lays the page out again at its own width, and runs no script for that.
    fits = seen(page, ".lens-lattice").evaluate(
        """(lattice) => {
          lattice.style.width = "500px";
          return lattice.querySelector("svg").getBoundingClientRect().width <= 500;
        }"""
    )
    assert fits
    expect(seen(page, ".lens-meter i").first).to_have_css("print-color-adjust", "exact")


def test_charts_that_were_never_in_view_are_drawn_in_print(show):
    page = show(*(counts_chart(f"Chart {n}", [n, 1, 2], wide=True) for n in range(8)))
    expect(page.locator(".lens-chart").first.locator(".bars")).to_have_count(1)
    assert page.locator(".lens-chart .bars").count() < 8
    page.evaluate(
        """() => addEventListener("afterprint", () => {
          window.printed = document.querySelectorAll(".lens-chart .bars").length;
        })"""
    )
    page.pdf()
    assert page.evaluate("window.printed") == 8
