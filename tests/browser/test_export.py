"""The page that works alone: an HTML export, and a notebook's cell."""

from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

import tracing
from tests.browser.actions import at_step, card, download, seen, shows
from tests.browser.markup import assert_markup_is_text, with_markup
from tracing.bundled.gallery import example

pytestmark = pytest.mark.browser


def test_the_export_works_alone_and_makes_no_request(visit, tmp_path):
    address = tracing.export(with_markup(tmp_path), tmp_path / "x.html").as_uri()
    page = visit(address, offline=True)
    assert_markup_is_text(page)
    page.locator(".lens-step").nth(1).locator("span").first.click()
    page.keyboard.press("ArrowRight")
    at_step(page, 2)
    assert download(page, "Picture", "Save as PNG", tmp_path).stat().st_size > 10_000
    saved = ElementTree.parse(download(page, "Picture", "Save as SVG", tmp_path))
    assert "<b>x</b>" in saved.getroot().itertext()
    assert [url for url in page.requests if not url.startswith(("blob:", "data:"))] == [address]


def test_each_trace_of_a_set_shows_its_own_prompt_settings_and_warnings(visit, tmp_path):
    traces = [example("code"), example("sampling"), example("fault")]
    page = visit(tracing.export(traces, tmp_path / "x.html").as_uri(), ready="tbody tr")
    card(page, "3 traces").locator("tbody tr").first.click()
    page.get_by_text("How it was made").click()
    for trace in traces:
        shows(page, trace.prompt.text)
        expect(seen(page, "pre")).to_have_text(trace.prompt.rendered)
        expect(card(page, "Run")).to_contain_text(f"temperature {trace.run.sampling.temperature}")
        assert ("layer-ids" in page.get_by_label("Doctor", exact=True).inner_text()) == (
            trace is traces[2]
        )
        page.keyboard.press("n")


def test_a_trace_draws_itself_in_a_notebook(visit, tmp_path):
    cell = '<meta charset="utf-8">' + example("dspark")._repr_html_()
    (tmp_path / "cell.html").write_text(cell, encoding="utf-8")
    page = visit((tmp_path / "cell.html").as_uri(), ready="iframe")
    expect(page.frame_locator("iframe").locator(".lens-lattice")).to_contain_text("confident")
