"""The Compare view, in an app that has no model and no network."""

import re

import pytest
from playwright.sync_api import expect

import tracing
from tests.browser.actions import address, button, card, download, press, seen, step, tab, upload
from tracing.bundled.gallery import EXAMPLES, example
from tracing.bundled.workload import ABOUT, WORKLOAD, tagged_prompts

pytestmark = [pytest.mark.browser, pytest.mark.slow]
PATHS = {entry.name: entry.path for entry in EXAMPLES}
DFLASH2, DSPARK, LOOKUP = (run.id for run in WORKLOAD)
VERDICT = ".lens-compare .lens-verdict"


def side(page, letter):
    return page.get_by_label(letter, exact=True)


def test_the_answer_leads_and_the_choice_of_runs_waits_behind_a_button(url, visit):
    page = visit(url + "#view=compare", ready=VERDICT, viewport={"width": 1366, "height": 650})
    expect(seen(page, ".lens-compare")).to_contain_text(ABOUT)
    expect(seen(page, ".lens-compare select")).to_have_count(0)
    for part in (seen(page, VERDICT), card(page, "Runs"), seen(page, ".lens-chart").first):
        expect(part).to_be_in_viewport(ratio=0.95)

    button(page, "Change the runs").focus()
    page.keyboard.press("Enter")
    expect(side(page, "C")).to_have_value(LOOKUP)
    press(page, "Remove B")
    expect(seen(page, VERDICT)).to_contain_text("A (DFlash2) gives more tokens a step")
    press(page, "Swap A and B")
    expect(seen(page, VERDICT)).to_contain_text("B (DFlash2) gives more tokens a step")
    button(page, "Change the runs").dblclick()
    expect(seen(page, ".lens-compare select")).to_have_count(0)
    page.reload()
    expect(seen(page, VERDICT)).to_contain_text("B (DFlash2) gives more tokens a step")


def test_on_a_phone_the_figures_stay_in_the_window(url, visit):
    page = visit(url + "#view=compare", ready=VERDICT, viewport={"width": 390, "height": 800})
    overflow = "(node) => node.scrollWidth - node.clientWidth"
    assert card(page, "Runs").locator(".lens-scroll").evaluate(overflow) == 0
    chart = card(page, "Where each run does well")
    chart.scroll_into_view_if_needed()
    plot = chart.locator(".nsewdrag").bounding_box()
    assert plot["width"] > 240
    legend = chart.locator(".legend").bounding_box()
    assert chart.locator(".lens-chart").bounding_box()["y"] <= legend["y"] + 1 < plot["y"]
    press(page, "Change the runs")
    assert page.locator("html").evaluate(overflow) == 0


def test_one_run_asks_for_a_second_and_offers_the_example(url, visit):
    page = visit(url + "#view=compare&run=example-code", ready=".lens-compare .lens-card h4")
    expect(side(page, "A")).to_have_value("example-code")
    expect(side(page, "B")).to_be_visible()
    expect(seen(page, ".lens-compare")).not_to_contain_text(ABOUT)
    page.get_by_role("link", name="See an example").click()
    expect(card(page, "Runs").locator("tbody tr")).to_have_count(3)
    expect(side(page, "B")).to_be_hidden()


def test_a_tie_has_no_winner(url, visit):
    page = visit(url + "#view=compare&a=example-code&b=example-code,example-code", ready=VERDICT)
    length = tracing.summarize("example-code").acceptance_length
    expect(seen(page, VERDICT)).to_have_text(
        f"A, B and C are level, at {length:.2f} tokens a step."
    )


@pytest.mark.parametrize(
    ("sides", "named"),
    [(f"a={DFLASH2}&b={DSPARK}:4", "in A"), (f"a={DFLASH2}:4&b={DSPARK}", "in B")],
)
def test_the_fourth_trace_is_captioned_and_opened_as_the_fourth(url, visit, sides, named):
    prompt = tagged_prompts()[3]["prompt"]
    page = visit(f"{url}#view=compare&{sides}", ready=VERDICT)
    pair = card(page, "Where the drafts differ")
    expect(pair).to_contain_text(f"the answer to “{prompt[:40]}")
    expect(pair).to_contain_text(f"(0003.json.gz {named})")
    page.get_by_text("Tokens that were missed most often").click()
    seen(page, "details .lens-cell-link").first.click()
    expect(seen(page, ".lens-asked")).to_contain_text(prompt)
    assert address(page)["trace"] == "4"


def test_it_takes_two_files_and_claims_only_what_it_compared(url, visit):
    page = visit(url + "#view=compare", ready=VERDICT)
    view = page.locator(".lens-compare")
    not_compared = card(page, "The drafts could not be compared")
    press(page, "Change the runs")
    upload(page, "Open two files", PATHS["arithmetic"], PATHS["fault"])
    expect(card(page, "Runs")).to_contain_text(
        re.compile(r"Aarithmetic\.json\.gz.*Bfault\.json\.gz")
    )
    expect(card(page, "Settings that differ")).to_contain_text("drafter_settings.target_layer_ids")
    side(page, "B").select_option("example-arithmetic")
    expect(view).to_contain_text("of the same text in 27 steps")
    side(page, "B").select_option("example-plain")
    expect(not_compared).to_be_visible()

    upload(page, "Open", PATHS["arithmetic"], PATHS["code"], PATHS["prose"])
    expect(card(page, "3 traces")).to_be_visible()
    tab(page, "Compare")
    side(page, "B").select_option(address(page)["run"])
    expect(card(page, "Runs")).to_contain_text("and 2 more")
    expect(seen(page, ".lens-notices")).to_contain_text("leaves out 2 traces of B")
    expect(view).to_contain_text("of the same text in 27 steps")
    page.get_by_label("Which traces of B").select_option(index=2)
    expect(not_compared).to_be_visible()
    assert "agree" not in view.inner_text()


def test_a_scoreboard_of_three_leads_to_lattices_and_back(url, visit, tmp_path):
    page = visit(url + "#view=compare&a=example-arithmetic&b=example-dflash", ready=VERDICT)
    press(page, "Change the runs")
    side(page, "C").select_option("example-fault")
    expect(card(page, "Runs").locator("tbody tr")).to_have_count(3)
    expect(seen(page, "details.lens-card[open]")).to_have_count(0)
    page.reload()
    page.get_by_text("Tokens that were missed most often").click()
    cell = page.get_by_role("button", name=re.compile("“␣pencils”, C"))
    count = int(cell.text_content())
    cell.click()
    expect(seen(page, ".lens-sentence")).to_contain_text("wanted “␣pencils”")
    expect(seen(page, ".lens-chip[aria-pressed=true]")).to_contain_text(str(count))
    assert address(page)["run"] == "example-fault"
    saved = download(page, "Save", "Redacted trace as JSON", tmp_path)
    assert "pencil" not in saved.name + saved.read_text()
    part = tracing.load(download(page, "Save", "Five steps from here, as JSON", tmp_path))
    assert (part.excerpt.first_step, len(part.steps)) == (step(page), 5)

    tab(page, "Compare")
    press(page, "Change the runs")
    press(page, "Remove B")
    expect(card(page, "Runs").locator("tbody tr")).to_have_count(2)
    with page.expect_download() as started:
        press(page, "Save the worst prompts")
    assert example("arithmetic").prompt.text in started.value.path().read_text()
    upload(page, "Open", saved)
    expect(seen(page, ".lens-heading")).to_contain_text("Redacted")
    expect(seen(page, ".lens-verdict").first).to_have_attribute("data-kind", "a wrong setting")
