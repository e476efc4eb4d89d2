// What was read from a prompt file or a log, shown before anything runs.

import { box, button, el, fill } from "../common/dom.js";
import { counted } from "../common/numbers.js";
import { bring, Report } from "../report/report.js";

export class Preview {
  node = el("section", {
    class: "lens-card lens-preview",
    tabindex: -1,
    hidden: "",
    "aria-label": "Preview",
  });
  report = new Report();
  override = el("input", { type: "checkbox", onchange: () => this.show() });
  turn = 0;

  /** @param {import("../app/context.js").Context} app @param {import("../app/settings.js").SettingsPanel} settings */
  constructor(app, settings) {
    this.app = app;
    this.settings = settings;
    settings.listeners.push(() => void (this.node.checkVisibility() && this.show()));
  }

  get given() {
    return { settings: this.settings.values, override: this.override.checked };
  }

  /** @param {File[]} files */
  read(files) {
    const { app } = this;
    return app.attempt(async () => {
      app.status.say(`Reading ${files[0].name}…`);
      this.override.checked = false;
      await app.server
        .call("read_file", { path: (await app.server.upload(files))[0] })
        .finally(() => this.show());
      app.status.say("");
      bring(this.node);
    });
  }

  show() {
    const { app, node } = this;
    const turn = ++this.turn;
    return app.attempt(async () => {
      const found = await app.server.read("preview", this.given);
      if (turn !== this.turn) return;
      node.hidden = !found;
      if (!found) return;
      const { name, requests, answers, ownOptions, blocks } = found;
      const start = (/** @type {"run_file" | "replay_file"} */ call) =>
        app.jobs.start(call, { name, ...this.given });
      const primary = { class: "lens-button lens-primary" };
      this.report.load(blocks);
      fill(
        node,
        el(
          "h4",
          {},
          `${name}: ${counted(requests, "request")}`,
          answers > 0 && ` and ${counted(answers, "logged answer")}`,
        ),
        this.report.node,
        box(
          "toolbar",
          answers > 0 &&
            button(`Replay ${counted(answers, "logged answer")}`, () => start("replay_file"), {
              ...primary,
              title: "Draft along the answers as they were logged. Nothing is generated.",
            }),
          button(`Run ${counted(requests, "request")}`, () => start("run_file"), {
            ...(!answers && primary),
            title: "The model writes new answers. The same file again goes on where it stopped.",
          }),
          button("Close", () =>
            app.attempt(() => app.server.call("close_file").then(() => this.show())),
          ),
          ownOptions &&
            el(
              "label",
              {},
              this.override,
              " Use Settings in place of all the requests' own sampling options",
            ),
        ),
      );
    });
  }
}
