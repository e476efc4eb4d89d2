// The stages with a lane for each rank of candidate: the candidates, and the walk through them.

import { ANCHOR_COLUMN, Grid, slotCaptions } from "./grid.js";

/** @import { Content, Room } from "./stage.js" */

const MARGIN = 50;
const WALK_WIDTH = 5;
const SECONDS_A_SLOT = 0.45;
/** The walk's line into a slot appears this long before its pick lights up. */
const LINE_LEAD_SECONDS = 0.3;
const RANK_NAMES = ["", "2nd", "3rd"];
/**
 * Tokens that print nothing, by their marks. A mark alone in a box would look like a fault.
 * @type {Record<string, string>}
 */
const UNSEEN_TOKENS = { "␣": "a space", "↵": "new line" };

/**
 * Returns the stage that shows each slot's candidates, and where the first choices stumble.
 * @param {FollowedStep} step
 * @param {Room} room
 */
export function candidatesStage(step, room) {
  const grid = new Grid(room, slotCaptions(step), { margin: MARGIN });
  grid.addAnchor(step);
  for (const [lane, text] of RANK_NAMES.entries()) {
    grid.addCell(`rank ${lane}`, "label", { column: ANCHOR_COLUMN, lane }, { text });
  }
  for (const [slot, candidates] of step.candidates.entries()) {
    for (const [rank, { token, p }] of candidates.entries()) {
      const stumbles = rank === 0 && step.path[slot] > 0;
      const firstKind = stumbles ? "stumbling" : "picked";
      const kind = rank === 0 ? firstKind : "";
      addCandidate(grid, kind, { slot, rank, token }, { share: p, isSubject: stumbles });
    }
  }
  return grid;
}

/**
 * Returns the stage in which the walk picks a candidate in each slot.
 * @param {FollowedStep} step
 * @param {Room} room
 */
export function walkStage(step, room) {
  const grid = new Grid(room, slotCaptions(step), { margin: MARGIN });
  grid.addAnchor(step);
  for (const [slot, candidates] of step.candidates.entries()) {
    const delay = (slot + 1) * SECONDS_A_SLOT;
    for (const [rank, { token, pAfterPick }] of candidates.entries()) {
      const isPicked = rank === step.path[slot];
      const isTurn = isPicked && rank > 0;
      const pickKind = isTurn ? "picked walked turn" : "picked walked";
      const kind = isPicked ? pickKind : "passed";
      const content = { share: pAfterPick, delay, isSubject: isTurn };
      addCandidate(grid, kind, { slot, rank, token }, content);
    }
    grid.lines.push({
      key: `walk ${slot}`,
      kind: "walk",
      path: curveInto(grid, slot + 1, step.path[slot - 1] ?? 0, step.path[slot]),
      width: WALK_WIDTH,
      delay: delay - LINE_LEAD_SECONDS,
    });
  }
  return grid;
}

/**
 * @param {Grid} grid
 * @param {string} mark
 * @param {{ slot: number, rank: number, token: string }} candidate
 * @param {Content} content
 */
function addCandidate(grid, mark, { slot, rank, token }, content) {
  const name = UNSEEN_TOKENS[token];
  const kind = name ? `token note ${mark}` : `token ${mark}`;
  const cell = { column: slot + 1, lane: rank };
  grid.addCell(`candidate ${slot} ${rank}`, kind, cell, { text: name ?? token, ...content });
}

/**
 * Returns the SVG path from a cell of the column before to one of this column.
 * @param {Grid} grid
 * @param {number} column
 * @param {number} fromLane
 * @param {number} toLane
 */
function curveInto(grid, column, fromLane, toLane) {
  const start = grid.columnSpan(column - 1)[1];
  const end = grid.columnSpan(column)[0];
  const middle = (start + end) / 2;
  const [from, ...controls] = [
    grid.point(start, grid.laneMiddle(fromLane)),
    grid.point(middle, grid.laneMiddle(fromLane)),
    grid.point(middle, grid.laneMiddle(toLane)),
    grid.point(end, grid.laneMiddle(toLane)),
  ].map(({ x, y }) => `${x} ${y}`);
  return `M${from}C${controls.join(" ")}`;
}
