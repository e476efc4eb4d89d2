// Leading from a bar, a row or a cell to its steps, which may lie in several traces.

import { el, fill, remark } from "../common/dom.js";
import { counted } from "../common/numbers.js";

/**
 * Goes to some steps if they are all in one trace, and otherwise offers a chip for each trace.
 * @param {string} name What the steps have in common. With none, the traces themselves are meant.
 * @param {number[][]} places Each a trace and a step.
 * @param {HTMLElement} holder Where the chips go.
 * @param {(trace: number, steps: number[]) => void} go
 */
export function offerSteps(name, places, holder, go) {
  const groups = groupByTrace(places);
  if (groups.length === 1) {
    fill(holder);
    go(groups[0].trace, groups[0].steps);
    return;
  }
  const chips = groups.map(({ trace, steps }) =>
    el(
      "button",
      { type: "button", class: "lens-chip", onclick: () => go(trace, steps) },
      `trace ${trace + 1}`,
      name && `: ${counted(steps.length, "step")}`,
    ),
  );
  fill(holder, remark(invitation(name, groups.length)), chips);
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
