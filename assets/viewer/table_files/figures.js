// Reading the figures in a table's cells. Nothing in this folder touches the page.

import { NO_FIGURE } from "../common/numbers.js";

/**
 * A cell that starts with a number, taken apart. Its numbers are written plainly, and a part that
 * the cell lacks is empty.
 * @typedef {object} CellFigure
 * @property {string} value
 * @property {string} unit
 * @property {string} low The ends of its interval.
 * @property {string} high
 * @property {string} second Another figure, in brackets after the first.
 * @property {string} remark Any words after the figures.
 */

const DIGITS = String.raw`(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?`;
const NUMBER = String.raw`[-+−]?${DIGITS}(?:%|e[-+−]?\d{1,3})?`;
const FIGURE = new RegExp(
  String.raw`^(?<value>${NUMBER})(?:×| (?<unit>ms))?` +
    String.raw`(?: \((?:(?<low>${NUMBER}) to (?<high>${NUMBER})|(?<second>${NUMBER}))\))?` +
    String.raw`(?: \((?<aside>[^()]+)\)|,? (?<words>(?:in|against) .+))?$`,
);
/** These columns hold a user's or a model's text, even where it looks like a figure. */
export const TEXT_COLUMNS = new Set([
  "Prompt",
  "Answer",
  "Name",
  "Run",
  "File",
  "token",
  "Token before",
  "Final text",
  "Predicted",
]);

/** @param {Cell} cell */
export function isEmpty(cell) {
  return cell == null || cell === "" || cell === NO_FIGURE;
}

/**
 * Writes a number as any program reads it: "−1,200" gives "-1200", and "41%" gives "0.41".
 * @param {string} text
 */
function plainNumber(text = "") {
  const plain = text.replaceAll("−", "-").replaceAll(",", "").replace(/^\+/, "");
  return plain.endsWith("%") ? String(Number(plain.replace("%", "e-2"))) : plain;
}

/**
 * Takes a cell such as "2.50 (2.31 to 2.69)" apart. Returns null if it is no figure.
 * @param {Cell} cell
 * @returns {CellFigure | null}
 */
export function readFigure(cell) {
  const parts = FIGURE.exec(String(cell))?.groups;
  if (!parts) {
    return null;
  }
  return {
    value: plainNumber(parts.value),
    unit: parts.unit ?? "",
    low: plainNumber(parts.low),
    high: plainNumber(parts.high),
    second: plainNumber(parts.second),
    remark: parts.aside ?? parts.words ?? "",
  };
}

/**
 * Returns the share of a column's cells that are figures, of those that are not empty.
 * @param {SavedTable} table
 * @param {number} column
 */
export function shareOfFigures({ columns, rows }, column) {
  const known = rows.map((row) => row[column]).filter((cell) => !isEmpty(cell));
  if (!known.length || TEXT_COLUMNS.has(columns[column])) {
    return 0;
  }
  return known.filter(readFigure).length / known.length;
}

/**
 * Returns a table's rows as the page writes them.
 * @param {SavedTable} table
 */
export function shownRows({ rows, shown }) {
  return shown ?? rows.map((row) => row.map((cell) => String(cell ?? NO_FIGURE)));
}
