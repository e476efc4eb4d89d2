// Inside the drafter, in the app: working out a step's insides, and switching a part off.

import { Shown } from "../app/context.js";
import { box, button, el, fill, remark, setOptions } from "../common/dom.js";
import { counted, signed } from "../common/numbers.js";
import { Lattice } from "../lattice/lattice.js";

const nameOf = (/** @type {string} */ part) =>
  part === "convolution" ? "the convolution" : `target ${part.replace(":", " ")}`;

export class InsideTools {
  shown = new Shown();
  /** @type {Answers["inside"]["ablation"]} */ ablation = null;
  scope = "";
  lattice = new Lattice();
  part = el("select", { "aria-label": "Part to switch off" });
  off = el("input", {
    type: "checkbox",
    role: "switch",
    checked: "",
    onchange: () => this.drawAblation(),
  });
  offName = el("span");
  effect = el("p");
  here = remark();
  result = box(
    "ablation",
    this.effect,
    box("row", el("label", {}, this.off, this.offName), this.here),
    this.lattice.node,
  );

  /** @param {import("../app/context.js").Context} app @param {import("../trace/panel.js").TracePanel} panel */
  constructor(app, panel) {
    this.app = app;
    this.panel = panel;
    const ablate = button(
      "Switch it off",
      () => app.jobs.start("ablate", { scope: this.scope, part: this.part.value }),
      { title: "Drafts this answer again without that part." },
    );
    this.card = box(
      "card",
      box("row", el("h4", {}, "What is a part worth?"), box("toolbar", this.part, ablate)),
      this.result,
    );
    panel.inside.append(this.card);
    // It is asked for only while it can be seen, so that it costs a change of step nothing.
    this.inSight = false;
    new IntersectionObserver(
      (entries) =>
        (this.inSight = entries[entries.length - 1].isIntersecting) && this.update(this.scope),
    ).observe(panel.inside);
  }

  /** @param {string} scope */
  update(scope, fresh = false) {
    const { app, panel } = this;
    const step = panel.viewer.index;
    if (scope !== this.scope) this.card.hidden = true;
    this.scope = scope;
    if (fresh || !this.inSight) this.shown.ask("", true);
    if (!this.inSight || !panel.viewer.head?.steps || panel.viewer.head.running) return;
    app.attempt(() =>
      this.shown.update(
        `${scope} ${step}`,
        false,
        () => app.server.read("inside", { scope, step }),
        (found) => this.draw(step, found),
      ),
    );
  }

  /** @param {number} step @param {Answers["inside"]} found */
  draw(step, { possible, found, parts, ablation }) {
    const { app, panel, scope } = this;
    if (step !== panel.viewer.index) return;
    const drafted = panel.viewer.steps?.at(step)?.step.path.length;
    const look = button("Look inside", () => app.jobs.start("look_inside", { scope, step }), {
      class: "lens-button lens-primary",
      title: "This loads the models that the trace names.",
    });
    const save = button("Save the trace with its insides", () =>
      app.save("download", { scope, format: "inside.json" }),
    );
    const why = !possible
      ? "Only a DFlash2, DFlash or DSpark drafter can be looked into."
      : !drafted
        ? "Nothing was drafted in this step."
        : !app.site.owner &&
          "Only the app's owner can work these out. The Arithmetic example has them.";
    panel.showInside(
      found,
      why
        ? remark(why)
        : box(
            "row",
            remark(
              "The convolution, each layer's predictions and the attention are worked out on request.",
            ),
            look,
          ),
    );
    if (found) fill(panel.insideTools, save);
    this.card.hidden = !parts.length || !app.site.owner;
    setOptions(
      this.part,
      parts.map((part) => [part, nameOf(part)]),
      parts.includes(this.part.value) ? this.part.value : (ablation?.part ?? parts[0]),
    );
    this.ablation = ablation;
    this.drawAblation();
  }

  drawAblation() {
    const { ablation } = this;
    this.result.hidden = !ablation;
    if (!ablation) return;
    const {
      manner,
      page: {
        labels,
        steps: [step],
        notes: [note],
      },
    } = ablation.sides[Number(this.off.checked)];
    const [whole, without] = ablation.sides.map(({ page }) => page.steps[0].accepted);
    fill(this.effect, signed(ablation.effect));
    fill(this.offName, ` Without ${nameOf(ablation.part)}`);
    fill(
      this.here,
      `In this step: ${counted(whole, "draft")} accepted with it, and ${without} without.`,
    );
    this.lattice.draw({ step, note, manner, labels, rows: 6, scale: 1 });
  }
}
