// The stage that adds up the selector's scores for one slot, after one token of the slot before.

import { fixed } from "../../common/numbers.js";
import { Stage } from "./stage.js";

/** @import { Content, Room } from "./stage.js" */

/** Where each column starts and ends, as shares of the stage's width. */
const WIDE_COLUMNS = {
  before: [0.05, 0.17],
  candidate: [0.32, 0.44],
  ownScore: [0.48, 0.64],
  fit: [0.64, 0.82],
  total: [0.82, 0.95],
};
const NARROW_COLUMNS = {
  before: [0, 0.14],
  candidate: [0.23, 0.45],
  ownScore: [0.46, 0.61],
  fit: [0.61, 0.8],
  total: [0.8, 1],
};

const HEIGHT = 400;
const HEAD = { y: 0, height: 76 };
const FIRST_ROW_Y = 96;
const ROW_PITCH = 104;
const CELL_HEIGHT = 56;
/** The band behind the best candidate's row reaches this far beyond its cells. */
const BAND_MARGIN = 14;
const BEST_LINE_WIDTH = 5;
const OTHER_LINE_WIDTH = 2;
const LINE_GAP = 6;

/** @param {number} rank */
function rowOf(rank) {
  return { y: FIRST_ROW_Y + rank * ROW_PITCH, height: CELL_HEIGHT };
}

/** @param {number} fit */
function signed(fit) {
  return `${fit < 0 ? "" : "+"}${fixed(fit, 1)}`;
}

class ScoreTable extends Stage {
  /** @param {Room} room */
  constructor({ width, isNarrow }) {
    super(width, HEIGHT);
    this.columns = isNarrow ? NARROW_COLUMNS : WIDE_COLUMNS;
  }

  /** @param {keyof typeof WIDE_COLUMNS} column */
  span(column) {
    return this.columns[column].map((share) => share * this.width);
  }

  /**
   * @param {string} key
   * @param {string} kind
   * @param {{ column: keyof typeof WIDE_COLUMNS, y: number, height: number }} cell
   * @param {Content} content
   */
  addCell(key, kind, { column, y, height }, content) {
    const [left, right] = this.span(column);
    this.addPart(key, kind, { x: left, y, width: right - left, height }, content);
  }

  /**
   * @param {keyof typeof WIDE_COLUMNS} column
   * @param {string} text
   */
  addHead(column, text) {
    this.addCell(`head ${column}`, "label", { column, ...HEAD }, { text });
  }

  /**
   * Adds the band behind a row.
   * @param {number} rank
   */
  addBand(rank) {
    const x = this.span("candidate")[0] - BAND_MARGIN;
    this.addPart("best", "panel best", {
      x,
      y: rowOf(rank).y - BAND_MARGIN,
      width: this.span("total")[1] - x,
      height: CELL_HEIGHT + 2 * BAND_MARGIN,
    });
  }
}

/**
 * Returns the stage with a row for each candidate of the rescued slot: own score + fit = sum.
 * @param {FollowedStep} step
 * @param {Room} room
 * @param {Sums} sums
 */
export function scoresStage(step, room, sums) {
  const { slot } = step.rescue;
  const before = step.candidates[slot - 1];
  const table = new ScoreTable(room);
  table.addHead("before", `slot ${slot - 1}`);
  table.addHead("candidate", `slot ${slot}`);
  table.addHead("ownScore", room.isNarrow ? "own\nscore" : "own score");
  table.addHead("fit", `fit after${room.isNarrow ? "\n" : " "}“${before[sums.after].token}”`);
  table.addHead("total", "sum");
  table.addBand(sums.best);
  for (const [rank, { token }] of before.entries()) {
    const kind = rank === sums.after ? "token picked" : "token passed";
    const cell = { column: /** @type {const} */ ("before"), ...rowOf(rank) };
    table.addCell(`candidate ${slot - 1} ${rank}`, kind, cell, { text: token });
  }
  for (const rank of step.candidates[slot].keys()) {
    addRow(table, step, sums, rank);
  }
  return table;
}

/**
 * Adds a candidate, the line to it from the token before, and its sum.
 * @param {ScoreTable} table
 * @param {FollowedStep} step
 * @param {Sums} sums
 * @param {number} rank
 */
function addRow(table, step, sums, rank) {
  const { slot } = step.rescue;
  const row = rowOf(rank);
  const isBest = rank === sums.best;
  const candidate = { text: step.candidates[slot][rank].token, isSubject: true };
  const tokenKind = isBest ? "token picked" : "token";
  table.addCell(`candidate ${slot} ${rank}`, tokenKind, { column: "candidate", ...row }, candidate);

  const ownScore = { text: fixed(sums.ownScores[rank], 1) };
  const fit = { text: signed(sums.fits[rank]) };
  const total = { text: `= ${fixed(sums.totals[rank], 1)}`, isSubject: true };
  const fitKind = sums.fits[rank] < 0 ? "figure loss" : "figure gain";
  const totalKind = isBest ? "figure strong" : "figure";
  table.addCell(`own score ${rank}`, "figure", { column: "ownScore", ...row }, ownScore);
  table.addCell(`fit ${rank}`, fitKind, { column: "fit", ...row }, fit);
  table.addCell(`total ${rank}`, totalKind, { column: "total", ...row }, total);

  const from = { x: table.span("before")[1] + LINE_GAP, y: rowOf(sums.after).y + CELL_HEIGHT / 2 };
  const to = { x: table.span("candidate")[0] - LINE_GAP, y: row.y + CELL_HEIGHT / 2 };
  const width = isBest ? BEST_LINE_WIDTH : OTHER_LINE_WIDTH;
  table.addArrow(`pair ${sums.after} ${rank}`, isBest ? "walk" : "flow", [from, to], { width });
}
