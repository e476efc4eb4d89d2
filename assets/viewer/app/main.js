// The app's page: a header, and the view that the address names.

import { box, button, el, fileButton, fill } from "../common/dom.js";
import { fetchPlotlyFrom } from "../report/chart.js";
import { CompareView } from "../views/compare.js";
import { InspectView } from "../views/inspect.js";
import { LearnView } from "../views/learn.js";
import { RunsView } from "../views/runs.js";
import { ReportView, SetView } from "../views/set.js";
import { WhatIfView } from "../views/whatif.js";
import { Context } from "./context.js";
import { History } from "./history.js";
import { Server } from "./server.js";
import { Status } from "./status.js";

const TABS = {
  inspect: "Inspect",
  runs: "Runs",
  compare: "Compare",
  whatif: "What if",
  learn: "Learn",
};

/** @param {HTMLElement} host @param {Gradio} gradio @param {string} plotly */
export async function start(host, gradio, plotly) {
  const status = new Status();
  const server = new Server(gradio, (state) => status.connected(state));
  host.className = "lens lens-app";
  host.append(status.node);
  fetchPlotlyFrom(plotly);
  const site = await server.read("site").catch((error) => status.fail(error));
  if (!site) return;
  server.limited = site.shared;
  const app = new Context(site, server, status, show);
  const { router, jobs, settings } = app;

  const [inspect, learn] = [new InspectView(app), new LearnView(app)];
  /** @type {Record<string, import("./context.js").View>} */
  const views = {
    inspect,
    runs: new RunsView(app),
    set: new SetView(app),
    bench: new ReportView(app, "benchmark", "bench"),
    counters: new ReportView(app, "counters", "log"),
    compare: new CompareView(app),
    whatif: new WhatIfView(app),
    learn,
  };
  const [history, problem] = [new History(app), box("card problem")];
  const tabs = Object.entries(TABS).map(([view, name]) =>
    router.link({ view }, { class: "lens-tab", "data-view": view }, name),
  );
  const open = (/** @type {File[]} */ files) =>
    app.attempt(async () => router.go(await app.openFiles("open_files", files)));
  const signOut = () =>
    (!app.runs?.saved.length || confirm("Sign out? Your runs here go with it.")) &&
    app.attempt(async () => {
      await server.call("sign_out");
      location.href = "logout?all_session=false"; // others may have typed the same name
    });
  const main = el(
    "div",
    { class: "lens-views", tabindex: -1 },
    Object.values(views).map((view) => view.node),
    problem,
  );
  host.prepend(
    el(
      "header",
      {},
      el("h1", {}, "DFlash2 Lens"),
      el("nav", { "aria-label": "Views" }, tabs),
      box(
        "toolbar",
        fileButton("Open", true, open, {
          title: "Open a trace, several as a set, or an engine's log or /metrics",
        }),
        settings?.opener,
        settings?.node,
        app.site.shared && button("Sign out", signOut),
      ),
    ),
    box("body", history.node, main),
  );

  /** The views that have not been drawn since a job ended. */
  const stale = new Set();
  let turn = 0;
  /** @param {boolean} fresh */
  async function show(fresh) {
    const { start: run, startCounters: log } = app.site;
    if (!router.address.run)
      router.note({ run, ...(log && !location.hash && { view: "counters", log }) });
    const { address } = router;
    const [view, mine] = [views[address.view], ++turn];
    if (fresh) Object.values(views).forEach((one) => stale.add(one));
    if (view.node.hidden) scrollTo(0, 0);
    for (const one of Object.values(views)) one.node.hidden = one !== view;
    if (view !== inspect && inspect.viewer.presenting) inspect.viewer.present(false);
    if (view !== learn) learn.player.present(false);
    if (!document.activeElement?.checkVisibility()) main.focus({ preventScroll: true });
    const tab = ["set", "bench", "counters"].includes(address.view) ? "runs" : address.view;
    for (const link of tabs) link.ariaCurrent = link.dataset.view === tab ? "page" : null;
    history.node.hidden = view !== inspect;
    history.draw();
    jobs.draw();
    main.ariaBusy = "true";
    const failure = await view.show(address, stale.delete(view)).then(
      () => null,
      (error) => error.message,
    );
    if (mine !== turn) return;
    main.ariaBusy = "false";
    main.classList.toggle("lens-lost", Boolean(failure));
    fill(
      problem,
      failure && [
        el("h4", {}, "This cannot be shown"),
        el("p", {}, failure),
        router.link({ view: "runs" }, { class: "lens-link" }, "See the runs that are here"),
      ],
    );
  }

  const listRuns = () => app.attempt(() => app.listRuns());
  app.runListeners.push(() => history.draw());
  jobs.listeners.push((ended) => ended && (show(true), listRuns()));
  addEventListener("focus", () => (listRuns(), jobs.find())); // another tab may have been at work
  await Promise.all([show(false), listRuns(), jobs.find(true)]);
}
