// Which bars the sampler's chart has, on the slide and in a file. Nothing here touches the page.

import { leftover, surplus } from "./rejection.js";

/** @import { Picture, Slot } from "./sampler_words.js" */

/**
 * @typedef {object} Bar
 * @property {"q" | "p" | "results"} kind
 * @property {number} figure
 * @property {number} striped How much of the figure is striped, from the top.
 * @property {number} [roll] The random number that tests the draft, drawn as a dot at that height.
 */

/** @typedef {{ name: string, isOthers: boolean, isMarked: boolean, bars: Bar[] }} Column */

export const CAPTION = "The next token: chances in 100, rounded";

/**
 * Returns a column for each token, and one for all others.
 * @param {Slot} slot
 * @param {Picture} picture
 * @returns {Column[]}
 */
export function columnsOf(slot, picture) {
  return slot.p.map((_, token) => {
    const isOthers = token === slot.tokens.length;
    return {
      name: isOthers ? "others" : slot.tokens[token],
      isOthers,
      isMarked: token === picture.marked,
      bars: barsOf(slot, picture, token),
    };
  });
}

/**
 * @param {Slot} slot
 * @param {Picture} picture
 * @param {number} token
 */
function barsOf(slot, picture, token) {
  const isMarked = token === picture.marked;
  const showsSurplus = picture.surplus === "all" || (picture.surplus === "marked" && isMarked);
  /** @type {Bar[]} */
  const bars = [
    {
      kind: "q",
      figure: slot.q[token],
      striped: showsSurplus ? surplus(slot)[token] : 0,
      roll: isMarked ? picture.roll : undefined,
    },
    {
      kind: "p",
      figure: slot.p[token],
      striped: picture.showsLeftover ? leftover(slot)[token] : 0,
    },
  ];
  if (picture.tally) {
    const { results, replacements } = picture.tally;
    bars.push({ kind: "results", figure: results[token], striped: replacements[token] });
  }
  return bars;
}

/**
 * Returns the figure of the tallest bar.
 * @param {Column[]} columns
 */
export function tallestFigure(columns) {
  return Math.max(...columns.flatMap(({ bars }) => bars.map(({ figure }) => figure)));
}

/**
 * Returns the key's entries: one for each kind of bar or mark in the picture.
 * @param {Picture} picture
 */
export function keyEntries(picture) {
  const entries = [
    { kind: "q", name: "q, drafter" },
    { kind: "p", name: "p, target" },
  ];
  if (picture.surplus) {
    entries.push({ kind: "surplus", name: "rejected" });
  }
  if (picture.showsLeftover) {
    entries.push({ kind: "leftover", name: "leftover" });
  }
  if (picture.tally) {
    entries.push({ kind: "results", name: "accepted" }, { kind: "leftover", name: "replacements" });
  }
  if (picture.roll) {
    entries.push({ kind: "roll", name: "roll" });
  }
  return entries;
}
