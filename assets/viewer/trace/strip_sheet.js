// The strip of steps as a chart for a file, with axes and a key. Nothing here touches the page.

import { range } from "../common/numbers.js";
import { CAUSES } from "../common/palette.js";
import { Writer } from "../lattice/sheet.js";

const WIDTH = 900;
const PLOT_HEIGHT = 120;
const AXIS_WIDTH = 26;
const RIGHT_MARGIN = 16;
const TICKS_HEIGHT = 20;
const WIDEST_STEP = 40;
const MOST_TICKS = { steps: 12, tokens: 5 };
/** The share of a step's width that its bar fills. */
const BAR_SHARE = 0.84;
const GAP = 10;

/**
 * Returns round numbers from 0 up to `highest`, at most so many after 0.
 * @param {number} highest
 * @param {number} most
 */
function ticksUpTo(highest, most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, highest / most)));
  const intervals = [1, 2, 5, 10].map((factor) => factor * power);
  const interval = intervals.find((size) => highest / size <= most) ?? power;
  return range(Math.floor(highest / interval) + 1).map((index) => index * interval);
}

/**
 * @param {Outline} outline
 * @param {Look} look
 * @param {(label: string) => number} measure Returns a label's width at font size 1.
 */
export function stripSheet({ lengths, causes }, look, measure) {
  const title = "Tokens that each step gave, and why it ended";
  const writer = new Writer(WIDTH, look, measure);
  writer.title(title);
  writer.take(GAP);
  const bottom = writer.take(PLOT_HEIGHT) + PLOT_HEIGHT;
  const longest = lengths.reduce((most, length) => Math.max(most, length), 1);
  const tokenHeight = PLOT_HEIGHT / longest;
  const stepWidth = Math.min(WIDEST_STEP, (WIDTH - AXIS_WIDTH - RIGHT_MARGIN) / lengths.length);
  const plotWidth = stepWidth * lengths.length;

  for (const tokens of ticksUpTo(longest, MOST_TICKS.tokens)) {
    const y = bottom - tokens * tokenHeight;
    writer.add("path", [{ d: `M${AXIS_WIDTH} ${y}h${plotWidth}`, stroke: look.grid }]);
    writer.text(AXIS_WIDTH - 6, y, String(tokens), { fill: look.faint, "text-anchor": "end" });
  }
  const bars = lengths.map((length, index) => ({
    x: AXIS_WIDTH + (index + (1 - BAR_SHARE) / 2) * stepWidth,
    y: bottom - length * tokenHeight,
    width: stepWidth * BAR_SHARE,
    height: length * tokenHeight,
    fill: CAUSES[causes[index]].colour,
    "data-step": index,
  }));
  writer.add("rect", bars);

  const centred = { fill: look.faint, "text-anchor": "middle" };
  const ticksY = writer.take(TICKS_HEIGHT) + TICKS_HEIGHT / 2;
  for (const index of ticksUpTo(lengths.length - 1, MOST_TICKS.steps)) {
    writer.text(AXIS_WIDTH + (index + 0.5) * stepWidth, ticksY, String(index), centred);
  }
  writer.text(AXIS_WIDTH + plotWidth / 2, writer.take(TICKS_HEIGHT) + GAP / 2, "step", centred);
  const present = Object.entries(CAUSES).filter(([cause]) => causes.includes(cause));
  writer.colourKey(present.map(([name, { colour }]) => ({ name, colour })));
  return writer.sheet(title);
}
