// Exact what-if: the advice, the policies in a chart and a table, and the picked one's steps.

import { scopeOf } from "../app/address.js";
import { Loader } from "../app/loader.js";
import { button } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { withMinusSigns } from "../common/numbers.js";
import { explained } from "../common/terms.js";
import { chartMenu } from "../report/chart.js";
import { Report } from "../report/report.js";
import { table } from "../report/table.js";
import { CostsForm } from "../whatif/costs_form.js";
import { DraftingOffer } from "../whatif/drafting_offer.js";
import { PolicyAnswer } from "../whatif/policy_answer.js";
import { PolicyChart } from "../whatif/policy_chart.js";
import { PolicyForm } from "../whatif/policy_form.js";

/** @import { Context } from "../app/context.js" */

export class ExactPanel {
  loader = new Loader();

  headline = el("h3", { class: "lens-headline" });
  reasons = el("p");
  details = el("details");
  cautions = new Report();
  chartHead = el("div");
  chart = new PolicyChart((policy) => this.pick(policy));
  tableHead = el("div");
  tableBox = el("div");
  segments = new Report();

  /**
   * @param {Context} app
   * @param {(answer: Answers["exact"]) => unknown} onAnswer Draws what goes round the figures.
   */
  constructor(app, onAnswer) {
    this.app = app;
    this.onAnswer = onAnswer;
    this.offer = new DraftingOffer(app);
    this.costs = new CostsForm(app, "lens-step-costs", app.site.owner && this.measureButton());
    this.policyForm = new PolicyForm(app);
    this.answer = new PolicyAnswer(app, () => this.returnToTable());
    const advice = el(
      "section",
      { class: "lens-card lens-recommendation", "aria-label": "What to deploy" },
      el("div", { class: "lens-advice", "aria-live": "polite" }, this.headline, this.reasons),
      this.costs.node,
      this.costs.editors,
      this.details,
    );
    this.tableCard = el(
      "section",
      { class: "lens-card lens-policy-table", "aria-label": "Policies" },
      this.tableHead,
      this.tableBox,
      this.policyForm.node,
    );
    this.results = box(
      "panel",
      this.cautions.node,
      advice,
      box("policy-results", box("card", this.chartHead, this.chart.node), this.tableCard),
      this.segments.node,
      this.answer.node,
    );
    this.results.hidden = true;
    this.node = box("panel", this.offer.node, this.results);
  }

  measureButton() {
    const { jobs, router } = this.app;
    const measure = () => jobs.start("measure_costs", { scope: scopeOf(router.address) });
    const title = "This loads the models, and times them on this computer.";
    return button("Measure here", measure, { title });
  }

  /** @param {string} policy */
  pick(policy) {
    const { router } = this.app;
    router.go({ policy, at: policy === this.answer.policy ? router.address.at : undefined });
    this.answer.reveal(policy);
  }

  returnToTable() {
    this.tableCard.scrollIntoView({ block: "nearest" });
    /** @type {HTMLElement} */ (this.tableBox.querySelector("[aria-current]")).focus();
  }

  /**
   * Shows what an address asks for.
   * @param {Address} address
   * @param {boolean} isStale
   */
  show(address, isStale) {
    const { more = "", costs = "", policy = "" } = address;
    const question = { scope: scopeOf(address), more, costs, policy };
    return this.loader.load(
      JSON.stringify([question, address.plot]),
      isStale,
      () => this.app.server.read("exact", question),
      (answer) => Promise.all([this.onAnswer(answer), this.draw(answer, question.scope, isStale)]),
    );
  }

  /**
   * @param {Answers["exact"]} answer
   * @param {string} scope
   * @param {boolean} isStale
   */
  async draw(answer, scope, isStale) {
    const { figures } = answer;
    this.offer.load(answer);
    this.results.hidden = !figures;
    if (!figures) {
      return;
    }
    this.cautions.load(figures.cautions);
    this.drawAdvice(figures);
    this.costs.load(figures.costs, figures.widths);
    this.drawTable(figures);
    this.segments.load(figures.segments);
    await Promise.all([this.drawChart(figures), this.answer.show(scope, figures.picked, isStale)]);
  }

  /** @param {ExactFigures} figures */
  drawAdvice({ advice, settings }) {
    const [headline, reasons = "", ...alternatives] = advice.map(withMinusSigns);
    fill(this.headline, explained(headline));
    fill(this.reasons, explained(reasons));
    const andMore = alternatives.length ? ", and what else to try" : "";
    fill(
      this.details,
      el("summary", { "data-key": "settings" }, "How to set it in a server", andMore),
      alternatives.map((line) => el("p", {}, explained(line))),
      el("pre", { tabindex: 0 }, settings),
    );
    this.details.hidden = !settings;
  }

  /** @param {ExactFigures} figures */
  drawChart({ chart: tokensChart, speedChart, picked }) {
    const { router } = this.app;
    const plotsSpeed = router.address.plot === "speed";
    const chart = plotsSpeed && speedChart ? speedChart : tokensChart;
    const speedSwitch = el("input", {
      type: "checkbox",
      checked: plotsSpeed ? "" : null,
      "data-key": "Plot speed",
      onchange: () => router.go({ plot: plotsSpeed ? undefined : "speed" }),
    });
    fill(
      this.chartHead,
      box(
        "row",
        el("h4", {}, chart.title),
        speedChart && el("label", {}, speedSwitch, " Plot speed"),
      ),
      chartMenu(chart),
      remark(explained(chart.note ?? "")),
    );
    return this.chart.show(chart, picked);
  }

  /** @param {ExactFigures} figures */
  drawTable(figures) {
    const { table: block, policies, picked } = figures;
    const rows = block.rows.map((cells) => {
      const policy = String(cells[0]);
      const act = policies.includes(policy) ? () => this.pick(policy) : null;
      return { cells, key: policy, isCurrent: policy === picked, act };
    });
    fill(
      this.tableHead,
      box("row", el("h4", {}, explained(block.title ?? "")), this.policyForm.showAll),
      remark(explained(`${block.note} Pick a row to see its steps.`)),
    );
    this.tableCard.classList.toggle("lens-timed", Boolean(figures.speedChart));
    const { title, note } = block;
    fill(this.tableBox, table(block.columns, rows, { title, note, explains: [0, 1] }));
    this.policyForm.load(figures);
  }
}
