// Which bars the costs' chart has, on the slide and in a file. Nothing here touches the page.

import { fixed, range } from "../common/numbers.js";
import { milliseconds } from "./cost_words.js";

/** @import { Times } from "./cost_model.js" */

/**
 * @typedef {object} TimeBar
 * @property {string} name
 * @property {string} calculation The words before its time, such as "4.00 tokens in".
 * @property {number} time Where the bar ends, which may be within its last pass.
 * @property {Partial<Times["parts"]>[]} passes
 */

/** The chart's width stands for this time, or for its longer bar if that takes more. */
const SHORTEST_SCALE_MS = 125;
export const CAVEAT = "An estimate, not a measurement";
export const SOURCE =
  "Fitted to two published speeds of a large target: Qwen3.8-27B, on one H200 GPU.";

/**
 * Returns the milliseconds that the chart's width stands for.
 * @param {Times} times
 */
export function fullWidthMs({ plain, step }) {
  return Math.max(SHORTEST_SCALE_MS, plain, step);
}

/**
 * Returns the bars of plain decoding and of a step.
 * @param {Times} times
 * @param {number} length The tokens that both give.
 * @returns {TimeBar[]}
 */
export function timeBars({ parts, pass, plain, step }, length) {
  const { weights, requests } = parts;
  return [
    {
      name: "Plain:",
      calculation: `${fixed(length)} tokens × ${milliseconds(pass)} ≈`,
      time: plain,
      passes: range(Math.ceil(length)).map(() => ({ weights, requests })),
    },
    {
      name: "With drafts:",
      calculation: `${fixed(length)} tokens in`,
      time: step,
      passes: [parts],
    },
  ];
}

/**
 * Returns the entries of the key to the parts of a step, with their times.
 * @param {Times} times
 */
export function partsKey({ parts }) {
  return Object.entries(parts).map(([kind, time]) => ({
    kind,
    name: `${kind} ${milliseconds(time)}`,
  }));
}

/**
 * Returns the line that gives the published speed for the sliders' settings, if there is one.
 * @param {Lesson["costs"]} costs
 * @param {CostSliders} settings
 */
export function publishedWords({ published }, { batch, length, verify }) {
  const point = published.find(
    ({ sliders }) =>
      sliders.batch === batch && sliders.length === length && sliders.verify === verify,
  );
  if (!point) {
    return null;
  }
  return `Published: ${fixed(point.speed)}×, ${fixed(length)} tokens a step`;
}
