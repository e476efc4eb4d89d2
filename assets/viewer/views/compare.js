// Compare: a scoreboard of runs, traces or engines' counters, against the first.

import { scoreboardActions, traceNames } from "../app/actions.js";
import { isLogScope, logScope, scopeOf } from "../app/address.js";
import { Loader } from "../app/loader.js";
import { button, fileButton, PRIMARY } from "../common/controls.js";
import { box, el } from "../common/dom.js";
import { Report } from "../report/report.js";
import { LETTERS, Side } from "./compare_side.js";

/** @import { Context } from "../app/context.js" */

const REPLAY_TITLE =
  "Drafts A's text again with the drafter, precision, block size, selector and overrides now in " +
  "Settings. The replay becomes B.";
const OTHER_LOG =
  "Pick or open another of the server's files, such as a log from before a change, or from a " +
  "run with no drafter.";

/**
 * Returns a report that only says why there is no scoreboard.
 * @param {string} title
 * @param {string} note
 * @returns {Block[]}
 */
function excuse(title, note) {
  return [{ type: "text", title, note, wide: true }];
}

export class CompareView {
  loader = new Loader();
  /** @type {Side[]} */
  sides = [];
  sidesHolder = box("side-choices");
  replayButton = button("Replay A with the current settings", () => this.replay(), {
    title: REPLAY_TITLE,
    class: PRIMARY,
  });
  saveButton = button("Save the worst prompts", () => this.saveWorst(), {
    title: "As a prompt file, to run or to train on",
  });

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
    this.report = new Report(scoreboardActions(app, () => this.scopes));
    this.node = box(
      "view compare",
      box("row title", el("h2", {}, "Compare"), this.makeToolbar()),
      this.sidesHolder,
      this.report.node,
    );
    app.runListeners.push(() => this.drawSides());
  }

  makeToolbar() {
    return box(
      "toolbar",
      this.app.site.owner && this.replayButton,
      fileButton("Open two files", (files) => this.openFiles(files), { multiple: true }),
      button("Swap", () => this.swap(), { title: "Swap A and B" }),
      this.saveButton,
    );
  }

  /** The scopes that are compared, from A on. */
  get scopes() {
    const { a: first = "", b: others = "" } = this.app.router.address;
    return [first, ...others.split(",")].filter(Boolean);
  }

  /**
   * Moves to the comparison of these scopes. Empty ones after the first are dropped.
   * @param {string[]} scopes
   */
  compare([first, ...others]) {
    this.app.router.go({ a: first, b: others.filter(Boolean).join(",") });
  }

  swap() {
    const [first, second, ...others] = this.scopes;
    if (second) {
      this.compare([second, first, ...others]);
    }
  }

  saveWorst() {
    this.app.save("download_hard", { scopes: this.scopes });
  }

  replay() {
    const { jobs, router, settings } = this.app;
    jobs.start("replay", { scope: router.address.a, settings: settings?.values });
  }

  /**
   * @param {Address} address
   * @param {boolean} isStale
   */
  async show(address, isStale) {
    if (!address.a) {
      this.app.router.note({ a: address.log ? logScope(address.log) : scopeOf(address) });
    }
    const { scopes } = this;
    await this.loader.load(
      scopes.join(","),
      isStale,
      () => this.fetchReport(scopes),
      (blocks) => this.report.load(blocks),
    );
  }

  /**
   * Shows the sides, and returns their scoreboard or the reason why there is none.
   * @param {string[]} scopes
   */
  async fetchReport(scopes) {
    const { server, site } = this.app;
    this.report.load([]); // so that no figure stands under the names of other runs
    this.drawSides();
    const textless = await this.offerWhatNeedsText(scopes);
    if (scopes.length < 2 && scopes.some(isLogScope)) {
      return excuse("Choose B", OTHER_LOG);
    }
    if (scopes.length < 2) {
      const advice =
        site.owner && !textless.length
          ? "Pick another run, or replay A: a replay keeps the text, so that even a small " +
            "difference shows."
          : "Pick another run.";
      return excuse("Choose B", advice);
    }
    return server
      .read("compare", { scopes })
      .catch((error) => excuse("Nothing was compared", error.message));
  }

  /**
   * Hides the buttons that counters or a redacted run would refuse, and returns the scopes that
   * hold no text.
   * @param {string[]} scopes
   */
  async offerWhatNeedsText(scopes) {
    // If a scope does not open, the comparison says why.
    const redacted = await this.app.server
      .read("redacted_scopes", { scopes: scopes.filter((scope) => !isLogScope(scope)) })
      .catch(() => /** @type {string[]} */ ([]));
    const textless = [...redacted, ...scopes.filter(isLogScope)];
    if (scopes.join() === this.scopes.join()) {
      this.replayButton.hidden = textless.includes(scopes[0]);
      this.saveButton.hidden = textless.length > 0;
    }
    return textless;
  }

  /** Shows a side for each scope, and an empty one for adding another. */
  drawSides() {
    const { scopes, sides } = this;
    const { runs } = this.app;
    const count = Math.min(scopes.length + 1, LETTERS.length);
    while (sides.length < count) {
      const place = sides.length;
      const side = new Side(
        place,
        (scope) => this.compare(this.scopes.toSpliced(place, 1, scope)),
        (id) => traceNames(this.app, id),
      );
      sides.push(side);
      this.sidesHolder.append(side.node);
    }
    sides.forEach((side, place) => {
      side.node.hidden = place >= count;
      if (runs) {
        side.draw(runs, scopes[place]);
      }
    });
  }

  /**
   * Opens two files as A and B, or one as B.
   * @param {File[]} files
   */
  openFiles(files) {
    const { app } = this;
    return app.attempt(async () => {
      if (files.length > 2) {
        throw new Error(
          "Choose two files, for A and B, or one for B. " +
            `These are ${files.length}; Open makes a set of them.`,
        );
      }
      const ids = await app.openFiles("open_traces", files, { apart: true });
      app.router.go(ids.length > 1 ? { a: ids[0], b: ids[1] } : { b: ids[0] });
    });
  }
}
