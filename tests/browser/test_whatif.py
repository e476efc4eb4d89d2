"""What if in the page."""

import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

import tracing
from tests import servers
from tests.browser.actions import (
    LAPTOP,
    address,
    answer,
    at_step,
    button,
    card,
    line,
    message,
    press,
    seen,
    settings,
    tab,
)
from tests.browser.whatif_actions import (
    add_policy,
    advice,
    costs_choice,
    fill_times,
    policy_field,
    row,
    time_field,
)

pytestmark = [pytest.mark.browser, pytest.mark.slow]
PHONE = {"width": 390, "height": 700}
TYPED_COSTS = "Typed, as on the command line…"


@pytest.fixture(scope="module")
def url(flags, tmp_path_factory):
    with servers.app(tmp_path_factory.mktemp("whatif"), *flags) as process:
        yield process.url


@pytest.fixture
def prose(url):
    return f"{url}#view=whatif&run=example-prose"


def settled(page):
    expect(page.locator(".lens-views")).to_have_attribute("aria-busy", "false")


def test_a_picked_policy_redraws_the_answer_and_survives_a_reload(prose, visit):
    steps = tracing.whatif("example-prose", policies="tree:31")["policies"].steps[0]
    page = visit(prose)
    page.locator(".annotation-text", has_text="tree:31").click(force=True)
    expect(seen(page, ".lens-step")).to_have_count(int(steps))
    page.keyboard.press("ArrowRight")
    page.wait_for_url("**at=1*")
    page.reload()
    at_step(page, 1)
    assert line(page, "tree").get_attribute("d").count("M") == 31
    row(page, "verify:3").focus()
    page.keyboard.press("Enter")
    expect(seen(page, ".lens-lattice text").filter(has_text="not verified")).to_have_count(4)
    press(page, "Back to the policies")
    expect(row(page, "verify:3")).to_be_focused()
    page.go_back()
    expect(row(page, "tree:31")).to_have_attribute("aria-current", "true")


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_a_clicked_tree_comes_into_view(viewport, prose, visit):
    page = visit(prose, viewport=viewport)
    board = seen(page, ".lens-lattice")
    for _ in range(2):  # the second time it is picked already
        expect(board).not_to_be_in_viewport()
        row(page, "tree:31").click()
        expect(line(page, "tree")).to_be_in_viewport()
        top, bottom = board.evaluate(
            "(node) => ['top', 'bottom'].map((side) => node.getBoundingClientRect()[side])"
        )
        assert top >= 0 and bottom <= viewport["height"]
        page.evaluate("scrollTo(0, 0)")


def test_the_workload_shows_its_advice_chart_and_table_on_a_laptops_first_screen(url, visit):
    page = visit(f"{url}#view=whatif&run=example-workload-dflash2", viewport=LAPTOP)
    expect(advice(page)).to_contain_text("At the measured costs of this run's models")
    for part in (".lens-advice", ".lens-policy-results .lens-chart", ".lens-policy-table table"):
        expect(seen(page, part)).to_be_in_viewport(ratio=1)
    changes = page.locator(".lens-policy-table tbody td:nth-child(6)").all_text_contents()
    assert len(changes) == 8 and all("% to " in change for change in changes[1:])

    costs_choice(page).select_option(label="None: count steps only")
    page.reload()
    expect(advice(page)).to_contain_text("speed needs costs")


@pytest.mark.parametrize("width", [390, 800, 1120, 1366])
def test_nothing_runs_off_the_side(width, url, visit):
    state = "run=example-workload-dflash2&more=all&costs=1=10,8=12,32=20,draft=2"
    page = visit(f"{url}#view=whatif&{state}", viewport={"width": width, "height": 650})
    settled(page)
    seen(page, ".lens-recommendation summary").click()
    for part in ("html", ".lens-policy-table .lens-scroll"):
        assert page.locator(part).evaluate("(node) => node.scrollWidth - node.clientWidth") == 0


def boxes(page, selector):
    return page.locator(f".lens-policy-results {selector}").evaluate_all(
        "(nodes) => nodes.map((node) => node.getBoundingClientRect().toJSON())"
    )


def overlap(first, second):
    across = min(first["right"], second["right"]) - max(first["left"], second["left"])
    down = min(first["bottom"], second["bottom"]) - max(first["top"], second["top"])
    return across > 0 and down > 0


CROWD = ",".join(f"verify:{drafts},tree:{drafts}" for drafts in range(1, 9))


@pytest.mark.parametrize(
    "state",
    [
        "run=example-code",
        "run=example-dspark&more=all",
        "run=example-sampling&more=all&costs=gpu-idle&plot=speed",
        f"run=example-prose&more=all,{CROWD}&policy=hybrid",
    ],
)
def test_every_point_has_a_label_that_covers_nothing(state, url, visit):
    page = visit(f"{url}#view=whatif&{state}")
    for width in (1920, 1366, 1120, 800, 390, 320):
        page.set_viewport_size({"width": width, "height": 650})
        page.wait_for_function(
            """() => {
              const chart = document.querySelector(".lens-policy-results .lens-chart");
              return chart.querySelector(".main-svg")?.getAttribute("width") == chart.clientWidth;
            }"""
        )
        names = page.locator(".lens-policy-results .annotation-text").all_text_contents()
        rows = page.locator(".lens-policy-table tr[tabindex] td:first-child").all_text_contents()
        assert sorted(name.split(" ")[0] for name in names) == sorted(rows)
        labels = boxes(page, ".annotation-text")
        points = boxes(page, ".point")
        (chart,) = boxes(page, ".lens-chart")
        assert len(points) == len(labels) >= 8
        assert not [pair for pair in combinations(labels, 2) if overlap(*pair)]
        assert not [label for label in labels for point in points if overlap(label, point)]
        assert all(chart["left"] <= box["left"] < box["right"] <= chart["right"] for box in labels)


def test_policies_are_added_and_removed_with_no_syntax(prose, visit):
    page = visit(prose)
    add_policy(page, "Verify fewer drafts", "9")
    expect(policy_field(page)).to_have_accessible_description("Type a whole number from 1 to 7.")
    expect(policy_field(page)).to_have_value("9")
    assert "more" not in address(page)
    add_policy(page, "A block of another size", "5")
    expect(row(page, "block:6")).to_contain_text("A block of 5 drafts")
    add_policy(page, "Stop when unsure", "25")
    expect(row(page, "cutoff:0.25")).to_be_visible()
    add_policy(page, "The likeliest whole path")
    expect(row(page, "viterbi")).to_have_attribute("aria-current", "true")
    page.reload()
    press(page, "Remove block:6 (5 drafts)")
    expect(row(page, "block:6")).to_have_count(0)
    assert address(page)["more"] == "cutoff:0.25,viterbi"
    page.get_by_label("Show all").check()
    expect(page.locator(".lens-policy-table tbody tr")).to_have_count(21)


def test_own_times_are_checked_at_their_fields_and_give_the_commands_advice(prose, visit):
    page = visit(prose)
    costs_choice(page).select_option(label="My own times…")
    fill_times(page, {"1 token": "30", "32 tokens": "7o"})
    expect(time_field(page, "32 tokens")).to_have_accessible_description(re.compile("above 0"))
    expect(time_field(page, "32 tokens")).to_be_focused()
    expect(time_field(page, "Drafter")).to_have_accessible_description(re.compile("or 0"))
    expect(time_field(page, "1 token")).to_have_value("30")
    assert "costs" not in address(page)

    fill_times(page, {"8 tokens": "44 ms", "32 tokens": "70", "Drafter": "10"})
    costs = "1=30,8=44,32=70,draft=10"
    text = tracing.whatif("example-prose", costs=costs)["recommendation"].text[0]
    expect(seen(page, ".lens-headline")).to_have_text(text.splitlines()[0])
    assert address(page)["costs"] == costs

    costs_choice(page).select_option("gpu-busy")
    expect(advice(page)).to_contain_text("If the assumed costs hold")
    expect(page.get_by_label("Policies", exact=True)).to_contain_text("at assumed costs")
    costs_choice(page).select_option(label="My own times…")
    expect(time_field(page, "32 tokens")).to_have_value("70")


def test_a_released_link_fills_the_controls(prose, visit):
    state = "policy=tree:9&at=2&more=tree:+9%2C+verify:2&costs=1%3D30%2C+32%3D70%2C+draft%3D10"
    page = visit(f"{prose}&{state}&plot=speed")
    at_step(page, 2)
    expect(row(page, "tree:9")).to_have_attribute("aria-current", "true")
    expect(button(page, "Remove verify:2 (2 drafts)")).to_be_visible()
    expect(time_field(page, "32 tokens")).to_have_value("70")
    expect(card(page, "Estimated speed")).to_be_visible()


def test_typed_forms_remain_and_no_file_is_run(prose, visit, tmp_path):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    page = visit(prose)
    add_policy(page, "Typed names…", f"tree: 9, <b>x</b> {tmp_path}/mine.py:f")
    expect(policy_field(page)).to_have_accessible_description(
        re.compile("no policy “<b>x</b>”.*The page runs no file")
    )
    add_policy(page, "Typed names…", "tree: 9")
    expect(row(page, "tree:9")).to_be_visible()

    costs_choice(page).select_option(label=TYPED_COSTS)
    typed = page.get_by_role("textbox", name="Milliseconds by tokens")
    typed.fill("1=30, 8=44, 32=70, draft=10")
    typed.press("Enter")
    expect(page.get_by_label("What to deploy")).to_contain_text("[[1, 1024, 3]]")
    typed.fill("1=ten")
    typed.press("Enter")
    expect(typed).to_have_accessible_description(re.compile("cannot have “1=ten”"))
    expect(page.get_by_label("Plot speed")).to_be_visible()

    own = f"{tmp_path}/mine.py:f"
    page.goto(f"{prose}&policy={own}&more={own}&costs=1%3Dnine")
    expect(row(page, "chain")).to_have_attribute("aria-current", "true")
    expect(policy_field(page)).to_have_accessible_description(re.compile("runs no file"))
    expect(typed).to_have_value("1=nine")
    expect(typed).to_have_accessible_description(re.compile("cannot have"))
    assert not (tmp_path / "ran").exists()


def test_the_tables_order_survives_a_pick_and_a_return(prose, visit):
    page = visit(f"{prose}&costs=gpu-idle")
    press(page, "Change in speed")
    changes = page.locator(".lens-policy-table tbody td:nth-child(6)")
    in_order = changes.all_text_contents()
    percents = [int(text.partition("%")[0].replace("−", "-")) for text in in_order if "%" in text]
    assert percents == sorted(percents) and percents[0] < 0 < percents[-1]
    row(page, "ngram").click()
    expect(row(page, "ngram")).to_have_attribute("aria-current", "true")
    tab(page, "Learn")
    tab(page, "What if")
    expect(changes).to_have_text(in_order)


def test_segments_follow_the_picked_policy_which_the_table_gains(url, visit):
    page = visit(f"{url}#view=whatif&run=example-code")
    expect(advice(page)).to_contain_text("takes the fewest steps")
    expect(row(page, "recorded")).to_have_count(0)
    expect(row(page, "viterbi")).to_have_count(0)
    page.goto(f"{url}#view=whatif&run=example-code&policy=viterbi")
    expect(row(page, "viterbi")).to_have_attribute("aria-current", "true")
    expect(card(page, "Where the steps go")).to_contain_text("viterbi")


def test_a_new_answers_estimates_give_way_when_it_is_drafted_everywhere(url, visit):
    page = visit(url)
    answer(page, "Hello")
    tab(page, "What if")
    expect(card(page, "Another path")).to_be_visible()
    button(page, "Draft at every position").dblclick()
    expect(row(page, "chain")).to_be_visible()
    expect(seen(page, ".lens-whatif")).not_to_contain_text("Another path")
    expect(page.get_by_label("Quick estimates")).to_be_hidden()
    add_policy(page, "A block of another size", "2")
    expect(page.get_by_label("Exact figures")).to_contain_text("no figures for block:3 (2 drafts)")
    expect(page.get_by_label("Exact figures")).to_be_in_viewport()
    press(page, "Draft at every position")
    expect(row(page, "block:3")).to_be_visible()
    press(page, "Measure here")
    expect(message(page)).to_contain_text("say little about a server")
    expect(advice(page)).to_contain_text("At these costs")
    expect(page.get_by_label("What to deploy")).to_contain_text("too little text")
    drafters_time = float(time_field(page, "Drafter").input_value())
    assert f"draft={drafters_time:g}," in address(page)["costs"]


def test_a_plain_answer_takes_the_drafter_in_settings(url, visit):
    page = visit(url)
    settings(page, Drafter="none")
    answer(page, "Plain")
    settings(page, Drafter="ngram")
    tab(page, "What if")
    press(page, "Draft at every position")
    expect(row(page, "recorded")).to_contain_text("1.00")
    expect(seen(page, ".lens-policy-answer h3")).to_contain_text("chain")


def test_an_app_that_only_views_advises_no_control_that_it_lacks(visit, tmp_path):
    lacking = re.compile("Settings|Measure here|Draft at every|Estimate the speed|owner")
    with servers.app(tmp_path, "--view-only") as process:
        for state in ("japanese", "plain", "prose&more=block:3&costs=gpu-busy"):
            page = visit(
                f"{process.url}#view=whatif&run=example-{state}", ready=".lens-whatif h4:visible"
            )
            settled(page)
            expect(page.get_by_label("Exact figures")).to_contain_text("started without")
            assert not lacking.findall(page.locator(".lens-whatif").text_content())
