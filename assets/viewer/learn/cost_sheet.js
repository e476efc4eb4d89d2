// The costs' chart as a picture for a file. Nothing here touches the page.

import { fixed } from "../common/numbers.js";
import { COLOURS } from "../common/palette.js";
import { Writer } from "../lattice/sheet.js";
import { CAVEAT, partsKey, publishedWords, fullWidthMs, SOURCE, timeBars } from "./cost_bars.js";
import { modelTimes } from "./cost_model.js";
import { milliseconds } from "./cost_words.js";

/** @import { TimeBar } from "./cost_bars.js" */

const WIDTH = 624;
const BAR_HEIGHT = 36;
const GAP = 10;

/** @type {Record<string, string>} */
const PART_COLOURS = {
  weights: COLOURS.grey,
  requests: COLOURS.bonus,
  drafting: COLOURS.accepted,
  verifying: COLOURS.wanted,
};

/**
 * Draws a bar at the bottom, under its name and its sum.
 * @param {Writer} writer
 * @param {TimeBar} bar
 * @param {number} pixelsPerMs
 */
function drawBar(writer, { name, calculation, time, passes }, pixelsPerMs) {
  writer.take(GAP);
  writer.paragraph(`${name} ${calculation} ${milliseconds(time)}`);
  const y = writer.take(BAR_HEIGHT);
  const outline = { stroke: writer.look.paper, "stroke-width": 0.5 };
  const parts = passes.flatMap((pass) => Object.entries(pass));
  let start = 0;
  for (const [kind, partTime] of parts) {
    const end = Math.min(start + partTime, time);
    const place = {
      x: start * pixelsPerMs,
      y,
      width: (end - start) * pixelsPerMs,
      height: BAR_HEIGHT,
    };
    writer.add("rect", [{ ...place, ...outline, fill: PART_COLOURS[kind] }]);
    start = end;
  }
}

/**
 * Returns the chart for these settings of the sliders, which it names.
 * @param {Lesson["costs"]} costs
 * @param {CostSliders} settings
 * @param {Look} look
 * @param {(label: string) => number} measure Returns a label's width at font size 1.
 */
export function costSheet(costs, settings, look, measure) {
  const { batch, length, verify } = settings;
  const times = modelTimes(costs, settings);
  const title = `With drafts, about ${fixed(times.speedUp, 1)}× as fast as plain`;
  const faint = { fill: look.faint };
  const writer = new Writer(WIDTH, look, measure);
  writer.title(title);
  writer.paragraph(`${CAVEAT}.`, { "font-style": "italic" });
  writer.paragraph(
    `Requests at once: ${batch}. Tokens a step: ${fixed(length)}. ` +
      `Verifying a draft: ${fixed(verify, 3)} ms.`,
    faint,
  );
  for (const bar of timeBars(times, length)) {
    drawBar(writer, bar, WIDTH / fullWidthMs(times));
  }
  writer.take(GAP);
  writer.colourKey(partsKey(times).map(({ kind, name }) => ({ name, colour: PART_COLOURS[kind] })));
  writer.take(GAP);
  writer.paragraph(SOURCE, faint);
  const published = publishedWords(costs, settings);
  if (published) {
    writer.paragraph(published);
  }
  return writer.sheet(title);
}
