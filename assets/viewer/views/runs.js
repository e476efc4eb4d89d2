// Runs: all that can be opened, and the requests that wait to be run or replayed.

import { logScope } from "../app/address.js";
import { whatOpens } from "../app/header.js";
import { runFacts } from "../app/history.js";
import { button } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { fixed } from "../common/numbers.js";
import { table } from "../report/table.js";
import { pastedLogForm } from "./pasted_log.js";
import { Preview } from "./preview.js";
import { workloadCard } from "./workload_card.js";

/** @import { Context } from "../app/context.js" */
/** @import { Row } from "../report/table.js" */

const RUN_COLUMNS = ["Name", "Drafter", "Notes", "Answers", "Tokens a step", "Made", "Id"];
const FILE_COLUMNS = ["Name", "What it holds", "Result", "Added"];
const NO_LIBRARY =
  "Your newest runs are kept while the app runs, and for an hour after you leave. To keep one " +
  "for good, open it and press Save.";

/** The kinds of file that the app keeps beside runs: with each one's view and address key. */
const FILE_KINDS = /** @type {const} */ ({
  counters: { title: "Servers' counters", view: "counters", key: "log" },
  benchmarks: { title: "Benchmarks", view: "bench", key: "bench" },
});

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
 * @param {string[]} columns
 * @param {Row[]} rows
 */
function tableCard(title, columns, rows) {
  const body = table(columns, rows, { title });
  return el("section", { class: "lens-card", "aria-label": title }, el("h4", {}, title), body);
}

/**
 * Returns the changes that take a deleted run or file out of an address.
 * @param {Address} address
 * @param {string} id
 * @returns {Partial<Address>}
 */
function withoutDeleted({ run, log, bench, a: first = "", b: others = "" }, id) {
  const sides = [first, ...others.split(",")].filter(
    (scope) => scope && scope !== logScope(id) && scope.split(":")[0] !== id,
  );
  const placeInRun = { run: undefined, trace: undefined, step: undefined, path: undefined };
  return {
    ...(run === id ? placeInRun : {}),
    log: log === id ? undefined : log,
    bench: bench === id ? undefined : bench,
    a: sides[0],
    b: sides.slice(1).join(","),
  };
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
        remark("To add your own, press ", el("b", {}, "Open"), `: ${whatOpens(app.site)}.`),
      ),
      this.preview?.node,
      this.lists,
      owner && app.settings && pastedLogForm(app, app.settings),
      remark(library ? `Your runs are saved in ${library}` : NO_LIBRARY),
    );
    app.runListeners.push(() => this.draw());
  }

  async show() {
    const { app, preview } = this;
    const { hasJustOpened } = app;
    app.hasJustOpened = false;
    await Promise.all([app.listRuns(), hasJustOpened ? preview?.showAnew() : preview?.show()]);
    this.draw();
  }

  /** Draws what is the user's own first, and then what comes with the app. */
  draw() {
    const { runs, site } = this.app;
    if (!runs) {
      return;
    }
    const { given, saved, examples } = runs;
    const exampleRows = examples.map((run) => this.runRow(run, [run.name, run.notice ?? ""]));
    fill(
      this.lists,
      given.length > 0 && this.runsCard("Opened at the start", given, false),
      saved.length > 0 && this.runsCard("Your runs", saved, site.canDelete),
      this.fileCard("counters", runs),
      this.fileCard("benchmarks", runs),
      workloadCard(this.app, runs),
      tableCard("Examples of one answer", ["Example", "What to notice"], exampleRows),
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
    const isCurrent = run.id === router.address.run && !router.address.start;
    return { cells, isCurrent, act: () => router.go({ view, run: run.id }) };
  }

  /**
   * @param {string} title
   * @param {RunEntry[]} runs
   * @param {boolean} canDelete
   */
  runsCard(title, runs, canDelete) {
    const rows = runs.map((run) => {
      const facts = [...runFacts(run), `Id #${run.id}`];
      const tail = canDelete ? this.deleteButton("runs", run.id, run.name, facts) : null;
      return { ...this.runRow(run, runCells(run)), tail };
    });
    return tableCard(title, RUN_COLUMNS, rows);
  }

  /**
   * Makes the card of one kind of kept file, or null if there is none.
   * @param {keyof FILE_KINDS} kind
   * @param {RunList} runs
   */
  fileCard(kind, runs) {
    const { router, site } = this.app;
    const { title, view, key } = FILE_KINDS[kind];
    const rows = runs[kind].map((id) => {
      const { name, holds, result, added } = runs.files[id];
      const facts = [
        holds,
        result,
        `Added ${new Date(added).toLocaleString()}`,
        "Only the app's copy is deleted, and not the file that it came from.",
      ];
      return {
        cells: [name, holds, result, localTime(added)],
        isCurrent: id === router.address[key],
        act: () => router.go({ view, [key]: id }),
        tail: site.canDelete ? this.deleteButton(kind, id, name, facts) : null,
      };
    });
    return rows.length ? tableCard(title, FILE_COLUMNS, rows) : null;
  }

  /**
   * Makes the button that deletes a run or a kept file, once the user has confirmed which it is.
   * @param {"runs" | keyof FILE_KINDS} kind
   * @param {string} id
   * @param {string} name
   * @param {string[]} facts What tells it from others of that name.
   */
  deleteButton(kind, id, name, facts) {
    const { app } = this;
    const description = facts.filter(Boolean).join("\n");

    async function deleteIfConfirmed() {
      if (!confirm(`Delete “${name}” for good?\n\n${description}`)) {
        return;
      }
      await app.server.call("delete", { kind, id });
      app.router.note(withoutDeleted(app.router.address, id));
      app.status.say(`Deleted “${name}”.`);
      app.show(true);
    }

    return button("Delete", () => app.attempt(deleteIfConfirmed), {
      "aria-label": `Delete ${name}`,
      "aria-description": description,
      "data-key": id,
    });
  }
}
