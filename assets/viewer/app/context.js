// What all views share.

import { button, download, menu } from "../common/dom.js";
import { Jobs } from "./jobs.js";
import { Router } from "./router.js";
import { SettingsPanel } from "./settings.js";

/**
 * `show` draws the address. It may be called again for the same one; `fresh` then says that a job
 * has ended, or a run has gone, so that what the app knows may have changed.
 * @typedef {{ node: HTMLElement, show(address: Address, fresh: boolean): Promise<void> }} View
 */

export class Context {
  /** @type {RunList | null} */ runs = null;
  /** The steps that a report has led to, until Inspect takes them. @type {Filter | null} */ filter =
    null;
  /** @type {(() => void)[]} */ runListeners = [];

  /**
   * @param {Site} site @param {import("./server.js").Server} server @param {import("./status.js").Status} status
   * @param {(fresh: boolean) => void} show
   */
  constructor(site, server, status, show) {
    this.site = site;
    this.server = server;
    this.status = status;
    this.show = show;
    this.router = new Router(() => show(false));
    this.jobs = new Jobs(this);
    this.settings = site.form && new SettingsPanel(site.form);
  }

  async listRuns() {
    const runs = await this.server.read("runs");
    if (JSON.stringify(runs) !== JSON.stringify(this.runs)) {
      this.runs = runs;
      this.runListeners.forEach((listener) => listener());
    }
    return runs;
  }

  /** Do something, and tell of it if it fails. @param {() => Promise<unknown>} act */
  attempt(act) {
    return act().catch((error) => this.status.fail(error));
  }

  /** @template {"open_files" | "open_traces"} Name @param {Name} call @param {File[]} files @param {object} given */
  async openFiles(call, files, given = {}) {
    this.status.say(`Reading ${files.length > 1 ? `${files.length} files` : files[0].name}…`);
    const opened = await this.server.call(call, {
      paths: await this.server.upload(files),
      ...given,
    });
    this.status.say("");
    await this.listRuns();
    return opened;
  }

  /** The actions of a report about a run, or about its one `trace`. @returns {ReportActions} */
  reportActions(/** @type {() => number | undefined} */ only) {
    return {
      open: (index) => this.router.go({ view: "inspect", trace: index + 1 }),
      steps: (index, filter) => {
        this.filter = filter;
        this.router.go({
          view: "inspect",
          trace: only() ?? index + 1,
          step: filter.steps[0],
          path: filter.path,
        });
      },
    };
  }

  /** Opens a trace of one of some scopes, as a scoreboard's cell asks. @param {() => string[]} scopes @returns {ReportActions["inRun"]} */
  inRun(scopes) {
    return (place, index, filter) => {
      const [run, only] = scopes()[place].split(":");
      const { a, b } = this.router.address;
      this.filter = filter;
      this.router.go({
        view: "inspect",
        run,
        trace: Number(only) || index + 1,
        step: filter?.steps[0] ?? 0,
        ...(b && { a }),
      });
    };
  }

  /** @param {() => string} scope @param {() => number} [step] The one on screen, if it is one trace. */
  saveMenu(scope, step) {
    const formats = [
      ["Trace as JSON", "json"],
      ["Page as HTML", "html"],
      ["Steps as CSV", "steps.csv"],
      ["Slots as CSV", "slots.csv"],
      ["Steps as Parquet", "steps.parquet"],
      ["Slots as Parquet", "slots.parquet"],
    ].slice(step ? 0 : 1);
    /** @type {(text: string, format: string, more?: () => object) => [string, () => unknown]} */
    const item = (text, format, more) => [
      text,
      () => this.save("download", { scope: scope(), format, ...more?.() }),
    ];
    const few = () => ({ steps: `${step?.()}:${Number(step?.()) + 5}` });
    const parts = step
      ? [
          item("Five steps from here, as JSON", "json", few),
          item("Five steps from here, as HTML", "html", few),
          item("Redacted trace as JSON", "json", () => ({ redact: true })),
        ]
      : [["The worst prompts as a file", () => this.save("download_hard", { scopes: [scope()] })]];
    return menu("Save", [
      ...formats.map(([text, format]) => item(text, format)),
      .../** @type {[string, () => unknown][]} */ (parts),
    ]);
  }

  /** @param {"download" | "download_hard" | "download_lesson"} call @param {object} given */
  save(call, given = {}) {
    return this.attempt(async () => {
      const { name, base64 } = await this.server.call(call, given);
      download(name, new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]));
      this.status.say(`Saved ${name}.`);
    });
  }

  /** @param {() => string} scope */
  doctorButtons(scope) {
    const title = "This loads the models that the trace names.";
    return this.site.owner
      ? [
          button("Probe likely fixes", () => this.jobs.start("probe", { scope: scope() }), {
            title,
          }),
          button("Check it is lossless", () => this.jobs.start("check", { scope: scope() }), {
            title,
          }),
        ]
      : [];
  }
}

/** Keeps a view from asking again for what it shows, and from showing a late answer. */
export class Shown {
  key = "";
  turn = 0;

  /** Gives null if nothing is to be done, and otherwise a test of whether this is still the newest request. @param {string} key @param {boolean} fresh */
  ask(key, fresh) {
    if (key === this.key && !fresh) return null;
    const turn = ++this.turn;
    this.key = key;
    return () => turn === this.turn;
  }

  /**
   * @template Answer @param {string} key @param {boolean} fresh
   * @param {() => Promise<Answer>} fetch @param {(answer: Answer) => unknown} draw
   */
  async update(key, fresh, fetch, draw) {
    const current = this.ask(key, fresh);
    if (!current) return;
    try {
      const answer = await fetch();
      if (current()) await draw(answer);
    } catch (error) {
      if (!current()) return;
      this.key = "";
      throw error;
    }
  }
}
