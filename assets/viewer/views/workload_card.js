// The bundled workload's card in Runs: what each drafter gains, and the views that say more.

import { workloadSides } from "../app/start.js";
import { PRIMARY } from "../common/controls.js";
import { box, el, remark } from "../common/dom.js";
import { counted, fixed } from "../common/numbers.js";
import { term } from "../common/terms.js";
import { chartMenu } from "../report/chart.js";

/** @import { Context } from "../app/context.js" */

/**
 * Makes the link to one run, with a bar for its tokens a step.
 * @param {Context} app
 * @param {RunEntry} run
 * @param {number} longest The tokens a step that fill a bar.
 */
function runBar({ router }, run, longest) {
  const share = (run.length ?? 0) / longest;
  return router.link(
    { view: "set", run: run.id },
    { "data-key": run.id, "aria-current": run.id === router.address.run ? "true" : null },
    el("span", {}, el("b", {}, run.name), el("small", {}, run.notice)),
    box("track", el("i", { style: `width: ${100 * share}%` })),
    el("span", {}, el("b", {}, run.length === null ? "" : fixed(run.length)), " tokens a step"),
  );
}

/**
 * @param {Context} app
 * @param {RunList} runList
 */
export function workloadCard(app, { workload: runs, workloadChart }) {
  const { router, site } = app;
  const longest = Math.max(...runs.map((run) => run.length ?? 0));
  const prompts = counted(runs[0].traces, "prompt");
  const title = `${counted(runs.length, "drafter")} on the same ${prompts}`;
  const compareLink = router.link(
    { view: "compare", ...workloadSides(site) },
    { class: PRIMARY, "data-key": "compare" },
    "Compare them",
  );
  const whatIfLink = router.link(
    { view: "whatif", run: runs[0].id, trace: undefined, log: undefined },
    { class: "lens-button", "data-key": "whatif" },
    "Try other ways of drafting",
  );
  return el(
    "section",
    { class: "lens-card lens-workload", "aria-label": "Example workload" },
    box("row", el("h4", {}, title), box("toolbar", compareLink, whatIfLink)),
    chartMenu(workloadChart),
    box(
      "run-bars",
      runs.map((run) => runBar(app, run, longest)),
    ),
    remark(
      "More ",
      term("acceptance length", "tokens a step"),
      ` is better: with no drafter it is 1. A small gap may be chance, which Compare checks.`,
      el("br"),
      site.aboutWorkload,
    ),
  );
}
