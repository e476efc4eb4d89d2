// A lattice as a figure for a paper. It is the same in any window. Nothing here touches the page.

import { drawing } from "./drawing.js";
import { drawLegend, legendEntries } from "./legend.js";
import { directionOf } from "./pen.js";
import { probabilitiesMeaning } from "./probabilities.js";
import { Writer } from "./sheet.js";

/** The rows of candidates, unless all are asked for. */
export const PICTURED_ROWS = 6;
const WIDTH = 900;
/** A column is at least so wide if its boxes also hold a probability. */
const COLUMN_WITH_FIGURES = 138;
const CONTEXT_SIZE = 13;
const CONTEXT_HEIGHT = 22;
const GAP = 8;

/**
 * Returns a lattice's picture, and a sentence for each addition that the trace does not hold.
 * @param {Scene} scene
 * @param {Additions} additions
 * @param {Look} look
 * @param {(label: string) => number} measure Returns a label's width at font size 1.
 * @returns {{ sheet: Sheet, missing: string[] }}
 */
export function latticeSheet(scene, additions, look, measure) {
  const shown = { ...scene, scale: 1, pointed: null, probabilities: additions.probabilities };
  const shapes = fittedDrawing(shown, look, measure);
  const writer = new Writer(shapes.width, look, measure);
  const context = additions.context ? fittingEnd(scene.note.before ?? "", writer) : "";
  if (context) {
    drawContext(writer, context);
  }
  const top = writer.take(shapes.height);
  writer.add("path", shapes.lines, top);
  writer.add("rect", shapes.boxes, top);
  writer.add("line", shapes.bars, top);
  writer.add("text", shapes.texts, top);
  writer.add("path", shapes.badges, top);
  if (shapes.marks.has("figure")) {
    writer.paragraph(probabilitiesMeaning(shown));
  }
  if (additions.legend) {
    writer.take(GAP);
    drawLegend(writer, legendEntries(shown, shapes, context));
  }

  const missing = [];
  if (additions.context && !context) {
    missing.push("The trace has no text before this anchor, so the picture has none.");
  }
  if (additions.probabilities && !shapes.marks.has("figure")) {
    missing.push(
      `This step has no probabilities of the ${additions.probabilities}, so the picture has none.`,
    );
  }
  const sentence = scene.reveal ? "" : scene.note.sentence;
  return { sheet: writer.sheet(`Token lattice. ${sentence}`), missing };
}

/**
 * Returns the lattice's shapes, with wider columns if they hold probabilities.
 * @param {Scene} scene
 * @param {Look} look
 * @param {(label: string) => number} measure
 */
function fittedDrawing(scene, look, measure) {
  const usual = drawing(scene, WIDTH, look, measure);
  if (!usual.marks.has("figure")) {
    return usual;
  }
  const columnCount = new Set(usual.boxes.map((box) => box["data-slot"])).size;
  return drawing(scene, Math.max(WIDTH, columnCount * COLUMN_WITH_FIGURES), look, measure);
}

/**
 * Returns as much of a text's end as fits on one line.
 * @param {string} text
 * @param {Writer} writer
 */
function fittingEnd(text, { width, measure }) {
  const letters = [...text];
  let fitting = text;
  while (measure(fitting) * CONTEXT_SIZE > width) {
    letters.shift();
    fitting = `…${letters.join("")}`;
  }
  return fitting;
}

/**
 * @param {Writer} writer
 * @param {string} context
 */
function drawContext(writer, context) {
  const direction = directionOf(context);
  writer.paragraph("text before the anchor", { fill: writer.look.faint });
  writer.text(0, writer.take(CONTEXT_HEIGHT) + CONTEXT_HEIGHT / 2, context, {
    "font-size": CONTEXT_SIZE,
    "text-anchor": direction === "rtl" ? "end" : "start",
    direction,
  });
  writer.take(GAP);
}
