// Keyboard control of the viewer that is on screen.

import { button, isKeyForElsewhere } from "../common/controls.js";
import { el } from "../common/dom.js";

/** @import { Viewer } from "./viewer.js" */

/**
 * An action returns false if it does not apply, which leaves its key to the browser.
 * @typedef {(viewer: Viewer) => unknown} Action
 */

/**
 * @typedef {object} Binding
 * @property {string} keys
 * @property {string} meaning
 * @property {Record<string, Action>} [actions] Without them, the presentation or the game acts.
 * @property {boolean} [isInGame] The other keys rest in a game, since they could tell an answer.
 */

/** @type {Binding[]} */
const BINDINGS = [
  {
    keys: "← →",
    meaning: "previous and next step; in a presentation, with Shift",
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
    isInGame: true,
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
    actions: { " ": (viewer) => viewer.player.toggle() },
  },
  { keys: "P", meaning: "presentation mode" },
  { keys: "PgUp PgDn", meaning: "back and on in a presentation, as are the arrows" },
  {
    keys: "G",
    meaning: "guess how many drafts are accepted, then 0 to 9",
    actions: { g: (viewer) => viewer.presenter.toggleGuessing() },
    isInGame: true,
  },
  { keys: "R", meaning: "start the guessing again" },
  {
    keys: "Esc",
    meaning: "leave the presentation, or clear the selection",
    actions: { Escape: (viewer) => viewer.escape() },
  },
  {
    keys: "?",
    meaning: "this sheet",
    actions: { "?": () => showKeys() },
    isInGame: true,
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
 * Returns whether a key press belongs to a field or another control.
 * @param {KeyboardEvent} event
 * @param {Viewer} viewer
 * @param {boolean} isTabbing Space then presses whatever was reached with Tab.
 */
function isForControl(event, viewer, isTabbing) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.closest("input:not([type=checkbox]), textarea, select, details.lens-menu[open]")) {
    return true;
  }
  const control = target.closest("button, input, summary, tr");
  if (event.key === " " && control) {
    return isTabbing || !viewer.node.contains(control);
  }
  return false;
}

/**
 * Acts on a key, and returns whether it was one of the viewer's.
 * @param {KeyboardEvent} event
 * @param {Viewer} viewer
 * @param {boolean} isTabbing
 */
function takeKey(event, viewer, isTabbing) {
  const { presentation, game, isGuessing } = viewer.presenter;
  if (presentation.isOn && presentation.takeClickerKey(event)) {
    return true;
  }
  if (isForControl(event, viewer, isTabbing)) {
    return false;
  }
  if (presentation.takeWindowKey(event) || (isGuessing && game.takeKey(event.key))) {
    return true;
  }
  if (isGuessing && event.key === " ") {
    presentation.turn(1, event.repeat);
    return true;
  }
  const name = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const binding = BINDINGS.find(({ actions }) => actions?.[name]);
  if (!binding || (isGuessing && !binding.isInGame)) {
    return false;
  }
  return binding.actions?.[name](viewer) !== false;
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
    const isOnScreen = viewer.head && viewer.node.clientWidth;
    if (isOnScreen && !isKeyForElsewhere(event) && takeKey(event, viewer, isTabbing)) {
      event.preventDefault();
    }
  });
}
