// The order in which the reader has put a table's rows, and going through traces in that order.

import { Stored } from "../common/storage.js";

/** @typedef {{ column: number, direction: number }} Order The direction is 1 (ascending) or -1. */

/** @type {Stored<Record<string, Order | null>>} */
const orders = new Stored("table orders", {}, "sessionStorage");

/**
 * The order in which the set that was last open lists its traces, for N and B to follow.
 * @type {Stored<{ run: string, traces: number[] }>}
 */
export const lastTraceOrder = new Stored("trace order", { run: "", traces: [] }, "sessionStorage");

/**
 * Returns the order that the reader last gave a table with these columns, if any.
 * @param {string[]} columnNames
 */
export function orderOf(columnNames) {
  return orders.get()[JSON.stringify(columnNames)] ?? null;
}

/**
 * Keeps the order that a click on a column's head asks for: ascending, then descending, and then
 * the table's own again.
 * @param {string[]} columnNames
 * @param {number} column
 */
export function turnOrder(columnNames, column) {
  const before = orderOf(columnNames);
  /** @type {Order | null} */
  let order = { column, direction: 1 };
  if (before?.column === column) {
    order = before.direction > 0 ? { column, direction: -1 } : null;
  }
  orders.set({ ...orders.get(), [JSON.stringify(columnNames)]: order });
}

/**
 * Returns the trace after or before one, going round at the ends.
 * @param {number[]} traces All that can be opened.
 * @param {number[]} preferred Their order in the set's table. Any that it lacks come last.
 * @param {number} current
 * @param {number} by 1 for the next, and -1 for the previous.
 */
export function neighbouringTrace(traces, preferred, current, by) {
  const available = new Set(traces);
  const order = [...new Set([...preferred, ...traces])].filter((trace) => available.has(trace));
  return order[(order.indexOf(current) + by + order.length) % order.length];
}
