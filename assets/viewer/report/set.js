// The reports of a set: its summary and prompts, the doctor, and the charts.

import { box } from "../common/dom.js";
import { Report, section } from "./report.js";

export class SetPanel {
  /** For the buttons that start experiments. */
  tools = box("toolbar");
  verdict = new Report();

  /** @param {ReportActions} actions */
  constructor(actions) {
    this.actions = actions;
    this.reports = {
      summary: new Report(actions),
      doctor: new Report(actions),
      acceptance: new Report(actions),
    };
    const { summary, doctor, acceptance } = this.reports;
    this.doctor = section("Doctor, on the whole set", doctor, this.tools);
    this.node = box(
      "panel",
      this.verdict.node,
      summary.node,
      this.doctor,
      section("Where the tokens went", acceptance),
    );
  }

  /** @param {SetReports} reports @param {number | undefined} opened The trace to mark. */
  load(reports, opened) {
    this.actions.opened = opened;
    this.verdict.load(reports.doctor.slice(0, 1));
    for (const name of /** @type {const} */ (["summary", "doctor", "acceptance"]))
      this.reports[name].load(reports[name]);
  }
}
