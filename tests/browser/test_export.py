"""The page that works alone: an HTML export, and a notebook's cell."""

from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

import tracing
from tests.browser.actions import at_step, card, seen, shows
from tests.browser.markup import assert_markup_is_text, with_markup
from tests.browser.pictures import save_lattice
from tracing.bundled.gallery import example
from tracing.format.tokens import label

pytestmark = pytest.mark.browser


def test_the_export_works_alone_and_makes_no_request(visit, tmp_path):
    address = tracing.export(with_markup(tmp_path), tmp_path / "x.html").as_uri()
    page = visit(address, offline=True)
    assert_markup_is_text(page)
    page.locator(".lens-step").nth(1).locator("span").first.click()
    page.keyboard.press("ArrowRight")
    at_step(page, 2)
    assert save_lattice(page, "Save as PNG", tmp_path).stat().st_size > 10_000
    saved = ElementTree.parse(save_lattice(page, "Save as SVG", tmp_path))
    assert "<b>x</b>" in saved.getroot().itertext()
    assert [url for url in page.requests if not url.startswith(("blob:", "data:"))] == [address]


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_trace_draws_itself_in_a_notebook(visit, tmp_path):
    cell = '<meta charset="utf-8">' + example("dspark")._repr_html_()
    (tmp_path / "cell.html").write_text(cell, encoding="utf-8")
    page = visit((tmp_path / "cell.html").as_uri(), ready="iframe")
    expect(page.frame_locator("iframe").locator(".lens-lattice")).to_contain_text("confident")


@pytest.mark.slow
def test_an_excerpt_opens_at_its_step(cli, visit, tmp_path):
    cli("export", "example-arithmetic", "--steps", "4:6", "--out", tmp_path / "part.html")
    page = visit((tmp_path / "part.html").as_uri())
    expect(seen(page, ".lens-sentence")).to_contain_text("wanted “␣in”")
    expect(seen(page, ".lens-notices").first).to_contain_text("step 0 here is step 4")
    expect(seen(page, ".lens-text")).to_contain_text("To find out how many")
    expect(seen(page, ".lens-insides")).to_have_count(1)


@pytest.mark.slow
def test_a_lattice_as_svg(cli, browser, tmp_path, monkeypatch):
    words = ("export", "example-japanese", "--out", tmp_path / "step.svg")
    cli(*words, "--steps", 3)
    texts = list(ElementTree.parse(tmp_path / "step.svg").getroot().itertext())
    step, trace = example("japanese").steps[3], example("japanese")
    assert (
        texts[:2] == ["anchor", label(step.anchor, trace.tokens[step.anchor])]
        and "accept point" in texts
    )
    assert "one step of one trace" in cli(*words, status=2)
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CHROMIUM", raising=False)
    assert "needs Chromium" in cli(*words, "--steps", 3, status=2)
