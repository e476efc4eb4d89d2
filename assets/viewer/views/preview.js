// What was read from a prompt file or a log, shown before anything runs.

import { button, PRIMARY } from "../common/controls.js";
import { box, bringIntoView, el, fill } from "../common/dom.js";
import { counted } from "../common/numbers.js";
import { Report } from "../report/report.js";
import { ReplayModels } from "./replay_models.js";

/** @import { Context } from "../app/context.js" */
/** @import { SettingsPanel } from "../app/settings.js" */

const OVERRIDE_LABEL = " Ignore the requests' own sampling options, and use those in Settings";

/** @param {FilePreview} file */
function countedAnswers({ answers, areReferences }) {
  return counted(answers, areReferences ? "reference answer" : "logged answer");
}

export class Preview {
  node = el("section", {
    class: "lens-card lens-preview",
    tabindex: -1,
    hidden: "",
    "aria-label": "Preview",
  });
  report = new Report();
  overrideSwitch = el("input", { type: "checkbox", onchange: () => this.show() });
  /** How often the preview has been asked for. Only the last answer is shown. */
  requestCount = 0;

  /**
   * @param {Context} app
   * @param {SettingsPanel} settings
   */
  constructor(app, settings) {
    this.app = app;
    this.settings = settings;
    this.models = new ReplayModels(app, settings);
    settings.listeners.push(() => {
      if (this.node.checkVisibility()) {
        this.show();
      }
    });
  }

  /** What the app needs to know of how the file is to be run. */
  get options() {
    return { settings: this.settings.values, override: this.overrideSwitch.checked };
  }

  /** Shows a file that has just been opened, and gives it the focus. */
  async showAnew() {
    this.overrideSwitch.checked = false;
    await this.show();
    if (!this.node.hidden) {
      bringIntoView(this.node);
    }
  }

  /** Has the app forget the file, which hides the preview. */
  close() {
    return this.app.attempt(async () => {
      await this.app.server.call("close_file");
      await this.show();
    });
  }

  /** Shows the file that the app has read, with the current settings, or hides if there is none. */
  show() {
    this.requestCount += 1;
    const request = this.requestCount;
    return this.app.attempt(async () => {
      const file = await this.app.server.read("preview", this.options);
      if (file?.answers) {
        await this.models.show({ isFromServer: !file.areReferences });
      }
      if (request !== this.requestCount) {
        return;
      }
      this.node.hidden = !file;
      if (file) {
        this.draw(file);
      }
    });
  }

  /** @param {FilePreview} file */
  draw(file) {
    const title = el(
      "h4",
      {},
      `${file.name}: ${counted(file.requests, "request")}`,
      file.answers > 0 && ` and ${countedAnswers(file)}`,
    );
    this.report.load(file.blocks);
    fill(
      this.node,
      title,
      this.report.node,
      this.makeToolbar(file),
      file.answers > 0 && this.models.node,
    );
  }

  /** @param {FilePreview} file */
  makeToolbar(file) {
    const { name, requests, answers, suitsReplay, counters, ownOptions } = file;
    const { jobs, router } = this.app;
    const replay = () => jobs.start("replay_file", { name, ...this.options });
    const run = () => jobs.start("run_file", { name, ...this.options });
    const replayButton =
      answers > 0 &&
      button(`Replay ${countedAnswers(file)}`, replay, {
        class: suitsReplay ? PRIMARY : "lens-button",
        title: "Shows how the file's own answers would be drafted. The model writes nothing new.",
      });
    const runButton = button(`Run ${counted(requests, "request")}`, run, {
      class: suitsReplay ? "lens-button" : PRIMARY,
      title: "The model writes new answers. If you stop it, running the file again resumes.",
    });
    return box(
      "toolbar",
      suitsReplay ? [replayButton, runButton] : [runButton, replayButton],
      counters &&
        button("See its counters", () => router.go({ view: "counters", log: counters }), {
          title: "What the server itself counted. No model is loaded.",
        }),
      button("Close", () => this.close()),
      ownOptions && el("label", {}, this.overrideSwitch, OVERRIDE_LABEL),
    );
  }
}
