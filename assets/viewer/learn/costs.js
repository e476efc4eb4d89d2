// A model of when speculation pays: the time for the same tokens, plainly and with drafts.

import { box, el, fill } from "../common/dom.js";
import { fixed } from "../common/numbers.js";
import { figureMenu } from "../lattice/figure_menu.js";
import { barKey } from "./bar_key.js";
import { CAVEAT, partsKey, publishedWords, fullWidthMs, SOURCE, timeBars } from "./cost_bars.js";
import { modelTimes } from "./cost_model.js";
import { costSheet } from "./cost_sheet.js";
import { milliseconds, verdict, wordsForBeat, wordsForSliders } from "./cost_words.js";

/** @import { TimeBar } from "./cost_bars.js" */
/** @import { Times } from "./cost_model.js" */
/** @import { Slide } from "./lesson.js" */

/**
 * Makes one pass or step, as a row of its parts.
 * @param {Partial<Times["parts"]>} parts
 */
function passOf(parts) {
  const pieces = Object.entries(parts).map(([kind, time]) =>
    el("i", { class: `lens-bar-${kind}`, style: `--ms:${time}` }),
  );
  return box("pass", pieces);
}

/**
 * Makes a bar under its name and its sum.
 * @param {TimeBar} bar
 */
function barNodes({ name, calculation, time, passes }) {
  return [
    el("p", {}, el("b", {}, name), ` ${calculation} `, el("b", {}, milliseconds(time))),
    el("div", { class: "lens-stack", style: `--ms:${time}` }, passes.map(passOf)),
  ];
}

/**
 * Makes the speed-up, under the division that gives it.
 * @param {Times} times
 */
function speedUp(times) {
  return el(
    "div",
    { class: "lens-speed-up", "data-verdict": verdict(times) },
    el("span", {}, `${fixed(times.plain, 1)} ÷ ${fixed(times.step, 1)}`),
    el("b", {}, `≈ ${fixed(times.speedUp, 1)}×`),
    el("span", {}, "as fast as plain"),
  );
}

/**
 * Makes the line that says what was published for the sliders' settings.
 * @param {Lesson["costs"]} costs
 * @param {CostSliders} settings
 */
function publishedLine(costs, settings) {
  const words = publishedWords(costs, settings);
  if (!words) {
    return el("p", { class: "lens-faint" }, "No measurement for these settings.");
  }
  return el("p", { class: "lens-published" }, words);
}

class Slider {
  readout = el("b");

  /**
   * @param {string} name
   * @param {{ min: number, max: number, step: number }} bounds
   * @param {(value: number) => string} write Words its value.
   */
  constructor(name, bounds, write) {
    this.write = write;
    this.input = el("input", { type: "range", ...bounds, "aria-label": name });
    this.node = el("label", {}, el("span", {}, `${name} `, this.readout), this.input);
    this.input.addEventListener("input", () => this.showValue());
  }

  get value() {
    return this.input.valueAsNumber;
  }

  set value(value) {
    this.input.value = String(value);
    this.showValue();
  }

  showValue() {
    fill(this.readout, this.write(this.value));
  }
}

export class CostScene {
  estimate = el("fieldset", { class: "lens-outcome", "data-subject": "" });
  source = box("cost-source");

  /**
   * @param {Lesson["costs"]} costs
   * @param {Slide} slide
   */
  constructor(costs, slide) {
    this.costs = costs;
    this.slide = slide;
    this.sliders = {
      batch: new Slider("Requests at once", { min: 1, max: 128, step: 1 }, String),
      length: new Slider("Tokens a step", { min: 1, max: costs.drafts + 1, step: 0.01 }, fixed),
      verify: new Slider(
        "Verifying a draft",
        { min: 0, max: 0.5, step: 0.001 },
        (time) => `${fixed(time, 3)} ms`,
      ),
    };
    const sliderNodes = Object.values(this.sliders).map((slider) => slider.node);
    const saving = figureMenu("Save the chart of times", {
      name: () => "lesson-times",
      sheet: (look, measure) => costSheet(costs, this.settings, look, measure),
    });
    this.node = box(
      "costs",
      saving,
      this.estimate,
      this.source,
      el("div", { class: "lens-sliders", oninput: () => this.followSliders() }, sliderNodes),
    );
  }

  /** @returns {CostSliders} */
  get settings() {
    const { batch, length, verify } = this.sliders;
    return { batch: batch.value, length: length.value, verify: verify.value };
  }

  /**
   * Sets the sliders as a beat has them, and says its words.
   * @param {Beat} beat
   */
  show({ stage, sliders, moved }) {
    const settings = /** @type {CostSliders} */ (sliders);
    this.sliders.batch.value = settings.batch;
    this.sliders.length.value = settings.length;
    this.sliders.verify.value = settings.verify;
    this.slide.say(wordsForBeat(this.costs, stage, settings));
    this.draw(settings, moved);
  }

  /** Draws the sliders' settings. The beat's words may no longer hold, so others replace them. */
  followSliders() {
    this.slide.say(wordsForSliders(this.costs, this.settings));
    this.draw(this.settings);
  }

  /**
   * @param {CostSliders} settings
   * @param {string} [moved] The slider to pick out.
   */
  draw(settings, moved) {
    const { costs } = this;
    for (const [name, slider] of Object.entries(this.sliders)) {
      slider.node.toggleAttribute("data-moved", name === moved);
    }
    const times = modelTimes(costs, settings);
    const bars = timeBars(times, settings.length).flatMap(barNodes);
    fill(
      this.estimate,
      el("legend", {}, CAVEAT),
      el("div", { class: "lens-times", style: `--scale:${fullWidthMs(times)}` }, bars),
      barKey(partsKey(times)),
      speedUp(times),
    );
    fill(this.source, el("p", { class: "lens-faint" }, SOURCE), publishedLine(costs, settings));
  }
}
