// The bars of a slot's p and q, and of the results of many draws.

import { el } from "../common/dom.js";
import { sum } from "../common/numbers.js";
import { barKey } from "./bar_key.js";
import { residual } from "./rejection.js";

/**
 * @typedef {object} Extras
 * @property {number} [marked] The token whose column is picked out.
 * @property {boolean} [showsResidual] Stripes the part of each p that stands above its q.
 * @property {number[]} [results] The share of the draws that gave each token.
 */

/**
 * Returns the first so many shares, and then the sum of the others.
 * @param {number[]} shares
 * @param {number} count
 */
function lumped(shares, count) {
  return [...shares.slice(0, count), sum(shares.slice(count))];
}

/**
 * Makes a bar.
 * @param {string} kind
 * @param {number} share
 * @param {number} tallest The share that has the chart's full height.
 * @param {number} striped How much of the share is striped.
 */
function bar(kind, share, tallest, striped = 0) {
  const height = (100 * share) / tallest;
  const stripedHeight = (100 * striped) / (share || 1);
  return el("i", {
    class: `lens-bar-${kind}`,
    style: `height:${height}%;--over:${stripedHeight}%`,
  });
}

/**
 * Makes the chart's key, and a column of bars for each shown token and for all the others.
 * @param {Lesson["draws"]} slot
 * @param {Extras} extras
 */
export function samplerChart({ p, q, tokens, shown }, { marked = -1, showsResidual, results }) {
  const targetShares = lumped(p, shown);
  const drafterShares = lumped(q, shown);
  const residualShares = lumped(residual(p, q), shown);
  const resultShares = lumped(results ?? [], shown);
  const tallest = Math.max(...targetShares, ...drafterShares, ...resultShares);
  const columns = [...tokens.slice(0, shown), "others"].map((token, index) => {
    const bars = [
      bar("q", drafterShares[index], tallest),
      bar("p", targetShares[index], tallest, showsResidual ? residualShares[index] : 0),
    ];
    if (results) {
      bars.push(bar("results", resultShares[index], tallest));
    }
    const attributes = { class: "lens-column", "aria-current": index === Math.min(marked, shown) };
    return el("div", attributes, el("div", {}, bars), el("span", {}, token));
  });
  const kinds = [
    { kind: "q", name: "q, the drafter" },
    { kind: "p", name: "p, the target" },
  ];
  if (results) {
    kinds.push({ kind: "results", name: "results" });
  }
  return [barKey(kinds), ...columns];
}
