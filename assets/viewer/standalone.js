// The page of an HTML export or a notebook cell, which has all its data with it.

import { button, signButton } from "./common/controls.js";
import { box, el, fill } from "./common/dom.js";
import { followSystemTheme } from "./common/theme.js";
import { Report } from "./report/report.js";
import { neighbouringTrace } from "./report/row_order.js";
import { SetPanel } from "./report/set.js";
import { TracePanel } from "./trace/panel.js";
import { placeToResume } from "./trace/presenter.js";
import { Steps } from "./trace/steps.js";

const SET_TAB = "The set";
const INSPECT_TAB = "Inspect";

/**
 * Returns the viewer's name for a trace.
 * @param {number} number Its place in its set, from 0.
 */
function viewerName(number) {
  return `trace-${number + 1}`;
}

class ExportedPage {
  nav = el("nav");
  /** @type {{ name: string, node: HTMLElement }[]} */
  tabs = [];
  /** The traces in the order of the set's table. @type {number[]} */
  listedOrder = [];

  /** @param {Exported} content */
  constructor({ traces = {}, traceNames = [], set, whatif, benchmark }) {
    this.traces = traces;
    this.traceNames = traceNames;
    this.set = set;
    /** The traces' places in their set, from 0. An export may hold only some of them. */
    this.numbers = Object.keys(traces).map(Number);
    this.opened = this.numbers[0];
    this.tracePanel = new TracePanel({ movePrompt: (by) => this.movePrompt(by) });

    /** @type {ReportActions} */
    const actions = {
      traceNames: async () => traceNames,
      openTrace: (number) => this.openTrace(number),
      orderTraces: (order) => {
        this.listedOrder = order;
      },
      openSteps: (number, filter) => this.openTrace(number, filter),
    };
    // The panel gets a copy, since it notes in its actions which trace is open.
    this.setPanel = new SetPanel({ ...actions });
    const report = new Report(actions);
    report.load(whatif ?? benchmark ?? []);

    if (set) {
      this.tabs.push({ name: SET_TAB, node: this.setPanel.node });
    }
    if (this.numbers.length) {
      this.tabs.push({ name: INSPECT_TAB, node: this.tracePanel.node });
    }
    this.tabs.push({ name: benchmark ? "Benchmark" : "What if", node: report.node });
  }

  /**
   * Puts the page into its parent, and shows its first tab, or goes on with a presentation.
   * @param {HTMLElement} parent
   */
  mount(parent) {
    const header = el("header", {}, el("h1", {}, "DFlash2 Lens"), this.nav);
    const views = this.tabs.map((tab) => tab.node);
    parent.className = "lens lens-app";
    parent.append(header, box("body", box("views", views)));
    const presented = this.numbers.find((number) =>
      placeToResume(viewerName(number), this.traces[number].head),
    );
    if (presented !== undefined) {
      this.openTrace(presented);
      return;
    }
    if (this.numbers.length) {
      this.openTrace(this.opened);
    }
    this.showTab(this.tabs[0].name);
  }

  /** @param {string} chosen */
  showTab(chosen) {
    const buttons = this.tabs.map(({ name }) =>
      button(name, () => this.showTab(name), {
        class: "lens-tab",
        "aria-current": name === chosen ? "page" : null,
      }),
    );
    fill(this.nav, buttons);
    for (const { name, node } of this.tabs) {
      node.hidden = name !== chosen;
    }
    if (this.set && chosen === SET_TAB) {
      this.setPanel.load(this.set, this.opened);
    }
    scrollTo(0, 0);
  }

  /**
   * Shows a trace in Inspect.
   * @param {number} number
   * @param {Filter} [filter] The steps that a report leads to.
   */
  openTrace(number, filter) {
    const { viewer } = this.tracePanel;
    const trace = this.traces[number];
    this.opened = number;
    this.showTab(INSPECT_TAB);
    viewer.name = viewerName(number);
    const place = filter ? { step: filter.steps[0], path: filter.path } : trace.opening;
    viewer.open(trace.head, Steps.of(trace), { at: place?.step, filter, path: place?.path });
    viewer.grow(trace.head, trace.outline);
    this.tracePanel.load(trace.reports);
    if (this.set) {
      fill(
        viewer.heading.pager,
        signButton("‹", "Previous prompt", () => this.movePrompt(-1)),
        this.traceNames[number],
        signButton("›", "Next prompt", () => this.movePrompt(1)),
      );
    }
  }

  /**
   * Goes to the next or the previous trace, and returns whether there is one.
   * @param {number} by
   */
  movePrompt(by) {
    const { numbers } = this;
    if (numbers.length < 2) {
      return false;
    }
    this.openTrace(neighbouringTrace(numbers, this.listedOrder, this.opened, by));
    return true;
  }
}

/**
 * Builds the page.
 * @param {HTMLElement} parent
 * @param {Exported} content
 */
export function start(parent, content) {
  followSystemTheme();
  new ExportedPage(content).mount(parent);
}
