// The sampler's chart as a picture for a file. Nothing here touches the page.

import { COLOURS, tint } from "../common/palette.js";
import { Writer } from "../lattice/sheet.js";
import { CAPTION, columnsOf, keyEntries, tallestFigure } from "./sampler_bars.js";

/** @import { Paint } from "../lattice/sheet.js" */
/** @import { Bar } from "./sampler_bars.js" */
/** @import { Slot, Telling } from "./sampler_words.js" */

const WIDTH = 624;
const PLOT_HEIGHT = 200;
const BAR_WIDTH = 30;
const BAR_GAP = 4;
const ROW_HEIGHT = 20;
const GAP = 10;
const CENTRED = { "text-anchor": "middle" };
/** What stands under a bar, so that no colour is needed to tell them apart. */
const BAR_LABELS = { q: "q", p: "p", results: "result" };

/** @type {Record<string, Paint>} */
const PAINTS = {
  q: { colour: COLOURS.grey },
  p: { colour: COLOURS.wanted },
  results: { colour: COLOURS.accepted },
  surplus: { colour: COLOURS.grey, style: "striped" },
  leftover: { colour: COLOURS.wanted, style: "striped" },
  roll: { colour: "#000000", style: "dot" },
};

/**
 * Draws a bar, with its figure above it and its label below.
 * @param {Writer} writer
 * @param {Bar} bar
 * @param {{ x: number, bottom: number, unit: number }} place `unit` is the height of 1 in 100.
 */
function drawBar(writer, { kind, figure, striped, roll }, { x, bottom, unit }) {
  const middle = x + BAR_WIDTH / 2;
  const whole = { x, y: bottom - figure * unit, width: BAR_WIDTH, height: figure * unit };
  writer.paint(whole, PAINTS[kind]);
  if (striped > 0) {
    const stripes = kind === "q" ? PAINTS.surplus : PAINTS.leftover;
    writer.paint({ ...whole, height: Math.min(striped, figure) * unit }, stripes);
  }
  if (roll) {
    writer.paint({ x, y: bottom - roll * unit, width: BAR_WIDTH, height: unit }, PAINTS.roll);
  }
  writer.text(middle, whole.y - ROW_HEIGHT / 2, String(figure), CENTRED);
  const faint = { ...CENTRED, fill: writer.look.faint };
  writer.text(middle, bottom + ROW_HEIGHT / 2, BAR_LABELS[kind], faint);
}

/**
 * Returns a picture of the chart, with the answer so far above it and the slide's words below.
 * @param {{ context: string, slot: Slot, telling: Telling }} shown
 * @param {Look} look
 * @param {(label: string) => number} measure Returns a label's width at font size 1.
 */
export function samplerSheet({ context, slot, telling }, look, measure) {
  const { picture, words } = telling;
  const writer = new Writer(WIDTH, look, measure);
  writer.title(CAPTION);
  writer.paragraph(`Answer so far: ${context}`, { fill: look.faint });
  writer.take(GAP);

  const top = writer.take(ROW_HEIGHT); // for the tallest bar's figure
  const bottom = writer.take(PLOT_HEIGHT) + PLOT_HEIGHT;
  writer.take(ROW_HEIGHT); // for the bars' labels
  const namesY = writer.take(ROW_HEIGHT) + ROW_HEIGHT / 2;
  const columns = columnsOf(slot, picture);
  const width = WIDTH / columns.length;
  const unit = PLOT_HEIGHT / tallestFigure(columns);
  writer.add("path", [{ d: `M0 ${bottom}h${WIDTH}`, stroke: look.grid }]);
  for (const [index, { name, isOthers, isMarked, bars }] of columns.entries()) {
    if (isMarked) {
      const column = { x: index * width, y: top, width, height: writer.height - top };
      writer.paint(column, { colour: tint(COLOURS.accepted, 0.1) });
    }
    const middle = (index + 0.5) * width;
    let x = middle - (bars.length * (BAR_WIDTH + BAR_GAP) - BAR_GAP) / 2;
    for (const bar of bars) {
      drawBar(writer, bar, { x, bottom, unit });
      x += BAR_WIDTH + BAR_GAP;
    }
    const fill = isOthers ? look.faint : look.ink;
    writer.text(middle, namesY, name, { ...CENTRED, fill, "font-weight": 700 });
  }

  writer.take(GAP);
  writer.colourKey(keyEntries(picture).map(({ kind, name }) => ({ name, ...PAINTS[kind] })));
  writer.take(GAP);
  writer.paragraph(words);
  return writer.sheet(CAPTION);
}
