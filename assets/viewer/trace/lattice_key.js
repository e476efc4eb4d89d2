// The line under a lattice on the page, which explains its marks.

import { el } from "../common/dom.js";
import { COLOURS } from "../common/palette.js";
import { explained, term } from "../common/terms.js";
import { candidateChances } from "../lattice/chances.js";

/** @import { Child } from "../common/dom.js" */

/**
 * Makes an entry of the lattice's key.
 * @param {string} sign
 * @param {string} colour
 * @param {Child} meaning
 */
function keyEntry(sign, colour, meaning) {
  return el("span", {}, el("b", { style: `color:${colour}` }, sign), " ", meaning);
}

/**
 * Makes the key to what a step's lattice has.
 * @param {Scene} scene
 */
export function keyOf({ step, note, manner }) {
  if (!step.path.length) {
    return [];
  }
  const entries = [
    keyEntry("✕", COLOURS.rejected, "rejected"),
    keyEntry("★", COLOURS.wanted, term("wanted")),
    keyEntry("- -", COLOURS.grey, "thrown away"),
    keyEntry("¦", COLOURS.grey, term("accept point")),
  ];
  if (step.scores || note.rescues.length || (manner.redacted && step.candidates)) {
    entries.push(keyEntry("◆", COLOURS.sky, term("rescue")));
  }
  if (step.path.some((_, slot) => candidateChances(step, slot))) {
    const count = step.candidates?.[0].length;
    const meaning = `drafter's probability among the slot's ${count} candidates, by unary score`;
    entries.push(keyEntry("▬", COLOURS.bonus, explained(meaning)));
  }
  return entries;
}
