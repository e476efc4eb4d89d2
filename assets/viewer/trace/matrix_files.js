// The transition matrix as a picture and as a table, for files. Nothing here touches the page.

import { fixed } from "../common/numbers.js";
import { Writer } from "../lattice/sheet.js";
import { asCell } from "./cells.js";
import { colourOf, MatrixDrawing } from "./matrix_drawing.js";

/** @import { Transitions } from "./transitions.js" */

const ROOM = 600;
const LEAST_WIDTH = 420;
/** The terms that the key shows, as shares of the largest. */
const KEY_SHARES = [-1, -0.5, 0, 0.5, 1];
const GAP = 8;

/** @param {Transitions} transitions */
export function matrixTitle({ slot }) {
  return `Transition scores into slot ${slot}`;
}

/**
 * Returns the words that say what the matrix shows.
 * @param {Scene} scene
 * @param {Transitions} transitions
 * @param {string} onTheDraft What to say of the drafted pair.
 */
export function matrixCaption({ manner }, { columns, recorded }, onTheDraft) {
  const meaning =
    `What the ${manner.pairScorer} adds to a candidate's score (a column) ` +
    `when it follows a token (a row). ${onTheDraft}`;
  const count = recorded.candidates.length;
  if (columns.length < count) {
    return `${meaning} ${columns.length} of the ${count} candidates are shown.`;
  }
  return meaning;
}

/**
 * @param {Scene} scene
 * @param {Transitions} transitions
 * @param {Look} look
 * @param {(label: string) => number} measure Returns a label's width at font size 1.
 */
export function matrixSheet(scene, transitions, look, measure) {
  const { largest } = transitions;
  const drawing = new MatrixDrawing(transitions, ROOM);
  const frames = drawing.frames(null, look);
  const writer = new Writer(Math.max(LEAST_WIDTH, drawing.width), look, measure);
  writer.title(matrixTitle(transitions));
  const onTheDraft = frames.length ? "The drafted pair is framed." : "";
  writer.paragraph(matrixCaption(scene, transitions, onTheDraft), { fill: look.faint });
  writer.take(GAP);
  const top = writer.take(drawing.height + GAP);
  writer.add("rect", [...drawing.cells(), ...frames], top);
  writer.add("text", drawing.titles(look), top);
  writer.add("text", drawing.tokens(scene.labels, null, look, measure), top);
  const terms = KEY_SHARES.map((share) => share * largest);
  writer.colourKey(terms.map((term) => ({ name: fixed(term), colour: colourOf(term, largest) })));
  return writer.sheet(matrixTitle(transitions));
}

/**
 * @param {Scene} scene
 * @param {Transitions} transitions
 * @returns {SavedTable}
 */
export function matrixTable(scene, transitions) {
  const { labels } = scene;
  const { rows, columns, terms, drafted } = transitions;
  const pair = `“${labels[drafted.fromId]}” then “${labels[drafted.toId]}”`;
  return {
    title: matrixTitle(transitions),
    note: matrixCaption(scene, transitions, `The drafted pair is ${pair}.`),
    columns: ["Token before", ...columns.map((id) => labels[id])],
    rows: rows.map((id, row) => [labels[id], ...terms[row].map(asCell)]),
    shown: rows.map((id, row) => [labels[id], ...terms[row].map((term) => fixed(term))]),
  };
}
