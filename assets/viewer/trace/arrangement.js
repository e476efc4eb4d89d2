// Where the viewer's parts stand, and the labels between them.

import { signButton } from "../common/controls.js";
import { box, el, remark } from "../common/dom.js";
import { explained } from "../common/terms.js";
import { STRIP_MEANING } from "./strip.js";

/** @import { Viewer } from "./viewer.js" */

/**
 * Makes the part that is about the whole answer: its text, its strip, and the strip's chips.
 * @param {Viewer} viewer
 * @returns {HTMLElement}
 */
export function overview({ answer, strip, filters, aside, saveMenus }) {
  const whole = box(
    "whole",
    box("row label", el("h4", {}, "Answer"), answer.legend),
    answer.node,
    box("row label strip-label", el("h4", {}, "Steps"), remark(STRIP_MEANING), saveMenus.strip),
    strip.node,
    box("controls", filters.chips),
  );
  return box("overview", whole, aside);
}

/**
 * Makes the part that is about one step.
 * @param {Viewer} viewer
 * @returns {HTMLElement[]}
 */
export function stageParts(viewer) {
  return [
    viewer.stepBar,
    viewer.board.node,
    viewer.detail,
    box("scores-menu", viewer.saveMenus.scores),
    viewer.presenter.game.node,
    box("slot-figures", viewer.matrix.node, viewer.targetTop),
  ];
}

/**
 * Makes the row over the lattice. Its exercises, and Back and Next, show only in a presentation.
 * @param {Viewer} viewer
 * @returns {HTMLElement}
 */
export function stepBar(viewer) {
  const { player } = viewer;
  const { presentation, guessButton } = viewer.presenter;
  const arrows = box(
    "group step-arrows",
    signButton("←", "Previous step", () => viewer.move(-1)),
    viewer.counter,
    signButton("→", "Next step", () => viewer.move(1)),
  );
  return box(
    "toolbar step-bar",
    arrows,
    remark(explained("Its lattice: what could follow the anchor. ␣ is a space.")),
    box("toolbar exercises", box("group", player.button, player.speed), guessButton),
    viewer.filters.query,
    presentation.button,
    box("toolbar exercises turns", presentation.backButton, presentation.nextButton),
    viewer.board.menu,
  );
}
