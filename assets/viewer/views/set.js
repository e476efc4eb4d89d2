// A set's own page, and that of a benchmark or of an engine's counters.

import { Shown } from "../app/context.js";
import { box, el, fill } from "../common/dom.js";
import { Report } from "../report/report.js";
import { SetPanel } from "../report/set.js";

/** @typedef {import("../app/context.js").Context} Context */

/** @param {Context} app @param {HTMLElement} title @param {HTMLElement} [tools] */
const titleRow = (app, title, tools) =>
  box(
    "row title",
    el("h2", {}, app.router.link({ view: "runs" }, { class: "lens-link" }, "Runs"), " › ", title),
    tools,
  );

export class SetView {
  shown = new Shown();
  title = el("span");

  /** @param {Context} app */
  constructor(app) {
    const scope = () => String(app.router.address.run);
    this.app = app;
    this.panel = new SetPanel({
      ...app.reportActions(() => undefined),
      inRun: app.inRun(() => [scope()]),
      fix: () => app.jobs.start("apply_fix", { scope: scope() }),
    });
    fill(this.panel.tools, app.doctorButtons(scope));
    const whatif = app.router.link(
      { view: "whatif", trace: undefined },
      { class: "lens-button" },
      "What if, on the whole set",
    );
    this.node = box(
      "view set",
      titleRow(app, this.title, box("toolbar", whatif, app.saveMenu(scope))),
      this.panel.node,
    );
  }

  /** @param {Address} address @param {boolean} fresh */
  show({ run, trace }, fresh) {
    return this.shown.update(
      `${run} ${trace}`,
      fresh,
      () => this.app.server.read("whole_set", { scope: run }),
      (found) => {
        fill(this.title, found.name);
        this.panel.load(found, trace && trace - 1);
      },
    );
  }
}

export class ReportView {
  shown = new Shown();
  title = el("span");
  report = new Report();

  /** @param {Context} app @param {"benchmark" | "counters"} call @param {"bench" | "log"} key The part of the address that names it. */
  constructor(app, call, key) {
    this.app = app;
    this.call = call;
    this.key = key;
    this.node = box(`view ${key}`, titleRow(app, this.title), this.report.node);
  }

  /** It may have grown since it was last shown, so it is always read again. @param {Address} address */
  show(address) {
    const name = address[this.key] ?? "";
    return this.shown.update(
      name,
      true,
      () => this.app.server.read(this.call, { name }),
      (blocks) => {
        fill(this.title, name);
        this.report.load(blocks);
      },
    );
  }
}
