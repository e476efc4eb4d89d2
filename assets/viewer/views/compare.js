// Compare: a scoreboard of runs or traces, against the first.

import { scopeOf } from "../app/address.js";
import { Shown } from "../app/context.js";
import { box, button, el, fileButton, fill, setOptions } from "../common/dom.js";
import { counted, range } from "../common/numbers.js";
import { Report } from "../report/report.js";

/** @typedef {import("../app/context.js").Context} Context */

const MOST_RUNS = 26;

/** Chooses a run, and in a set all of it or one trace. */
class Side {
  /** @param {number} place @param {(scope: string) => void} choose An empty scope removes it. */
  constructor(place, choose) {
    const letter = String.fromCharCode(65 + place);
    this.run = el("select", {
      id: `lens-side-${letter}`,
      onchange: () => void choose(this.run.value),
    });
    this.trace = el("select", {
      "aria-label": `Which of ${letter}`,
      onchange: () => void choose(this.trace.value),
    });
    this.remove = button("×", () => choose(""), {
      title: `Remove ${letter}`,
      "aria-label": `Remove ${letter}`,
    });
    this.node = box(
      "side-choice",
      el("label", { for: this.run.id }, letter),
      this.run,
      this.trace,
      place > 0 && this.remove,
    );
  }

  /** @param {RunList} runs @param {string} scope */
  draw(runs, scope = "") {
    const id = scope.split(":")[0];
    const name = (/** @type {RunEntry} */ run) =>
      [
        run.name.slice(0, 60),
        run.traces > 1 && counted(run.traces, "trace"),
        ...run.differs,
        !run.notice && run.id,
      ]
        .filter(Boolean)
        .join(" · ");
    const groups = Object.entries({
      "Opened at the start": runs.given,
      Saved: runs.saved,
      Examples: runs.examples,
    }).filter(([, entries]) => entries.length);
    const chosen = groups.flatMap(([, entries]) => entries).find((run) => run.id === id);
    fill(
      this.run,
      !chosen && el("option", { value: id }, id ? `${id} (not here)` : "Add a run…"),
      groups.map(([label, entries]) =>
        el(
          "optgroup",
          { label },
          entries.map((run) => el("option", { value: run.id }, name(run))),
        ),
      ),
    );
    this.run.value = id;
    this.remove.hidden = !id;
    const count = chosen?.traces ?? 1;
    this.trace.hidden = count < 2;
    setOptions(
      this.trace,
      [
        [id, "All its traces"],
        ...range(count).map((index) => [`${id}:${index + 1}`, `Trace ${index + 1}`]),
      ],
      scope,
    );
  }
}

export class CompareView {
  shown = new Shown();
  /** @type {Side[]} */ sides = [];
  choices = box("side-choices");

  /** @param {Context} app */
  constructor(app) {
    const { router } = app;
    this.app = app;
    this.report = new Report({ inRun: app.inRun(() => this.scopes) });
    const replay = () =>
      app.jobs.start("replay", { scope: router.address.a, settings: app.settings?.values });
    const title =
      "Drafts A's text again with the drafter, precision, block size, selector and overrides now in Settings. The replay becomes B.";
    const tools = box(
      "toolbar",
      app.site.owner &&
        button("Replay A with the current settings", replay, {
          title,
          class: "lens-button lens-primary",
        }),
      fileButton("Open two files", true, (files) => this.openFiles(files)),
      button(
        "Swap",
        () =>
          this.scopes.length > 1 &&
          this.go([this.scopes[1], this.scopes[0], ...this.scopes.slice(2)]),
        { title: "Swap A and B" },
      ),
      button("Save the worst prompts", () => app.save("download_hard", { scopes: this.scopes }), {
        title: "As a prompt file, to run or to train on",
      }),
    );
    app.runListeners.push(() => this.drawSides());
    this.node = box(
      "view compare",
      box("row title", el("h2", {}, "Compare"), tools),
      this.choices,
      this.report.node,
    );
  }

  get scopes() {
    const { a = "", b = "" } = this.app.router.address;
    return [a, ...b.split(",")].filter(Boolean);
  }

  /** @param {string[]} scopes */
  go([a, ...others]) {
    this.app.router.go({ a, b: others.filter(Boolean).join(",") });
  }

  /** @param {Address} address @param {boolean} fresh */
  async show(address, fresh) {
    const { app, report } = this;
    if (!address.a) app.router.note({ a: scopeOf(address) });
    const { scopes } = this;
    const problem = (/** @type {string} */ title, /** @type {string} */ note) =>
      /** @type {Block[]} */ ([{ type: "text", title, note, wide: true }]);
    const fetch = async () => {
      report.load([]); // so that no figure stands under the names of other runs
      this.drawSides();
      if (scopes.length < 2)
        return problem(
          "Choose B",
          `Pick another run${app.site.owner ? ", or replay A: a replay keeps the text, so that even a small difference shows" : ""}.`,
        );
      return app.server
        .read("compare", { scopes })
        .catch((error) => problem("Nothing was compared", error.message));
    };
    await this.shown.update(String(scopes), fresh, fetch, (blocks) => report.load(blocks));
  }

  drawSides() {
    const {
      app: { runs },
      scopes,
      sides,
    } = this;
    const count = Math.min(scopes.length + 1, MOST_RUNS);
    for (let place = sides.length; place < count; place++) {
      sides.push(new Side(place, (scope) => this.go(this.scopes.toSpliced(place, 1, scope))));
      this.choices.append(sides[place].node);
    }
    sides.forEach((side, place) => {
      side.node.hidden = place >= count;
      if (runs) side.draw(runs, scopes[place]);
    });
  }

  /** @param {File[]} files */
  openFiles(files) {
    const { app } = this;
    return app.attempt(async () => {
      if (files.length > 2)
        throw new Error(
          `Choose two files, for A and B, or one for B. These are ${files.length}; Open makes a set of them.`,
        );
      const ids = await app.openFiles("open_traces", files, { apart: true });
      app.router.go(ids.length > 1 ? { a: ids[0], b: ids[1] } : { b: ids[0] });
    });
  }
}
