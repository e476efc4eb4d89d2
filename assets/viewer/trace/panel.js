// A viewer with its trace's reports: the histogram beside the answer, and the rest below.

import { button, signButton } from "../common/controls.js";
import { box, bringIntoView, el, fill, remark } from "../common/dom.js";
import { counted } from "../common/numbers.js";
import { figureMenu } from "../lattice/figure_menu.js";
import { Report, section } from "../report/report.js";
import { verdictWords } from "../report/verdict.js";
import { insideTable } from "./inside.js";
import { insideRows, insideSheet } from "./inside_files.js";
import { Viewer } from "./viewer.js";

/** @import { Listeners } from "./viewer.js" */

// In a window that is not tall, the histogram is short, so that it fits on the first screen.
const TALL_WINDOW = 900;
const TALL_HISTOGRAM = 190;
const SHORT_HISTOGRAM = 124;

/**
 * Returns the histogram as it stands beside the answer: small, and without its note.
 * @param {ChartBlock} block
 * @returns {ChartBlock}
 */
function compact(block) {
  const height = innerHeight < TALL_WINDOW ? SHORT_HISTOGRAM : TALL_HISTOGRAM;
  const figure = { ...block.figure, layout: { ...block.figure.layout, height } };
  return { ...block, note: "", figure };
}

/**
 * Returns whether the doctor has more to say than its verdict: a next step, or findings.
 * @param {Block[]} doctor
 */
function hasAdvice(doctor) {
  return doctor.some((block) => block.type !== "verdict" || block.advice);
}

export class TracePanel {
  /** Holds the buttons that start experiments. */
  tools = box("toolbar");
  insideTools = box("toolbar");
  insideTitle = el("h3");
  insideCard = box("card");
  /**
   * The step whose insides are on the page.
   * @type {Step | undefined}
   */
  insideStep = undefined;

  /**
   * @param {Listeners} listeners
   * @param {() => void} [applyFix] Applies the fix that a probe has found.
   */
  constructor(listeners, applyFix) {
    const onDraw = () => {
      this.followStep();
      listeners.onDraw?.();
    };
    this.viewer = new Viewer({ ...listeners, onDraw });
    /** @type {ReportActions} */
    const actions = { applyFix, openSteps: (_, filter) => this.showSteps(filter) };
    this.reports = {
      histogram: new Report(actions),
      doctor: new Report(actions),
      acceptance: new Report(actions),
      details: new Report(),
    };
    this.doctorSection = section("Doctor", this.reports.doctor, this.tools);
    this.doctorSection.classList.add("lens-doctor");
    this.insideSection = this.makeInsideSection();
    this.insideButton = button("Inside the drafter", () => this.goToInside(), {
      class: "lens-choice",
    });
    // The verdict's line is there from the start, so that nothing moves.
    this.viewer.heading.judgement.hidden = false;
    this.viewer.aside.append(this.reports.histogram.node);
    this.viewer.board.tools.append(this.insideButton);
    this.below = box(
      "below",
      section("Where the tokens went", this.reports.acceptance),
      this.doctorSection,
      this.insideSection,
      el(
        "details",
        { class: "lens-section" },
        el("summary", {}, "How it was made"),
        this.reports.details.node,
      ),
    );
    this.node = box("panel", this.viewer.node, this.below);
    this.load(null);
  }

  makeInsideSection() {
    const arrows = box(
      "group",
      signButton("←", "Inside the previous step", () => this.viewer.move(-1)),
      signButton("→", "Inside the next step", () => this.viewer.move(1)),
    );
    return el(
      "section",
      { class: "lens-section lens-inside", tabindex: -1, "aria-label": "Inside the drafter" },
      box("row", this.insideTitle, box("toolbar", this.insideTools, arrows)),
      this.insideCard,
    );
  }

  /**
   * Makes the viewer go through the steps that a report leads to.
   * @param {Filter} filter
   */
  showSteps(filter) {
    this.viewer.filters.set(filter);
    bringIntoView(this.viewer.node);
  }

  goToInside() {
    this.insideSection.scrollIntoView();
    bringIntoView(this.insideSection);
  }

  goToDoctor() {
    this.doctorSection.scrollIntoView();
    bringIntoView(this.doctorSection);
  }

  /** Keeps the section of insides on the step that the viewer shows. */
  followStep() {
    const { step, index } = this.viewer;
    if (step === this.insideStep) {
      return;
    }
    this.insideStep = step;
    fill(this.insideTitle, `Inside the drafter, in step ${index}`);
    this.showInside(
      null,
      remark("The trace does not hold the drafter's inner workings in this step."),
    );
  }

  /**
   * Shows a step's insides: those just worked out, or else those saved with the trace.
   * @param {Inside | null} workedOut
   * @param {HTMLElement} placeholder What to show if there are neither.
   */
  showInside(workedOut, placeholder) {
    const inside = workedOut ?? this.viewer.shownStep?.note.inside;
    fill(this.insideTools);
    fill(this.insideCard, inside ? [insideTable(inside), this.insideMenu(inside)] : placeholder);
  }

  /** @param {Inside} inside */
  insideMenu(inside) {
    const title = this.insideTitle.textContent ?? "";
    return figureMenu("Save the drafter's insides", {
      name: () => `${this.viewer.stepName}-inside`,
      sheet: (look, measure) => insideSheet(title, inside, look, measure),
      table: () => insideRows(title, inside),
    });
  }

  /**
   * Shows a trace's reports. With null, nothing is said of it, as while it is written or read.
   * @param {TraceReports | null} reports
   */
  load(reports) {
    this.below.hidden = !reports;
    this.insideButton.hidden = !reports;
    this.reports.histogram.load(reports?.histogram ? [compact(reports.histogram)] : []);
    this.reports.doctor.load(reports?.doctor ?? []);
    this.doctorSection.hidden = !hasAdvice(reports?.doctor ?? []) && !this.tools.firstChild;
    this.reports.acceptance.load(reports?.acceptance ?? []);
    this.reports.details.load(reports?.details ?? []);
    fill(this.viewer.heading.judgement, reports && this.verdictLine(reports));
    this.viewer.refit(); // a long verdict takes a second line
  }

  /**
   * Makes the doctor's verdict, with the button that leads to its warnings and its advice.
   * @param {TraceReports} reports
   */
  verdictLine({ doctor, warnings }) {
    const verdict = doctor.find((block) => block.type === "verdict");
    const text = warnings ? counted(warnings, "warning") : "What next?";
    const attributes = { class: warnings ? "lens-warnings" : "lens-link lens-what-next" };
    return [
      verdict &&
        el("p", { class: "lens-verdict", "data-kind": verdict.kind }, verdictWords(verdict)),
      hasAdvice(doctor) && button(text, () => this.goToDoctor(), attributes),
    ];
  }
}
