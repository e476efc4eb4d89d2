// A table as CSV for a spreadsheet: every number is plain, and in a cell of its own.

import { isEmpty, readFigure, shareOfFigures, TEXT_COLUMNS } from "./figures.js";

/** Without it, Excel does not read a file as UTF-8. */
const BYTE_ORDER_MARK = "\ufeff";
/** The start of a text that a spreadsheet would run. The rule is that of export/writing.py. */
const FORMULA_START = /^(?:\s*[=+\-@]|[\t\r'])/;
/** The parts of a figure that get columns of their own, with the ending of each one's name. */
const EXTRA_COLUMNS = /** @type {const} */ ([
  { part: "low", ending: "low", write: String },
  { part: "high", ending: "high", write: String },
  { part: "second", ending: "in brackets", write: String },
  { part: "unit", ending: "unit", write: textField },
  { part: "remark", ending: "note", write: textField },
]);

/**
 * Returns a text in quotes, after an apostrophe if it would run as a formula.
 * @param {string} text
 */
function textField(text) {
  const harmless = FORMULA_START.test(text) ? `'${text}` : text;
  return text && `"${harmless.replaceAll('"', '""')}"`;
}

/**
 * Returns a cell's field, without taking it apart.
 * @param {Cell} cell
 */
function wholeField(cell) {
  if (isEmpty(cell)) {
    return "";
  }
  return typeof cell === "number" ? String(cell) : textField(String(cell));
}

/**
 * Returns the file's columns for one of the table's. Each is a list of fields, its name first.
 * @param {SavedTable} table
 * @param {number} column
 */
function fileColumns(table, column) {
  const name = table.columns[column];
  const cells = table.rows.map((row) => row[column]);
  if (TEXT_COLUMNS.has(name)) {
    return [[name, ...cells].map((cell) => textField(String(cell ?? "")))];
  }
  if (!shareOfFigures(table, column)) {
    return [[textField(name), ...cells.map(wholeField)]];
  }
  const figures = cells.map(readFigure);
  const values = cells.map((cell, row) => figures[row]?.value ?? wholeField(cell));
  const columns = [[textField(name), ...values]];
  for (const { part, ending, write } of EXTRA_COLUMNS) {
    const fields = figures.map((figure) => write(figure?.[part] ?? ""));
    if (fields.some(Boolean)) {
      columns.push([textField(`${name}, ${ending}`), ...fields]);
    }
  }
  return columns;
}

/**
 * Returns the text of a table's CSV file.
 * @param {SavedTable} table
 */
export function toCsv(table) {
  const columns = table.columns.flatMap((_, column) => fileColumns(table, column));
  const lines = columns[0].map((_, row) => columns.map((fields) => fields[row]).join(","));
  return `${BYTE_ORDER_MARK}${lines.join("\r\n")}\r\n`;
}
