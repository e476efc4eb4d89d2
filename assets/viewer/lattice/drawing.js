// A step as SVG shapes. The page and the saved pictures are both made of these.

import { fixed } from "../common/numbers.js";
import { COLOURS, tint } from "../common/palette.js";
import { BONUS, candidateStyle, finalTextStyle } from "./boxes.js";
import { candidateChances } from "./chances.js";
import { lineShapes } from "./edges.js";
import { ANCHOR_SLOT, Layout } from "./layout.js";
import { Pen } from "./pen.js";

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
  pen.box(ANCHOR_SLOT, 0, labels[step.anchor], { fill: look.ink, ink: look.paper, bold: true });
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
    pen.box(slot, 0, "mask", { fill: tint(COLOURS.grey, 0.15), ink: look.faint });
    return;
  }
  if (step.confidence) {
    const confidence = `${fixed(100 * Number(step.confidence[slot]), 0)}% confident`;
    pen.text(layout.x(slot), CONFIDENCE_Y * scale, confidence, { size: SMALL_TEXT_SIZE * scale });
  }
  const chances = candidateChances(step, slot);
  layout.columns[slot].forEach((id, row) => {
    const rank = layout.rank(slot, id);
    const style = candidateStyle(layout, look, { slot, id });
    const mark = rankMark(rank, row, layout.candidates[slot].length);
    pen.box(slot, row, labels[id], style, { id, rank: mark, chance: chances?.[rank - 1] });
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
  pen.box(slotCount, 0, scene.labels[id], BONUS, { id });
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
    pen.box(slot, layout.textRow, labels[id], finalTextStyle(step, look, slot), { id });
  });
  const labelX = Math.min(layout.acceptPointX, layout.width - ACCEPT_LABEL_HALF_WIDTH * scale);
  const labelY = y + ACCEPT_LABEL_DROP * scale;
  pen.text(labelX, labelY, "accept point", { size, colour: look.ink, bold: true });
}
