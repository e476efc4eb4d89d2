// Draws one lattice in a browser with no window, and leaves its SVG where the caller reads it.

import { Lattice, unpackStep } from "./lattice.js";

const WIDTH = 900;
const ROWS = 6;

/**
 * Draws the step, and puts its SVG, in base 64, into the parent's `data-picture`.
 * @param {HTMLElement} parent
 * @param {OneStep} oneStep
 */
export function start(parent, oneStep) {
  const lattice = new Lattice();
  lattice.availableWidth = WIDTH;
  lattice.draw({ ...unpackStep(oneStep), rows: ROWS, scale: 1 });
  const bytes = new TextEncoder().encode(lattice.toSvg());
  const letters = Array.from(bytes, (byte) => String.fromCharCode(byte));
  parent.dataset.picture = btoa(letters.join(""));
}
