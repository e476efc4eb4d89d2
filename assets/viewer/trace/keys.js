// Keyboard control of the viewer that is on screen.

import { button, isKeyForElsewhere } from "../common/controls.js";
import { el } from "../common/dom.js";

/** @import { Viewer } from "./viewer.js" */

/**
 * An action returns false if it does not apply, which leaves its key to the browser.
 * @typedef {(viewer: Viewer) => unknown} Action
 */

/** @type {{ keys: string, meaning: string, actions: Record<string, Action> }[]} */
const BINDINGS = [
  {
    keys: "← →",
    meaning: "previous and next step",
    actions: { ArrowLeft: (viewer) => viewer.move(-1), ArrowRight: (viewer) => viewer.move(1) },
  },
  {
    keys: "Home End",
    meaning: "first and last step",
    actions: { Home: (viewer) => viewer.select(0), End: (viewer) => viewer.select(Infinity) },
  },
  {
    keys: "B N",
    meaning: "previous and next prompt of a set",
    actions: { b: (viewer) => viewer.movePrompt(-1), n: (viewer) => viewer.movePrompt(1) },
  },
  {
    keys: "H L",
    meaning: "previous and next slot",
    actions: { h: (viewer) => viewer.moveFocus(-1, 0), l: (viewer) => viewer.moveFocus(1, 0) },
  },
  {
    keys: "K J",
    meaning: "candidate above and below",
    actions: { k: (viewer) => viewer.moveFocus(0, -1), j: (viewer) => viewer.moveFocus(0, 1) },
  },
  {
    keys: "A",
    meaning: "all candidates, or only the top rows",
    actions: { a: (viewer) => viewer.board.toggleRows() },
  },
  {
    keys: "W",
    meaning: "the step that missed the most tokens among its candidates",
    actions: { w: (viewer) => viewer.goToWorst() },
  },
  {
    keys: "/",
    meaning: "find text",
    actions: { "/": (viewer) => viewer.filters.query.focus() },
  },
  {
    keys: "Space",
    meaning: "play or pause this step",
    actions: { " ": (viewer) => viewer.togglePlaying() },
  },
  {
    keys: "G",
    meaning: "guess how many drafts are accepted, then 0 to 9",
    actions: { g: (viewer) => viewer.toggleGuessing() },
  },
  {
    keys: "P",
    meaning: "presentation mode",
    actions: { p: (viewer) => viewer.present(!viewer.isPresenting) },
  },
  {
    keys: "Esc",
    meaning: "leave the presentation or the guessing, or clear the selection",
    actions: { Escape: (viewer) => viewer.escape() },
  },
  {
    keys: "?",
    meaning: "this sheet",
    actions: { "?": () => showKeys() },
  },
];

/** Opens the sheet that lists the keys. */
export function showKeys() {
  const rows = BINDINGS.map(({ keys, meaning }) => {
    const caps = keys.split(" ").map((key) => el("kbd", {}, key));
    return el("tr", {}, el("td", {}, caps), el("td", {}, meaning));
  });
  const dialog = el("dialog", { class: "lens lens-sheet", "aria-label": "Keys" });
  const closeButton = button("Close", () => dialog.close());
  dialog.append(el("h3", {}, "Keys"), el("table", {}, rows), closeButton);
  dialog.onclose = () => dialog.remove();
  dialog.onclick = () => dialog.close();
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Returns what a key does, if anything.
 * @param {string} key
 * @returns {Action | undefined}
 */
function actionOf(key) {
  if (/^\d$/.test(key)) {
    return (viewer) => viewer.vote(Number(key));
  }
  const name = key.length === 1 ? key.toLowerCase() : key;
  return BINDINGS.find(({ actions }) => name in actions)?.actions[name];
}

/**
 * Returns whether a key press is the viewer's, and not that of a field or another control.
 * @param {KeyboardEvent} event
 * @param {Viewer} viewer
 * @param {boolean} isTabbing Space then presses whatever was reached with Tab.
 */
function isForViewer(event, viewer, isTabbing) {
  const target = /** @type {HTMLElement} */ (event.target);
  const field = target.closest(
    "input:not([type=checkbox]), textarea, select, details.lens-menu[open]",
  );
  if (field || isKeyForElsewhere(event) || !viewer.head || !viewer.node.clientWidth) {
    return false;
  }
  const control = target.closest("button, input, summary, tr");
  if (event.key === " " && control) {
    return !isTabbing && viewer.node.contains(control);
  }
  return true;
}

/**
 * Lets the keyboard control a viewer whenever that is on screen.
 * @param {Viewer} viewer
 */
export function listenForKeys(viewer) {
  let isTabbing = false; // whether Tab has been pressed since the last click
  document.addEventListener("pointerdown", () => {
    isTabbing = false;
  });
  // A select that was used by mouse hands the arrow keys back.
  document.addEventListener("change", ({ target }) => {
    if (!isTabbing && target instanceof HTMLSelectElement && viewer.node.contains(target)) {
      viewer.takeFocus();
    }
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Tab") {
      isTabbing = true;
    }
    if (!isForViewer(event, viewer, isTabbing)) {
      return;
    }
    const action = actionOf(event.key);
    if (action && action(viewer) !== false) {
      event.preventDefault();
    }
  });
}
