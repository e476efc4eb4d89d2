// The transitions into one slot, as a grid of colours.

import { el, fill, remark, token } from "../common/dom.js";
import { clamp, fixed } from "../common/numbers.js";
import { COLOURS, tint } from "../common/palette.js";
import { currentLook } from "../common/theme.js";

const CANVAS_WIDTH = 256;
/** The share of a cell's side that is coloured. The rest is the gap to the next cell. */
const CELL_SHARE = 0.92;
const FRAME_WIDTH = 3;
// A cell has this opacity at a term of 0, and so much more at the largest term.
const FAINTEST_CELL = 0.06;
const OPACITY_RANGE = 0.94;
/** Terms that are all smaller than this are not stretched to full colour. */
const SMALLEST_SCALE = 0.01;

/**
 * Makes the heat map of the transition terms alone, with a row for each predecessor. Returns null
 * if the step has no transitions.
 * @param {Scene} scene
 * @param {number} slot
 */
export function heatMap({ step, labels }, slot) {
  const { unary, candidates } = step;
  const scores = step.scores?.[slot];
  if (!scores || !unary || !candidates) {
    return null;
  }
  const terms = scores.map((row) =>
    row.map((score, column) => Number(score) - Number(unary[slot][column])),
  );
  const largest = largestMagnitude(terms);
  const predecessors = slot ? candidates[slot - 1] : [step.anchor];
  const takenRow = slot ? predecessors.indexOf(step.path[slot - 1]) : 0;
  const takenColumn = candidates[slot].indexOf(step.path[slot]);
  const canvas = paint(terms, largest, takenRow, takenColumn);

  const hint = hintFor(slot, largest);
  const readout = remark(hint);
  canvas.onmouseleave = () => fill(readout, hint);
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const row = cellAt(offsetY, canvas, terms[0].length);
    const column = cellAt(offsetX, canvas, terms[0].length);
    if (terms[row]) {
      const from = token(labels[predecessors[row]]);
      const to = token(labels[candidates[slot][column]]);
      fill(readout, from, " → ", to, ` ${fixed(terms[row][column])}`);
    }
  };
  return el(
    "section",
    { class: "lens-heat" },
    el("h4", {}, `Transitions into slot ${slot}`),
    el("div", {}, canvas, readout),
  );
}

/**
 * Returns the size of the largest finite term, which gets the full colour.
 * @param {number[][]} terms
 */
function largestMagnitude(terms) {
  const finite = terms.flat().filter(Number.isFinite);
  return finite.reduce((largest, term) => Math.max(largest, Math.abs(term)), SMALLEST_SCALE);
}

/**
 * Makes a canvas with a cell for each term, and a frame round the one that the walk took.
 * @param {number[][]} terms
 * @param {number} largest
 * @param {number} takenRow Negative if the drafted predecessor is no candidate.
 * @param {number} takenColumn Negative if the draft is no candidate.
 */
function paint(terms, largest, takenRow, takenColumn) {
  const side = CANVAS_WIDTH / terms[0].length;
  const canvas = el("canvas", {
    width: CANVAS_WIDTH,
    height: Math.ceil(side * terms.length),
    role: "img",
    "aria-label": "Transition heat map",
  });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  for (const [row, rowTerms] of terms.entries()) {
    for (const [column, term] of rowTerms.entries()) {
      context.fillStyle = colourOf(term, largest);
      context.fillRect(column * side, row * side, side * CELL_SHARE, side * CELL_SHARE);
    }
  }
  if (takenRow >= 0 && takenColumn >= 0) {
    const frameSide = side - FRAME_WIDTH;
    context.strokeStyle = currentLook().ink;
    context.lineWidth = FRAME_WIDTH;
    context.strokeRect(takenColumn * side + 1, takenRow * side + 1, frameSide, frameSide);
  }
  return canvas;
}

/**
 * @param {number} term
 * @param {number} largest
 */
function colourOf(term, largest) {
  if (!Number.isFinite(term)) {
    return COLOURS.grey;
  }
  const colour = term > 0 ? COLOURS.accepted : COLOURS.rejected;
  return tint(colour, FAINTEST_CELL + (OPACITY_RANGE * Math.abs(term)) / largest);
}

/**
 * Returns the row or the column that lies so many pixels into the canvas.
 * @param {number} offset
 * @param {HTMLCanvasElement} canvas
 * @param {number} columnCount
 */
function cellAt(offset, canvas, columnCount) {
  return clamp(Math.floor((offset * columnCount) / canvas.clientWidth), 0, columnCount - 1);
}

/**
 * Returns the words that say how to read the map.
 * @param {number} slot
 * @param {number} largest
 */
function hintFor(slot, largest) {
  const rows = slot ? `A row is a candidate of slot ${slot - 1}` : "The row is the anchor";
  return (
    `${rows}, and a column one of slot ${slot}. Blue adds up to ${fixed(largest, 1)} to its ` +
    "score, and orange takes away. The frame marks the edge that was taken."
  );
}
