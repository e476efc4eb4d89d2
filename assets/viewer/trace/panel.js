// A viewer with its trace's reports: the histogram beside the lattice, and the rest below.

import { box, button, el, fill, remark, signButton } from "../common/dom.js";
import { bring, Report, section, verdictWords } from "../report/report.js";
import { insideTable } from "./inside.js";
import { Viewer } from "./viewer.js";

export class TracePanel {
  /** For the buttons that start experiments. */
  tools = box("toolbar");
  insideTools = box("toolbar");
  insideTitle = el("h3");
  insideCard = box("card");
  /** The step whose insides are on the page. @type {Step | undefined} */ looked = undefined;

  /** @param {import("./viewer.js").Listeners} on @param {() => void} [fix] Apply the probe's fix. */
  constructor(on, fix) {
    const viewer = (this.viewer = new Viewer({
      ...on,
      drawn: () => (this.followStep(), on.drawn?.()),
    }));
    /** @type {ReportActions} */
    const actions = {
      fix,
      steps(trace, filter) {
        viewer.filters.set(filter);
        bring(viewer.node);
      },
    };
    this.reports = {
      histogram: new Report(actions),
      doctor: new Report(actions),
      acceptance: new Report(actions),
      details: new Report(),
    };
    viewer.heading.judgement.hidden = false; // its line is there from the start, so that nothing moves
    viewer.aside.append(this.reports.histogram.node);
    this.doctor = section("Doctor", this.reports.doctor, this.tools);
    const details = el(
      "details",
      { class: "lens-section" },
      el("summary", {}, "How it was made"),
      this.reports.details.node,
    );
    const arrows = box(
      "group",
      signButton("←", "Inside the previous step", () => viewer.move(-1)),
      signButton("→", "Inside the next step", () => viewer.move(1)),
    );
    this.inside = el(
      "section",
      { class: "lens-section lens-inside", tabindex: -1, "aria-label": "Inside the drafter" },
      box("row", this.insideTitle, box("toolbar", this.insideTools, arrows)),
      this.insideCard,
    );
    this.insideButton = button("Inside", () => (this.inside.scrollIntoView(), bring(this.inside)), {
      title: "See inside the drafter in this step",
    });
    viewer.pictureTools.append(this.insideButton);
    this.below = box(
      "below",
      this.doctor,
      section("Where the tokens went", this.reports.acceptance),
      this.inside,
      details,
    );
    this.node = box("panel", viewer.node, this.below);
    this.load(null);
  }

  followStep() {
    const step = this.viewer.steps?.at(this.viewer.index)?.step;
    if (step === this.looked) return;
    this.looked = step;
    fill(this.insideTitle, `Inside the drafter, in step ${this.viewer.index}`);
    this.showInside(null, remark("This step's insides are not saved with the trace."));
  }

  /** Those saved with the trace do as well. @param {Inside | null} found @param {HTMLElement} otherwise */
  showInside(found, otherwise) {
    const inside = found ?? this.viewer.steps?.at(this.viewer.index)?.note.inside;
    fill(this.insideTools);
    fill(this.insideCard, inside ? insideTable(inside) : otherwise);
  }

  /** With null, nothing is said of the trace, as while it is written or read. @param {TraceReports | null} reports */
  load(reports) {
    this.below.hidden = !reports;
    this.insideButton.disabled = !reports;
    const histogram = reports?.histogram;
    const figure = histogram && {
      ...histogram.figure,
      layout: { ...histogram.figure.layout, height: innerHeight < 900 ? 126 : 270 },
    };
    this.reports.histogram.load(histogram && figure ? [{ ...histogram, note: "", figure }] : []);
    for (const name of /** @type {const} */ (["doctor", "acceptance", "details"]))
      this.reports[name].load(reports?.[name] ?? []);
    this.viewer.heading.warn(reports?.warnings ?? 0, () => bring(this.doctor));
    const verdict = reports?.doctor.find((block) => block.type === "verdict");
    const line = this.viewer.heading.verdict;
    fill(line, verdict && verdictWords(verdict));
    Object.assign(line, {
      title: verdict?.text ?? "",
      disabled: !verdict,
      onclick: () => bring(this.doctor),
    });
    line.dataset.kind = verdict?.kind ?? "";
  }
}
