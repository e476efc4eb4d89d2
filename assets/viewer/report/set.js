// The reports of a set: its summary and prompts, the doctor, and the charts.

import { box } from "../common/dom.js";
import { Report, section } from "./report.js";

/** @type {TextBlock} */
const NOTHING_FOUND = {
  type: "text",
  note: "It found nothing to add to its verdict above.",
  wide: true,
};

export class SetPanel {
  /** Holds the buttons that start experiments. */
  tools = box("toolbar");

  /** @param {ReportActions} actions */
  constructor(actions) {
    this.actions = actions;
    this.verdict = new Report(actions);
    this.summary = new Report(actions);
    this.doctor = new Report(actions);
    this.acceptance = new Report(actions);
    this.node = box(
      "panel",
      this.verdict.node,
      this.summary.node,
      section("Where the tokens went", this.acceptance),
      section("Doctor, on the whole set", this.doctor, this.tools),
    );
  }

  /**
   * Shows a set's reports.
   * @param {SetReports} reports
   * @param {number | undefined} openedTrace The trace to mark.
   */
  load(reports, openedTrace) {
    this.actions.openedTrace = openedTrace;
    this.verdict.load(reports.verdicts);
    this.summary.load(reports.summary);
    // The verdict leads the page, and is not said again.
    const findings = reports.doctor.filter((block) => block.type !== "verdict");
    this.doctor.load(findings.length ? findings : [NOTHING_FOUND]);
    this.acceptance.load(reports.acceptance);
  }
}
