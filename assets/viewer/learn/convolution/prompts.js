// The convolution on and off over many prompts, as bars.

import { box, el } from "../../common/dom.js";
import { barsOf, gainWords, CHART_TITLES, FOOTNOTE, SETTINGS } from "./prompt_bars.js";

/**
 * Makes a chart of repeats and one of tokens a step.
 * @param {ConvolutionSet[]} sets
 */
export function promptCharts(sets) {
  /** @param {ConvolutionSet} set */
  function setRows(set) {
    const bars = SETTINGS.map((setting) =>
      el(
        "div",
        { "data-setting": setting },
        el("span", {}, setting),
        barsOf(set[setting], sets).map(barNode),
      ),
    );
    const [gain, interval] = gainWords(set);
    const gainNode = el("span", {}, el("b", {}, gain), ` ${interval}`);
    return [box("set-name", el("b", {}, set.name), gainNode), ...bars];
  }

  const head = box(
    "chart-heads",
    ["", ...CHART_TITLES].map((text) => el("span", {}, text)),
  );
  const charts = box("prompt-charts", head, sets.flatMap(setRows));
  charts.toggleAttribute("data-subject");
  return [charts, el("p", { class: "lens-faint" }, FOOTNOTE)];
}

/** @param {{ share: number, figure: string }} bar */
function barNode({ share, figure }) {
  return box("measured-bar", el("i", { style: `--share: ${share}` }), figure);
}
