// Inside the drafter, in the app: working out a step's insides, and switching a part off.

import { LOADS_MODELS } from "../app/actions.js";
import { Loader } from "../app/loader.js";
import { button, PRIMARY, setOptions } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { counted, withMinusSigns } from "../common/numbers.js";
import { Lattice, unpackStep } from "../lattice/lattice.js";

/** @import { Context } from "../app/context.js" */
/** @import { TracePanel } from "../trace/panel.js" */

const LATTICE_ROWS = 6;

/**
 * Returns in words a part that can be switched off, such as "layer:5".
 * @param {string} part
 */
function partName(part) {
  return part === "convolution" ? "the convolution" : `target ${part.replace(":", " ")}`;
}

export class InsideTools {
  loader = new Loader();
  scope = "";
  isInSight = false;
  /**
   * The result that was asked for here, which is scrolled to when it comes.
   * @type {"insides" | "ablation" | null}
   */
  awaited = null;
  /** @type {Answers["inside"]["ablation"]} */
  ablation = null;

  partSelect = el("select", { "aria-label": "Part to switch off" });
  withoutSwitch = el("input", {
    type: "checkbox",
    role: "switch",
    checked: "",
    onchange: () => this.drawAblation(),
  });
  withoutLabel = el("span");
  wholeEffect = el("p");
  stepEffect = remark();
  lattice = new Lattice();
  result = box(
    "ablation",
    this.wholeEffect,
    box("row", el("label", {}, this.withoutSwitch, this.withoutLabel), this.stepEffect),
    this.lattice.node,
  );

  /**
   * @param {Context} app
   * @param {TracePanel} panel
   */
  constructor(app, panel) {
    this.app = app;
    this.panel = panel;
    const ablateButton = button("Switch it off", () => this.ablate(), {
      title: "Drafts this answer again without that part.",
    });
    const tools = box("toolbar", this.partSelect, ablateButton);
    this.card = box(
      "card",
      box("row", el("h4", {}, "What is a part of the drafter worth?"), tools),
      this.result,
    );
    panel.insideSection.append(this.card);
    const observer = new IntersectionObserver((entries) => this.followSight(entries));
    observer.observe(panel.insideSection);
  }

  /** @param {number} step */
  lookInside(step) {
    this.awaited = "insides";
    this.app.jobs.start("look_inside", { scope: this.scope, step });
  }

  ablate() {
    this.awaited = "ablation";
    this.app.jobs.start("ablate", { scope: this.scope, part: this.partSelect.value });
  }

  /** @param {IntersectionObserverEntry[]} entries */
  followSight(entries) {
    this.isInSight = entries[entries.length - 1].isIntersecting;
    if (this.isInSight) {
      this.update(this.scope);
    } else {
      this.awaited = null; // the user has gone elsewhere, and is not pulled back
    }
  }

  /**
   * Shows the insides of the step on screen. They are asked for only while they can be seen, so
   * that they cost a change of step nothing.
   * @param {string} scope
   */
  update(scope, isStale = false) {
    const { app, loader } = this;
    const { head, index: step } = this.panel.viewer;
    if (scope !== this.scope) {
      this.card.hidden = true;
      this.awaited = null;
    }
    this.scope = scope;
    if (isStale || !this.isInSight) {
      loader.cancel();
    }
    if (!this.isInSight || !head?.steps || head.running) {
      return;
    }
    app.attempt(() =>
      loader.load(
        `${scope} ${step}`,
        false,
        () => app.server.read("inside", { scope, step }),
        (answer) => this.draw(step, answer),
      ),
    );
  }

  /**
   * @param {number} step
   * @param {Answers["inside"]} answer
   */
  draw(step, { possible, found: inside, parts, ablation }) {
    const { app, panel, scope } = this;
    if (step !== panel.viewer.index) {
      return;
    }
    panel.showInside(inside, this.placeholder(step, possible));
    if (inside) {
      const save = () => app.save("download", { scope, format: "inside.json" });
      fill(panel.insideTools, button("Save the trace with its insides", save));
    }
    this.card.hidden = !parts.length || !app.site.owner;
    const options = parts.map((part) => [part, partName(part)]);
    const lastChoice = this.partSelect.value;
    const chosen = parts.includes(lastChoice) ? lastChoice : (ablation?.part ?? parts[0]);
    setOptions(this.partSelect, options, chosen);
    this.ablation = ablation;
    this.drawAblation();
    if (this.awaited === "insides" && inside) {
      this.awaited = null;
      panel.goToInside();
    } else if (this.awaited === "ablation" && ablation?.part === chosen) {
      this.awaited = null;
      this.card.scrollIntoView({ block: "nearest" });
    }
  }

  /**
   * Makes what stands in place of a step's insides: an offer to work them out, or why not.
   * @param {number} step
   * @param {boolean} isPossible Whether this kind of drafter can be looked into.
   */
  placeholder(step, isPossible) {
    const { app } = this;
    if (this.panel.viewer.head?.redacted) {
      return remark("Looking inside needs the text, which a redacted trace does not have.");
    }
    if (!isPossible) {
      return remark("Only a DFlash2, DFlash or DSpark drafter can be looked into.");
    }
    if (!this.panel.viewer.step?.path.length) {
      return remark("Nothing was drafted in this step.");
    }
    if (!app.site.owner) {
      return remark(
        "The trace does not hold the drafter's inner workings in this step, and this app cannot " +
          "work them out for you. The Arithmetic example has them.",
      );
    }
    return box(
      "row",
      remark("See what each of the drafter's layers predicts in this step, and where it looks."),
      button("Look inside", () => this.lookInside(step), { class: PRIMARY, title: LOADS_MODELS }),
    );
  }

  /** Shows the step with or without the part that was switched off, if one was. */
  drawAblation() {
    const { ablation } = this;
    this.result.hidden = !ablation;
    if (!ablation) {
      return;
    }
    const [withPart, withoutPart] = ablation.sides.map(unpackStep);
    const shown = this.withoutSwitch.checked ? withoutPart : withPart;
    fill(this.wholeEffect, withMinusSigns(ablation.effect));
    fill(this.withoutLabel, ` Without ${partName(ablation.part)}`);
    fill(
      this.stepEffect,
      `In this step: ${counted(withPart.step.accepted, "draft")} accepted with it, ` +
        `and ${withoutPart.step.accepted} without.`,
    );
    this.lattice.draw({ ...shown, rows: LATTICE_ROWS, scale: 1 });
  }
}
