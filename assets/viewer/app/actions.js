// What several views offer for a run: following its reports, saving it, and the doctor's jobs.
// A scope names a run, or one trace of it. It is asked for at the click, since the view moves on.

import { button, menu } from "../common/controls.js";

/** @import { MenuItem } from "../common/controls.js" */
/** @import { Context } from "./context.js" */

export const LOADS_MODELS = "This loads the models that the trace names.";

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

/** The formats in which both a trace and a set can be saved. */
const FORMATS = [
  { text: "Page as HTML", format: "html" },
  { text: "Steps as CSV", format: "steps.csv" },
  { text: "Slots as CSV", format: "slots.csv" },
  { text: "Steps as Parquet", format: "steps.parquet" },
  { text: "Slots as Parquet", format: "slots.parquet" },
];
const EXCERPT_STEPS = 5;

/**
 * Returns the actions with which a report about the open run leads into Inspect.
 * @param {Context} app
 * @param {() => number | undefined} [onlyTrace] Returns the trace, if the report is of one alone.
 * @returns {ReportActions}
 */
export function reportActions(app, onlyTrace) {
  return {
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
    openInRun(place, index, filter) {
      const [run, onlyTrace] = scopes()[place].split(":");
      const trace = Number(onlyTrace) || index + 1;
      app.pendingFilter = filter;
      app.router.go({ view: "inspect", run, trace, step: filter?.steps[0] ?? 0 });
    },
  };
}

/**
 * Returns a menu item for each of FORMATS.
 * @param {Context} app
 * @param {() => string} scope
 * @returns {MenuItem[]}
 */
function formatItems(app, scope) {
  return FORMATS.map(({ text, format }) => [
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

  /** @param {string} format */
  function saveExcerpt(format) {
    return save({ format, steps: `${step()}:${step() + EXCERPT_STEPS}` });
  }

  return menu("Save", [
    ["Trace as JSON", () => save({ format: "json" })],
    ...formatItems(app, scope),
    ["Five steps from here, as JSON", () => saveExcerpt("json"), NEEDS_TEXT],
    ["Five steps from here, as HTML", () => saveExcerpt("html"), NEEDS_TEXT],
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
    ...formatItems(app, scope),
    [
      "The worst prompts as a file",
      () => app.save("download_hard", { scopes: [scope()] }),
      NEEDS_TEXT,
    ],
  ]);
}

/**
 * Makes the buttons that start the doctor's experiments, which only the app's owner has.
 * @param {Context} app
 * @param {() => string} scope
 */
export function doctorButtons(app, scope) {
  if (!app.site.owner) {
    return [];
  }
  const attributes = { title: LOADS_MODELS, ...NEEDS_TEXT };
  return [
    button("Probe likely fixes", () => app.jobs.start("probe", { scope: scope() }), attributes),
    button("Check it is lossless", () => app.jobs.start("check", { scope: scope() }), attributes),
  ];
}
