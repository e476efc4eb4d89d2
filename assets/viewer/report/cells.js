// Reading and ordering the cells of a table. Nothing here touches the page.

import { isEmpty } from "../table_files/figures.js";

/** A number, and then perhaps a unit and an interval in brackets. */
const FIGURE = /^([-+−]?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?)(?:%|×| ms)?(?: \(.*\))?$/;

/**
 * Returns the number that a cell starts with, as in "−0.22 (−0.40 to +0.03)", or NaN if the cell
 * is no figure.
 * @param {Cell} cell
 */
export function figureIn(cell) {
  if (typeof cell === "number") {
    return cell;
  }
  const match = FIGURE.exec(cell ?? "");
  if (!match) {
    return NaN;
  }
  return Number(match[1].replace("−", "-").replaceAll(",", ""));
}

/**
 * Orders two cells: figures by size, and texts by the alphabet. In either direction figures come
 * first, and empty cells last.
 * @param {Cell} first
 * @param {Cell} second
 * @param {number} direction 1 for ascending, and -1 for descending.
 */
export function compareCells(first, second, direction) {
  if (isEmpty(first) || isEmpty(second)) {
    return Number(isEmpty(first)) - Number(isEmpty(second));
  }
  const firstIsText = Number.isNaN(figureIn(first));
  const secondIsText = Number.isNaN(figureIn(second));
  if (firstIsText !== secondIsText) {
    return firstIsText ? 1 : -1;
  }
  if (firstIsText) {
    return direction * String(first).localeCompare(String(second), "en", { numeric: true });
  }
  return direction * (figureIn(first) - figureIn(second));
}
