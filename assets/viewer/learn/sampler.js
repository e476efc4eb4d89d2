// Rejection sampling on a slot's recorded p and q: single draws, why they add up, and then many.

import { button } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { figureMenu } from "../lattice/figure_menu.js";
import { lastWords, onOneLine, passage } from "./passage.js";
import { drawMany, drawOnce } from "./rejection.js";
import { samplerChart } from "./sampler_chart.js";
import { samplerSheet } from "./sampler_sheet.js";
import {
  exampleDraws,
  roundedSlot,
  tellAverage,
  tellChances,
  tellMany,
  tellReplacement,
  tellVerdict,
} from "./sampler_words.js";

/** @import { Slide } from "./lesson.js" */
/** @import { Telling } from "./sampler_words.js" */

/** So many characters of the answer so far are shown. */
const CONTEXT_LENGTH = 42;
const FEW_DRAWS = 100;
const MANY_DRAWS = 10000;

export class SamplerScene {
  chart = el("div", { class: "lens-chances", "data-subject": "" });
  notes = el("ol", { class: "lens-story" });

  /**
   * @param {Lesson["draws"]} recorded
   * @param {Slide} slide
   */
  constructor(recorded, slide) {
    this.slot = roundedSlot(recorded);
    this.slide = slide;
    this.examples = exampleDraws(this.slot);
    this.telling = tellChances(this.slot);
    const context = lastWords(onOneLine(recorded.before), CONTEXT_LENGTH);
    const saving = figureMenu("Save the chart of chances", {
      name: () => "lesson-chances",
      sheet: (look, measure) =>
        samplerSheet({ context, slot: this.slot, telling: this.telling }, look, measure),
    });
    const buttons = [1, FEW_DRAWS, MANY_DRAWS].map((count) => this.drawButton(count));
    this.node = box(
      "sampler",
      saving,
      passage(["Answer so far", context]),
      box("sampling", this.chart, box("beside", this.notes, box("draws", "Draw", buttons))),
    );
  }

  /** @param {number} count */
  drawButton(count) {
    const text = count.toLocaleString("en");
    const attributes = { repeats: true, "aria-label": `Draw ${text}` };
    return button(text, () => this.display(this.draw(count)), attributes);
  }

  /** @param {Beat} beat */
  show({ stage }) {
    const { slot, examples } = this;
    /** @type {Record<string, () => Telling>} */
    const tellings = {
      chances: () => tellChances(slot),
      sure: () => tellVerdict(slot, examples.sure),
      accepted: () => tellVerdict(slot, examples.accepted),
      rejected: () => tellVerdict(slot, examples.rejected),
      replaced: () => tellReplacement(slot, examples.rejected),
      average: () => tellAverage(slot),
      many: () => this.draw(MANY_DRAWS),
    };
    this.display(tellings[stage]());
  }

  /**
   * Makes so many new draws, and returns what to tell of them.
   * @param {number} count
   */
  draw(count) {
    const { slot } = this;
    if (count > 1) {
      return tellMany(slot, drawMany(slot, count), count);
    }
    const draw = drawOnce(slot);
    return draw.accepted ? tellVerdict(slot, draw) : tellReplacement(slot, draw);
  }

  /** @param {Telling} telling */
  display(telling) {
    const { words, notes, picture } = telling;
    this.telling = telling;
    const items = notes.map(([name, text]) =>
      el("li", {}, el("b", {}, name), " ", el("span", {}, text)),
    );
    this.slide.say(words);
    fill(this.notes, items);
    fill(this.chart, samplerChart(this.slot, picture));
  }
}
