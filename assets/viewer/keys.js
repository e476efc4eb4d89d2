// Keyboard control. Keys go to the viewer that was last touched.

const Keys = {
  viewer: null,
  first: null, // for when that one is in a hidden tab

  bindings: [
    ["← →", "previous and next step", { ArrowLeft: (v) => v.move(-1), ArrowRight: (v) => v.move(1) }],
    ["Home End", "first and last step", { Home: (v) => v.select(0), End: (v) => v.select(Infinity) }],
    ["H L", "previous and next slot", { h: (v) => v.nudge(-1, 0), l: (v) => v.nudge(1, 0) }],
    ["K J", "candidate above and below", { k: (v) => v.nudge(0, -1), j: (v) => v.nudge(0, 1) }],
    ["W", "the worst step", { w: (v) => v.select(v.head.worst ?? v.index) }],
    ["/", "find text", { "/": (v) => v.query.focus() }],
    ["Space", "play or pause this step", { " ": (v) => v.player.toggle() }],
    ["G", "guess the accept point, then 0 to 9", { g: (v) => v.toggleGuess() }],
    ["PgUp PgDn", "previous and next chapter of the tour", { PageUp: (v) => v.tour?.turn(-1) ?? false, PageDown: (v) => v.tour?.turn(1) ?? false }],
    ["P", "presentation mode", { p: (v) => v.present() }],
    ["Esc", "leave the presentation, or clear the selection", { Escape: (v) => (v.presenting ? v.present(false) : (v.narrow(null), v.pick(null))) }],
    ["?", "this sheet", { "?": () => Keys.sheet() }],
  ],

  sheet() {
    const rows = Keys.bindings.map(([keys, meaning]) => (
      el("tr", {}, el("td", {}, keys.split(" ").map((key) => el("kbd", {}, key))), el("td", {}, meaning))
    ));
    const dialog = el("dialog.lens.lens-sheet", { onclose: () => dialog.remove(), onclick: () => dialog.close() },
      el("h3", {}, "Keys"), el("table", {}, rows));
    document.body.append(dialog);
    dialog.showModal();
  },

  press(event) {
    const viewer = Keys.viewer?.node.clientWidth ? Keys.viewer : Keys.first;
    const inTabs = Keys.tabbed && event.target.closest?.("[role=tab]");
    const taken = inTabs || event.target.closest?.("input:not([type=checkbox]), textarea, select, [contenteditable]");
    const busy = taken || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]");
    if (busy || !viewer?.head || !viewer.node.clientWidth) return;
    // Space presses whatever was reached with Tab, or lies outside the viewer.
    const control = event.target.closest?.("button, input, summary, tr");
    if (event.key === " " && control && (Keys.tabbed || !viewer.node.contains(control))) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const guess = viewer.guessing && /^\d$/.test(key) && ((v) => submitGuess(v, Number(key)));
    const action = guess || Keys.bindings.map(([, , actions]) => actions[key]).find(Boolean);
    if (!action || action(viewer) === false) return;
    event.preventDefault();
    event.stopPropagation();
  },
};

document.addEventListener("keydown", (event) => (event.key === "Tab" ? (Keys.tabbed = true) : Keys.press(event)), true);
document.addEventListener("change", ({ target }) => !Keys.tabbed && target.matches(".lens-select") && target.blur());
document.addEventListener("pointerdown", () => (Keys.tabbed = false));
