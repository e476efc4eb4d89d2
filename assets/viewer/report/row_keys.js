// A table's rows are one stop for Tab, however many they are, and the arrows move among them.

import { clamp } from "../common/numbers.js";

/** @type {Record<string, number>} */
const ROWS_BY_KEY = { ArrowDown: 1, ArrowUp: -1, End: Infinity, Home: -Infinity };

/**
 * Lets Tab stop at the row that is open, or else at the first.
 * @param {HTMLElement} body
 */
export function resetTabStop(body) {
  const rows = leadingRows(body);
  makeTabStop(rows, rows.find((row) => row.ariaCurrent) ?? rows[0]);
}

/**
 * Lets the arrows, Home and End move the focus among the rows.
 * @param {HTMLElement} body
 */
export function moveByArrows(body) {
  body.addEventListener("keydown", (event) => {
    const rows = leadingRows(body);
    const index = rows.findIndex((row) => row === event.target);
    if (index < 0 || !(event.key in ROWS_BY_KEY)) {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
    rows[clamp(index + ROWS_BY_KEY[event.key], 0, rows.length - 1)].focus();
  });
  body.addEventListener("focusin", ({ target }) => {
    const rows = leadingRows(body);
    const focusedRow = rows.find((row) => row.contains(/** @type {Node} */ (target)));
    if (focusedRow) {
      makeTabStop(rows, focusedRow);
    }
  });
}

/**
 * Returns the rows that lead somewhere.
 * @param {HTMLElement} body
 */
function leadingRows(body) {
  return /** @type {HTMLElement[]} */ ([...body.querySelectorAll("tr[tabindex]")]);
}

/**
 * Lets Tab stop at one of the rows and its buttons, and at none of the others.
 * @param {HTMLElement[]} rows
 * @param {HTMLElement | undefined} chosen
 */
function makeTabStop(rows, chosen) {
  for (const row of rows) {
    for (const stop of [row, ...row.querySelectorAll("button")]) {
      stop.tabIndex = row === chosen ? 0 : -1;
    }
  }
}
