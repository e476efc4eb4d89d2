"""The page never loses its place. The models are tiny, and can answer for as long as is needed."""

import re

import pytest
from marionette_driver import Wait
from marionette_driver.errors import StaleElementException
from marionette_driver.keys import Keys
from playwright.sync_api import expect

import tracing
from tests import servers, tiny
from tests.browser.actions import (
    ENDLESS,
    address,
    answer,
    button,
    card,
    column,
    download,
    message,
    pick,
    press,
    run,
    seen,
    settings,
    shows,
    tab,
    upload,
    write_endlessly,
)
from tests.browser.conftest import TIMEOUT_MS
from tests.visitor import Visitor

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    tiny.saved(tiny.target(max_position_embeddings=1 << 16), folder / "target")
    return folder


@pytest.fixture(scope="module")
def url(folder, flags):
    with servers.app(folder, *flags, "--target", folder / "target") as process:
        yield process.url


@pytest.fixture(autouse=True)
def no_job_is_left(url):
    yield
    if job := (owner := Visitor(url)).call("job"):
        owner.call("stop", id=job["id"])


def steps_written(page):
    return int(
        re.search(r"([\d,]+) steps", seen(page, ".lens-figures").inner_text())[1].replace(",", "")
    )


@pytest.mark.slow
def test_an_answer_goes_on_through_a_reload_and_a_dropped_connection(url, visit, tmp_path):
    page = visit(url)
    write_endlessly(page, "Go on and on")
    seen(page, ".lens-step").nth(2).dispatch_event("click")
    page.locator(".lens-strip:visible").click(position={"x": 1, "y": 20})
    page.get_by_label("Prompt", exact=True).fill("Not sent yet")
    here = address(page)["run"]
    page.reload()
    expect(page.locator(".lens-job")).to_contain_text("Writing")
    expect(seen(page, ".lens-asked")).to_have_text("Go on and on")
    expect(page.get_by_label("Prompt", exact=True)).to_have_value("Not sent yet")
    expect(button(page, "Settings")).to_contain_text(f"new tokens {ENDLESS}")

    page.context.set_offline(True)
    expect(page.locator(".lens-connection")).to_contain_text("does not answer")
    before = steps_written(page)
    page.context.set_offline(False)
    expect(page.locator(".lens-connection")).to_be_hidden()
    expect(seen(page, ".lens-figures")).not_to_contain_text(f"{before:,} steps")
    page.locator("#lens-stop").click()
    shows(page, "Go on and on")
    expect(seen(page, ".lens-notices")).to_contain_text("Stopped early")
    trace = tracing.load(download(page, "Save", "Trace as JSON", tmp_path))
    assert (address(page)["run"], trace.status) == (here, "cancelled")
    assert len(trace.steps) == steps_written(page) > before


@pytest.mark.slow
def test_in_mid_run_save_gives_this_answer_and_an_example_stays(url, visit, tmp_path):
    page = visit(url)
    write_endlessly(page, "In mid-run")
    path = download(page, "Save", "Trace as JSON", tmp_path)
    assert path.name == f"in-mid-run-{address(page)['run']}-1-so-far.json"
    assert (tracing.load(path).prompt.text, len(tracing.load(path).steps) > 3) == (
        "In mid-run",
        True,
    )
    run(page, "Another")
    expect(message(page)).to_contain_text("running already")
    pick(page, "Prose")
    shows(page, "Describe a harbour town on a winter morning.")
    page.locator(".lens-job").get_by_role("button", name="Stop").click()
    expect(message(page)).to_contain_text("The answer is ready")
    assert address(page)["run"] == "example-prose"
    message(page).get_by_role("link", name="Show").click()
    shows(page, "In mid-run")


def test_run_just_after_stop_and_a_double_click(url, visit, folder):
    page = visit(url)
    write_endlessly(page, "The first")
    settings(page, New_tokens=12)
    page.get_by_label("Prompt", exact=True).fill("The second")
    page.evaluate("""() => ["#lens-stop", ".lens-composer .lens-primary"].forEach(
        (name) => document.querySelector(name).click())""")
    shows(page, "The second")
    page.get_by_label("Prompt", exact=True).fill("Twice")
    button(page, "Run").dblclick()
    shows(page, "Twice")
    expect(message(page)).to_be_hidden()
    names = page.locator(".lens-history li span")
    expect(names.first).to_have_text("Twice")
    assert names.all_text_contents()[:3] == ["Twice", "The second", "The first"]


@pytest.mark.slow
def test_the_history_tells_runs_apart_and_restores_one(url, visit):
    page = visit(url)
    settings(page, Temperature=0.5, Seed=9007199254740993)
    answer(page, "Same words")
    settings(page, Temperature=0, Block_size=16, New_tokens=40, Seed=9007199254740993)
    answer(page, "Same words")
    namesakes = page.locator(".lens-history a", has_text="Same words")
    expect(namesakes).to_have_count(2)
    newest, older = namesakes.all()
    expect(newest).to_contain_text(re.compile("temperature 0 .*15 drafts"))
    expect(older).to_contain_text(re.compile("temperature 0.5 .*7 drafts"))

    lattice, last = seen(page, ".lens-lattice"), "rect[data-slot='14']"
    expect(lattice.locator(last).first).to_be_attached()  # the two runs have one prompt
    shows(page, "Same words")
    expect(lattice.locator(last).first).not_to_be_in_viewport()
    assert (
        min(
            map(
                float,
                lattice.locator("rect").evaluate_all("(x) => x.map((r) => r.width.baseVal.value)"),
            )
        )
        > 58
    )
    seen(page, ".lens-viewer").focus()
    for _ in range(15):
        page.keyboard.press("l")
    expect(lattice.locator(last).first).to_be_in_viewport(ratio=0.99)

    page.get_by_label("Prompt", exact=True).fill("Something else")
    older.click()
    expect(seen(page, ".lens-about")).to_contain_text("temperature 0.5")
    press(page, "Reuse")
    expect(page.get_by_label("Prompt", exact=True)).to_have_value("Same words")
    expect(page.get_by_label("Temperature")).to_have_value("0.5")
    expect(page.get_by_label("Seed")).to_have_value("9007199254740993")
    expect(page.get_by_label("Block size")).to_have_value("")


@pytest.mark.slow
def test_a_set_is_run_walked_checked_whole_and_deleted(url, visit, folder, tmp_path):
    (tmp_path / "set.csv").write_text(
        "id;Prompt\r\n1;Zebras?\r\n2;Apples?\r\n3;Mice?", encoding="utf-16"
    )
    page = visit(url)
    upload(page, "Open", tmp_path / "set.csv")
    press(page, "Run 3 requests")
    prompts = card(page, "3 traces")
    prompts.get_by_role("button", name="Prompt").click()
    assert column(prompts, 2) == ["Apples?", "Mice?", "Zebras?"]
    press(page, "Check it is lossless")
    expect(page.get_by_label("Doctor, on the whole set")).to_contain_text(
        "Checked 3 of 3 traces against the target with no drafter. Identical: 3."
    )
    prompts.get_by_text("Apples?").click()
    shows(page, "Apples?")
    expect(page.get_by_label("Doctor", exact=True)).not_to_contain_text("Checked")
    for key, prompt in (("n", "Mice?"), ("n", "Zebras?"), ("b", "Mice?")):
        page.keyboard.press(key)
        shows(page, prompt)
    page.get_by_role("link", name="3 of 3").click()
    expect(prompts.locator("tr[aria-current]")).to_contain_text("Mice?")

    tab(page, "Runs")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete set.csv")
    expect(message(page)).to_contain_text("Deleted")
    assert not list((folder / "home" / "runs").glob("*_set-*"))
    page.go_back()
    expect(page.locator(".lens-problem")).to_contain_text("That run is not here")


@pytest.mark.slow
def test_compare_names_the_runs_that_its_figures_are_about(url, visit):
    page = visit(url, viewport={"width": 1280, "height": 720})
    answer(page, "Replay me")
    source, sides = address(page)["run"], card(page, "Runs")
    tab(page, "Compare")
    for block, drafts in ((4, "3 drafts"), (6, "5 drafts")):
        settings(page, Block_size=block, Selector=False)
        press(page, "Replay A with the current settings")
        expect(page.get_by_label("B", exact=True).locator("option:checked")).to_contain_text(drafts)
        ids = [page.get_by_label(side, exact=True).input_value() for side in "AB"]
        expect(sides).to_contain_text(re.compile(f"{source}.*{ids[1]}"))
        assert ids == [address(page)["a"], address(page)["b"]]
        expect(card(page, "Settings that differ")).to_contain_text(f"slots7{block - 1}")
    cells = card(page, "Settings that differ").locator("td")
    assert max(cells.evaluate_all("(cells) => cells.map((cell) => cell.offsetHeight)")) < 40


@pytest.mark.slow
def test_the_main_flow_in_firefox(url, firefox):
    def part(selector, text=""):
        def matching_node(_):
            nodes = firefox.find_elements("css selector", selector)
            return next((node for node in nodes if text in node.get_property("textContent")), None)

        wait = Wait(firefox, TIMEOUT_MS / 1000, ignored_exceptions=StaleElementException)
        return wait.until(matching_node)

    firefox.navigate(url)
    part(".lens-lattice rect")
    part(".lens-composer textarea").send_keys("From Firefox" + Keys.ENTER)
    part(".lens-asked", "From Firefox")
    part(".lens-aside .bars .point")
    part(".lens-step[data-step='3'] span").click()
    part(".lens-viewer[data-step='3']").send_keys(Keys.ARROW_RIGHT)
    part(".lens-viewer[data-step='4']")
    part(".lens-lattice rect[data-slot='1']").click()
    part(".lens-numbers", "Slot 1")
    part(".lens-opener").click()
    assert part("#lens-setting-temperature").is_displayed()
    firefox.refresh()
    part(".lens-asked", "From Firefox")
    part(".lens-viewer[data-step='4']")
    part("[data-view=whatif]").click()
    part(".lens-whatif td", "oracle")
    firefox.go_back()
    assert part(".lens-inspect:not([hidden]) .lens-viewer[data-step='4']").is_displayed()
