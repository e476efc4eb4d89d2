// A set's own page, and that of a benchmark or of an engine's counters.

import {
  DoctorButtons,
  markRedacted,
  reportActions,
  scoreboardActions,
  setSaveMenu,
} from "../app/actions.js";
import { Loader } from "../app/loader.js";
import { box, el, fill, remark } from "../common/dom.js";
import { Report } from "../report/report.js";
import { lastTraceOrder } from "../report/row_order.js";
import { SetPanel } from "../report/set.js";

/** @import { Context } from "../app/context.js" */

/**
 * Makes a view's title, after a link back to Runs.
 * @param {Context} app
 * @param {HTMLElement} title
 * @param {HTMLElement} [tools]
 */
function titleRow(app, title, tools) {
  const runsLink = app.router.link({ view: "runs" }, { class: "lens-link" }, "Runs");
  return box("row title", el("h2", {}, runsLink, " › ", title), tools);
}

/**
 * Makes the links from an engine's counters to the views that take them.
 * @param {Context} app
 */
function countersTools({ router }) {
  const attributes = { class: "lens-button" };
  return box(
    "toolbar",
    router.link(
      { view: "compare", a: undefined, b: undefined },
      attributes,
      "Compare with another file",
    ),
    router.link({ view: "whatif" }, attributes, "What if, with fewer drafts"),
  );
}

export class SetView {
  loader = new Loader();
  title = el("span");
  about = remark();

  /** @param {Context} app */
  constructor(app) {
    const scope = () => String(app.router.address.run);
    this.app = app;
    this.panel = new SetPanel({
      ...reportActions(app),
      ...scoreboardActions(app, () => [scope()]),
      applyFix: () => app.jobs.start("apply_fix", { scope: scope() }),
      orderTraces: (traces) => lastTraceOrder.set({ run: scope(), traces }),
    });
    this.doctorButtons = new DoctorButtons(app, scope);
    fill(this.panel.tools, this.doctorButtons.nodes);
    const whatIfLink = app.router.link(
      { view: "whatif", trace: undefined },
      { class: "lens-button" },
      "What if, on the whole set",
    );
    const tools = box("toolbar", whatIfLink, setSaveMenu(app, scope));
    this.node = box("view set", titleRow(app, this.title, tools), this.about, this.panel.node);
  }

  /**
   * @param {Address} address
   * @param {boolean} isStale
   */
  show({ run, trace }, isStale) {
    return this.loader.load(
      `${run} ${trace}`,
      isStale,
      () => this.app.server.read("whole_set", { scope: run }),
      (reports) => {
        fill(this.title, reports.name);
        const { workload, aboutWorkload } = this.app.site;
        fill(this.about, aboutWorkload);
        this.about.hidden = !workload.includes(run ?? "");
        markRedacted(this.node, reports.redacted);
        this.panel.load(reports, trace && trace - 1);
        this.doctorButtons.fit(reports.doctor);
      },
    );
  }
}

/** The page of a benchmark, or of an engine's counters. */
export class ReportView {
  loader = new Loader();
  title = el("span");
  report = new Report();

  /**
   * @param {Context} app
   * @param {"benchmark" | "counters"} call
   * @param {"bench" | "log"} key The part of the address that names it.
   */
  constructor(app, call, key) {
    this.app = app;
    this.call = call;
    this.key = key;
    const tools = call === "counters" ? countersTools(app) : undefined;
    this.node = box(`view ${key}`, titleRow(app, this.title, tools), this.report.node);
  }

  /**
   * Reads the report again each time, since it may have grown.
   * @param {Address} address
   */
  show(address) {
    const name = address[this.key] ?? "";
    return this.loader.load(
      name,
      true,
      () => Promise.all([this.app.server.read(this.call, { name }), this.app.listRuns()]),
      ([blocks]) => {
        fill(this.title, this.app.fileName(name));
        this.report.load(blocks);
      },
    );
  }
}
