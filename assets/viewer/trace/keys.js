// Keyboard control of the viewer that is on screen.

import { button, el } from "../common/dom.js";

/** @typedef {import("./viewer.js").Viewer} Viewer */
/** An action gives false if it does not apply. @typedef {(viewer: Viewer) => unknown} Action */

/** @type {[string, string, Record<string, Action>][]} */
const BINDINGS = [
  ["← →", "previous and next step", { ArrowLeft: (v) => v.move(-1), ArrowRight: (v) => v.move(1) }],
  ["Home End", "first and last step", { Home: (v) => v.select(0), End: (v) => v.select(Infinity) }],
  [
    "B N",
    "previous and next prompt of a set",
    { b: (v) => v.on.prompt?.(-1) ?? false, n: (v) => v.on.prompt?.(1) ?? false },
  ],
  ["H L", "previous and next slot", { h: (v) => v.nudge(-1, 0), l: (v) => v.nudge(1, 0) }],
  ["K J", "candidate above and below", { k: (v) => v.nudge(0, -1), j: (v) => v.nudge(0, 1) }],
  ["A", "all candidates, or only the top rows", { a: (v) => v.toggleRows() }],
  ["W", "the worst step", { w: (v) => v.select(v.filters.worst ?? v.index) }],
  ["/", "find text", { "/": (v) => v.filters.query.focus() }],
  ["Space", "play or pause this step", { " ": (v) => v.guessing || v.player.toggle() }],
  ["G", "guess the accept point, then 0 to 9", { g: (v) => v.toggleGuessing() }],
  ["P", "presentation mode", { p: (v) => v.present(!v.presenting) }],
  ["Esc", "leave the presentation, or clear the selection", { Escape: (v) => v.escape() }],
  ["?", "this sheet", { "?": () => showKeys() }],
];

export function showKeys() {
  const rows = BINDINGS.map(([keys, meaning]) =>
    el(
      "tr",
      {},
      el(
        "td",
        {},
        keys.split(" ").map((key) => el("kbd", {}, key)),
      ),
      el("td", {}, meaning),
    ),
  );
  const dialog = el(
    "dialog",
    { class: "lens lens-sheet", "aria-label": "Keys" },
    el("h3", {}, "Keys"),
    el("table", {}, rows),
    button("Close", () => void dialog.close()),
  );
  dialog.onclose = () => dialog.remove();
  dialog.onclick = () => dialog.close();
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {Viewer} viewer */
export function listenForKeys(viewer) {
  let tabbed = false; // Space presses whatever was reached with Tab
  document.addEventListener("pointerdown", () => (tabbed = false));
  document.addEventListener("change", ({ target }) => {
    if (!tabbed && target instanceof HTMLSelectElement && viewer.node.contains(target))
      viewer.takeFocus();
  });
  document.addEventListener("keydown", (event) => {
    tabbed ||= event.key === "Tab";
    const target = /** @type {HTMLElement} */ (event.target);
    const taken = target.closest(
      "input:not([type=checkbox]), textarea, select, details.lens-menu[open]",
    );
    const covered = document.querySelector("dialog[open], :popover-open");
    if (
      taken ||
      covered ||
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      !viewer.head ||
      !viewer.node.clientWidth
    )
      return;
    const control = target.closest("button, input, summary, tr");
    if (event.key === " " && control && (tabbed || !viewer.node.contains(control))) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const action = /^\d$/.test(key)
      ? () => viewer.vote(Number(key))
      : BINDINGS.map(([, , actions]) => actions[key]).find(Boolean);
    if (action && action(viewer) !== false) event.preventDefault();
  });
}
