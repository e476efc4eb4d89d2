// A model of when speculation pays: the time for the same tokens, plainly and with drafts.

import { box, el, fill } from "../common/dom.js";
import { fixed, range } from "../common/numbers.js";
import { barKey } from "./bar_key.js";
import { modelTimes } from "./cost_model.js";
import { milliseconds, verdict, wordsForBeat, wordsForSliders } from "./cost_words.js";

/** @import { Times } from "./cost_model.js" */
/** @import { Slide } from "./lesson.js" */

/** The chart's width stands for this time, or for its longer bar if that takes more. */
const SHORTEST_SCALE_MS = 125;
const CAVEAT = "An estimate, not a measurement";
const SOURCE = "Fitted to two published speeds of a large target: Qwen3.8-27B, on one H200 GPU.";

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
 * @param {string} name
 * @param {string} working
 * @param {number} time Where the bar ends, which may be within its last pass.
 * @param {HTMLElement[]} passes
 */
function timeBar(name, working, time, passes) {
  return [
    el("p", {}, el("b", {}, name), ` ${working} `, el("b", {}, milliseconds(time))),
    el("div", { class: "lens-stack", style: `--ms:${time}` }, passes),
  ];
}

/**
 * Makes the bars of plain decoding and of a step.
 * @param {Times} times
 * @param {number} length The tokens that both give.
 */
function timeBars({ parts, pass, plain, step }, length) {
  const { weights, requests } = parts;
  const passes = range(Math.ceil(length)).map(() => passOf({ weights, requests }));
  return [
    ...timeBar("Plain:", `${fixed(length)} tokens × ${milliseconds(pass)} ≈`, plain, passes),
    ...timeBar("With drafts:", `${fixed(length)} tokens in`, step, [passOf(parts)]),
  ];
}

/**
 * Makes the key to the parts of a step, with their times.
 * @param {Times} times
 */
function partsKey({ parts }) {
  return barKey(
    Object.entries(parts).map(([kind, time]) => ({ kind, name: `${kind} ${milliseconds(time)}` })),
  );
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
 * @param {CostSliders} first
 * @param {CostSliders} second
 */
function areSame(first, second) {
  return (
    first.batch === second.batch && first.length === second.length && first.verify === second.verify
  );
}

/**
 * Makes the line that says what was published for the sliders' settings.
 * @param {Lesson["costs"]} costs
 * @param {CostSliders} settings
 */
function publishedLine({ published }, settings) {
  const point = published.find(({ sliders }) => areSame(sliders, settings));
  if (!point) {
    return el("p", { class: "lens-faint" }, "No measurement for these settings.");
  }
  const text = `Published: ${fixed(point.speed)}×, ${fixed(settings.length)} tokens a step`;
  return el("p", { class: "lens-published" }, text);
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
    this.node = box(
      "costs",
      this.estimate,
      this.source,
      el("div", { class: "lens-sliders", oninput: () => this.followSliders() }, sliderNodes),
    );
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
    const { batch, length, verify } = this.sliders;
    const settings = { batch: batch.value, length: length.value, verify: verify.value };
    this.slide.say(wordsForSliders(this.costs, settings));
    this.draw(settings);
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
    const scaleMs = Math.max(SHORTEST_SCALE_MS, times.plain, times.step);
    const bars = timeBars(times, settings.length);
    fill(
      this.estimate,
      el("legend", {}, CAVEAT),
      el("div", { class: "lens-times", style: `--scale:${scaleMs}` }, bars),
      partsKey(times),
      speedUp(times),
    );
    fill(this.source, el("p", { class: "lens-faint" }, SOURCE), publishedLine(costs, settings));
  }
}
