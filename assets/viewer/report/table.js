// A table that sorts by any column, and whose rows may lead somewhere.

import { button } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { fixed, NO_FIGURE, withMinusSigns } from "../common/numbers.js";
import { compareCells, figureIn } from "./cells.js";

/**
 * @typedef {object} Row
 * @property {Cell[]} cells
 * @property {(() => unknown) | null} [act] What a click on the row does.
 * @property {((() => unknown) | null)[]} [links] What a click on each cell does.
 * @property {boolean} [isCurrent] Whether it is marked as the one that is open.
 * @property {string} [key] Keeps its focus through a redraw.
 * @property {HTMLElement | null} [tail] An element for the row's end.
 */

/** @typedef {{ name: string, isNumeric: boolean, decimals: number }} Column */

/** A cell with more characters than this gets a wide column. */
const LONGEST_SHORT_CELL = 24;
/** A table with fewer rows than this is not sorted, unless they lead somewhere. */
const FEWEST_SORTED_ROWS = 3;

/**
 * Makes a table.
 * @param {string[]} names The columns' names.
 * @param {Row[]} rows
 * @param {boolean} fractions Whether whole numbers get decimals too.
 */
export function table(names, rows, fractions = false) {
  const columns = names.map((name, index) => {
    const cells = rows.map((row) => row.cells[index]);
    return describeColumn(name, cells, fractions);
  });
  const hasTails = rows.some((row) => row.act);
  const isSortable = rows.length >= FEWEST_SORTED_ROWS || hasTails;
  const lines = rows.map((row) => ({ cells: row.cells, node: rowNode(row, columns, hasTails) }));
  const lineNodes = () => lines.map((line) => line.node);
  const body = el("tbody", {}, lineNodes());
  const heads = columns.map(({ name, isNumeric }, index) =>
    el(
      "th",
      { class: isNumeric ? "lens-number" : null, scope: "col" },
      isSortable ? el("button", { type: "button", onclick: () => sortBy(index) }, name) : name,
    ),
  );

  /**
   * Sorts the rows by a column, and the other way if they are sorted by it already.
   * @param {number} index
   */
  function sortBy(index) {
    const direction = heads[index].ariaSort === "ascending" ? -1 : 1;
    for (const head of heads) {
      head.ariaSort = null;
    }
    heads[index].ariaSort = direction > 0 ? "ascending" : "descending";
    lines.sort((first, second) => compareCells(first.cells[index], second.cells[index], direction));
    fill(body, lineNodes());
  }

  const header = el("thead", {}, el("tr", {}, heads, hasTails && el("th")));
  return box("scroll", el("table", { class: "lens-table" }, header, body));
}

/**
 * Works out from a column's name and cells how they are to be written.
 * @param {string} name
 * @param {Cell[]} cells
 * @param {boolean} fractions
 * @returns {Column}
 */
function describeColumn(name, cells, fractions) {
  const known = cells.filter((cell) => cell != null && cell !== NO_FIGURE);
  const allFigures = known.length > 0 && known.every((cell) => !Number.isNaN(figureIn(cell)));
  const hasFraction = known.some((cell) => typeof cell === "number" && cell % 1);
  const isMean = /a step|length/.test(name);
  return {
    name,
    isNumeric: allFigures && name !== "Value",
    decimals: fractions || isMean || hasFraction ? 2 : 0,
  };
}

/**
 * Makes a row's element.
 * @param {Row} row
 * @param {Column[]} columns
 * @param {boolean} hasTail Whether the table has a last column for tails and arrows.
 */
function rowNode(row, columns, hasTail) {
  const { act } = row;
  const cells = row.cells.map((_, index) => cellNode(row, index, columns[index]));
  const node = el(
    "tr",
    { "aria-current": row.isCurrent ? "true" : null, "data-key": row.key },
    cells,
  );
  if (hasTail) {
    const arrow = act && el("i", { "aria-hidden": true }, "›");
    node.append(el("td", { class: "lens-tail" }, row.tail, arrow));
  }
  if (act) {
    makeClickable(node, act);
  }
  return node;
}

/**
 * Makes a row act on a click or on Enter, except on a button within it.
 * @param {HTMLElement} node
 * @param {() => unknown} act
 */
function makeClickable(node, act) {
  node.tabIndex = 0;
  node.onclick = (event) => {
    const target = /** @type {Element} */ (event.target);
    if (!target.closest("button")) {
      act();
    }
  };
  node.onkeydown = (event) => {
    if (event.key === "Enter" && event.target === node) {
      event.preventDefault(); // or the key would also press whatever takes the focus
      act();
    }
  };
}

/**
 * Makes a cell's element.
 * @param {Row} row
 * @param {number} index
 * @param {Column} column
 */
function cellNode({ cells, links }, index, column) {
  const text = cellText(cells[index], column);
  const attributes = { class: cellClass(cells[index], column) };
  const link = links?.[index];
  if (!link) {
    return el("td", attributes, text);
  }
  const label = `${cells[0]}, ${column.name}: ${text}`;
  return el("td", attributes, button(text, link, { class: "lens-cell-link", "aria-label": label }));
}

/**
 * @param {Cell} cell
 * @param {Column} column
 */
function cellText(cell, column) {
  if (typeof cell === "number") {
    return fixed(cell, column.decimals);
  }
  const text = cell ?? NO_FIGURE;
  return column.isNumeric ? withMinusSigns(text) : text;
}

/**
 * @param {Cell} cell
 * @param {Column} column
 */
function cellClass(cell, column) {
  if (column.isNumeric) {
    return "lens-number";
  }
  return String(cell).length > LONGEST_SHORT_CELL ? "lens-words" : null;
}
