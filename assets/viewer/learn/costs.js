// A model of when speculation pays, with three things to move.

import { box, el, fill } from "../common/dom.js";
import { fixed, sum } from "../common/numbers.js";
import { barKey } from "./bar_key.js";

/** The parts of a pass's time, in the order in which the model gives them. */
const PARTS = [
  { kind: "weights", name: "weights" },
  { kind: "requests", name: "requests" },
  { kind: "drafting", name: "drafting" },
  { kind: "verify", name: "verifying drafts" },
];
/** A bar's whole width stands for this time, or for the longer pass if that takes more. */
const SHORTEST_SCALE_MS = 60;
const CAVEAT =
  "A model, not a measurement: fitted to two published points (Qwen3.8-27B, one H200).";

/**
 * Returns the milliseconds of each part of a plain and of a speculative pass, and the speed-up.
 * @param {Lesson["costs"]} costs
 * @param {{ length: number, verify: number, batch: number }} chosen
 */
function modelPasses({ weights, request, drafting, drafts }, { length, verify, batch }) {
  const plain = [weights, batch * request];
  const speculative = [...plain, drafting, batch * drafts * verify];
  return { plain, speculative, speedUp: (length * sum(plain)) / sum(speculative) };
}

/**
 * Makes a pass's line of text, and the stacked bar of its time.
 * @param {string} name
 * @param {number[]} times The milliseconds of its parts.
 * @param {string} gain The tokens that it gives, in words.
 * @param {number} scaleMs The time that the bar's whole width stands for.
 */
function passBar(name, times, gain, scaleMs) {
  const bars = times.map((time, index) =>
    el("i", { class: `lens-bar-${PARTS[index].kind}`, style: `width:${(100 * time) / scaleMs}%` }),
  );
  return [
    el("p", {}, el("b", {}, name), ` ${fixed(sum(times), 1)} ms for ${gain} a request`),
    box("stack", bars),
  ];
}

class Slider {
  readout = el("b");

  /**
   * @param {string} name
   * @param {{ min: number, max: number, step: number }} bounds
   * @param {() => void} onMove
   */
  constructor(name, bounds, onMove) {
    this.input = el("input", { type: "range", ...bounds, "aria-label": name, oninput: onMove });
    this.node = el("label", {}, el("span", {}, `${name} `, this.readout), this.input);
  }
}

export class CostScene {
  times = box("times");
  result = box("speed-up");

  /** @param {Lesson["costs"]} costs */
  constructor(costs) {
    const redraw = () => this.draw();
    this.costs = costs;
    this.sliders = {
      length: new Slider("Tokens a pass", { min: 1, max: costs.drafts + 1, step: 0.01 }, redraw),
      verify: new Slider("Verifying a draft", { min: 0, max: 1, step: 0.0001 }, redraw),
      batch: new Slider("Batch size", { min: 1, max: 256, step: 1 }, redraw),
    };
    const sliderNodes = Object.values(this.sliders).map((slider) => slider.node);
    this.node = box(
      "costs",
      box("outcome", el("div", {}, this.times, barKey(PARTS)), this.result),
      box("sliders", sliderNodes),
      el("p", { class: "lens-faint" }, CAVEAT),
    );
  }

  /**
   * Sets the sliders as a beat has them.
   * @param {Beat} beat
   */
  show({ batch, length, cheaper = 1 }) {
    this.sliders.batch.input.value = String(batch);
    this.sliders.length.input.value = String(length);
    this.sliders.verify.input.value = String(this.costs.verify / cheaper);
    this.draw();
  }

  draw() {
    const { sliders } = this;
    const length = sliders.length.input.valueAsNumber;
    const verify = sliders.verify.input.valueAsNumber;
    const batch = sliders.batch.input.valueAsNumber;
    fill(sliders.length.readout, fixed(length));
    fill(sliders.verify.readout, `${fixed(verify)} ms`);
    fill(sliders.batch.readout, batch);

    const { plain, speculative, speedUp } = modelPasses(this.costs, { length, verify, batch });
    const scaleMs = Math.max(SHORTEST_SCALE_MS, sum(speculative));
    fill(
      this.times,
      passBar("A plain pass:", plain, "1 token", scaleMs),
      passBar("With drafts:", speculative, `${fixed(length)} tokens`, scaleMs),
    );
    const figure = el("b", { "data-loses": speedUp < 1 }, `${fixed(speedUp)}×`);
    fill(this.result, figure, "modelled speed");
  }
}
