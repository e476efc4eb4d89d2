"""The viewer on a user's own method, whose steps hold different things."""

import numpy as np
import pytest
from playwright.sync_api import expect

import dflash2
import tracing
from tests.browser.actions import at_step, press, seen
from tests.browser.pictures import open_lattice_dialog

pytestmark = [pytest.mark.browser, pytest.mark.slow]

KINDS = ("nothing", "ids", "candidates", "unary", "scores")


class Mixed:
    """Gives each kind of draft in turn. It drafts the second candidate, whatever the scores."""

    def start(self, target, settings, generator, hooks):
        self.count = 0
        return self

    def extend(self, tokens, features):
        pass

    def propose(self, anchor, slots):
        kind = KINDS[self.count % len(KINDS)]
        self.count += 1
        slots = min(slots, 4)
        if kind == "nothing" or not slots:
            return None
        if kind == "ids":
            return [11] * slots
        figures = {}
        if kind in ("unary", "scores"):
            figures["unary"] = np.tile([2.0, 1.0, 0.0], (slots, 1))
        if kind == "scores":
            figures["scores"] = np.tile([3.0, 1.5, 0.0], (slots, 3, 1))
        return dflash2.Draft.of([11] * slots, [[10, 11, 12]] * slots, **figures)


@pytest.mark.parametrize("temperature", [0, 1])
def test_each_step_shows_what_it_has_and_no_more(pair, visit, tmp_path, temperature):
    options = pair | {"drafter": Mixed(), "max_new_tokens": 24, "temperature": temperature}
    trace = tracing.record("Count to ten.", **options)
    page = visit(tracing.export(trace, tmp_path / "x.html").as_uri())
    boxes_by_kind = {"nothing": 0, "ids": 1}
    for index, kind in enumerate(KINDS):
        at_step(page, index)
        has_unary = kind in ("unary", "scores")
        in_slot = seen(page, ".lens-lattice rect[data-slot='1']:not([data-mark$=Text])")
        expect(in_slot).to_have_count(boxes_by_kind.get(kind, 3))
        assert (page.locator(".lens-lattice line").count() > 0) == has_unary
        assert ("probability" in page.locator(".lens-keys").inner_text()) == has_unary
        assert page.locator(".lens-matrix").is_visible() == (kind == "scores")
        assert ("+ selector" in page.locator(".lens-detail").inner_text()) == (kind == "scores")

        dialog = open_lattice_dialog(page)
        dialog.get_by_label("Probabilities").select_option("drafter")
        assert ("no probabilities" in dialog.inner_text()) != has_unary
        press(page, "Close")
        page.locator(".lens-viewer").focus()
        page.keyboard.press("l")  # a selection, where there is something to select
        page.keyboard.press("ArrowRight")
