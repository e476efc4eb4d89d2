// The runs beside the prompt, each with what tells it from the others.

import { el, fill, remark } from "../common/dom.js";
import { counted, fixed } from "../common/numbers.js";
import { oneTabStop } from "../common/tab_stop.js";
import { explaining } from "../common/terms.js";

/** @import { Context } from "./context.js" */

const MOST_RUNS_A_GROUP = 50;

/**
 * Returns the words that tell a run from the others.
 * @param {RunEntry} run
 */
function distinction({ traces, differs }) {
  const size = traces > 1 ? counted(traces, "answer") : "";
  return [size, ...differs].filter(Boolean).join(" · ");
}

/**
 * Returns a line for each fact that tells a run from others of its name.
 * @param {RunEntry} run
 */
export function runFacts(run) {
  const lines = [distinction(run)];
  if (run.length) {
    lines.push(`${fixed(run.length)} tokens a step${run.estimate ? ", estimated" : ""}`);
  }
  if (run.created) {
    lines.push(`Made ${new Date(run.created).toLocaleString()}`);
  }
  return lines;
}

/** @param {RunEntry} run */
function tooltip(run) {
  return [run.name, run.notice, ...runFacts(run)].filter(Boolean).join("\n");
}

export class History {
  /** Stands beside the viewer. In a narrow window it is a popover, which `opener` shows. */
  node = el("aside", {
    id: "lens-history",
    class: "lens-history",
    popover: "",
    "aria-label": "History",
    tabindex: -1,
  });
  opener = el(
    "button",
    { type: "button", class: "lens-button lens-history-opener", popovertarget: this.node.id },
    "History",
  );
  placeTabStop = oneTabStop(this.node, "a");

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
    this.node.onclick = ({ target }) => {
      if (/** @type {Element} */ (target).closest("a")) {
        this.node.togglePopover(false);
      }
    };
  }

  /**
   * Shows or hides the history and its button.
   * @param {boolean} isOffered
   */
  offer(isOffered) {
    this.node.hidden = !isOffered;
    this.opener.hidden = !isOffered;
  }

  draw() {
    const { router, runs, site } = this.app;
    if (!runs) {
      return;
    }
    const hasMore = Math.max(runs.saved.length, runs.given.length) > MOST_RUNS_A_GROUP;
    const invitation = site.form ? "None yet. Run a prompt." : "None yet. Open a trace.";
    fill(
      this.node,
      runs.given.length > 0 && this.group("Opened at the start", runs.given),
      this.group("Your runs", runs.saved),
      runs.saved.length === 0 && remark(invitation),
      hasMore && router.link({ view: "runs" }, { class: "lens-link" }, "See all your runs"),
      this.group("Examples", [...runs.examples, this.workloadEntry(runs)]),
    );
    this.placeTabStop();
  }

  /**
   * Returns the one run that stands for the workload here: the open one, or else the first. Like
   * the other examples, it has no figure.
   * @param {RunList} runs
   */
  workloadEntry({ workload }) {
    const run = workload.find(({ id }) => id === this.app.router.address.run) ?? workload[0];
    return { ...run, length: null, differs: [] };
  }

  /**
   * Makes a titled list of runs.
   * @param {string} title
   * @param {RunEntry[]} runs
   */
  group(title, runs) {
    const items = runs.slice(0, MOST_RUNS_A_GROUP).map((run) => el("li", {}, this.link(run)));
    const hasFigures = runs.some((run) => run.length !== null);
    const unit = hasFigures && el("small", explaining("acceptance length"), "tokens a step");
    return [el("h3", {}, title, unit), el("ul", {}, items)];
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
