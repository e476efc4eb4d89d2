// The small menu that saves a picture or a table of the viewer or the lesson.

import { LOOKS } from "../common/palette.js";
import { saveMenu, savePicture, saveTable } from "../common/saving.js";
import { measure } from "./ruler.js";
import { svgFile } from "./svg_file.js";

/** @import { MenuItem } from "../common/controls.js" */

/**
 * Makes the menu. It asks for the figure only at the click, since what is shown can change.
 * @param {string} label
 * @param {object} figure
 * @param {() => string} figure.name Returns its files' name, with no ending.
 * @param {(look: Look, measure: (label: string) => number) => Sheet} [figure.sheet]
 * @param {() => SavedTable} [figure.table]
 */
export function figureMenu(label, { name, sheet, table }) {
  /** @type {MenuItem[]} */
  const items = [];
  if (sheet) {
    const svgText = () => svgFile(sheet(LOOKS.light, measure));
    items.push(
      ["Save as SVG", () => savePicture(name(), svgText(), "svg")],
      ["Save as PNG", () => savePicture(name(), svgText(), "png")],
    );
  }
  if (table) {
    items.push(
      ["Save as CSV", () => saveTable(name(), table(), "csv")],
      ["Save as Markdown", () => saveTable(name(), table(), "md")],
      ["Save as LaTeX", () => saveTable(name(), table(), "tex")],
    );
  }
  return saveMenu(label, items);
}
