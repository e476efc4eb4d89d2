// A model of when speculation pays, with three things to move.

import { box, el, fill } from "../common/dom.js";
import { fixed, sum } from "../common/numbers.js";

/** Milliseconds by part, and the speed-up. @param {Lesson["costs"]} costs @param {{ length: number, verify: number, batch: number }} chosen */
export function modelled({ weights, request, drafting, drafts }, { length, verify, batch }) {
  const plain = [weights, batch * request];
  const speculative = [...plain, drafting, batch * drafts * verify];
  return { plain, speculative, speedUp: (length * sum(plain)) / sum(speculative) };
}

const PARTS = [
  ["weights", "weights"],
  ["requests", "requests"],
  ["drafting", "drafting"],
  ["verify", "verifying drafts"],
];

class Slider {
  value = el("b");

  /** @param {string} name @param {number[]} bounds The least, the most and the step. @param {() => void} moved */
  constructor(name, [min, max, step], moved) {
    this.input = el("input", { type: "range", min, max, step, "aria-label": name, oninput: moved });
    this.node = el("label", {}, el("span", {}, `${name} `, this.value), this.input);
  }
}

export class CostScene {
  times = box("times");
  result = box("speed-up");

  /** @param {Lesson["costs"]} costs */
  constructor(costs) {
    this.costs = costs;
    const moved = () => this.draw();
    this.sliders = {
      length: new Slider("Tokens a pass", [1, costs.drafts + 1, 0.01], moved),
      verify: new Slider("Verifying a draft", [0, 1, 0.0001], moved),
      batch: new Slider("Batch size", [1, 256, 1], moved),
    };
    const key = box(
      "key",
      PARTS.map(([kind, name]) => el("span", {}, el("i", { class: `lens-bar-${kind}` }), name)),
    );
    const caveat = el(
      "p",
      { class: "lens-faint" },
      "A model, not a measurement: fitted to two published points (Qwen3.8-27B, one H200).",
    );
    this.node = box(
      "costs",
      box("outcome", el("div", {}, this.times, key), this.result),
      box(
        "sliders",
        Object.values(this.sliders).map((slider) => slider.node),
      ),
      caveat,
    );
  }

  /** @param {Beat} beat */
  show({ batch, length, cheaper = 1 }) {
    const values = { batch, length, verify: this.costs.verify / cheaper };
    for (const name of /** @type {const} */ (["batch", "length", "verify"]))
      this.sliders[name].input.value = String(values[name]);
    this.draw();
  }

  draw() {
    const { sliders } = this;
    const [length, verify, batch] = [sliders.length, sliders.verify, sliders.batch].map(
      ({ input }) => input.valueAsNumber,
    );
    const { plain, speculative, speedUp } = modelled(this.costs, { length, verify, batch });
    fill(sliders.length.value, fixed(length));
    fill(sliders.verify.value, `${fixed(verify)} ms`);
    fill(sliders.batch.value, batch);
    /** @param {string} name @param {number[]} parts @param {string} tokens */
    const pass = (name, parts, tokens) => [
      el("p", {}, el("b", {}, name), ` ${fixed(sum(parts), 1)} ms for ${tokens} a request`),
      box(
        "stack",
        parts.map((time, index) =>
          el("i", {
            class: `lens-bar-${PARTS[index][0]}`,
            style: `width:${(100 * time) / Math.max(60, sum(speculative))}%`,
          }),
        ),
      ),
    ];
    fill(
      this.times,
      pass("A plain pass:", plain, "1 token"),
      pass("With drafts:", speculative, `${fixed(length)} tokens`),
    );
    fill(
      this.result,
      el("b", { "data-loses": speedUp < 1 }, `${fixed(speedUp)}×`),
      "modelled speed",
    );
  }
}
