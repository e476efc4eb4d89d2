// Inspect: one trace, with the prompt box above it and the history beside it.

import { DoctorButtons, markRedacted, NEEDS_TEXT, traceSaveMenu } from "../app/actions.js";
import { Composer } from "../app/composer.js";
import { Loader } from "../app/loader.js";
import { button, signButton } from "../common/controls.js";
import { box, fill } from "../common/dom.js";
import { range } from "../common/numbers.js";
import { lastTraceOrder, neighbouringTrace } from "../report/row_order.js";
import { TracePanel } from "../trace/panel.js";
import { Steps } from "../trace/steps.js";
import { InsideTools } from "./inside.js";

/** @import { Context } from "../app/context.js" */

/**
 * Returns the scope of the one trace that an address opens, which is a run's first by default.
 * @param {Address} address
 */
function traceScopeOf({ run, trace = 1 }) {
  return `${run}:${trace}`;
}

export class InspectView {
  loader = new Loader();
  /** The scope of the trace on screen. */
  scope = "";
  /** How many traces its run has. */
  traceCount = 1;
  isFetchingText = false;

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
    this.panel = new TracePanel(
      {
        onMove: () => this.notePlace(),
        onDraw: () => this.inside.update(this.scope),
        onError: (error) => app.status.fail(error),
        movePrompt: (by) => this.movePrompt(by),
      },
      () => app.jobs.start("apply_fix", { scope: this.scope }),
    );
    this.viewer = this.panel.viewer;
    this.inside = new InsideTools(app, this.panel);
    this.composer = app.settings ? new Composer(app, app.settings) : null;
    this.doctorButtons = new DoctorButtons(app, () => this.scope);
    this.addButtons();
    this.panel.node.hidden = true;
    this.node = box("view inspect", this.composer?.node, this.panel.node);
    app.jobs.listeners.push((hasEnded) => {
      if (!hasEnded && this.viewer.head?.running && !this.isFetchingText) {
        this.fetchText();
      }
    });
    app.runListeners.push(() => this.composer?.showFetched(app.runs?.fetched ?? true));
  }

  /** Adds to the panel the buttons that only the app has. */
  addButtons() {
    const { app, viewer, composer } = this;
    const scope = () => this.scope;
    fill(this.panel.tools, this.doctorButtons.nodes);
    if (composer) {
      viewer.heading.actions.append(
        button("Follow up", () => composer.followUp(this.scope), {
          title: "Go on with this conversation",
          ...NEEDS_TEXT,
        }),
        button("Reuse", () => composer.reuse(this.scope), {
          title: "Put its prompt in the box, and its settings in Settings",
          ...NEEDS_TEXT,
        }),
      );
    }
    viewer.heading.actions.append(traceSaveMenu(app, scope, () => viewer.index));
  }

  /**
   * @param {Address} address
   * @param {boolean} isStale
   */
  async show(address, isStale) {
    const { app } = this;
    const { head } = this.viewer;
    const scope = traceScopeOf(address);
    const filter = app.pendingFilter;
    app.pendingFilter = null;
    this.composer?.fit();
    const isOnScreen = scope === this.loader.key && scope === this.scope;
    if (head && isOnScreen) {
      this.moveWithinTrace(head, address, filter);
      if (isStale) {
        this.inside.update(scope, true);
      }
      // A finished trace does not change, but a job may have added to its reports.
      if (isStale && !head.running) {
        await this.loadReports({ isAfterJob: true });
        return;
      }
    }
    await this.loader.load(
      scope,
      isStale,
      () => app.server.read("trace", { scope, step: address.step }),
      (answer) => this.open(scope, answer, filter),
    );
  }

  /**
   * Goes to an address's step and other path, in the trace that is on screen.
   * @param {Head} head
   * @param {Address} address
   * @param {Filter | null} filter
   */
  moveWithinTrace(head, { step, path = "" }, filter) {
    const { viewer } = this;
    viewer.board.otherPath.value = head.variants.includes(path) ? path : "";
    if (filter) {
      viewer.filters.set(filter);
    }
    const changesStep = step !== undefined && step !== viewer.index;
    if (filter || changesStep) {
      viewer.select(step ?? 0);
    } else {
      viewer.draw();
      this.notePlace();
    }
  }

  /**
   * Puts another trace on screen.
   * @param {string} scope
   * @param {Answers["trace"]} answer
   * @param {Filter | null} filter
   */
  open(scope, { name, traces, remark, head, at, page }, filter) {
    const { viewer, app } = this;
    const [run, traceNumber] = scope.split(":");
    this.scope = scope;
    this.traceCount = traces;
    this.panel.node.hidden = false;
    this.panel.load(null);
    markRedacted(this.node, head.redacted);
    fill(viewer.heading.pager, traces > 1 && this.makePager(name, Number(traceNumber)));
    viewer.name = traces > 1 ? scope.replace(":", "-") : run;
    /** @param {number} number */
    const fetchPage = (number) => app.server.read("page", { scope, number });
    const steps = new Steps(head.pageSteps, fetchPage, page ? [page] : []);
    viewer.open(head, steps, { at, filter, path: app.router.address.path, note: remark });
    this.fetchText();
  }

  /**
   * Makes the arrows that go through a set, and the link to all of it.
   * @param {string} setName
   * @param {number} traceNumber
   */
  makePager(setName, traceNumber) {
    const attributes = { class: "lens-link", title: `All of ${setName}`, "data-key": "set" };
    const place = `${traceNumber} of ${this.traceCount.toLocaleString("en")}`;
    return [
      signButton("‹", "Previous prompt", () => this.movePrompt(-1)),
      this.app.router.link({ view: "set" }, attributes, place),
      signButton("›", "Next prompt", () => this.movePrompt(1)),
    ];
  }

  /** Fetches the text that is not here yet, and tells the user if that fails. */
  async fetchText() {
    this.isFetchingText = true;
    await this.app.attempt(() => this.growText());
    this.isFetchingText = false;
  }

  /** Adds the steps that are new to the viewer, and the reports once the answer is whole. */
  async growText() {
    const { viewer, scope } = this;
    const { steps } = viewer;
    const wasRunning = viewer.head?.running;
    const known = viewer.outline.lengths.length;
    const { head, outline } = await this.app.server.read("outline", { scope, known });
    if (viewer.steps !== steps) {
      return; // another trace has been opened meanwhile
    }
    if (wasRunning && !head.running) {
      this.reopen();
      return;
    }
    viewer.grow(head, outline);
    if (!head.running) {
      await this.loadReports();
    }
  }

  /** Opens afresh a trace that has just been finished: now, or when this view is next shown. */
  reopen() {
    if (this.node.clientWidth) {
      this.app.show(true);
    } else {
      this.loader.forget();
    }
  }

  /**
   * Fetches the trace's reports, and shows them.
   * @param {{ isAfterJob?: boolean }} options A job started in the doctor leads back there.
   */
  async loadReports({ isAfterJob = false } = {}) {
    const { viewer, panel } = this;
    const { steps } = viewer;
    const reports = await this.app.server.read("reports", { scope: this.scope });
    if (viewer.steps !== steps) {
      return; // another trace has been opened meanwhile
    }
    panel.load(reports);
    this.doctorButtons.fit(reports.doctor);
    if (isAfterJob && panel.doctorSection.contains(document.activeElement)) {
      panel.goToDoctor();
    }
  }

  /** Keeps the step and the other path on screen in the address. */
  notePlace() {
    const { router } = this.app;
    const { address } = router;
    if (address.view !== "inspect" || traceScopeOf(address) !== this.scope) {
      return;
    }
    router.note({
      trace: this.traceCount > 1 ? (address.trace ?? 1) : undefined,
      step: this.viewer.index,
      path: this.viewer.board.otherPath.value,
    });
  }

  /**
   * Goes to the next or the previous trace of a set, and returns whether there is one.
   * @param {number} by
   */
  movePrompt(by) {
    const { traceCount } = this;
    const { router } = this.app;
    if (traceCount < 2) {
      return false;
    }
    const { run, trace = 1 } = router.address;
    const listed = lastTraceOrder.get();
    const order = listed.run === run ? listed.traces : [];
    router.go({ trace: neighbouringTrace(range(traceCount), order, trace - 1, by) + 1 });
    return true;
  }
}
