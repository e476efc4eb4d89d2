// Inspect: one trace, with the prompt box above it and the history beside it.

import { Composer } from "../app/composer.js";
import { Shown } from "../app/context.js";
import { box, button, fill, signButton } from "../common/dom.js";
import { bring } from "../report/report.js";
import { TracePanel } from "../trace/panel.js";
import { Steps } from "../trace/steps.js";
import { InsideTools } from "./inside.js";

export class InspectView {
  shown = new Shown();
  scope = "";
  traces = 1;
  growing = false;

  /** @param {import("../app/context.js").Context} app */
  constructor(app) {
    this.app = app;
    this.panel = new TracePanel(
      {
        moved: () => this.moved(),
        drawn: () => this.inside.update(this.scope),
        prompt: (by) => this.turn(by),
        failed: (error) => app.status.fail(error),
      },
      () => app.jobs.start("apply_fix", { scope: this.scope }),
    );
    this.viewer = this.panel.viewer;
    this.inside = new InsideTools(app, this.panel);
    this.composer = app.settings && new Composer(app, app.settings);
    fill(
      this.panel.tools,
      app.doctorButtons(() => this.scope),
    );
    fill(
      this.viewer.heading.actions,
      this.composer &&
        button("Follow up", () => this.reuse(true), { title: "Go on with this conversation" }),
      this.composer &&
        button("Reuse", () => this.reuse(false), {
          title: "Put its prompt in the box, and its settings in Settings",
        }),
      app.saveMenu(
        () => this.scope,
        () => this.viewer.index,
      ),
    );
    this.panel.node.hidden = true;
    this.node = box("view inspect", this.composer?.node, this.panel.node);
    app.jobs.listeners.push((ended) => ended || this.follow());
    app.runListeners.push(() => this.composer?.showFetched(app.runs?.fetched ?? true));
  }

  /** @param {Address} address @param {boolean} fresh */
  async show(address, fresh) {
    const { viewer, app } = this;
    const scope = `${address.run}:${address.trace ?? 1}`;
    const [filter, same] = [app.filter, scope === this.shown.key];
    app.filter = null;
    this.composer?.fit();
    if (same && scope === this.scope && viewer.head) {
      viewer.variant.value = viewer.head.variants.includes(address.path ?? "")
        ? String(address.path)
        : "";
      if (filter) viewer.filters.set(filter);
      if ((address.step ?? viewer.index) !== viewer.index || filter)
        viewer.select(address.step ?? 0);
      else (viewer.draw(), this.moved());
      if (fresh) this.inside.update(scope, true);
      if (fresh && !viewer.head.running) return this.loadReports(true);
    }
    await this.shown.update(
      scope,
      fresh,
      () => app.server.read("trace", { scope, step: address.step }),
      (found) => this.open(scope, found, filter),
    );
  }

  /** @param {string} scope @param {Answers["trace"]} found @param {Filter | null} filter */
  async open(scope, { name, traces, remark, head, at, page }, filter) {
    const { viewer, app } = this;
    const number = Number(scope.split(":")[1]);
    Object.assign(this, { scope, traces });
    this.panel.node.hidden = false;
    this.panel.load(null);
    fill(
      viewer.heading.pager,
      traces > 1 && [
        signButton("‹", "Previous prompt", () => this.turn(-1)),
        app.router.link(
          { view: "set" },
          { class: "lens-link", title: `All of ${name}`, "data-key": "set" },
          `${number} of ${traces.toLocaleString("en")}`,
        ),
        signButton("›", "Next prompt", () => this.turn(1)),
      ],
    );
    viewer.name = traces > 1 ? scope.replace(":", "-") : scope.split(":")[0];
    const steps = new Steps(
      head.pageSteps,
      (number) => app.server.read("page", { scope, number }),
      page ? [page] : [],
    );
    viewer.open(head, steps, { at, filter, path: app.router.address.path, note: remark });
    this.follow(true);
  }

  /** Fetch the text: all of it, or what has been written since. */
  async follow(first = false) {
    const { viewer, scope, app } = this;
    const { steps, head: before } = viewer;
    if (!first && (this.growing || !before?.running)) return;
    this.growing = true;
    await app.attempt(async () => {
      const { head, outline } = await app.server.read("outline", {
        scope,
        known: viewer.outline.lengths.length,
      });
      if (viewer.steps !== steps) return;
      if (before?.running && !head.running)
        return void (this.node.clientWidth ? app.show(true) : (this.shown.key = ""));
      viewer.grow(head, outline);
      if (!head.running) await this.loadReports(false);
    });
    this.growing = false;
  }

  /** @param {boolean} again */
  async loadReports(again) {
    const { viewer, panel, app } = this;
    const steps = viewer.steps;
    const reports = await app.server.read("reports", { scope: this.scope });
    if (viewer.steps !== steps) return;
    panel.load(reports);
    if (again && panel.doctor.contains(document.activeElement)) bring(panel.doctor);
  }

  moved() {
    const { address } = this.app.router;
    if (address.view !== "inspect" || `${address.run}:${address.trace ?? 1}` !== this.scope) return;
    const trace = this.traces > 1 ? (address.trace ?? 1) : undefined;
    this.app.router.note({ trace, step: this.viewer.index, path: this.viewer.variant.value });
  }

  /** @param {number} by */
  turn(by) {
    const { router } = this.app;
    if (this.traces < 2) return false;
    router.go({ trace: (((router.address.trace ?? 1) - 1 + by + this.traces) % this.traces) + 1 });
    return true;
  }

  /** @param {boolean} onward Go on from its answer, instead of asking it again. */
  reuse(onward) {
    const { app, composer } = this;
    return app.attempt(async () => {
      const { prompt, messages, tools, answer, settings } = await app.server.call("request", {
        scope: this.scope,
      });
      if (onward && !messages.length)
        throw new Error(
          "This was raw text, with no chat template, so it has no conversation to go on with.",
        );
      if (onward)
        return composer?.set({
          text: "",
          earlier: [...messages, { role: "assistant", content: answer }],
          tools,
        });
      app.settings?.set(settings);
      composer?.set(
        messages.at(-1)?.role === "tool"
          ? { text: "", earlier: messages, tools }
          : { text: prompt, earlier: messages.slice(0, -1), tools },
      );
      app.status.say("Its prompt and settings are in place for the next run.");
    });
  }
}
