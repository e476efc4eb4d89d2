// A table that sorts by any column, and whose rows may lead somewhere.

import { button } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { fixed, NO_FIGURE, range, withMinusSigns } from "../common/numbers.js";
import { tableMenu } from "../common/saving.js";
import { oneTabStop } from "../common/tab_stop.js";
import { explained, explainingItsTerm } from "../common/terms.js";
import { compareCells, figureIn } from "./cells.js";
import { orderOf, turnOrder } from "./row_order.js";

/**
 * @typedef {object} Row
 * @property {Cell[]} cells
 * @property {(() => unknown) | null} [act] What a click on the row does.
 * @property {((() => unknown) | null)[]} [links] What a click on each cell does.
 * @property {boolean} [isCurrent] Whether it is marked as the one that is open.
 * @property {string} [key] Keeps its focus through a redraw.
 * @property {HTMLElement | null} [tail] An element for the row's end.
 */

/** @typedef {{ name: string, isNumeric: boolean, decimals: number, explains: boolean }} Column */

/** A cell with more characters than this gets a wide column. */
const LONGEST_SHORT_CELL = 24;
/** A table with fewer rows than this is not sorted, unless they lead somewhere. */
const FEWEST_SORTED_ROWS = 3;
/** The sentences of a note that mean nothing in a saved file. */
const ABOUT_THE_PAGE = / ?(?:Click|A row with no arrow) [^.]+\./g;

/**
 * Makes a table, with the menu that saves it. It opens in the order that the reader last gave it.
 * @param {string[]} names The columns' names.
 * @param {Row[]} rows
 * @param {object} options
 * @param {string} [options.title] For a saved file, as the note is. The caller shows both.
 * @param {string} [options.note]
 * @param {boolean} [options.fractions] Whether whole numbers get decimals too.
 * @param {number[]} [options.explains] The columns whose cells are our own words, and no user's.
 * @param {(order: number[]) => void} [options.onOrder] Gets the rows' indices, as they are shown.
 */
export function table(names, rows, options = {}) {
  const { title = "", note = "", fractions = false, explains = [], onOrder } = options;
  const columns = names.map((name, index) => {
    const cells = rows.map((row) => row.cells[index]);
    return { ...describeColumn(name, cells, fractions), explains: explains.includes(index) };
  });
  const hasTails = rows.some((row) => row.act);
  const isSortable = rows.length >= FEWEST_SORTED_ROWS || hasTails;
  const rowNodes = rows.map((row) => rowNode(row, columns, hasTails));
  const body = el("tbody");
  /** The rows' indices, as they are shown. */
  let indices = range(rows.length);
  const placeTabStop = oneTabStop(body, "tr[tabindex]");
  const heads = columns.map(({ name, isNumeric }, index) =>
    el(
      "th",
      { class: isNumeric ? "lens-number" : null, scope: "col" },
      isSortable ? sortButton(name, () => sortBy(index)) : explained(name),
    ),
  );

  /** @param {number} column */
  function sortBy(column) {
    turnOrder(names, column);
    showInOrder();
  }

  function showInOrder() {
    const order = isSortable ? orderOf(names) : null;
    indices = range(rows.length);
    for (const head of heads) {
      head.ariaSort = null;
    }
    if (order) {
      const { column, direction } = order;
      heads[column].ariaSort = direction > 0 ? "ascending" : "descending";
      indices.sort((first, second) =>
        compareCells(rows[first].cells[column], rows[second].cells[column], direction),
      );
    }
    const sortedNodes = indices.map((index) => rowNodes[index]);
    fill(body, sortedNodes);
    placeTabStop();
    onOrder?.(indices);
  }

  showInOrder();
  const header = el("thead", {}, el("tr", {}, heads, hasTails && el("th")));
  const inOrder = () => indices.map((index) => rows[index].cells);
  const saver = tableMenu(title, () => asSaved(title, note, columns, inOrder()));
  const scroller = box("scroll", el("table", { class: "lens-table" }, header, body));
  return box("table-box", saver, scroller);
}

/**
 * Returns a table as it is saved.
 * @param {string} title
 * @param {string} note
 * @param {Column[]} columns
 * @param {Cell[][]} rows
 * @returns {SavedTable}
 */
function asSaved(title, note, columns, rows) {
  return {
    title,
    note: note.replace(ABOUT_THE_PAGE, "").replaceAll("`", "").trim(),
    columns: columns.map(({ name }) => name),
    rows,
    shown: rows.map((cells) => cells.map((cell, index) => cellText(cell, columns[index]))),
  };
}

/**
 * Makes the button in a column's head. If its name holds a term, it explains that.
 * @param {string} name
 * @param {() => void} onclick
 */
function sortButton(name, onclick) {
  return explainingItsTerm(el("button", { type: "button", onclick }, name));
}

/**
 * Works out from a column's name and cells how they are to be written.
 * @param {string} name
 * @param {Cell[]} cells
 * @param {boolean} fractions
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
  node.tabIndex = -1;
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
function cellNode({ cells, links, act }, index, column) {
  const text = cellText(cells[index], column);
  const attributes = { class: cellClass(cells[index], column) };
  const link = links?.[index];
  if (!link) {
    return el("td", attributes, column.explains ? explainedCell(text, Boolean(act)) : text);
  }
  const label = `${cells[0]}, ${column.name}: ${text}`;
  return el("td", attributes, button(text, link, { class: "lens-cell-link", "aria-label": label }));
}

/**
 * Returns a cell's text with its terms marked. A row that leads somewhere stays one Tab stop.
 * @param {string} text
 * @param {boolean} isInLeadingRow
 */
function explainedCell(text, isInLeadingRow) {
  const parts = explained(text);
  for (const part of parts) {
    if (isInLeadingRow && part instanceof HTMLElement) {
      part.removeAttribute("tabindex");
    }
  }
  return parts;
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
