"""The transition matrix and the lattice light each other. Exported pages need no server."""

import numpy as np
import pytest
from playwright.sync_api import expect

import tracing
from tests import builders
from tests.browser.actions import at_step, line, node, seen
from tests.browser.markup import MARKUP
from tracing.bundled.gallery import example
from tracing.format.tokens import label

pytestmark = [pytest.mark.browser, pytest.mark.slow]
TRACE = example("arithmetic")
STEP = TRACE.steps[0]


@pytest.fixture
def exported(visit, tmp_path):
    def open_trace(trace, redact=False, **options):
        path = tracing.export(trace, tmp_path / "page.html", redact=redact)
        return visit(path.as_uri(), **options)

    return open_trace


def name(token):
    return label(token, TRACE.tokens[token])


def cells(page):
    return seen(page, ".lens-matrix [data-layer=cells] rect")


def lit_cells(page):
    """The first cell in the matrix's lit frame, and how many cells that holds."""
    frame = page.locator(".lens-matrix [data-kind=pointed]")
    places = cells(page).evaluate_all(
        "(all) => all.map((x) => [x.x, x.y].map(a => a.baseVal.value))"
    )
    x, y, width, height = (float(frame.get_attribute(key)) for key in ("x", "y", "width", "height"))
    inside = [
        index
        for index, (left, top) in enumerate(places)
        if x <= left < x + width and y <= top < y + height
    ]
    return inside[0], len(inside)


def assert_pair_is_lit(page, slot, row, column):
    """Check the lattice's lit edge, the matrix's frame and its figures against the trace."""
    before = STEP.candidates[slot - 1][row]
    after = STEP.candidates[slot][column]
    expect(seen(page, ".lens-matrix h4")).to_have_text(f"Transition scores into slot {slot}")
    total = STEP.scores[slot][row][column]
    unary = STEP.unary[slot][column]
    figures = [f"{figure:.2f}".replace("-", "−") for figure in (unary, total - unary, total)]
    expect(seen(page, ".lens-readout .lens-token")).to_have_text([name(before), name(after)])
    expect(seen(page, ".lens-readout b")).to_have_text(figures)
    assert lit_cells(page) == (16 * row + column, 1)
    ends = line(page, "pointed").evaluate(
        "(path) => [0, path.getTotalLength()].map((at) => path.getPointAtLength(at).y)"
    )
    boxes = (node(page, slot - 1, before), node(page, slot, after))
    middles = [float(x.get_attribute("y")) + float(x.get_attribute("height")) / 2 for x in boxes]
    assert ends == pytest.approx(middles, abs=0.1)


def on_the_last_drafted_edge(page):
    """A point in the window, near the end of the drafted path's edge into the last slot."""
    return line(page, "lost").evaluate("""(path) => {
        const { x, y } = path.getPointAtLength(path.getTotalLength() - 2);
        const { left, top } = path.ownerSVGElement.getBoundingClientRect();
        return [left + x, top + y];
    }""")


def drafted_rank(slot):
    return STEP.candidates[slot].index(STEP.path[slot])


def test_the_mouse_and_the_keyboard_link_the_matrix_and_the_lattice(exported):
    page = exported(TRACE, viewport={"width": 1366, "height": 1200})
    node(page, 3, STEP.candidates[3][1]).click()
    assert lit_cells(page) == (1, 16)  # the selected candidate's column
    tokens = seen(page, ".lens-matrix [data-layer=tokens] text").all_text_contents()
    assert tokens == [name(token) for token in STEP.candidates[2] + STEP.candidates[3]]
    largest = np.abs(np.array(STEP.scores[3]) - STEP.unary[3]).max()
    expect(seen(page, ".lens-scale")).to_contain_text(f"+{largest:.1f}")

    cells(page).nth(16 * 13 + 11).hover()  # neither token is among the lattice's top rows
    assert_pair_is_lit(page, 3, 13, 11)
    node(page, 2, STEP.candidates[2][1]).hover()
    assert lit_cells(page) == (16, 16)  # its row
    page.keyboard.press("Escape")
    page.mouse.move(*on_the_last_drafted_edge(page))
    assert_pair_is_lit(page, 6, drafted_rank(5), drafted_rank(6))
    page.mouse.move(0, 0)
    expect(line(page, "pointed")).to_have_count(0)

    node(page, 3, STEP.path[3]).click()
    page.mouse.move(0, 0)
    page.keyboard.press("Tab")
    seen(page, ".lens-matrix-grid").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    assert_pair_is_lit(page, 3, drafted_rank(2) + 2, drafted_rank(3) + 1)
    at_step(page, 0)
    page.keyboard.press("Tab")
    expect(line(page, "pointed")).to_have_count(0)


def test_a_tap_stays_lit(exported):
    page = exported(TRACE, viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    node(page, 1, STEP.path[1]).tap()
    cells(page).nth(16 * 9 + 4).tap()
    assert_pair_is_lit(page, 1, 9, 4)
    seen(page, ".lens-lattice").scroll_into_view_if_needed()
    seen(page, ".lens-lattice").evaluate("(lattice) => { lattice.scrollLeft = 9999; }")
    page.touchscreen.tap(*on_the_last_drafted_edge(page))
    assert_pair_is_lit(page, 6, drafted_rank(5), drafted_rank(6))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_bar_is_as_long_as_its_candidate_is_likely(exported):
    page = exported(TRACE)
    page.keyboard.press("a")
    bars = page.locator(".lens-lattice line")
    expect(bars).to_have_count(7 * 16)
    lengths = bars.evaluate_all("(all) => all.map((x) => x.x2.baseVal.value - x.x1.baseVal.value)")
    lengths = np.reshape(lengths, (7, 16))
    weights = np.exp(STEP.unary)
    chances = weights / weights.sum(1, keepdims=True)
    assert lengths / lengths[0].sum() == pytest.approx(chances, abs=1e-4)


@pytest.mark.parametrize(
    ("example_name", "redact", "has_bars", "scorer"),
    [
        ("dspark", False, True, "Markov term"),
        ("dflash", False, True, None),
        ("code", True, False, None),
    ],
)
def test_only_what_the_trace_holds_is_drawn(exported, example_name, redact, has_bars, scorer):
    page = exported(example(example_name), redact)
    seen(page, ".lens-lattice rect[data-slot='2']").first.click()
    assert (page.locator(".lens-lattice line").count() > 0) == has_bars
    assert ("probability" in seen(page, ".lens-keys").inner_text()) == has_bars
    expect(seen(page, ".lens-matrix")).to_have_count(int(scorer is not None))
    if scorer:
        expect(seen(page, ".lens-matrix")).to_contain_text(f"What the {scorer} adds")


def test_odd_steps_and_hostile_tokens(exported):
    scores = [[[3, 2, float("nan")]], [[1, 2, 3]] * 3]
    steps = [
        builders.step(
            [1, 4], 0, 2, candidates=[[1, 2, 3], [4, 5, 6]], unary=[[3, 2, 1]] * 2, scores=scores
        ),
        builders.step([], 0, 2, candidates=[]),
    ]
    spell = {1: MARKUP, 2: "w" * 300}
    page = exported(builders.trace(steps, spell=spell), viewport={"width": 1366, "height": 650})
    expect(cells(page)).to_have_count(3)  # slot 0 follows only the anchor
    cells(page).last.hover()
    expect(seen(page, ".lens-readout b")).to_have_text(["1.00", "NaN", "NaN"])
    cells(page).nth(1).hover()
    assert page.evaluate("document.documentElement.scrollWidth") <= 1366
    assert page.locator("img").count() == 0
    page.keyboard.press("ArrowRight")
    for key in "hjklg g":
        page.keyboard.press(key)
    at_step(page, 1)
    expect(seen(page, ".lens-matrix")).to_have_count(0)
