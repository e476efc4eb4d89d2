// How likely the drafter finds each candidate, which a lattice shows as a bar in its box.

import { softmax } from "../common/numbers.js";

/**
 * Returns the softmax of a slot's unary scores: each candidate's probability among those of its
 * slot, before transition scores and temperature. Returns null where the step does not tell it:
 * with no scores, with scores that overflowed, or with a lone candidate, which would always be 1.
 * @param {Step} step
 * @param {number} slot
 */
export function candidateChances(step, slot) {
  const scores = step.unary?.[slot] ?? [];
  const hasOverflowed = scores.some((score) => score === "NaN" || score === "Infinity");
  if (scores.length < 2 || hasOverflowed || !scores.some(Number.isFinite)) {
    return null;
  }
  return softmax(scores);
}
