// The convolution on and off over many prompts, as bars.

import { box, el } from "../../common/dom.js";
import { fixed, percent } from "../../common/numbers.js";

const SETTINGS = /** @type {const} */ (["off", "on"]);

/**
 * Makes a chart of repeats and one of tokens a step. Each has one scale, which starts at 0.
 * @param {ConvolutionSet[]} sets
 */
export function promptCharts(sets) {
  const sides = sets.flatMap((set) => [set.off, set.on]);
  const mostRepeats = Math.max(...sides.map(({ repeats }) => repeats));
  const longest = Math.max(...sides.map(({ length }) => length));

  /** @param {ConvolutionSet} set */
  function setRows(set) {
    const bars = SETTINGS.map((setting) => {
      const { repeats, length } = set[setting];
      return el(
        "div",
        { "data-setting": setting },
        el("span", {}, setting),
        bar(repeats / mostRepeats, percent(repeats)),
        bar(length / longest, fixed(length)),
      );
    });
    const [low, high] = set.gainInterval;
    const gain = [el("b", {}, `+${fixed(set.gain)}`), ` (${fixed(low)} to ${fixed(high)})`];
    return [box("set-name", el("b", {}, set.name), el("span", {}, gain)), ...bars];
  }

  const heads = ["", "Slots that repeat their neighbour", "Tokens a step"];
  const head = box(
    "chart-heads",
    heads.map((text) => el("span", {}, text)),
  );
  const charts = box("prompt-charts", head, sets.flatMap(setRows));
  charts.toggleAttribute("data-subject");
  const method =
    "The drafter never saw these prompts in training. In brackets: the gain's 95% interval.";
  return [charts, el("p", { class: "lens-faint" }, method)];
}

/**
 * @param {number} share Of the chart's width.
 * @param {string} figure
 */
function bar(share, figure) {
  return box("measured-bar", el("i", { style: `--share: ${share}` }), figure);
}
