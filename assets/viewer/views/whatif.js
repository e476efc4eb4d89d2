// What if, for a trace or a whole set: exact figures, and quick estimates that need no drafting.

import { markRedacted, NEEDS_TEXT, reportActions } from "../app/actions.js";
import { scopeOf } from "../app/address.js";
import { Loader } from "../app/loader.js";
import { button } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { Report } from "../report/report.js";
import { ExactPanel } from "./exact.js";

/** @import { Context } from "../app/context.js" */

export class WhatIfView {
  loader = new Loader();
  title = el("span", { class: "lens-subject" });
  scopeLinks = box("group");
  /** Whether exact figures were shown last. The estimates start folded, as they are under those. */
  wasExact = true;

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
    this.report = new Report(reportActions(app, () => app.router.address.trace));
    this.exact = new ExactPanel(app);
    const speedButton = button("Estimate the speed", () => this.estimateSpeed(), {
      title: "This loads the target, and times it at each verify width.",
      ...NEEDS_TEXT,
    });
    this.estimates = el(
      "details",
      { class: "lens-section" },
      el("summary", {}, "Quick estimates, from the recorded steps alone"),
      box("panel", this.report.node, app.site.owner && box("toolbar", speedButton)),
    );
    this.node = box(
      "view whatif",
      box("row title", el("h2", {}, "What if ", this.title), box("toolbar", this.scopeLinks)),
      this.exact.node,
      this.estimates,
    );
  }

  estimateSpeed() {
    const { jobs, router } = this.app;
    jobs.start("calibrate", { scope: scopeOf(router.address) });
  }

  /**
   * Shows both kinds of figure. The estimates fold or unfold only when exact ones come or go.
   * @param {Address} address
   * @param {boolean} isStale
   */
  async show(address, isStale) {
    const scope = scopeOf(address);
    const [isExact] = await Promise.all([
      this.exact.show(address, isStale),
      this.loader.load(
        scope,
        isStale,
        () => this.app.server.read("whatif", { scope }),
        (answer) => this.drawEstimates(answer, address),
      ),
    ]);
    if (isExact !== this.wasExact) {
      this.estimates.open = !isExact;
    }
    this.wasExact = isExact;
  }

  /**
   * @param {Answers["whatif"]} answer
   * @param {Address} address
   */
  drawEstimates({ name, traces, redacted, blocks }, address) {
    const trace = address.trace ?? 1;
    fill(this.title, name);
    markRedacted(this.node, redacted);
    fill(
      this.scopeLinks,
      traces > 1 && [
        this.scopeLink("The whole set", undefined, address),
        this.scopeLink(`Trace ${trace}`, trace, address),
      ],
    );
    this.report.load(blocks);
  }

  /**
   * Makes the link to the figures of one trace, or of the whole set.
   * @param {string} text
   * @param {number | undefined} trace
   * @param {Address} address
   */
  scopeLink(text, trace, address) {
    const attributes = {
      class: "lens-button",
      "data-key": trace ? "one" : "all",
      "aria-current": trace === address.trace ? "true" : null,
    };
    return this.app.router.link({ trace }, attributes, text);
  }
}
