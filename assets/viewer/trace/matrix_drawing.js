// The transition matrix as SVG shapes. Coordinates are pixels. Nothing here touches the page.

import { clamp } from "../common/numbers.js";
import { COLOURS, tint } from "../common/palette.js";
import { POINTED_COLOUR } from "../lattice/boxes.js";
import { fitLabel } from "../lattice/layout.js";

/** @import { Transitions } from "./transitions.js" */

const LABEL_SIZE = 11;
const LABEL_ROOM = 76;
const LABEL_GAP = 5;
/** How far a text's baseline lies under its middle. */
const BASELINE_DROP = 4;
const TITLE_Y = 11;
// The margins hold the labels. Those of the columns slant, and so reach past the last cell.
const LEFT = LABEL_ROOM + LABEL_GAP + 1;
const TOP = 78;
const RIGHT = 44;
const BOTTOM = 2;
const CELL_HEIGHT = 15;
const NARROWEST_CELL = 15;
const WIDEST_CELL = 24;
const CELL_GAP = 1;
/** The opacity of a cell whose term is 0. */
const FAINTEST_CELL = 0.05;

/**
 * Returns the colour of a term: blue if it adds to a score, and orange if it takes away.
 * @param {number} term
 * @param {number} largest The size that gets the full colour.
 */
export function colourOf(term, largest) {
  if (!Number.isFinite(term)) {
    return COLOURS.grey;
  }
  const colour = term > 0 ? COLOURS.accepted : COLOURS.rejected;
  return tint(colour, FAINTEST_CELL + ((1 - FAINTEST_CELL) * Math.abs(term)) / largest);
}

export class MatrixDrawing {
  /**
   * @param {Transitions} transitions
   * @param {number} availableWidth A matrix of many candidates takes more.
   */
  constructor(transitions, availableWidth) {
    const { rows, columns } = transitions;
    const fittingWidth = Math.floor((availableWidth - LEFT - RIGHT) / columns.length);
    this.transitions = transitions;
    this.cellWidth = clamp(fittingWidth, NARROWEST_CELL, WIDEST_CELL);
    this.width = this.left(columns.length) + RIGHT;
    this.height = this.top(rows.length) + BOTTOM;
  }

  /** @param {number} column */
  left(column) {
    return LEFT + column * this.cellWidth;
  }

  /** @param {number} row */
  top(row) {
    return TOP + row * CELL_HEIGHT;
  }

  /**
   * Returns what lies at a point: a cell, or the row or the column of a label, or null.
   * @param {number} x
   * @param {number} y
   * @returns {Pointed | null}
   */
  at(x, y) {
    const { slot, rows, columns } = this.transitions;
    const slant = Math.max(0, TOP - LABEL_GAP - y);
    const fromId = rows[Math.floor((y - TOP) / CELL_HEIGHT)];
    const toId = columns[Math.floor((x - slant - LEFT) / this.cellWidth)];
    return fromId === undefined && toId === undefined ? null : { slot, fromId, toId };
  }

  /** @returns {Shape[]} */
  cells() {
    const { terms, largest } = this.transitions;
    return terms.flatMap((rowTerms, row) =>
      rowTerms.map((term, column) => ({
        x: this.left(column),
        y: this.top(row),
        width: this.cellWidth - CELL_GAP,
        height: CELL_HEIGHT - CELL_GAP,
        fill: colourOf(term, largest),
      })),
    );
  }

  /**
   * Returns the frames round the drafted pair's cell, and round what is lit.
   * @param {Pointed | null} lit
   * @param {Look} look
   */
  frames(lit, look) {
    const drafted = this.frame(this.transitions.drafted, "drafted", look.ink);
    return lit ? [...drafted, ...this.frame(lit, "pointed", POINTED_COLOUR)] : drafted;
  }

  /**
   * Returns the frame round a cell, a row or a column, as a list. It is empty if that is not here.
   * @param {Pointed} pointed
   * @param {string} kind
   * @param {string} colour
   * @returns {Shape[]}
   */
  frame({ fromId, toId }, kind, colour) {
    const rows = spanOf(this.transitions.rows, fromId);
    const columns = spanOf(this.transitions.columns, toId);
    if (rows.first < 0 || columns.first < 0) {
      return [];
    }
    const frame = {
      "data-kind": kind,
      x: this.left(columns.first) - CELL_GAP / 2,
      y: this.top(rows.first) - CELL_GAP / 2,
      width: columns.count * this.cellWidth,
      height: rows.count * CELL_HEIGHT,
      fill: "none",
      stroke: colour,
      "stroke-width": 2,
    };
    return [frame];
  }

  /**
   * Returns the title of each axis.
   * @param {Look} look
   * @returns {Shape[]}
   */
  titles(look) {
    const { slot } = this.transitions;
    const before = slot ? `slot ${slot - 1}` : "anchor";
    const font = { fill: look.ink, "font-size": LABEL_SIZE, "font-weight": 600 };
    return [
      {
        ...font,
        text: `${before} ↓`,
        x: LEFT - LABEL_GAP,
        y: TOP - LABEL_GAP,
        "text-anchor": "end",
      },
      { ...font, text: `then slot ${slot} →`, x: LEFT, y: TITLE_Y, "text-anchor": "start" },
    ];
  }

  /**
   * Returns the tokens on both axes. Those of what is lit, or else of the drafted pair, are bold.
   * @param {Record<number, string>} labels
   * @param {Pointed | null} lit
   * @param {Look} look
   * @param {(label: string) => number} measure Returns a label's width at font size 1.
   * @returns {Shape[]}
   */
  tokens(labels, lit, look, measure) {
    const { rows, columns, drafted } = this.transitions;
    const { fromId, toId } = lit ?? drafted;

    /**
     * @param {number} id
     * @param {boolean} isBold
     */
    function label(id, isBold) {
      const { text, size } = fitLabel(labels[id], measure(labels[id]), LABEL_ROOM, LABEL_SIZE);
      const fill = isBold ? look.ink : look.faint;
      return { text, fill, "font-size": size, "font-weight": isBold ? 700 : 400 };
    }

    const rowLabels = rows.map((id, row) => {
      const y = this.top(row + 0.5) + BASELINE_DROP;
      const transform = `translate(${LEFT - LABEL_GAP} ${y})`;
      return { ...label(id, id === fromId), transform, "text-anchor": "end" };
    });
    const columnLabels = columns.map((id, column) => {
      const transform = `translate(${this.left(column + 0.5)} ${TOP - LABEL_GAP}) rotate(-45)`;
      return { ...label(id, id === toId), transform, "text-anchor": "start" };
    });
    return [...rowLabels, ...columnLabels];
  }
}

/**
 * Returns the part of an axis that a token takes up, or with no token the whole axis.
 * @param {number[]} ids
 * @param {number | undefined} id
 */
function spanOf(ids, id) {
  if (id === undefined) {
    return { first: 0, count: ids.length };
  }
  return { first: ids.indexOf(id), count: 1 };
}
