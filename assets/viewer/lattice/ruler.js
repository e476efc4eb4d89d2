// Measures labels, so that they can be fitted before they are drawn.

import { FONT } from "../common/palette.js";

const RULER_FONT_SIZE = 100;

const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);
/** @type {Map<string, number>} */
const labelWidths = new Map();

/**
 * Returns a label's width at font size 1.
 * @param {string} label
 */
export function measure(label) {
  let width = labelWidths.get(label);
  if (width === undefined) {
    ruler.font = `600 ${RULER_FONT_SIZE}px ${FONT}`;
    width = ruler.measureText(label).width / RULER_FONT_SIZE;
    labelWidths.set(label, width);
  }
  return width;
}
