// The app's page: a header, and the view that the address names.

import { box, el, fill } from "../common/dom.js";
import { fetchPlotlyFrom } from "../report/chart.js";
import { CompareView } from "../views/compare.js";
import { InspectView } from "../views/inspect.js";
import { LearnView } from "../views/learn.js";
import { RunsView } from "../views/runs.js";
import { ReportView, SetView } from "../views/set.js";
import { WhatIfView } from "../views/whatif.js";
import { formatAddress } from "./address.js";
import { Context } from "./context.js";
import { stopLoadingTimer } from "./gradio_timer.js";
import { Header } from "./header.js";
import { History } from "./history.js";
import { Server } from "./server.js";
import { completedAddress } from "./start.js";
import { Status } from "./status.js";

/** @import { View } from "./context.js" */

class AppPage {
  /**
   * The views that have not been drawn since a job ended.
   * @type {Set<View>}
   */
  staleViews = new Set();
  /** How often a view has been asked for. Only the last of them may finish the page. */
  showCount = 0;
  problem = box("card problem");

  /**
   * @param {Site} site
   * @param {Server} server
   * @param {Status} status
   */
  constructor(site, server, status) {
    const app = new Context(site, server, status, (isStale) => this.show(isStale));
    /** @type {Context} */
    this.app = app;
    this.inspect = new InspectView(app);
    this.learn = new LearnView(app);
    /** @type {Record<string, View>} */
    this.views = {
      inspect: this.inspect,
      runs: new RunsView(app),
      set: new SetView(app),
      bench: new ReportView(app, "benchmark", "bench"),
      counters: new ReportView(app, "counters", "log"),
      compare: new CompareView(app),
      whatif: new WhatIfView(app),
      learn: this.learn,
    };
    this.history = new History(app);
    this.header = new Header(app, this.history.opener);
    const viewNodes = Object.values(this.views).map((view) => view.node);
    this.main = el("div", { class: "lens-views", tabindex: -1 }, viewNodes, this.problem);
  }

  /**
   * Puts the page into its host, shows the address's view, and keeps up with jobs from then on.
   * @param {HTMLElement} host
   */
  async mount(host) {
    const { jobs, runListeners } = this.app;
    host.prepend(this.header.node, box("body", this.history.node, this.main));
    runListeners.push(() => this.history.draw());
    jobs.listeners.push((hasEnded) => {
      if (hasEnded) {
        this.show(true);
        this.listRuns();
      }
    });
    // Another tab may have been at work.
    addEventListener("focus", () => {
      this.listRuns();
      jobs.find();
    });
    // Asking for anything shows whether the sign-in that has ended is this tab's too.
    this.app.signOuts.onmessage = () => this.listRuns();
    await Promise.all([this.show(false), this.listRuns(), jobs.find({ goesToResult: true })]);
  }

  listRuns() {
    return this.app.attempt(() => this.app.listRuns());
  }

  /**
   * Shows the view that the address names, or why it cannot be shown.
   * @param {boolean} isStale Whether what the app knows may have changed.
   */
  async show(isStale) {
    this.completeAddress();
    const { address } = this.app.router;
    const view = this.views[address.view];
    this.showCount += 1;
    const request = this.showCount;
    if (isStale) {
      this.staleViews = new Set(Object.values(this.views));
    }
    this.switchTo(view);
    this.header.markTab(address.view);
    this.history.offer(view === this.inspect);
    this.history.draw();
    this.app.jobs.draw();

    this.main.ariaBusy = "true";
    const wasStale = this.staleViews.delete(view);
    let failure = "";
    try {
      await view.show(address, wasStale);
    } catch (error) {
      failure = /** @type {Error} */ (error).message;
    }
    if (request === this.showCount) {
      this.main.ariaBusy = "false";
      this.showFailure(failure);
    }
  }

  /** Puts into the address what the app chooses where the user has not. */
  completeAddress() {
    const { router, site } = this.app;
    if (site.startCounters && !location.hash) {
      router.note({ run: site.start, view: "counters", log: site.startCounters });
    }
    const completed = completedAddress(router.address, site);
    if (formatAddress(completed) !== formatAddress(router.address)) {
      router.note(completed);
    }
  }

  /**
   * Hides the other views, and ends their presentations.
   * @param {View} chosen
   */
  switchTo(chosen) {
    if (chosen.node.hidden) {
      scrollTo(0, 0);
    }
    for (const view of Object.values(this.views)) {
      view.node.hidden = view !== chosen;
    }
    if (chosen !== this.inspect && this.inspect.viewer.isPresenting) {
      this.inspect.viewer.present(false);
    }
    if (chosen !== this.learn) {
      this.learn.player.present(false);
    }
    if (!document.activeElement?.checkVisibility()) {
      this.main.focus({ preventScroll: true });
    }
  }

  /**
   * Shows why the view cannot be shown, or clears that if the message is empty.
   * @param {string} message
   */
  showFailure(message) {
    this.main.classList.toggle("lens-lost", Boolean(message));
    if (!message) {
      fill(this.problem);
      return;
    }
    fill(
      this.problem,
      el("h4", {}, "This cannot be shown"),
      el("p", {}, message),
      this.app.router.link({ view: "runs" }, { class: "lens-link" }, "See what can be opened"),
    );
  }
}

/**
 * Builds the page, once the app has said what kind of site it is.
 * @param {HTMLElement} host
 * @param {Gradio} gradio
 * @param {string} plotlySource
 */
export async function start(host, gradio, plotlySource) {
  const status = new Status();
  const server = new Server(gradio, (state) => status.showConnection(state));
  host.className = "lens lens-app";
  host.append(status.node);
  fetchPlotlyFrom(plotlySource);
  stopLoadingTimer();
  const site = await server.read("site").catch((error) => status.fail(error));
  if (site) {
    server.site = site;
    await new AppPage(site, server, status).mount(host);
  }
}
