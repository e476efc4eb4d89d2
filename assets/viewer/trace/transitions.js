// The transitions into one slot, as the matrix shows them. Nothing here touches the page.

import { clamp } from "../common/numbers.js";

/**
 * What a step has recorded of one slot. `scores` has a row for each predecessor.
 * @typedef {{ predecessors: number[], candidates: number[], unary: Figure[], scores: Grid }}
 *   Recorded
 */

/** An axis has so many of its slot's best candidates, and any lower one that matters. */
const MOST_CANDIDATES = 32;
/** Terms that are all smaller than this are not stretched to full colour. */
const SMALLEST_SCALE = 0.01;

/**
 * Returns the ids that an axis shows, best first.
 * @param {number[]} candidates
 * @param {(number | null | undefined)[]} notable
 */
function axisOf(candidates, notable) {
  return candidates.filter((id, index) => index < MOST_CANDIDATES || notable.includes(id));
}

export class Transitions {
  /**
   * Returns the transitions into a slot, or null if the step has not recorded them.
   * @param {Scene} scene
   * @param {number} slot
   */
  static into(scene, slot) {
    const { anchor, candidates, unary, scores } = scene.step;
    if (!candidates?.[slot] || !unary || !scores) {
      return null;
    }
    const predecessors = slot ? candidates[slot - 1] : [anchor];
    return new Transitions(scene, slot, {
      predecessors,
      candidates: candidates[slot],
      unary: unary[slot],
      scores: scores[slot],
    });
  }

  /**
   * @param {Scene} scene
   * @param {number} slot
   * @param {Recorded} recorded
   */
  constructor({ step, note, focus }, slot, recorded) {
    this.slot = slot;
    this.recorded = recorded;
    /** The pair that was drafted. It has no cell if DSpark drafted beyond its candidates. */
    this.drafted = { slot, fromId: step.path[slot - 1] ?? step.anchor, toId: step.path[slot] };
    /** The ids of the tokens before, from the top down. */
    this.rows = axisOf(recorded.predecessors, [this.drafted.fromId]);
    /** The ids of the slot's own candidates, from the left. */
    this.columns = axisOf(recorded.candidates, [this.drafted.toId, note.wanted, focus?.id]);
    /** What each pair adds to its candidate's own score, by row and column. */
    this.terms = this.rows.map((fromId) =>
      this.columns.map((toId) => this.scoresOf(fromId, toId)?.added ?? NaN),
    );
    const sizes = this.terms.flat().filter(Number.isFinite).map(Math.abs);
    /** The size of the largest term, which gets the full colour. */
    this.largest = Math.max(SMALLEST_SCALE, ...sizes);
  }

  /**
   * Returns a pair's score and its two parts, or null if either token is no candidate.
   * @param {number | undefined} fromId
   * @param {number | undefined} toId
   */
  scoresOf(fromId, toId) {
    const { predecessors, candidates, unary, scores } = this.recorded;
    const row = predecessors.indexOf(fromId ?? -1);
    const column = candidates.indexOf(toId ?? -1);
    if (row < 0 || column < 0) {
      return null;
    }
    const alone = unary[column];
    const total = scores[row][column];
    return { alone, added: Number(total) - Number(alone), total };
  }

  /**
   * Returns the cell that lies so far from another, or the nearest at the matrix's edge.
   * @param {Pointed} start
   * @param {number} byRows
   * @param {number} byColumns
   * @returns {Pointed}
   */
  cellBeside({ fromId = -1, toId = -1 }, byRows, byColumns) {
    const { slot, rows, columns } = this;
    const row = clamp(rows.indexOf(fromId) + byRows, 0, rows.length - 1);
    const column = clamp(columns.indexOf(toId) + byColumns, 0, columns.length - 1);
    return { slot, fromId: rows[row], toId: columns[column] };
  }
}
