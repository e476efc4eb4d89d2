// Rejection sampling on one slot. Nothing here touches the page.
//
// The target's chances p and the drafter's chances q are whole numbers out of 100. The draws use
// the very numbers that the slide shows, so every sum that a student does comes out.

import { range, sum } from "../common/numbers.js";

/** @typedef {{ p: number[], q: number[] }} Chances */

/**
 * `drafted` and `result` are indices of tokens. `roll` is from 1 to the draft's q, and accepts the
 * draft if it is at most its p.
 * @typedef {{ drafted: number, roll: number, accepted: boolean, result: number }} Draw
 */

/**
 * How many results in 100 were each token, and how many of those were replacements.
 * @typedef {{ results: number[], replacements: number[] }} Tally
 */

/**
 * Scales weights to whole numbers that add up to 100. Those with the largest fractions are rounded
 * up, and the others down.
 * @param {number[]} weights
 */
export function outOfHundred(weights) {
  const total = sum(weights);
  const exact = weights.map((weight) => (100 * weight) / total);
  const whole = exact.map(Math.floor);
  const fractions = exact.map((share) => share % 1);
  const byFraction = range(exact.length).sort((left, right) => fractions[right] - fractions[left]);
  for (const index of byFraction.slice(0, 100 - sum(whole))) {
    whole[index] += 1;
  }
  return whole;
}

/**
 * Returns how far each p is above its q. A rejected draft's replacement is drawn from this.
 * @param {Chances} chances
 */
export function leftover({ p, q }) {
  return p.map((chance, token) => Math.max(0, chance - q[token]));
}

/**
 * Returns how far each q is above its p. So many drafts in 100 are rejected.
 * @param {Chances} chances
 */
export function surplus({ p, q }) {
  return q.map((chance, token) => Math.max(0, chance - p[token]));
}

/**
 * Draws an index, each with a chance in proportion to its weight.
 * @param {number[]} weights Whole numbers.
 * @param {() => number} random
 */
function drawFrom(weights, random) {
  let remaining = Math.floor(random() * sum(weights));
  let index = 0;
  while (remaining >= weights[index]) {
    remaining -= weights[index];
    index += 1;
  }
  return index;
}

/**
 * Drafts a token, and accepts or replaces it.
 * @param {Chances} chances
 * @returns {Draw}
 */
export function drawOnce(chances, random = Math.random) {
  const drafted = drawFrom(chances.q, random);
  const roll = 1 + Math.floor(random() * chances.q[drafted]);
  const accepted = roll <= chances.p[drafted];
  const result = accepted ? drafted : drawFrom(leftover(chances), random);
  return { drafted, roll, accepted, result };
}

/**
 * Makes so many draws, and counts their results.
 * @param {Chances} chances
 * @param {number} count
 * @returns {Tally}
 */
export function drawMany(chances, count, random = Math.random) {
  const results = chances.p.map(() => 0);
  const replacements = chances.p.map(() => 0);
  for (const draw of range(count).map(() => drawOnce(chances, random))) {
    results[draw.result] += 1;
    if (!draw.accepted) {
      replacements[draw.result] += 1;
    }
  }
  return {
    results: outOfHundred(results),
    replacements: replacements.map((times) => (100 * times) / count),
  };
}

/**
 * Returns what 100 draws give on average.
 * @param {Chances} chances
 * @returns {Tally}
 */
export function averageTally(chances) {
  const rejected = surplus(chances);
  const replacements = leftover(chances);
  const accepted = chances.q.map((drafts, token) => drafts - rejected[token]);
  return { results: accepted.map((times, token) => times + replacements[token]), replacements };
}
