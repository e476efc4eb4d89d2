// Runs: the library, and the requests that wait to be run or replayed.

import { whatOpens } from "../app/header.js";
import { button, labelled } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { fixed } from "../common/numbers.js";
import { table } from "../report/table.js";
import { Preview } from "./preview.js";
import { ReplayModels } from "./replay_models.js";

/** @import { Context } from "../app/context.js" */
/** @import { SettingsPanel } from "../app/settings.js" */
/** @import { Row } from "../report/table.js" */

const RUN_COLUMNS = ["Name", "Drafter", "What differs", "Traces", "Tokens a step", "Made", "Id"];
const NO_LIBRARY =
  "Your newest runs stay while the app runs, and for an hour after you leave. Save those that " +
  "you want to keep.";

/**
 * Writes a moment in local time. Swedish has the year first, so that the column sorts.
 * @param {string} time
 */
function localTime(time) {
  return new Date(time).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" });
}

/**
 * Returns a run's cell for each of RUN_COLUMNS.
 * @param {RunEntry} run
 * @returns {Cell[]}
 */
function runCells({ id, name, drafter, differs, traces, length, estimate, created }) {
  const drafterName = drafter?.split("/").at(-1) ?? null;
  const otherDifferences = differs.filter((phrase) => !drafter?.endsWith(phrase));
  const made = created && localTime(created);
  const figure = estimate && length ? `${fixed(length)} (estimate)` : length;
  return [name, drafterName, otherDifferences.join(" · "), traces, figure, made, `#${id}`];
}

/**
 * @param {string} title
 * @param {HTMLElement} body
 */
function card(title, body) {
  return el("section", { class: "lens-card", "aria-label": title }, el("h4", {}, title), body);
}

export class RunsView {
  lists = box("panel");

  /** @param {Context} app */
  constructor(app) {
    const { owner, library } = app.site;
    this.app = app;
    this.preview = owner && app.settings ? new Preview(app, app.settings) : null;
    this.node = box(
      "view runs",
      box(
        "row title",
        el("h2", {}, "Runs"),
        remark(el("b", {}, "Open"), `, above, takes ${whatOpens(app.site)}.`),
      ),
      this.preview?.node,
      this.lists,
      owner && app.settings && this.makeLogForm(app.settings),
      remark(library ? `Runs are saved in ${library}` : NO_LIBRARY),
    );
    app.runListeners.push(() => this.draw());
  }

  /**
   * Makes the form that replays one pasted prompt and its answer.
   * @param {SettingsPanel} settings
   */
  makeLogForm(settings) {
    const { jobs } = this.app;
    const models = new ReplayModels(this.app, settings);
    const prompt = el("textarea", { id: "lens-logged-prompt", rows: 3 });
    const answer = el("textarea", { id: "lens-logged-answer", rows: 3 });

    function replay() {
      jobs.start("replay_log", {
        prompt: prompt.value,
        answer: answer.value,
        settings: settings.values,
      });
    }

    function showModels() {
      if (form.open) {
        models.show();
      }
    }

    const form = el(
      "details",
      { class: "lens-card", ontoggle: showModels },
      el("summary", {}, "Replay one prompt and its answer, pasted from a log"),
      box(
        "fields",
        labelled("Logged prompt", prompt, "field long"),
        labelled("Logged answer", answer, "field long"),
      ),
      models.node,
      button("Replay the log", replay),
    );
    settings.listeners.push(showModels);
    return form;
  }

  async show() {
    const { app, preview } = this;
    const { hasJustOpened } = app;
    app.hasJustOpened = false;
    await Promise.all([app.listRuns(), hasJustOpened ? preview?.showAnew() : preview?.show()]);
    this.draw();
  }

  draw() {
    const { runs, site } = this.app;
    if (!runs) {
      return;
    }
    const { given, saved, counters, benchmarks, examples } = runs;
    const savedList = saved.length
      ? this.runTable(saved, site.canDelete)
      : remark("Each answer, prompt set, replay and opened file becomes a run here.");
    const exampleRows = examples.map((run) => this.runRow(run, [run.name, run.notice ?? ""]));
    fill(
      this.lists,
      given.length > 0 && card("Opened at the start", this.runTable(given, false)),
      card("Saved", savedList),
      counters.length > 0 && card("Engines' counters", this.nameTable(counters, "counters", "log")),
      benchmarks.length > 0 && card("Benchmarks", this.nameTable(benchmarks, "bench", "bench")),
      card("Examples", table(["Example", "What to notice"], exampleRows)),
    );
  }

  /**
   * Returns a row that opens a run: a set on its own page, and one trace in Inspect.
   * @param {RunEntry} run
   * @param {Cell[]} cells
   * @returns {Row}
   */
  runRow(run, cells) {
    const { router } = this.app;
    const view = run.traces > 1 ? "set" : "inspect";
    const isCurrent = run.id === router.address.run;
    return { cells, isCurrent, act: () => router.go({ view, run: run.id }) };
  }

  /**
   * @param {RunEntry[]} runs
   * @param {boolean} canDelete
   */
  runTable(runs, canDelete) {
    const rows = runs.map((run) => ({
      ...this.runRow(run, runCells(run)),
      tail: canDelete ? this.deleteButton(run) : null,
    }));
    return table(RUN_COLUMNS, rows);
  }

  /** @param {RunEntry} run */
  deleteButton(run) {
    const attributes = { "aria-label": `Delete ${run.name}`, "data-key": run.id };
    return button("Delete", () => this.delete(run), attributes);
  }

  /**
   * Makes a table of names, each of which opens in a view.
   * @param {string[]} names
   * @param {string} view
   * @param {"bench" | "log"} key The part of the address that holds the name.
   */
  nameTable(names, view, key) {
    const { router } = this.app;
    const rows = names.map((name) => ({
      cells: [name],
      isCurrent: name === router.address[key],
      act: () => router.go({ view, [key]: name }),
    }));
    return table(["Name"], rows);
  }

  /**
   * Deletes a run, if the user confirms that.
   * @param {RunEntry} run
   */
  delete({ id, name }) {
    const { app } = this;
    if (!confirm(`Delete “${name}” for good?`)) {
      return;
    }
    app.attempt(async () => {
      await app.server.call("delete", { run: id });
      if (app.router.address.run === id) {
        app.router.note({ run: app.site.start, trace: undefined, step: undefined });
      }
      app.status.say(`Deleted “${name}”.`);
      app.show(true);
    });
  }
}
