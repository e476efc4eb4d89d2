// The bars of a slot's p and q, and of the results of many draws.

import { box, el } from "../common/dom.js";
import { barKey } from "./bar_key.js";
import { CAPTION, columnsOf, keyEntries, tallestFigure } from "./sampler_bars.js";

/** @import { Bar, Column } from "./sampler_bars.js" */
/** @import { Picture, Slot } from "./sampler_words.js" */

/**
 * Makes a bar under its figure. The styles size it from `--figure` and the chart's `--tallest`.
 * @param {Bar} bar
 */
function barNode({ kind, figure, striped, roll }) {
  return el(
    "div",
    { class: `lens-bar-${kind}`, style: `--figure:${figure}` },
    el("b", {}, figure),
    striped > 0 &&
      el("i", { class: "lens-striped", style: `--part:${Math.min(1, striped / figure)}` }),
    roll && el("i", { class: "lens-roll", style: `--part:${(roll - 0.5) / figure}` }),
  );
}

/**
 * Makes a token's bars, over its name.
 * @param {Column} column
 */
function columnNode({ name, isOthers, isMarked, bars }) {
  return el(
    "div",
    { class: "lens-column", "aria-current": isMarked },
    el("div", {}, bars.map(barNode)),
    el("span", { class: isOthers ? "lens-faint" : null }, name),
  );
}

/**
 * Makes the chart, with a caption and a key.
 * @param {Slot} slot
 * @param {Picture} picture
 */
export function samplerChart(slot, picture) {
  const columns = columnsOf(slot, picture);
  const plot = box("columns", columns.map(columnNode));
  plot.style.setProperty("--tallest", String(tallestFigure(columns)));
  return [el("p", { class: "lens-faint" }, CAPTION), plot, barKey(keyEntries(picture))];
}
