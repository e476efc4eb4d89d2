// The app's header: a tab for each view, the status lines, and the app's own buttons.

import { button, fileButton } from "../common/controls.js";
import { box, el } from "../common/dom.js";

/** @import { Context } from "./context.js" */

const TABS = {
  inspect: "Inspect",
  runs: "Runs",
  compare: "Compare",
  whatif: "What if",
  learn: "Learn",
};
/** These have no tab of their own. */
const VIEWS_UNDER_RUNS = ["set", "bench", "counters"];

/**
 * Returns the kinds of file that Open takes on a site.
 * @param {Site} site
 */
export function whatOpens({ shared, owner }) {
  if (shared) {
    return "one or more traces";
  }
  const toView = "traces, a benchmark's results, or a server's log or /metrics";
  return owner ? `a file of prompts or logged requests, ${toView}` : toView;
}

export class Header {
  /**
   * @param {Context} app
   * @param {HTMLElement} historyButton
   */
  constructor(app, historyButton) {
    this.app = app;
    this.tabs = Object.entries(TABS).map(([view, name]) =>
      app.router.link({ view }, { class: "lens-tab", "data-view": view }, name),
    );
    const tools = box(
      "toolbar",
      historyButton,
      fileButton("Open", (files) => this.open(files), {
        multiple: true,
        title: `Open ${whatOpens(app.site)}`,
      }),
      app.settings?.opener,
      app.settings?.node,
      app.site.shared && button("Sign out", () => this.signOut()),
    );
    this.node = el(
      "header",
      {},
      el("h1", {}, "DFlash2 Lens"),
      el("nav", { "aria-label": "Views" }, this.tabs),
      app.status.node,
      tools,
    );
  }

  /**
   * Marks the tab that a view belongs to.
   * @param {string} view
   */
  markTab(view) {
    const current = VIEWS_UNDER_RUNS.includes(view) ? "runs" : view;
    for (const tab of this.tabs) {
      tab.ariaCurrent = tab.dataset.view === current ? "page" : null;
    }
  }

  /**
   * Opens files, and goes to what they hold.
   * @param {File[]} files
   */
  open(files) {
    const { app } = this;
    app.attempt(async () => {
      const { note, waiting, ...address } = await app.openFiles("open_files", files);
      app.hasJustOpened = Boolean(waiting);
      app.router.go(address);
      if (note) {
        app.status.say(note, { stays: true });
      }
    });
  }

  signOut() {
    const { app } = this;
    if (app.runs?.saved.length && !confirm("Sign out? Your runs here will be deleted.")) {
      return;
    }
    app.attempt(async () => {
      await app.server.call("sign_out");
      app.signOuts.postMessage(null);
      location.href = "logout?all_session=false"; // others may have typed the same name
    });
  }
}
