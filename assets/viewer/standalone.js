// The page of an HTML export or a notebook cell, which has all its data with it.

import { box, button, el, fill, signButton } from "./common/dom.js";
import { followSystemTheme } from "./common/theme.js";
import { Report } from "./report/report.js";
import { SetPanel } from "./report/set.js";
import { TracePanel } from "./trace/panel.js";
import { Steps } from "./trace/steps.js";

/** @param {HTMLElement} parent @param {Exported} content */
export function start(parent, { traces = {}, set, whatif, benchmark }) {
  followSystemTheme();
  const numbers = Object.keys(traces).map(Number);
  let opened = numbers[0];
  const step = (/** @type {number} */ by) =>
    numbers.length > 1 &&
    (open(numbers.at((numbers.indexOf(opened) + by) % numbers.length) ?? opened), true);
  const panel = new TracePanel({ prompt: step });
  /** @param {number} number @param {Filter} [filter] */
  function open(number, filter) {
    const trace = traces[(opened = number)];
    turn("Inspect");
    panel.viewer.name = `trace-${number + 1}`;
    panel.viewer.open(trace.head, Steps.of(trace), {
      at: filter?.steps[0],
      filter,
      path: filter?.path,
    });
    panel.viewer.grow(trace.head, trace.outline);
    panel.load(trace.reports);
    fill(
      panel.viewer.heading.pager,
      set && [
        signButton("‹", "Previous prompt", () => step(-1)),
        `Trace ${number + 1}`,
        signButton("›", "Next prompt", () => step(1)),
      ],
    );
  }

  const actions = { open, steps: open };
  const [setPanel, report] = [new SetPanel({ ...actions }), new Report(actions)];
  report.load(whatif ?? benchmark ?? []);
  const views = Object.entries({
    "The set": set && setPanel.node,
    Inspect: numbers.length > 0 && panel.node,
    [benchmark ? "Benchmark" : "What if"]: report.node,
  }).flatMap(([name, node]) => (node ? [{ name, node }] : []));
  const nav = el("nav");
  /** @param {string} chosen */
  function turn(chosen) {
    fill(
      nav,
      views.map(({ name }) =>
        button(name, () => turn(name), {
          class: "lens-tab",
          "aria-current": name === chosen ? "page" : null,
        }),
      ),
    );
    for (const { name, node } of views) node.hidden = name !== chosen;
    if (set && chosen === "The set") setPanel.load(set, opened);
    scrollTo(0, 0);
  }

  parent.className = "lens lens-app";
  parent.append(
    el("header", {}, el("h1", {}, "DFlash2 Lens"), nav),
    box(
      "body",
      box(
        "views",
        views.map(({ node }) => node),
      ),
    ),
  );
  if (numbers.length) open(opened);
  turn(views[0].name);
}
