// What if, for an engine's counters: estimates of fewer drafts, and with costs their speed.

import { Loader } from "../app/loader.js";
import { labelled } from "../common/controls.js";
import { box, el } from "../common/dom.js";
import { Report } from "../report/report.js";
import { addressInput, COSTS_LABEL, showApplied } from "./exact.js";

/** @import { Context } from "../app/context.js" */

export class FewerDraftsPanel {
  loader = new Loader();
  report = new Report();
  costsInput = addressInput("log-costs", "1=12, 8=14, draft=2");
  form = el(
    "form",
    { class: "lens-policy-fields", onsubmit: (event) => this.applyForm(event) },
    labelled(COSTS_LABEL, this.costsInput),
    el("button", { class: "lens-button" }, "Apply"),
  );
  node = box("panel", this.form, this.report.node);

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
  }

  /** @param {Event} event */
  applyForm(event) {
    event.preventDefault();
    this.app.router.go({ costs: this.costsInput.value.trim() });
  }

  /**
   * Shows the estimates, or why these counters give none.
   * @param {Address} address
   * @param {boolean} isStale
   */
  show({ log: name, costs = "" }, isStale) {
    showApplied(this.costsInput, costs);
    return this.loader.load(
      `${name} ${costs}`,
      isStale,
      () =>
        this.app.server
          .read("counters_whatif", { name, costs })
          .catch((error) => /** @type {Error} */ (error)),
      (answer) => this.draw(answer),
    );
  }

  /** @param {Block[] | Error} answer */
  draw(answer) {
    this.form.hidden = answer instanceof Error;
    if (answer instanceof Error) {
      this.report.load([
        { type: "text", title: "Nothing can be estimated", note: answer.message, wide: true },
      ]);
    } else {
      this.report.load(answer);
    }
  }
}
