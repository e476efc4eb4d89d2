// The runs beside the prompt, each with what tells it from the others.

import { el, fill, remark } from "../common/dom.js";
import { counted, fixed } from "../common/numbers.js";

/** @import { Context } from "./context.js" */

const MOST_RUNS_A_GROUP = 50;

/**
 * Returns the words that tell a run from the others.
 * @param {RunEntry} run
 */
function distinction({ traces, differs }) {
  const size = traces > 1 ? counted(traces, "prompt") : "";
  return [size, ...differs].filter(Boolean).join(" · ");
}

/** @param {RunEntry} run */
function tooltip(run) {
  const lines = [run.name, run.notice, distinction(run)];
  if (run.length) {
    lines.push(`${fixed(run.length)} tokens a step${run.estimate ? ", estimated" : ""}`);
  }
  if (run.created) {
    lines.push(new Date(run.created).toLocaleString());
  }
  return lines.filter(Boolean).join("\n");
}

export class History {
  node = el("aside", { class: "lens-history", "aria-label": "History", tabindex: -1 });

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
  }

  draw() {
    const { router, runs } = this.app;
    if (!runs) {
      return;
    }
    const hasMore = Math.max(runs.saved.length, runs.given.length) > MOST_RUNS_A_GROUP;
    fill(
      this.node,
      runs.given.length > 0 && this.group("Opened at the start", runs.given),
      this.group("History", runs.saved),
      runs.saved.length === 0 && remark("Your runs will be listed here."),
      hasMore && router.link({ view: "runs" }, { class: "lens-link" }, "All runs"),
      this.group("Examples", runs.examples),
    );
  }

  /**
   * Makes a titled list of runs.
   * @param {string} title
   * @param {RunEntry[]} runs
   */
  group(title, runs) {
    const items = runs.slice(0, MOST_RUNS_A_GROUP).map((run) => el("li", {}, this.link(run)));
    return [el("h3", {}, title), el("ul", {}, items)];
  }

  /**
   * Makes the link that opens a run.
   * @param {RunEntry} run
   */
  link(run) {
    const { router } = this.app;
    const isOpen = run.id === router.address.run;
    const words = distinction(run);
    return router.link(
      { view: "inspect", run: run.id },
      { title: tooltip(run), "data-key": run.id, "aria-current": isOpen ? "true" : null },
      el("span", {}, run.name),
      run.length !== null && el("b", {}, run.estimate ? "≈" : "", fixed(run.length, 1)),
      words && el("small", {}, words),
    );
  }
}
