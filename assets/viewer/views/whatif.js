// What if, for a trace or for a whole set: exact figures, and quick estimates that need no drafting.

import { scopeOf } from "../app/address.js";
import { Shown } from "../app/context.js";
import { box, button, el, fill } from "../common/dom.js";
import { Report } from "../report/report.js";
import { ExactPanel } from "./exact.js";

export class WhatIfView {
  shown = new Shown();
  title = el("span", { class: "lens-subject" });
  scopes = box("group");
  /** @type {boolean | null} */ wasExact = null;

  /** @param {import("../app/context.js").Context} app */
  constructor(app) {
    this.app = app;
    this.report = new Report(app.reportActions(() => app.router.address.trace));
    const estimate = () => app.jobs.start("calibrate", { scope: scopeOf(app.router.address) });
    const title = "This loads the target, and times it at each verify width.";
    this.exact = new ExactPanel(app);
    this.estimates = el(
      "details",
      { class: "lens-section" },
      el("summary", {}, "Quick estimates, from the recorded steps alone"),
      box(
        "panel",
        this.report.node,
        app.site.owner && box("toolbar", button("Estimate the speed", estimate, { title })),
      ),
    );
    this.node = box(
      "view whatif",
      box("row title", el("h2", {}, "What if ", this.title), box("toolbar", this.scopes)),
      this.exact.node,
      this.estimates,
    );
  }

  /** @param {Address} address @param {boolean} fresh */
  async show(address, fresh) {
    const [isExact] = await Promise.all([
      this.exact.show(address, fresh),
      this.showEstimates(address, fresh),
    ]);
    if (isExact !== (this.wasExact ?? true)) this.estimates.open = !isExact;
    this.wasExact = isExact;
  }

  /** @param {Address} address @param {boolean} fresh */
  showEstimates(address, fresh) {
    const { server, router } = this.app;
    return this.shown.update(
      scopeOf(address),
      fresh,
      () => server.read("whatif", { scope: scopeOf(address) }),
      ({ name, traces, blocks }) => {
        /** @param {string} text @param {number} [trace] */
        const choice = (text, trace) =>
          router.link(
            { trace },
            {
              class: "lens-button",
              "data-key": trace ? "one" : "all",
              "aria-current": trace === address.trace ? "true" : null,
            },
            text,
          );
        fill(this.title, name);
        fill(
          this.scopes,
          traces > 1 && [
            choice("The whole set"),
            choice(`Trace ${address.trace ?? 1}`, address.trace ?? 1),
          ],
        );
        this.report.load(blocks);
      },
    );
  }
}
