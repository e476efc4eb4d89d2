// Rejection sampling on one slot: p is the target's distribution, and q the drafter's. Nothing here
// touches the page.

import { sum } from "../common/numbers.js";

/**
 * `roll` is the uniform number that was held against the acceptance probability.
 * @typedef {{ drafted: number, roll: number, accepted: boolean, result: number }} Draw
 */

/**
 * Draws an index, each with a chance in proportion to its weight.
 * @param {number[]} weights
 * @param {() => number} random
 */
function drawFrom(weights, random) {
  let remaining = random() * sum(weights);
  for (const [index, weight] of weights.entries()) {
    remaining -= weight;
    if (remaining < 0) {
      return index;
    }
  }
  return weights.indexOf(Math.max(...weights)); // rounding left something over
}

/**
 * Returns what the drafts leave of p, from which a rejected one is replaced.
 * @param {number[]} p
 * @param {number[]} q
 */
export function residual(p, q) {
  return p.map((chance, index) => Math.max(0, chance - q[index]));
}

/**
 * Drafts a token, and accepts or replaces it.
 * @param {number[]} p
 * @param {number[]} q
 * @returns {Draw}
 */
export function drawOnce(p, q, random = Math.random) {
  const drafted = drawFrom(q, random);
  const roll = random();
  const accepted = roll * q[drafted] < p[drafted];
  const result = accepted ? drafted : drawFrom(residual(p, q), random);
  return { drafted, roll, accepted, result };
}
