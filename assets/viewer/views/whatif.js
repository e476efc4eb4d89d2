// What if, for a trace or a whole set: exact figures or, until there are any, quick estimates.
// For an engine's counters there are only estimates.

import { markRedacted, NEEDS_TEXT, reportActions } from "../app/actions.js";
import { scopeOf } from "../app/address.js";
import { Loader } from "../app/loader.js";
import { button, setOptions } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { Report } from "../report/report.js";
import { ExactPanel } from "./exact.js";
import { FewerDraftsPanel } from "./fewer_drafts.js";

/** @import { Context } from "../app/context.js" */

export class WhatIfView {
  loader = new Loader();
  title = el("span", { class: "lens-subject" });
  about = remark();
  scopeLinks = box("group");
  subjectSelect = el("select", { "aria-label": "What to work from", hidden: true });
  /** Whether counters were shown last, while a job may have changed the run's figures. */
  showedCounters = false;

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
    this.report = new Report(reportActions(app, () => app.router.address.trace));
    this.exact = new ExactPanel(app, (answer) => this.drawSubject(answer));
    const speedButton = button("Estimate the speed", () => this.estimateSpeed(), {
      title: "This loads the target, and times it for each number of drafts.",
      ...NEEDS_TEXT,
    });
    this.estimates = el(
      "section",
      { class: "lens-section lens-estimates", "aria-label": "Quick estimates", hidden: true },
      box("row", el("h3", {}, "Quick estimates"), app.site.owner && speedButton),
      this.report.node,
    );
    this.ofTraces = box("panel", this.exact.node, this.estimates);
    this.fewerDrafts = new FewerDraftsPanel(app);
    this.subjectSelect.onchange = () =>
      app.router.go({ log: this.subjectSelect.value || undefined });
    const tools = box("toolbar", this.scopeLinks, this.subjectSelect);
    this.node = box(
      "view whatif",
      box("row title", el("h2", {}, "What if ", this.title), this.about, tools),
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
    const choices = names.map((name) => [name, `Counters: ${this.app.fileName(name)}`]);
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
    this.exact.loader.cancel();
    fill(this.title, this.app.fileName(log));
    fill(this.about);
    fill(this.scopeLinks);
    return this.fewerDrafts.show(address, isStale);
  }

  /**
   * Shows the exact figures, or else the estimates.
   * @param {Address} address
   * @param {boolean} isStale
   */
  async showTraces(address, isStale) {
    this.showedCounters = false;
    if (isStale) {
      this.loader.forget();
    }
    await this.exact.show(address, isStale);
  }

  /**
   * Says what the figures are of, and fetches the estimates if nothing has replaced them.
   * @param {Answers["exact"]} answer
   */
  async drawSubject({ name, traces, redacted, needsEstimates }) {
    const { address } = this.app.router;
    const { site } = this.app;
    fill(this.title, name);
    fill(this.about, site.workload.includes(address.run ?? "") && site.aboutWorkload);
    markRedacted(this.node, redacted);
    fill(
      this.scopeLinks,
      traces > 1 && [
        this.scopeLink(`All ${traces.toLocaleString("en")} prompts`, undefined, address),
        this.scopeLink(`Only trace ${address.trace ?? 1}`, address.trace ?? 1, address),
      ],
    );
    this.estimates.hidden = !needsEstimates;
    if (!needsEstimates) {
      this.loader.cancel();
      this.report.load([]);
      return;
    }
    const scope = scopeOf(address);
    await this.loader.load(
      scope,
      false,
      () => this.app.server.read("whatif", { scope }),
      ({ blocks }) => this.report.load(blocks),
    );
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
