// Saving a picture or a table as a file, and the small menu that offers it.

import { toCsv } from "../table_files/csv.js";
import { toLatex } from "../table_files/latex.js";
import { toMarkdown } from "../table_files/markdown.js";
import { menu } from "./controls.js";
import { download, svg } from "./dom.js";

/** @import { MenuItem } from "./controls.js" */

/** Pixels of a PNG for each of its SVG's. It gives over 300 dots an inch across a printed page. */
const PNG_SCALE = 4;
const LONGEST_FILE_NAME = 60;
const ARROW_INTO_TRAY = "M8 2.5v7.5M4.8 7l3.2 3.2L11.2 7M3 13.2h10";

const TABLE_FORMATS = {
  csv: { label: "CSV", type: "text/csv", write: toCsv },
  md: { label: "Markdown", type: "text/markdown", write: toMarkdown },
  tex: { label: "LaTeX", type: "application/x-tex", write: toLatex },
};

/**
 * Returns a title as a file's name, with no ending: "Why steps ended" gives "why-steps-ended".
 * @param {string} title
 */
export function fileName(title) {
  const words = title.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  return [...words.join("-")].slice(0, LONGEST_FILE_NAME).join("");
}

/**
 * Draws an SVG file's text as a PNG.
 * @param {string} svgText It must state its width and its height.
 */
export async function toPng(svgText) {
  const image = new Image();
  image.src = URL.createObjectURL(new Blob([svgText], { type: "image/svg+xml" }));
  await image.decode();
  const canvas = new OffscreenCanvas(PNG_SCALE * image.width, PNG_SCALE * image.height);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}

/**
 * Makes the browser save a picture.
 * @param {string} name The file's, with no ending.
 * @param {string} svgText
 * @param {"svg" | "png"} format
 */
export async function savePicture(name, svgText, format) {
  const file =
    format === "png" ? await toPng(svgText) : new Blob([svgText], { type: "image/svg+xml" });
  download(`${name}.${format}`, file);
}

/**
 * Makes the browser save a table.
 * @param {string} name The file's, with no ending.
 * @param {SavedTable} table
 * @param {keyof typeof TABLE_FORMATS} format
 */
export function saveTable(name, table, format) {
  const { type, write } = TABLE_FORMATS[format];
  download(`${name}.${format}`, new Blob([write(table)], { type }));
}

/**
 * Makes the menu that saves a picture as SVG or PNG.
 * @param {string} title What the picture shows.
 * @param {() => SavedPicture | Promise<SavedPicture>} picture
 */
export function pictureMenu(title, picture) {
  /** @param {"svg" | "png"} format */
  async function save(format) {
    const { name, svgText } = await picture();
    await savePicture(name, svgText, format);
  }
  return saveMenu(`Save the chart “${title}”`, [
    ["Save as SVG", () => save("svg")],
    ["Save as PNG", () => save("png")],
  ]);
}

/**
 * Makes the menu that saves a table as CSV, Markdown or LaTeX. The file is named by its title.
 * @param {string} title What the table holds.
 * @param {() => SavedTable} table
 */
export function tableMenu(title, table) {
  /** @param {keyof typeof TABLE_FORMATS} format */
  function save(format) {
    const saved = table();
    saveTable(fileName(saved.title) || "table", saved, format);
  }
  const formats = /** @type {(keyof typeof TABLE_FORMATS)[]} */ (Object.keys(TABLE_FORMATS));
  return saveMenu(
    title ? `Save the table “${title}”` : "Save the table",
    formats.map((format) => [`Save as ${TABLE_FORMATS[format].label}`, () => save(format)]),
  );
}

/**
 * Makes a menu whose face is a small arrow. It stands in the top right corner of its card.
 * @param {string} label For the tooltip and for screen readers.
 * @param {MenuItem[]} items
 */
export function saveMenu(label, items) {
  const node = menu(label, items);
  const icon = svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" });
  icon.append(svg("path", { d: ARROW_INTO_TRAY }));
  const summary = /** @type {HTMLElement} */ (node.firstChild);
  summary.title = label;
  summary.replaceChildren(icon);
  node.classList.add("lens-save");
  return node;
}
