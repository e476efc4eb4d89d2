// What all views share.

import { download } from "../common/dom.js";
import { Jobs } from "./jobs.js";
import { Router } from "./router.js";
import { SettingsPanel } from "./settings.js";

/** @import { Server } from "./server.js" */
/** @import { Status } from "./status.js" */

/**
 * `show` draws the address. It may be called again for the same one; `isStale` then says that a job
 * has ended, or a run has gone, so that what the app knows may have changed.
 * @typedef {{ node: HTMLElement, show(address: Address, isStale: boolean): Promise<void> }} View
 */

export class Context {
  /** @type {RunList | null} */
  runs = null;
  /**
   * Called when the list of runs changes.
   * @type {(() => void)[]}
   */
  runListeners = [];
  /**
   * The steps that a report has led to, until Inspect takes them.
   * @type {Filter | null}
   */
  pendingFilter = null;
  /** Whether Open has read requests, to which Runs has yet to give the focus. */
  hasJustOpened = false;
  /** Tells the browser's other tabs of a sign-out. */
  signOuts = new BroadcastChannel("dflash2-lens sign-outs");

  /**
   * @param {Site} site
   * @param {Server} server
   * @param {Status} status
   * @param {(isStale: boolean) => void} show Draws the view that the address names.
   */
  constructor(site, server, status, show) {
    this.site = site;
    this.server = server;
    this.status = status;
    this.show = show;
    this.router = new Router(() => {
      status.clear(); // a message is about the place where it was given
      show(false);
    });
    this.jobs = new Jobs(this);
    this.settings = site.form ? new SettingsPanel(site.form) : null;
  }

  /** Fetches the list of runs, and tells the listeners if it has changed. */
  async listRuns() {
    const runs = await this.server.read("runs");
    if (JSON.stringify(runs) === JSON.stringify(this.runs)) {
      return;
    }
    this.runs = runs;
    for (const listener of this.runListeners) {
      listener();
    }
  }

  /**
   * Returns what a kept file of counters, or a benchmark, is called.
   * @param {string} id
   */
  fileName(id) {
    return this.runs?.files[id]?.name ?? id;
  }

  /**
   * Does something, and tells the user if it fails.
   * @param {() => Promise<unknown>} act
   */
  attempt(act) {
    return act().catch((error) => this.status.fail(error));
  }

  /**
   * Sends files to the app, has it open them, and returns its answer.
   * @template {"open_files" | "open_traces"} Name
   * @param {Name} call
   * @param {File[]} files
   * @param {object} parameters
   */
  async openFiles(call, files, parameters = {}) {
    const subject = files.length > 1 ? `${files.length} files` : files[0].name;
    this.status.say(`Reading ${subject}…`);
    const paths = await this.server.upload(files);
    const answer = await this.server.call(call, { paths, ...parameters });
    this.status.clear();
    await this.listRuns();
    return answer;
  }

  /**
   * Has the app make a file, and the browser save it.
   * @param {"download" | "download_hard" | "download_lesson"} call
   * @param {object} parameters
   */
  save(call, parameters = {}) {
    return this.attempt(async () => {
      const { name, base64 } = await this.server.call(call, parameters);
      const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
      download(name, new Blob([bytes]));
      this.status.say(`Saved ${name}.`);
    });
  }
}
