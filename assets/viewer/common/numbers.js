// Small sums, and numbers as text.

/** Stands in place of a figure that is not known. */
export const NO_FIGURE = "–";

// Outside these bounds, a figure is written with an exponent.
const LARGEST_PLAIN_FIGURE = 1e5;
const SMALLEST_PLAIN_PROBABILITY = 0.001;

/**
 * Returns the value, or the bound that it passes.
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/**
 * Returns the whole numbers from 0 to `count - 1`.
 * @param {number} count
 */
export function range(count) {
  return Array.from({ length: count }, (_, index) => index);
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/**
 * Turns scores into probabilities. A score that is not finite gets none.
 * @param {Figure[]} scores
 */
export function softmax(scores) {
  const numbers = scores.map((score) => (typeof score === "number" ? score : -Infinity));
  const highest = Math.max(...numbers);
  const weights = numbers.map((score) => Math.exp(score - highest) || 0);
  const total = sum(weights) || 1;
  return weights.map((weight) => weight / total);
}

/**
 * Writes a share as a whole percentage.
 * @param {number} share
 */
export function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/**
 * Writes a count with its noun, as in "1 step" or "1,200 steps".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  const plural = count === 1 ? "" : "s";
  return `${count.toLocaleString("en")} ${noun}${plural}`;
}

/**
 * Writes a figure with so many decimal places.
 * @param {Figure | null | undefined} value
 */
export function fixed(value, places = 2) {
  if (value == null) {
    return NO_FIGURE;
  }
  if (typeof value !== "number" || !Number.isFinite(value)) {
    return String(value);
  }
  const isPlain = Math.abs(value) < LARGEST_PLAIN_FIGURE || places === 0;
  const text = isPlain ? value.toFixed(places) : value.toExponential(1);
  return text.replace("-", "−");
}

/**
 * Writes a probability, so that a tiny one does not look like 0.
 * @param {Figure | null | undefined} value
 */
export function probability(value) {
  if (value === 0 || value === 1) {
    return String(value);
  }
  if (typeof value === "number" && value > 0 && value < SMALLEST_PLAIN_PROBABILITY) {
    return value.toExponential(0).replace("-", "−");
  }
  return fixed(value, 3);
}

/**
 * Returns the text with true minus signs before its negative numbers.
 * @param {string} text
 */
export function withMinusSigns(text) {
  return text.replace(/(?<=^|[ (])-(?=\d)/g, "−");
}
