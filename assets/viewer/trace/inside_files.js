// The drafter's workings in one step, as a picture and as a table. Nothing here touches the page.

import { sum } from "../common/numbers.js";
import { COLOURS, tint } from "../common/palette.js";
import { fitLabel } from "../lattice/layout.js";
import { Writer } from "../lattice/sheet.js";
import { neighbourColour, PARTS, percentage, PLACES } from "./inside_parts.js";

const NAME_WIDTH = 64;
const COLUMN_WIDTH = 120;
const CELL_WIDTH = 112;
const FIGURE_WIDTH = 36;
const FIGURE_GAP = 4;
const ROW_HEIGHT = 22;
const CELL_HEIGHT = 18;
const LABEL_SIZE = 11.5;
const LEAST_WIDTH = 560;
const GAP = 10;

/** @param {Figure[]} groups */
function meanShare(groups) {
  return sum(groups.map(Number)) / groups.length;
}

/**
 * Writes a token at the left of a cell.
 * @param {Writer} writer
 * @param {{ x: number, y: number, room: number }} place
 * @param {string} label
 * @param {boolean} isBold
 */
function writeToken(writer, { x, y, room }, label, isBold) {
  const { text, size } = fitLabel(label, writer.measure(label), room, LABEL_SIZE);
  writer.text(x, y, text, { "font-size": size, "font-weight": isBold ? 700 : 400 });
}

/**
 * Draws bands side by side in a cell, and its figure after them.
 * @param {Writer} writer
 * @param {{ x: number, y: number }} cell Its left side and its middle.
 * @param {{ share: number, colour: string }[]} bands
 * @param {Figure} figure
 */
function drawCell(writer, { x, y }, bands, figure) {
  let left = x;
  const shapes = bands.map(({ share, colour }) => {
    const width = share * (CELL_WIDTH - FIGURE_WIDTH);
    left += width;
    return { x: left - width, y: y - CELL_HEIGHT / 2, width, height: CELL_HEIGHT, fill: colour };
  });
  writer.add("rect", shapes);
  writer.text(x + CELL_WIDTH - FIGURE_WIDTH + FIGURE_GAP, y, percentage(figure));
}

/**
 * Draws a titled part, with a row for each layer.
 * @template Value
 * @param {Writer} writer
 * @param {{ title: string, note: string }} part
 * @param {Value[][]} values By layer and slot.
 * @param {(value: Value, cell: { x: number, y: number }) => void} drawValue
 */
function drawPart(writer, { title, note }, values, drawValue) {
  const faint = { fill: writer.look.faint };
  writer.take(GAP);
  writer.title(title);
  writer.paragraph(note, faint);
  values.forEach((row, layer) => {
    const y = writer.take(ROW_HEIGHT) + ROW_HEIGHT / 2;
    writer.text(0, y, `layer ${layer}`, faint);
    row.forEach((value, slot) => drawValue(value, { x: NAME_WIDTH + slot * COLUMN_WIDTH, y }));
  });
}

/**
 * Draws each slot's number, over its final token.
 * @param {Writer} writer
 * @param {string[]} text
 */
function drawHead(writer, text) {
  const faint = { fill: writer.look.faint };
  const slotsY = writer.take(CELL_HEIGHT) + CELL_HEIGHT / 2;
  const y = writer.take(CELL_HEIGHT) + CELL_HEIGHT / 2;
  writer.text(0, y, "final text", faint);
  text.forEach((token, slot) => {
    const x = NAME_WIDTH + slot * COLUMN_WIDTH;
    writer.text(x, slotsY, `slot ${slot}`, faint);
    writeToken(writer, { x, y, room: CELL_WIDTH }, token || "–", true);
  });
}

/**
 * @param {string} title
 * @param {Inside} inside
 * @param {Look} look
 * @param {(label: string) => number} measure Returns a label's width at font size 1.
 */
export function insideSheet(title, inside, look, measure) {
  const width = Math.max(LEAST_WIDTH, NAME_WIDTH + inside.text.length * COLUMN_WIDTH);
  const writer = new Writer(width, look, measure);
  drawHead(writer, inside.text);
  if (inside.neighbour) {
    drawPart(writer, PARTS.neighbour, inside.neighbour, (groups, cell) => {
      const share = 1 / groups.length;
      const bands = groups.map((taken) => ({ share, colour: neighbourColour(Number(taken)) }));
      drawCell(writer, cell, bands, meanShare(groups));
    });
  }
  drawPart(writer, PARTS.predictions, inside.predictions, ({ tokens, p, right }, { x, y }) => {
    const colour = right ? tint(COLOURS.accepted, 0.3) : tint(COLOURS.grey, 0.1);
    drawCell(writer, { x, y }, [{ share: 1, colour }], p[0]);
    writeToken(writer, { x: x + 3, y, room: CELL_WIDTH - FIGURE_WIDTH - 6 }, tokens[0], right);
  });
  drawPart(writer, PARTS.attention, inside.attention, (shares, cell) => {
    const bands = PLACES.map(({ colour }, place) => ({
      share: Number(shares[place]) || 0,
      colour,
    }));
    drawCell(writer, cell, bands, shares[PLACES.length - 1]);
  });
  writer.colourKey(PLACES);
  if (inside.notice) {
    writer.paragraph(inside.notice);
  }
  return writer.sheet(title);
}

/**
 * Returns a table with a row for each layer and slot.
 * @param {string} title
 * @param {Inside} inside
 * @returns {SavedTable}
 */
export function insideRows(title, { text, predictions, attention, neighbour, notice }) {
  const columns = ["Layer", "Slot", "Final text", "Predicted", "Its probability"];
  columns.push(...PLACES.map(({ name }) => `Attention on ${name}`));
  if (neighbour) {
    columns.push("Taken from the neighbour");
  }
  const rows = [];
  const shown = [];
  for (const [layer, slots] of predictions.entries()) {
    for (const [slot, { tokens, p }] of slots.entries()) {
      const names = [layer, slot, text[slot], tokens[0]];
      const shares = [p[0], ...attention[layer][slot]];
      if (neighbour) {
        shares.push(meanShare(neighbour[layer][slot]));
      }
      rows.push([...names, ...shares]);
      shown.push([...names.map(String), ...shares.map(percentage)]);
    }
  }
  const note = `Predicted is the likeliest token if the drafter ended at that layer. ${notice}`;
  return { title, note: note.trim(), columns, rows, shown };
}
