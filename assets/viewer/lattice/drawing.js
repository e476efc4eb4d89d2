// A step as SVG shapes. The page and the saved pictures are both made of these.

import { fixed } from "../common/numbers.js";
import { boxStyle, candidateStyle, finalTextMark } from "./boxes.js";
import { candidateChances } from "./chances.js";
import { lineShapes } from "./edges.js";
import { ANCHOR_SLOT, Layout } from "./layout.js";
import { Pen } from "./pen.js";
import { writtenProbability } from "./probabilities.js";

// Sizes at scale 1.
const CAPTION_SIZE = 11.5;
const CAPTION_Y = 12;
const SMALL_TEXT_SIZE = 10;
const CONFIDENCE_Y = 26;
const ROW_NUMBER_INSET = 8;
const ACCEPT_LABEL_DROP = 24;
const ACCEPT_LABEL_HALF_WIDTH = 46;

/**
 * Returns the shapes of a step's lattice.
 * @param {Scene} scene
 * @param {number} availableWidth
 * @param {Look} look
 * @param {(label: string) => number} measure Returns a label's width at font size 1.
 * @returns {Drawing}
 */
export function drawing(scene, availableWidth, look, measure) {
  const layout = new Layout(scene, availableWidth);
  const pen = new Pen(layout, look, measure);
  drawAnchor(pen);
  for (let slot = 0; slot < layout.slotCount; slot++) {
    drawSlot(pen, slot);
  }
  if (layout.hasBegun("candidates")) {
    drawRowNumbers(pen);
  }
  if (layout.showsBonus) {
    drawBonus(pen);
  }
  if (layout.hasBegun("done") && layout.slotCount) {
    drawFinalText(pen);
  }
  return {
    width: layout.width,
    height: layout.height,
    centre: layout.centre,
    ...lineShapes(layout, look),
    boxes: pen.boxes,
    bars: pen.bars,
    texts: pen.texts,
    badges: pen.badges,
    marks: pen.marks,
  };
}

/**
 * Writes the caption over a slot's column.
 * @param {Pen} pen
 * @param {number} slot
 * @param {string} text
 */
function drawCaption(pen, slot, text) {
  const { scale } = pen.layout.scene;
  pen.text(pen.layout.x(slot), CAPTION_Y * scale, text, { size: CAPTION_SIZE * scale });
}

/** @param {Pen} pen */
function drawAnchor(pen) {
  const { look } = pen;
  const { step, labels } = pen.layout.scene;
  drawCaption(pen, ANCHOR_SLOT, "anchor");
  pen.box(ANCHOR_SLOT, 0, labels[step.anchor], boxStyle("anchor", look));
}

/**
 * Draws a slot's caption, and its candidates or the mask that comes before them.
 * @param {Pen} pen
 * @param {number} slot
 */
function drawSlot(pen, slot) {
  const { layout, look } = pen;
  const { step, note, labels, scale } = layout.scene;
  const isUnverified = slot >= step.verified && layout.hasBegun("verify") && !note.tree;
  drawCaption(pen, slot, isUnverified ? "not verified" : `slot ${slot}`);
  if (!layout.hasBegun("candidates")) {
    pen.box(slot, 0, "mask", boxStyle("mask", look));
    return;
  }
  if (step.confidence) {
    const confidence = `${fixed(100 * Number(step.confidence[slot]), 0)}% confident`;
    pen.marks.add("confidence");
    pen.text(layout.x(slot), CONFIDENCE_Y * scale, confidence, { size: SMALL_TEXT_SIZE * scale });
  }
  const chances = candidateChances(step, slot);
  layout.columns[slot].forEach((id, row) => {
    const rank = layout.rank(slot, id);
    const style = candidateStyle(layout, look, { slot, id });
    const mark = rankMark(rank, row, layout.candidates[slot].length);
    const figure = writtenProbability(layout.scene, { slot, id });
    pen.box(slot, row, labels[id], style, { id, rank: mark, chance: chances?.[rank - 1], figure });
  });
}

/**
 * Returns the rank to write in a token's box. There is none if the row's number says it already.
 * @param {number} rank
 * @param {number} row
 * @param {number} candidateCount
 */
function rankMark(rank, row, candidateCount) {
  if (rank === row + 1) {
    return "";
  }
  return rank === Infinity ? `>${candidateCount}` : `${rank}`;
}

/**
 * Numbers the rows, under the anchor.
 * @param {Pen} pen
 */
function drawRowNumbers(pen) {
  const { layout } = pen;
  const { scale } = layout.scene;
  const x = layout.x(ANCHOR_SLOT) + layout.boxWidth / 2 - ROW_NUMBER_INSET * scale;
  for (let row = 1; row < layout.topRows; row++) {
    pen.marks.add("rowNumber");
    pen.text(x, layout.y(row), `${row + 1}`, { size: SMALL_TEXT_SIZE * scale });
  }
}

/**
 * Draws the target's own token after the last slot.
 * @param {Pen} pen
 */
function drawBonus(pen) {
  const { slotCount, scene } = pen.layout;
  const id = /** @type {number} */ (scene.note.wanted);
  drawCaption(pen, slotCount, slotCount ? "bonus" : "next token");
  const figure = writtenProbability(scene, { slot: slotCount, id });
  pen.box(slotCount, 0, scene.labels[id], boxStyle("bonus", pen.look), { id, figure });
}

/**
 * Draws the text that was finally committed, and the label of the accept point.
 * @param {Pen} pen
 */
function drawFinalText(pen) {
  const { layout, look } = pen;
  const { step, note, labels, scale } = layout.scene;
  const y = layout.y(layout.textRow);
  const size = CAPTION_SIZE * scale;
  pen.text(layout.x(ANCHOR_SLOT), y, "final text", { size });
  note.ahead.forEach((id, slot) => {
    const style = boxStyle(finalTextMark(step, slot), look);
    // The later text follows the correction, and not the drafts that the probabilities assume.
    const figure = slot === step.accepted ? writtenProbability(layout.scene, { slot, id }) : "";
    pen.box(slot, layout.textRow, labels[id], style, { id, figure });
  });
  const labelX = Math.min(layout.acceptPointX, layout.width - ACCEPT_LABEL_HALF_WIDTH * scale);
  const labelY = y + ACCEPT_LABEL_DROP * scale;
  pen.text(labelX, labelY, "accept point", { size, colour: look.ink, bold: true });
}
