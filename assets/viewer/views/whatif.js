// What if, for a trace or a whole set: exact figures, and quick estimates that need no drafting.
// For an engine's counters there are only estimates.

import { markRedacted, NEEDS_TEXT, reportActions } from "../app/actions.js";
import { scopeOf } from "../app/address.js";
import { Loader } from "../app/loader.js";
import { button, setOptions } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { Report } from "../report/report.js";
import { ExactPanel } from "./exact.js";
import { FewerDraftsPanel } from "./fewer_drafts.js";

/** @import { Context } from "../app/context.js" */

export class WhatIfView {
  loader = new Loader();
  title = el("span", { class: "lens-subject" });
  scopeLinks = box("group");
  subjectSelect = el("select", { "aria-label": "What to work from", hidden: true });
  /** Whether exact figures were shown last. The estimates start folded, as they are under those. */
  wasExact = true;
  /** Whether counters were shown last, while a job may have changed the run's figures. */
  showedCounters = false;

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
    this.ofTraces = box("panel", this.exact.node, this.estimates);
    this.fewerDrafts = new FewerDraftsPanel(app);
    this.subjectSelect.onchange = () =>
      app.router.go({ log: this.subjectSelect.value || undefined });
    const tools = box("toolbar", this.scopeLinks, this.subjectSelect);
    this.node = box(
      "view whatif",
      box("row title", el("h2", {}, "What if ", this.title), tools),
      this.ofTraces,
      this.fewerDrafts.node,
    );
    app.runListeners.push(() => this.offerCounters());
  }

  /** Offers the saved counters in place of the open run, if there are any. */
  offerCounters() {
    const { router, runs } = this.app;
    const { log = "" } = router.address;
    const names = [...new Set([...(runs?.counters ?? []), log])].filter(Boolean);
    const choices = names.map((name) => [name, `Counters: ${name}`]);
    setOptions(this.subjectSelect, [["", "The open run"], ...choices], log);
    this.subjectSelect.hidden = !names.length;
  }

  estimateSpeed() {
    const { jobs, router } = this.app;
    jobs.start("calibrate", { scope: scopeOf(router.address) });
  }

  /**
   * @param {Address} address
   * @param {boolean} isStale
   */
  show(address, isStale) {
    const { log } = address;
    this.offerCounters();
    this.ofTraces.hidden = Boolean(log);
    this.fewerDrafts.node.hidden = !log;
    if (!log) {
      return this.showTraces(address, isStale || this.showedCounters);
    }
    this.showedCounters = true;
    this.loader.cancel();
    fill(this.title, log);
    fill(this.scopeLinks);
    return this.fewerDrafts.show(address, isStale);
  }

  /**
   * Shows both kinds of figure. The estimates fold or unfold only when exact ones come or go.
   * @param {Address} address
   * @param {boolean} isStale
   */
  async showTraces(address, isStale) {
    this.showedCounters = false;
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
        this.scopeLink("Only the open trace", trace, address),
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
