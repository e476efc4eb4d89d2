// What the slides on costs say, worked out from their figures. Nothing here touches the page.

import { counted, fixed } from "../common/numbers.js";
import { modelTimes } from "./cost_model.js";

/** @import { Times } from "./cost_model.js" */

/**
 * Writes a time.
 * @param {number} time
 */
export function milliseconds(time) {
  return `${fixed(time, 1)}\u00a0ms`;
}

/**
 * Returns whether drafting is worth it, as it reads after "drafting".
 * @param {Times} times
 */
export function verdict({ speedUp }) {
  if (speedUp === 1) {
    return "about breaks even";
  }
  return speedUp > 1 ? "pays" : "loses";
}

/**
 * Returns the words for any settings of the sliders.
 * @param {Lesson["costs"]} costs
 * @param {CostSliders} sliders
 */
export function wordsForSliders(costs, sliders) {
  const times = modelTimes(costs, sliders);
  const mostTokens = costs.drafts + 1;
  const breakEven = fixed(times.breakEven, 1);
  const need =
    times.breakEven > mostTokens
      ? `but it can give at most ${mostTokens}`
      : `and it gives ${fixed(sliders.length)}`;
  return (
    `A step takes as long as ${fixed(times.step, 1)} ÷ ${fixed(times.pass, 1)} ≈ ${breakEven} ` +
    `plain passes. So it must give about ${breakEven} tokens to break even, ${need}. With these ` +
    `settings, drafting ${verdict(times)}.`
  );
}

/**
 * Returns the words for a press of the clicker.
 * @param {Lesson["costs"]} costs
 * @param {string} stage
 * @param {CostSliders} sliders As that press sets them.
 */
export function wordsForBeat(costs, stage, sliders) {
  const times = modelTimes(costs, sliders);
  const { batch, length, verify } = sliders;
  const verifying = milliseconds(times.parts.verifying);
  /** @type {Record<string, string>} */
  const words = {
    idle:
      "Now a large target on a GPU. Most of a pass goes on fetching its billions of weights, in " +
      "grey. Plain decoding does that for every token, and a step with drafts once for " +
      `${fixed(length)} tokens. Verifying its ${costs.drafts} drafts adds just ${verifying}, so ` +
      `drafting ${verdict(times)}.`,
    busy:
      `A busy server answers ${counted(batch, "request")} at once. They share the weights, but ` +
      `each adds its own work, in green, and ${costs.drafts} drafts. Verifying all ` +
      `${batch * costs.drafts} takes ${verifying}, in orange. Drafting ${verdict(times)}, but ` +
      "by less.",
    hard:
      `On hard text few drafts are accepted. Suppose a step gave ${fixed(length)} tokens, as our ` +
      "small drafter's did on prose. The step still takes " +
      `${milliseconds(times.step)}, since rejected drafts cost time too. Now drafting ` +
      `${verdict(times)}.`,
    faster:
      `Keep the hard text, but suppose that a chip verified ${Math.round(costs.verify / verify)} ` +
      `times as fast. Verifying shrinks to ${verifying}, and drafting ${verdict(times)}. ` +
      "Move the sliders to find where it breaks even.",
  };
  return words[stage];
}
