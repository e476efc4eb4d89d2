// Draws one lattice in a browser with no window, and leaves its file where the caller reads it.

import { LOOKS } from "../common/palette.js";
import { toPng } from "../common/saving.js";
import { unpackStep } from "./lattice.js";
import { latticeSheet, PICTURED_ROWS } from "./lattice_sheet.js";
import { measure } from "./ruler.js";
import { svgFile } from "./svg_file.js";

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
  const file = isPng ? await toPng(text) : new Blob([text]);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const letters = Array.from(bytes, (byte) => String.fromCharCode(byte));
  parent.dataset.picture = btoa(letters.join(""));
  parent.dataset.missing = JSON.stringify(missing);
}
