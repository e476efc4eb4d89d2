// What several views offer for a run: following its reports, saving it, and the doctor's jobs.
// A scope names a run, or one trace of it. It is asked for at the click, since the view moves on.

import { button, menu } from "../common/controls.js";

/** @import { MenuItem } from "../common/controls.js" */
/** @import { Context } from "./context.js" */

export const LOADS_MODELS = "This loads the models that made the trace, which can take a while.";

/** Marks a control that needs the text. It is hidden within what `markRedacted` marks. */
export const NEEDS_TEXT = { "data-needs-text": "" };

/**
 * Says whether what a part of the page shows is redacted.
 * @param {HTMLElement} node
 * @param {boolean} isRedacted
 */
export function markRedacted(node, isRedacted) {
  node.toggleAttribute("data-redacted", isRedacted);
}

/** The tables that can be saved of both a trace and a set. */
const TABLE_FORMATS = [
  { text: "Steps as CSV", format: "steps.csv" },
  { text: "Slots as CSV", format: "slots.csv" },
  { text: "Steps as Parquet", format: "steps.parquet" },
  { text: "Slots as Parquet", format: "slots.parquet" },
];
const EXCERPT_STEPS = 5;
const POST_STEPS = 3;

/**
 * Fetches what each trace of a scope's run is called, and tells the user if that fails.
 * @param {Context} app
 * @param {string} scope
 */
export async function traceNames(app, scope) {
  try {
    return await app.server.read("trace_names", { scope });
  } catch (error) {
    app.status.fail(error);
    return [];
  }
}

/**
 * Returns the actions with which a report about the open run leads into Inspect.
 * @param {Context} app
 * @param {() => number | undefined} [onlyTrace] Returns the trace, if the report is of one alone.
 * @returns {ReportActions}
 */
export function reportActions(app, onlyTrace) {
  return {
    traceNames: () => traceNames(app, String(app.router.address.run)),
    openTrace(index) {
      app.router.go({ view: "inspect", trace: index + 1 });
    },
    openSteps(index, filter) {
      const trace = onlyTrace?.() ?? index + 1;
      app.pendingFilter = filter;
      app.router.go({ view: "inspect", trace, step: filter.steps[0], path: filter.path });
    },
  };
}

/**
 * Returns the action with which a scoreboard's cell leads into Inspect.
 * @param {Context} app
 * @param {() => string[]} scopes Returns those of the scoreboard's columns.
 * @returns {ReportActions}
 */
export function scoreboardActions(app, scopes) {
  return {
    traceNames: (place) => traceNames(app, scopes()[place]),
    openInRun(place, index, filter) {
      const [run, onlyTrace] = scopes()[place].split(":");
      const trace = Number(onlyTrace) || index + 1;
      app.pendingFilter = filter;
      app.router.go({ view: "inspect", run, trace, step: filter?.steps[0] ?? 0 });
    },
  };
}

/**
 * Returns a menu item for each of TABLE_FORMATS.
 * @param {Context} app
 * @param {() => string} scope
 * @returns {MenuItem[]}
 */
function tableItems(app, scope) {
  return TABLE_FORMATS.map(({ text, format }) => [
    text,
    () => app.save("download", { scope: scope(), format }),
  ]);
}

/**
 * Makes the Save menu of one trace.
 * @param {Context} app
 * @param {() => string} scope
 * @param {() => number} step Returns the one on screen.
 */
export function traceSaveMenu(app, scope, step) {
  /** @param {object} options */
  function save(options) {
    return app.save("download", { scope: scope(), ...options });
  }

  function savePage() {
    return save({ format: "html", opening: { step: step(), path: app.router.address.path ?? "" } });
  }

  /** @param {string} format */
  function saveExcerpt(format) {
    return save({ format, steps: `${step()}:${step() + EXCERPT_STEPS}` });
  }

  function saveForPost() {
    return save({ format: "html", steps: `${step()}:${step() + POST_STEPS}`, charts: false });
  }

  return menu("Save", [
    ["Trace as JSON", () => save({ format: "json" })],
    ["Page as HTML", savePage],
    ...tableItems(app, scope),
    ["Five steps from here, as JSON", () => saveExcerpt("json"), NEEDS_TEXT],
    ["Five steps from here, as HTML", () => saveExcerpt("html"), NEEDS_TEXT],
    ["Three steps from here, for a blog post", saveForPost],
    ["Redacted trace as JSON", () => save({ format: "json", redact: true })],
  ]);
}

/**
 * Makes the Save menu of a set.
 * @param {Context} app
 * @param {() => string} scope
 */
export function setSaveMenu(app, scope) {
  return menu("Save", [
    ["Page as HTML", () => app.save("download", { scope: scope(), format: "html" })],
    ...tableItems(app, scope),
    [
      "The worst prompts as a file",
      () => app.save("download_hard", { scopes: [scope()] }),
      NEEDS_TEXT,
    ],
  ]);
}

/** The buttons that start the doctor's experiments, which only the app's owner has. */
export class DoctorButtons {
  /**
   * @param {Context} app
   * @param {() => string} scope
   */
  constructor(app, scope) {
    const attributes = { title: LOADS_MODELS, ...NEEDS_TEXT };
    /** @param {"probe" | "check"} job */
    const starter = (job) => () => app.jobs.start(job, { scope: scope() });
    this.probe = button("Probe likely fixes", starter("probe"), attributes);
    const check = button("Check it is lossless", starter("check"), attributes);
    this.nodes = app.site.owner ? [this.probe, check] : [];
  }

  /**
   * Offers the probe only if it can run on the traces that this report is about.
   * @param {Block[]} doctorReport
   */
  fit(doctorReport) {
    this.probe.hidden = !doctorReport.some((block) => block.type === "verdict" && block.canProbe);
  }
}
