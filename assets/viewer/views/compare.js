// Compare: a scoreboard of runs, traces or servers' counters, against the first.

import { scoreboardActions, traceNames } from "../app/actions.js";
import { isLogScope, logScope, scopeOf } from "../app/address.js";
import { Loader } from "../app/loader.js";
import { workloadSides } from "../app/start.js";
import { button, fileButton, PRIMARY } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { Report } from "../report/report.js";
import { LETTERS, Side } from "./compare_side.js";

/** @import { Context } from "../app/context.js" */

/**
 * A report, whether it has figures or only says why not, and the scopes that hold no text.
 * @typedef {{ blocks: Block[], isScoreboard: boolean, textless: string[] }} Fetched
 */

const REPLAY_TITLE =
  "Drafts along A's answers again, with the drafter that Settings describes now. " +
  "The result becomes B.";
const OTHER_LOG =
  "Pick or open another of the server's files, such as a log from before a change, or from a " +
  "run with no drafter.";
const OTHER_RUN = "Pick a run of the same prompts, to see which gives more tokens a step.";
const OR_REPLAY =
  " Or change the drafter in Settings and replay A: the text then stays the same, so that even " +
  "a small difference shows.";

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
  /** Whether the user has opened or used the chooser. It then stays open until they close it. */
  isChoosing = false;
  /** Whether there is no scoreboard, so that other runs must be chosen. */
  needsChoice = false;
  sidesHolder = box("side-choices");
  about = remark();
  exampleOffer = box("toolbar");
  chooserButton = button("Change the runs", () => this.toggleChooser(), {
    "aria-controls": "lens-compare-chooser",
  });
  swapButton = button("Swap A and B", () => this.swap());
  replayButton = button("Replay A with the current settings", () => this.replay(), {
    title: REPLAY_TITLE,
  });
  saveButton = button("Save the worst prompts", () => this.saveWorst(), {
    title: "Saves them as a prompt file, to run again or to train on",
  });

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
    this.report = new Report(scoreboardActions(app, () => this.scopes));
    this.chooser = this.makeChooser();
    this.node = box(
      "view compare",
      box(
        "row title",
        el("div", {}, el("h2", {}, "Compare"), this.about),
        box("toolbar", this.chooserButton, this.saveButton),
      ),
      this.chooser,
      this.report.node,
      this.exampleOffer,
    );
    app.runListeners.push(() => this.drawSides());
  }

  /** Makes the card in which the runs are chosen. */
  makeChooser() {
    const openButton = fileButton("Open two files", (files) => this.openFiles(files), {
      multiple: true,
      title: "Two files become A and B, and one file becomes B",
    });
    const attributes = {
      id: "lens-compare-chooser",
      class: "lens-card",
      "aria-label": "The runs to compare",
      hidden: "",
      onfocusin: () => this.keepChooserOpen(),
      onchange: () => this.keepChooserOpen(),
    };
    return el(
      "section",
      attributes,
      this.sidesHolder,
      box("toolbar", this.app.site.owner && this.replayButton, openButton, this.swapButton),
    );
  }

  keepChooserOpen() {
    this.isChoosing = true;
  }

  toggleChooser() {
    this.isChoosing = !this.isChoosing;
    this.drawChooser();
  }

  /** Shows the chooser if it is wanted or needed, and the buttons that have something to act on. */
  drawChooser() {
    const isOpen = this.isChoosing || this.needsChoice;
    const hasPair = this.scopes.length > 1;
    this.chooser.hidden = !isOpen;
    this.chooserButton.hidden = this.needsChoice;
    this.chooserButton.ariaExpanded = String(isOpen);
    this.swapButton.hidden = !hasPair;
    this.replayButton.className = hasPair ? "lens-button" : PRIMARY;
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
      (answer) => this.draw(answer),
    );
  }

  /**
   * Shows the sides, and fetches their scoreboard or the reason why there is none.
   * @param {string[]} scopes
   * @returns {Promise<Fetched>}
   */
  async fetchReport(scopes) {
    const { server, site } = this.app;
    this.report.load([]); // so that no figure stands under the names of other runs
    fill(this.exampleOffer);
    const isWorkload = scopes.every((scope) => site.workload.includes(scope.split(":")[0]));
    fill(this.about, isWorkload && site.aboutWorkload);
    this.drawSides();

    const textless = await this.withoutText(scopes);
    if (scopes.length < 2) {
      const blocks = excuse("Choose B, to compare with A", this.howToChoose(scopes[0], textless));
      return { blocks, isScoreboard: false, textless };
    }
    try {
      return { blocks: await server.read("compare", { scopes }), isScoreboard: true, textless };
    } catch (error) {
      const blocks = excuse("Nothing was compared", /** @type {Error} */ (error).message);
      return { blocks, isScoreboard: false, textless };
    }
  }

  /**
   * Returns the scopes that hold no text: counters, and redacted runs.
   * @param {string[]} scopes
   */
  async withoutText(scopes) {
    // If a scope does not open, the comparison says why.
    const redacted = await this.app.server
      .read("redacted_scopes", { scopes: scopes.filter((scope) => !isLogScope(scope)) })
      .catch(() => /** @type {string[]} */ ([]));
    return [...redacted, ...scopes.filter(isLogScope)];
  }

  /**
   * Returns the advice on finding a second side, which names only what this app offers.
   * @param {string} first
   * @param {string[]} textless
   */
  howToChoose(first, textless) {
    if (isLogScope(first)) {
      return OTHER_LOG;
    }
    const canReplay = this.app.site.owner && !textless.includes(first);
    return canReplay ? OTHER_RUN + OR_REPLAY : OTHER_RUN;
  }

  /** @param {Fetched} fetched */
  draw({ blocks, isScoreboard, textless }) {
    const { router, site } = this.app;
    this.needsChoice = !isScoreboard;
    this.replayButton.hidden = textless.includes(this.scopes[0]);
    this.saveButton.hidden = !isScoreboard || textless.length > 0;
    this.drawChooser();
    this.report.load(blocks);
    if (this.scopes.length < 2) {
      const words = "See an example: three drafters on the same prompts";
      fill(this.exampleOffer, router.link(workloadSides(site), { class: "lens-link" }, words));
    }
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
          `You chose ${files.length} files. Choose two, for A and B, or one for B. ` +
            "To make one run of several traces, use Open at the top.",
        );
      }
      const ids = await app.openFiles("open_traces", files, { apart: true });
      app.router.go(ids.length > 1 ? { a: ids[0], b: ids[1] } : { b: ids[0] });
    });
  }
}
