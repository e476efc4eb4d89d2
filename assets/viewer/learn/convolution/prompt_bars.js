// Which bars the convolution's charts have, on the slide and in a file. Nothing here touches the
// page.

import { fixed, percent } from "../../common/numbers.js";

export const SETTINGS = /** @type {const} */ (["off", "on"]);
export const CHART_TITLES = ["Slots that repeat their neighbour", "Tokens a step"];
export const FOOTNOTE =
  "The drafter never saw these prompts in training. In brackets: the gain's 95% interval.";

/**
 * Returns one setting's bar in each chart. A chart has one scale for all sets, which starts at 0.
 * @param {ConvolutionSet["on"]} measured
 * @param {ConvolutionSet[]} sets
 * @returns {{ share: number, figure: string }[]} `share` is of the chart's width.
 */
export function barsOf({ repeats, length }, sets) {
  const sides = sets.flatMap((set) => [set.off, set.on]);
  const mostRepeats = Math.max(...sides.map((side) => side.repeats));
  const longest = Math.max(...sides.map((side) => side.length));
  return [
    { share: repeats / mostRepeats, figure: percent(repeats) },
    { share: length / longest, figure: fixed(length) },
  ];
}

/**
 * Returns a set's gain in tokens a step, and its interval.
 * @param {ConvolutionSet} set
 */
export function gainWords({ gain, gainInterval }) {
  const [low, high] = gainInterval;
  return [`+${fixed(gain)}`, `(${fixed(low)} to ${fixed(high)})`];
}
