// Compare: two runs, or two traces, side by side.

import { scopeOf } from "../app/address.js";
import { Shown } from "../app/context.js";
import { box, button, el, fileButton, fill, setOptions } from "../common/dom.js";
import { counted, range } from "../common/numbers.js";
import { Report } from "../report/report.js";

/** @typedef {import("../app/context.js").Context} Context */

/** Chooses a run, and in a set all of it or one trace. */
class Side {
  /** @param {Context} app @param {"a" | "b"} key */
  constructor(app, key) {
    const letter = key.toUpperCase();
    this.run = el("select", { id: `lens-side-${key}`, onchange: () => void app.router.go({ [key]: this.run.value }) });
    this.trace = el("select", { "aria-label": `Which of ${letter}`, onchange: () => void app.router.go({ [key]: this.trace.value }) });
    this.node = box("side-choice", el("label", { for: this.run.id }, letter), this.run, this.trace);
  }

  /** @param {RunList} runs @param {string} scope */
  draw(runs, scope = "") {
    const id = scope.split(":")[0];
    const name = (/** @type {RunEntry} */ run) => [run.name.slice(0, 60), run.traces > 1 && counted(run.traces, "trace"), ...run.differs, !run.notice && run.id].filter(Boolean).join(" · ");
    const groups = Object.entries({ "Opened at the start": runs.given, Saved: runs.saved, Examples: runs.examples }).filter(([, entries]) => entries.length);
    const chosen = groups.flatMap(([, entries]) => entries).find((run) => run.id === id);
    fill(this.run, !chosen && el("option", { value: id }, id ? `${id} (not here)` : "Choose a run…"),
      groups.map(([label, entries]) => el("optgroup", { label }, entries.map((run) => el("option", { value: run.id }, name(run))))));
    this.run.value = id;
    const count = chosen?.traces ?? 1;
    this.trace.hidden = count < 2;
    setOptions(this.trace, [[id, "All its traces"], ...range(count).map((index) => [`${id}:${index + 1}`, `Trace ${index + 1}`])], scope);
  }
}

export class CompareView {
  shown = new Shown();
  report = new Report();

  /** @param {Context} app */
  constructor(app) {
    const { router } = app;
    this.app = app;
    this.sides = { a: new Side(app, "a"), b: new Side(app, "b") };
    const replay = () => app.jobs.start("replay", { scope: router.address.a, settings: app.settings?.values });
    const title = "Drafts A's text again with the drafter, precision, block size, selector and overrides now in Settings. The replay becomes B.";
    const tools = box("toolbar",
      app.site.owner && button("Replay A with the current settings", replay, { title, class: "lens-button lens-primary" }),
      fileButton("Open two files", true, (files) => this.openFiles(files)),
      button("Swap", () => router.address.b && router.go({ a: router.address.b, b: router.address.a })));
    app.runListeners.push(() => this.drawSides());
    this.node = box("view compare", box("row title", el("h2", {}, "Compare"), tools), box("side-choices", this.sides.a.node, this.sides.b.node), this.report.node);
  }

  /** @param {Address} address @param {boolean} fresh */
  async show(address, fresh) {
    const { app, report } = this;
    if (!address.a) app.router.note({ a: scopeOf(address) });
    const { a, b } = app.router.address;
    const problem = (/** @type {string} */ title, /** @type {string} */ note) => /** @type {Block[]} */ ([{ type: "text", title, note, wide: true }]);
    const fetch = async () => {
      report.load([]); // so that no figure stands under the names of other runs
      this.drawSides();
      if (!b) return problem("Choose B", `Pick another run${app.site.owner ? ", or replay A: a replay keeps the text, so that even a small difference shows" : ""}.`);
      return app.server.read("compare", { a, b }).catch((error) => problem("Nothing was compared", error.message));
    };
    await this.shown.update(`${a} ${b}`, fresh, fetch, (blocks) => report.load(blocks));
  }

  drawSides() {
    const { runs, router } = this.app;
    for (const key of /** @type {const} */ (["a", "b"])) if (runs) this.sides[key].draw(runs, router.address[key]);
  }

  /** @param {File[]} files */
  openFiles(files) {
    const { app } = this;
    return app.attempt(async () => {
      if (files.length > 2) throw new Error(`Choose two files, for A and B, or one for B. These are ${files.length}; Open makes a set of them.`);
      const ids = await app.openFiles("open_traces", files, { apart: true });
      app.router.go(ids.length > 1 ? { a: ids[0], b: ids[1] } : { b: ids[0] });
    });
  }
}
