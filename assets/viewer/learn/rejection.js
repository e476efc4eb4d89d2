// Rejection sampling on one slot. Nothing here touches the page.

import { sum } from "../common/numbers.js";

/** `roll` is the uniform number that was held against the acceptance probability. @typedef {{ drafted: number, roll: number, accepted: boolean, result: number }} Draw */

/** @param {number[]} weights @param {() => number} random */
function drawFrom(weights, random) {
  let left = random() * sum(weights);
  const index = weights.findIndex((weight) => (left -= weight) < 0);
  return index < 0 ? weights.indexOf(Math.max(...weights)) : index;
}

/** What the drafts leave of p. @param {number[]} p @param {number[]} q */
export const residual = (p, q) => p.map((chance, index) => Math.max(0, chance - q[index]));

/** @param {number[]} p @param {number[]} q @returns {Draw} */
export function drawOnce(p, q, random = Math.random) {
  const [drafted, roll] = [drawFrom(q, random), random()];
  const accepted = roll * q[drafted] < p[drafted];
  return { drafted, roll, accepted, result: accepted ? drafted : drawFrom(residual(p, q), random) };
}
