// Exact what-if: every policy on one chart, and the answer as the picked one would draft it.

import { LOADS_MODELS } from "../app/actions.js";
import { scopeOf } from "../app/address.js";
import { Loader } from "../app/loader.js";
import { button, labelled, PRIMARY } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { PickChart } from "../report/chart.js";
import { Report } from "../report/report.js";
import { table } from "../report/table.js";
import { Steps } from "../trace/steps.js";
import { Viewer } from "../trace/viewer.js";

/** @import { Context } from "../app/context.js" */

/** @typedef {{ scope: string, more: string, costs: string, policy: string }} Question */

export const COSTS_LABEL = "Your server's ms for a verify of each width, and for the drafter";
const INVITATION =
  "Draft once at every position of the answer, and any policy can be run along it exactly: fewer " +
  "drafts, a tree, a cutoff or lookup.";

/**
 * Makes the input for a part of the address.
 * @param {string} key
 * @param {string} example
 */
export function addressInput(key, example) {
  return el("input", {
    id: `lens-policy-${key}`,
    type: "text",
    placeholder: `such as ${example}`,
    spellcheck: "false",
  });
}

/**
 * Shows the address's value in an input, but only if it has changed, so that what is being typed
 * stays.
 * @param {HTMLInputElement} input
 * @param {string} value
 */
export function showApplied(input, value) {
  if (input.dataset.applied !== value) {
    input.dataset.applied = value;
    input.value = value;
  }
}

/**
 * Returns the sentence that names the policies whose lattices are missing.
 * @param {string[]} policies
 */
function missingWords(policies) {
  const verb = policies.length > 1 ? "need" : "needs";
  return `${policies.join(", ")} ${verb} the lattices of another block size.`;
}

/**
 * Returns the sentence that says who can draft the lattices, and with what.
 * @param {boolean} isOwner
 * @param {boolean} hasOwnDrafter
 */
function draftingWords(isOwner, hasOwnDrafter) {
  if (!isOwner) {
    return "Only the app's owner can draft them. Some examples have them already.";
  }
  if (hasOwnDrafter) {
    return LOADS_MODELS;
  }
  return "This trace has no drafter that runs here, so the one in Settings drafts.";
}

export class ExactPanel {
  figuresLoader = new Loader();
  answerLoader = new Loader();

  offer = el("section", { class: "lens-card lens-offer", "aria-label": "Exact figures" });
  moreInput = addressInput("more", "tree:11, cutoff:0.2, block:5");
  costsInput = addressInput("costs", "1=12, 8=14, 32=21, draft=2");
  notes = new Report();
  chartHead = box("offer");
  chart = new PickChart((policy) => this.pick(policy));
  speedSwitch = el("input", { type: "checkbox", onchange: () => this.applyPlot() });
  tableCard = el("section", { class: "lens-card", "aria-label": "Policies" });
  segments = new Report();

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
    this.viewer = new Viewer({
      onMove: () => this.noteStep(),
      onError: (error) => app.status.fail(error),
    });
    const chartCard = el("section", { class: "lens-card" }, this.chartHead, this.chart.node);
    this.results = box(
      "panel",
      this.makeForm(),
      box("advice", this.notes.node),
      box("policies", chartCard, box("policy-tables", this.tableCard, this.segments.node)),
      this.viewer.node,
    );
    this.offer.hidden = true;
    this.results.hidden = true;
    this.node = box("panel", this.offer, this.results);
  }

  makeForm() {
    const { jobs, router, site } = this.app;
    const measure = () => jobs.start("measure_costs", { scope: scopeOf(router.address) });
    const measureTitle = "This loads the models, and times them on this computer.";
    return el(
      "form",
      { class: "lens-policy-fields", onsubmit: (event) => this.applyForm(event) },
      labelled("More policies", this.moreInput),
      labelled(COSTS_LABEL, this.costsInput),
      el("button", { class: "lens-button" }, "Apply"),
      site.owner && button("Measure here", measure, { title: measureTitle }),
    );
  }

  /** @param {Event} event */
  applyForm(event) {
    event.preventDefault();
    this.app.router.go({ more: this.moreInput.value.trim(), costs: this.costsInput.value.trim() });
  }

  applyPlot() {
    this.app.router.go({ plot: this.speedSwitch.checked ? "speed" : undefined });
  }

  /** @param {string} policy */
  pick(policy) {
    this.app.router.go({ policy, at: undefined });
  }

  /** Keeps the step on screen in the address. */
  noteStep() {
    const { router } = this.app;
    if (router.address.view === "whatif") {
      router.note({ at: this.viewer.index });
    }
  }

  /**
   * Shows what an address asks for, and returns whether there are exact figures.
   * @param {Address} address
   * @param {boolean} isStale
   */
  async show(address, isStale) {
    const { more = "", costs = "", policy = "" } = address;
    const question = { scope: scopeOf(address), more, costs, policy };
    await this.figuresLoader.load(
      JSON.stringify([question, address.plot]),
      isStale,
      () => this.app.server.read("exact", question),
      (answer) => this.draw(answer, question, isStale),
    );
    return !this.results.hidden;
  }

  /**
   * @param {Answers["exact"]} answer
   * @param {Question} question
   * @param {boolean} isStale
   */
  async draw(answer, question, isStale) {
    const figures = answer.found;
    this.drawOffer(answer, question);
    this.results.hidden = !figures;
    if (!figures) {
      return;
    }
    showApplied(this.moreInput, question.more);
    showApplied(this.costsInput, question.costs);
    this.notes.load(figures.notes);
    const plotsSpeed = this.app.router.address.plot === "speed";
    const chart = plotsSpeed && figures.speedChart ? figures.speedChart : figures.chart;
    this.speedSwitch.checked = plotsSpeed;
    fill(
      this.chartHead,
      el("div", {}, el("h4", {}, chart.title), remark(chart.note)),
      figures.speedChart && el("label", {}, this.speedSwitch, " Plot speed"),
    );
    this.drawTable(figures);
    this.segments.load(figures.segments);
    await Promise.all([
      this.chart.load(chart),
      this.showAnswer(question.scope, figures.picked, isStale),
    ]);
  }

  /**
   * Offers to draft the lattices, if any are missing.
   * @param {Answers["exact"]} answer
   * @param {Question} question
   */
  drawOffer(answer, { scope, more }) {
    if (answer.redacted) {
      fill(
        this.offer,
        remark("Exact figures need the text, which a redacted trace does not have."),
      );
      this.offer.hidden = false;
      return;
    }
    const { jobs, settings, site } = this.app;
    const hasFigures = Boolean(answer.found);
    const start = () => jobs.start("draft_everywhere", { scope, more, settings: settings?.values });
    const reason = hasFigures ? missingWords(answer.missing) : INVITATION;
    fill(
      this.offer,
      el("div", {}, el("p", {}, reason), remark(draftingWords(site.owner, answer.ownDrafter))),
      site.owner && button("Draft at every position", start, { class: PRIMARY }),
    );
    this.offer.hidden = hasFigures && !answer.missing.length;
  }

  /**
   * Draws the table of policies. It stays scrolled as it was, as far as the picked row allows.
   * @param {ExactFigures} figures
   */
  drawTable({ table: block, policies, picked }) {
    const scrollTop = this.tableCard.querySelector(".lens-scroll")?.scrollTop ?? 0;
    const rows = block.rows.map((cells) => ({
      cells,
      key: String(cells[0]),
      isCurrent: cells[0] === picked,
      act: policies.includes(String(cells[0])) ? () => this.pick(String(cells[0])) : null,
    }));
    const scroller = table(block.columns, rows);
    fill(this.tableCard, el("h4", {}, block.title), remark(block.note), scroller);
    const pickedRow = /** @type {HTMLElement} */ (scroller.querySelector("[aria-current]"));
    const least = pickedRow.offsetTop + pickedRow.offsetHeight - scroller.clientHeight;
    const most = pickedRow.offsetTop - pickedRow.offsetHeight; // the header covers one row
    scroller.scrollTop = clamp(scrollTop, least, most);
  }

  /**
   * Shows the answer as a policy would draft it.
   * @param {string} scope
   * @param {string} policy
   * @param {boolean} isStale
   */
  showAnswer(scope, policy, isStale) {
    return this.answerLoader.load(
      `${scope} ${policy}`,
      isStale,
      () => this.app.server.read("policy_outline", { scope, policy }),
      (answer) => this.openAnswer(scope, policy, answer),
    );
  }

  /**
   * @param {string} scope
   * @param {string} policy
   * @param {Answers["policy_outline"]} answer
   */
  openAnswer(scope, policy, { head, outline }) {
    const { server, router } = this.app;
    /** @param {number} number */
    const fetchPage = (number) => server.read("policy_page", { scope, policy, number });
    this.viewer.name = `${scope}-${policy}`.replaceAll(":", "-");
    this.viewer.open(head, new Steps(head.pageSteps, fetchPage, []), { at: router.address.at });
    this.viewer.grow(head, outline);
  }
}
