// The times of a step and of plain decoding, in the lesson's model. Nothing here touches the page.
//
// Each figure is worked out from the rounded ones before it, so every sum on the slide comes out.

import { sum } from "../common/numbers.js";

/**
 * All times are in milliseconds.
 * @typedef {object} Times
 * @property {{ weights: number, requests: number, drafting: number, verifying: number }} parts
 *   Of a step. A plain pass has only the first two.
 * @property {number} pass One plain pass.
 * @property {number} plain As many plain passes as a step gives tokens.
 * @property {number} step
 * @property {number} speedUp
 * @property {number} breakEven The tokens a step at which both take the same time.
 */

/**
 * Rounds to one decimal place, as by hand: a half goes up, even if binary has it a hair lower.
 * @param {number} value
 */
function toTenths(value) {
  return Math.round(10 * value + 1e-9) / 10;
}

/**
 * Works out the model at the sliders' settings.
 * @param {Lesson["costs"]} costs
 * @param {CostSliders} sliders
 * @returns {Times}
 */
export function modelTimes(costs, { length, verify, batch }) {
  const parts = {
    weights: toTenths(costs.weights),
    requests: toTenths(batch * costs.request),
    drafting: toTenths(costs.drafting),
    verifying: toTenths(batch * costs.drafts * verify),
  };
  const pass = toTenths(parts.weights + parts.requests);
  const plain = toTenths(length * pass);
  const step = toTenths(sum(Object.values(parts)));
  const speedUp = toTenths(plain / step);
  return { parts, pass, plain, step, speedUp, breakEven: toTenths(step / pass) };
}
