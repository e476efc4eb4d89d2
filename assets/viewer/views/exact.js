// Exact what-if: every policy on one chart, and the answer as the picked one would draft it.

import { scopeOf } from "../app/address.js";
import { Shown } from "../app/context.js";
import { box, button, el, fill, remark } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { pickChart } from "../report/chart.js";
import { Report } from "../report/report.js";
import { table } from "../report/table.js";
import { Steps } from "../trace/steps.js";
import { Viewer } from "../trace/viewer.js";

const INVITATION =
  "Draft once at every position of the answer, and any policy can be run along it exactly: fewer drafts, a tree, a cutoff or lookup.";

export class ExactPanel {
  shown = new Shown();
  drawn = new Shown();
  notes = new Report();
  chart = pickChart((policy) => this.pick(policy));
  chartHead = box("offer");
  /** @type {HTMLInputElement} */ bySpeed = el("input", {
    type: "checkbox",
    onchange: () => this.app.router.go({ plot: this.bySpeed.checked ? "speed" : undefined }),
  });
  figures = el("section", { class: "lens-card", "aria-label": "Every policy" });
  offer = el("section", { class: "lens-card lens-offer", "aria-label": "Exact figures" });

  /** @param {import("../app/context.js").Context} app */
  constructor(app) {
    this.app = app;
    const { router, jobs, site, status } = app;
    this.viewer = new Viewer({
      moved: () => router.address.view === "whatif" && router.note({ at: this.viewer.index }),
      failed: (error) => status.fail(error),
    });
    this.more = this.field("more", "tree:11, cutoff:0.2, block:5");
    this.costs = this.field("costs", "1=12, 8=14, 32=21, draft=2");
    const measure = () => jobs.start("measure_costs", { scope: scopeOf(router.address) });
    const labelled = (/** @type {string} */ text, /** @type {HTMLElement} */ input) =>
      box("field", el("label", { for: input.id }, text), input);
    const fields = el(
      "form",
      { class: "lens-policy-fields", onsubmit: (event) => (event.preventDefault(), this.apply()) },
      labelled("More policies", this.more),
      labelled("Your server's ms for a verify of each width, and for the drafter", this.costs),
      el("button", { class: "lens-button" }, "Apply"),
      site.owner &&
        button("Measure here", measure, {
          title: "This loads the models, and times them on this computer.",
        }),
    );
    this.results = box(
      "panel",
      fields,
      box("advice", this.notes.node),
      box(
        "policies",
        el("section", { class: "lens-card" }, this.chartHead, this.chart.node),
        this.figures,
      ),
      this.viewer.node,
    );
    this.results.hidden = this.offer.hidden = true;
    this.node = box("panel", this.offer, this.results);
  }

  /** @param {string} name @param {string} example */
  field(name, example) {
    return el("input", {
      id: `lens-policy-${name}`,
      type: "text",
      placeholder: `such as ${example}`,
      spellcheck: "false",
    });
  }

  apply() {
    this.app.router.go({ more: this.more.value.trim(), costs: this.costs.value.trim() });
  }

  /** @param {string} policy */
  pick(policy) {
    this.app.router.go({ policy, at: undefined });
  }

  /** Whether exact figures are shown. @param {Address} address @param {boolean} fresh */
  async show(address, fresh) {
    const { more = "", costs = "", policy = "" } = address;
    const given = { scope: scopeOf(address), more, costs, policy };
    await this.shown.update(
      JSON.stringify([given, address.plot]),
      fresh,
      () => this.app.server.read("exact", given),
      (answer) => this.draw(answer, given, fresh),
    );
    return !this.results.hidden;
  }

  /** @param {Answers["exact"]} answer @param {{ scope: string, more: string, costs: string }} given @param {boolean} fresh */
  async draw({ found, missing, ownDrafter }, { scope, more, costs }, fresh) {
    const { jobs, settings, site } = this.app;
    const start = () => jobs.start("draft_everywhere", { scope, more, settings: settings?.values });
    const words = found
      ? `${missing.join(", ")} ${missing.length > 1 ? "need" : "needs"} the lattices of another block size.`
      : INVITATION;
    const how = !site.owner
      ? "Only the app's owner can draft them. Some examples have them already."
      : ownDrafter
        ? "This loads the models that the trace names."
        : "This trace has no drafter that runs here, so the one in Settings drafts.";
    fill(
      this.offer,
      el("div", {}, el("p", {}, words), remark(how)),
      site.owner && button("Draft at every position", start, { class: "lens-button lens-primary" }),
    );
    this.offer.hidden = Boolean(found) && !missing.length;
    this.results.hidden = !found;
    if (!found) return;
    for (const [input, value] of /** @type {const} */ ([
      [this.more, more],
      [this.costs, costs],
    ])) {
      if (input.dataset.applied !== value) input.value = input.dataset.applied = value; // what is being typed stays
    }
    this.notes.load(found.notes);
    this.bySpeed.checked = this.app.router.address.plot === "speed";
    const chart = (this.bySpeed.checked && found.speedChart) || found.chart;
    fill(
      this.chartHead,
      el("div", {}, el("h4", {}, chart.title), remark(chart.note)),
      found.speedChart && el("label", {}, this.bySpeed, " Plot speed"),
    );
    this.drawTable(found.table, found.policies, found.picked);
    await Promise.all([this.chart.load(chart), this.open(scope, found.picked, fresh)]);
  }

  /** @param {TableBlock} block @param {string[]} policies @param {string} picked */
  drawTable({ title, note, columns, rows }, policies, picked) {
    const scrolled = this.figures.querySelector(".lens-scroll")?.scrollTop ?? 0;
    const lines = rows.map((cells, index) => ({
      cells,
      key: String(cells[0]),
      open: cells[0] === picked,
      act: index < policies.length && (() => this.pick(policies[index])),
    }));
    const body = table(columns, lines);
    fill(this.figures, el("h4", {}, title), remark(note), body);
    const row = /** @type {HTMLElement} */ (body.querySelector("[aria-current]"));
    body.scrollTop = clamp(
      scrolled,
      row.offsetTop + row.offsetHeight - body.clientHeight,
      row.offsetTop - row.offsetHeight,
    );
  }

  /** @param {string} scope @param {string} policy @param {boolean} fresh */
  open(scope, policy, fresh) {
    const { server, router } = this.app;
    return this.drawn.update(
      `${scope} ${policy}`,
      fresh,
      () => server.read("policy_outline", { scope, policy }),
      ({ head, outline }) => {
        const steps = new Steps(
          head.pageSteps,
          (number) => server.read("policy_page", { scope, policy, number }),
          [],
        );
        this.viewer.name = `${scope}-${policy}`.replaceAll(":", "-");
        this.viewer.open(head, steps, { at: router.address.at });
        this.viewer.grow(head, outline);
      },
    );
  }
}
