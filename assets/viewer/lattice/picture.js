// Draws one lattice in a browser with no window, and leaves its file where the caller reads it.

import { el } from "../common/dom.js";
import { LOOKS } from "../common/palette.js";
import { unpackStep } from "./lattice.js";
import { latticeSheet, PICTURED_ROWS } from "./lattice_sheet.js";
import { measure } from "./ruler.js";
import { svgFile } from "./svg_file.js";

/** As in a PNG that the page saves. A test holds the two sizes equal. */
const PNG_SCALE = 4;

/** @param {string} text */
function inBase64(text) {
  const bytes = new TextEncoder().encode(text);
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/**
 * Returns an SVG as a PNG in base 64. The browser ends once nothing is loading, so this cannot wait
 * for another thread to decode or to encode, as the page's `toPng` does.
 * @param {string} svgText
 */
async function pngInBase64(svgText) {
  const image = new Image();
  await new Promise((resolve) => {
    image.onload = resolve;
    image.src = URL.createObjectURL(new Blob([svgText], { type: "image/svg+xml" }));
  });
  const canvas = el("canvas", { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height });
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL().split(",")[1];
}

/**
 * Draws the step, and puts its file, in base 64, into the parent's `data-picture`. `data-missing`
 * gets the sentences on what the trace does not hold.
 * @param {HTMLElement} parent
 * @param {{ oneStep: OneStep, additions: Additions, isPng: boolean }} order
 */
export async function start(parent, { oneStep, additions, isPng }) {
  const scene = { ...unpackStep(oneStep), rows: PICTURED_ROWS, scale: 1 };
  const { sheet, missing } = latticeSheet(scene, additions, LOOKS.light, measure);
  const text = svgFile(sheet);
  parent.dataset.picture = isPng ? await pngInBase64(text) : inBase64(text);
  parent.dataset.missing = JSON.stringify(missing);
}
