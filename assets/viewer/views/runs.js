// Runs: the library, and the ways to add to it.

import { box, button, el, fileButton, fill, remark } from "../common/dom.js";
import { table } from "../report/table.js";
import { Preview } from "./preview.js";

/** In local time, and so that it sorts. @param {string | null} time */
const when = (time) =>
  time && new Date(time).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" });

export class RunsView {
  lists = box("panel");

  /** @param {import("../app/context.js").Context} app */
  constructor(app) {
    this.app = app;
    const { owner, library } = app.site;
    const title =
      "Text, CSV, JSON, JSON Lines, Parquet or Excel. You see what was read before anything runs.";
    const preview = (this.preview = owner && app.settings ? new Preview(app, app.settings) : null);
    const tools = box(
      "toolbar",
      preview &&
        fileButton("Read a prompt file or log", false, (files) => preview.read(files), {
          class: "lens-button lens-primary",
          title,
        }),
      library &&
        fileButton("Open a benchmark", false, (files) => this.openBenchmark(files), {
          title: "A results.json from the bench command",
        }),
    );
    const where = library
      ? `Runs are saved in ${library}`
      : "Your newest runs stay while the app runs, and for an hour after you leave. Save those that you want to keep.";
    this.node = box(
      "view runs",
      box("row title", el("h2", {}, "Runs"), tools),
      preview?.node,
      this.lists,
      owner && this.logForm(),
      remark(where),
    );
    app.runListeners.push(() => this.draw());
  }

  async show() {
    await Promise.all([this.app.listRuns(), this.preview?.show()]);
    this.draw();
  }

  draw() {
    const { runs, router, site } = this.app;
    if (!runs) return;
    const card = (/** @type {string} */ title, /** @type {HTMLElement} */ body) =>
      el("section", { class: "lens-card", "aria-label": title }, el("h4", {}, title), body);
    /** @param {RunEntry} run @param {Cell[]} cells */
    const row = (run, cells) => ({
      cells,
      open: run.id === router.address.run,
      act: () => router.go({ view: run.traces > 1 ? "set" : "inspect", run: run.id }),
    });
    /** @param {RunEntry[]} entries @param {boolean} deletable */
    const list = (entries, deletable) =>
      table(
        ["Name", "Drafter", "What differs", "Traces", "Tokens a step", "Made", "Id"],
        entries.map((run) => ({
          ...row(run, [
            run.name,
            run.drafter?.split("/").at(-1) ?? null,
            run.differs.filter((phrase) => !run.drafter?.endsWith(phrase)).join(" · "),
            run.traces,
            run.length,
            when(run.created),
            `#${run.id}`,
          ]),
          tail:
            deletable &&
            button("Delete", () => this.delete(run), {
              "aria-label": `Delete ${run.name}`,
              "data-key": run.id,
            }),
        })),
      );
    const benchmarks = runs.benchmarks.map((bench) => ({
      cells: [bench],
      open: bench === router.address.bench,
      act: () => router.go({ view: "bench", bench }),
    }));
    const counters = runs.counters.map((log) => ({
      cells: [log],
      open: log === router.address.log,
      act: () => router.go({ view: "counters", log }),
    }));
    fill(
      this.lists,
      runs.given.length > 0 && card("Opened at the start", list(runs.given, false)),
      card(
        "Saved",
        runs.saved.length
          ? list(runs.saved, site.canDelete)
          : remark("Each answer, prompt set, replay and opened file becomes a run here."),
      ),
      counters.length > 0 && card("Engines' counters", table(["Name"], counters)),
      benchmarks.length > 0 && card("Benchmarks", table(["Name"], benchmarks)),
      card(
        "Examples",
        table(
          ["Example", "What to notice"],
          runs.examples.map((run) => row(run, [run.name, run.notice ?? ""])),
        ),
      ),
    );
  }

  logForm() {
    const { jobs, settings } = this.app;
    const [prompt, answer] = ["prompt", "answer"].map((name) =>
      el("textarea", { id: `lens-logged-${name}`, rows: 3 }),
    );
    const field = (/** @type {string} */ label, /** @type {HTMLElement} */ input) =>
      box("field long", el("label", { for: input.id }, label), input);
    const start = () =>
      jobs.start("replay_log", {
        prompt: prompt.value,
        answer: answer.value,
        settings: settings?.values,
      });
    return el(
      "details",
      { class: "lens-card" },
      el("summary", {}, "Replay one prompt and its answer, pasted from a log"),
      box("fields", field("Logged prompt", prompt), field("Logged answer", answer)),
      button("Replay the log", start),
    );
  }

  /** @param {File[]} files */
  openBenchmark(files) {
    const { app } = this;
    return app.attempt(async () =>
      app.router.go({
        view: "bench",
        bench: await app.server.call("open_benchmark", {
          path: (await app.server.upload(files))[0],
        }),
      }),
    );
  }

  /** @param {RunEntry} run */
  delete({ id, name }) {
    const { app } = this;
    if (!confirm(`Delete “${name}” for good?`)) return null;
    return app.attempt(async () => {
      await app.server.call("delete", { run: id });
      if (app.router.address.run === id)
        app.router.note({ run: app.site.start, trace: undefined, step: undefined });
      app.status.say(`Deleted “${name}”.`);
      app.show(true);
    });
  }
}
