// The words and the colours of a step's insides, which the page and the saved files share.

import { fixed } from "../common/numbers.js";
import { COLOURS, tint } from "../common/palette.js";

/** Where attention can go, in the order of a slot's shares. */
export const PLACES = [
  { name: "the earlier text", colour: COLOURS.grey },
  { name: "its last 8 tokens", colour: COLOURS.wanted },
  { name: "this step's block", colour: COLOURS.accepted },
];

export const PARTS = {
  neighbour: {
    title: "What each slot takes from its neighbour",
    note:
      "The share of the convolution's output that came from the slot before. Each band is a " +
      "group of channels, and is full pink at 50% or more.",
  },
  predictions: {
    title: "What each slot would predict after each layer",
    note: "The likeliest token if the drafter ended there. Blue matches the final text.",
  },
  attention: {
    title: "Where its attention goes",
    note: "The figure is the share on this step's block, averaged over the heads.",
  },
};

/** A group of channels that takes this share from the neighbour is drawn in full colour. */
const FULL_COLOUR_SHARE = 0.5;

/**
 * Returns the colour of a group of channels.
 * @param {number} share What it takes from the neighbour.
 */
export function neighbourColour(share) {
  return tint(COLOURS.other, Math.min(1, share / FULL_COLOUR_SHARE) || 0);
}

/**
 * Writes a share as a whole percentage. One that is not finite is text already.
 * @param {Figure} share
 */
export function percentage(share) {
  return typeof share === "number" ? `${fixed(100 * share, 0)}%` : share;
}
