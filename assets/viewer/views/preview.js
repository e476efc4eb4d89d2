// What was read from a prompt file or a log, shown before anything runs.

import { button, PRIMARY } from "../common/controls.js";
import { box, bringIntoView, el, fill } from "../common/dom.js";
import { counted } from "../common/numbers.js";
import { Report } from "../report/report.js";

/** @import { Context } from "../app/context.js" */
/** @import { SettingsPanel } from "../app/settings.js" */

const OVERRIDE_LABEL = " Use Settings in place of all the requests' own sampling options";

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

  /**
   * Has the app read a file, and shows what it holds.
   * @param {File} file
   */
  read(file) {
    const { server, status } = this.app;
    return this.app.attempt(async () => {
      status.say(`Reading ${file.name}…`);
      this.overrideSwitch.checked = false;
      const [path] = await server.upload([file]);
      try {
        await server.call("read_file", { path });
      } finally {
        await this.show();
      }
      status.clear();
      bringIntoView(this.node);
    });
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
      file.answers > 0 && ` and ${counted(file.answers, "logged answer")}`,
    );
    this.report.load(file.blocks);
    fill(this.node, title, this.report.node, this.makeToolbar(file));
  }

  /** @param {FilePreview} file */
  makeToolbar({ name, requests, answers, ownOptions }) {
    const { jobs } = this.app;
    const replay = () => jobs.start("replay_file", { name, ...this.options });
    const run = () => jobs.start("run_file", { name, ...this.options });
    return box(
      "toolbar",
      answers > 0 &&
        button(`Replay ${counted(answers, "logged answer")}`, replay, {
          class: PRIMARY,
          title: "Draft along the answers as they were logged. Nothing is generated.",
        }),
      button(`Run ${counted(requests, "request")}`, run, {
        class: answers > 0 ? "lens-button" : PRIMARY,
        title: "The model writes new answers. The same file again goes on where it stopped.",
      }),
      button("Close", () => this.close()),
      ownOptions && el("label", {}, this.overrideSwitch, OVERRIDE_LABEL),
    );
  }
}
