// Leading from a bar, a row or a cell to its steps, which may lie in several traces.

import { el, fill, remark } from "../common/dom.js";
import { counted } from "../common/numbers.js";

/** @typedef {() => Promise<string[]>} TraceNames Gives what each trace is called. */

/**
 * Goes to some steps if they are all in one trace, and otherwise offers a chip for each trace.
 * @param {string} name What the steps have in common. With none, the traces themselves are meant.
 * @param {number[][]} places Each a trace and a step.
 * @param {HTMLElement} holder Where the chips go.
 * @param {TraceNames} traceNames
 * @param {(trace: number, steps: number[]) => void} go
 */
export async function offerSteps(name, places, holder, traceNames, go) {
  const groups = groupByTrace(places);
  if (groups.length === 1) {
    fill(holder);
    go(groups[0].trace, groups[0].steps);
    return;
  }
  const names = await traceNames();
  const chips = groups.map(({ trace, steps }) =>
    chip(names[trace], name && `: ${counted(steps.length, "step")}`, () => go(trace, steps)),
  );
  fill(holder, remark(invitation(name, groups.length)), chips);
}

/**
 * Goes to a trace if it is the only one, and otherwise offers a chip for each.
 * @param {string} name What the traces have in common.
 * @param {number[]} traces
 * @param {HTMLElement} holder Where the chips go.
 * @param {TraceNames} traceNames
 * @param {(trace: number) => void} go
 */
export async function offerTraces(name, traces, holder, traceNames, go) {
  if (traces.length === 1) {
    fill(holder);
    go(traces[0]);
    return;
  }
  const names = await traceNames();
  const chips = traces.map((trace) => chip(names[trace], "", () => go(trace)));
  fill(holder, remark(invitation(name, traces.length)), chips);
}

/**
 * Moves the focus to the chips, if there are any. Under a long table they may be out of sight.
 * @param {HTMLElement} holder
 */
export function focusFirstChip(holder) {
  holder.querySelector("button")?.focus();
}

/**
 * Makes the button that goes to a trace.
 * @param {string} traceName
 * @param {string} detail What follows the name.
 * @param {() => void} onclick
 */
function chip(traceName, detail, onclick) {
  const attributes = { type: "button", class: "lens-chip", onclick };
  return el("button", attributes, traceName, detail);
}

/**
 * Returns each trace with its steps, and those that have the most first.
 * @param {number[][]} places
 */
function groupByTrace(places) {
  /** @type {Map<number, { trace: number, steps: number[] }>} */
  const groups = new Map();
  for (const [trace, step] of places) {
    const group = groups.get(trace) ?? { trace, steps: [] };
    group.steps.push(step);
    groups.set(trace, group);
  }
  return [...groups.values()].sort((first, second) => second.steps.length - first.steps.length);
}

/**
 * Returns the words that stand before the chips.
 * @param {string} name
 * @param {number} traceCount
 */
function invitation(name, traceCount) {
  if (!name) {
    return "Open:";
  }
  return traceCount ? `${name}, in:` : `${name}: none to show.`;
}
