// The bars of a slot's p and q, and of the results of many draws.

import { box, el } from "../common/dom.js";
import { barKey } from "./bar_key.js";
import { leftover, surplus } from "./rejection.js";

/** @import { Picture, Slot } from "./sampler_words.js" */

const CAPTION = "The next token: chances in 100, rounded";

/**
 * Makes a bar under its figure. The styles size it from `--figure` and the chart's `--tallest`.
 * @param {string} kind
 * @param {number} figure
 * @param {number} striped How much of the figure is striped, from the top.
 * @param {number} [roll] The height of a dot.
 */
function bar(kind, figure, striped, roll) {
  return el(
    "div",
    { class: `lens-bar-${kind}`, style: `--figure:${figure}` },
    el("b", {}, figure),
    striped > 0 &&
      el("i", { class: "lens-striped", style: `--part:${Math.min(1, striped / figure)}` }),
    roll && el("i", { class: "lens-roll", style: `--part:${(roll - 0.5) / figure}` }),
  );
}

/**
 * Makes a token's bars, over its name.
 * @param {Slot} slot
 * @param {Picture} picture
 * @param {number} token
 */
function column(slot, picture, token) {
  const isMarked = token === picture.marked;
  const showsSurplus = picture.surplus === "all" || (picture.surplus === "marked" && isMarked);
  const roll = isMarked ? picture.roll : undefined;
  const bars = [
    bar("q", slot.q[token], showsSurplus ? surplus(slot)[token] : 0, roll),
    bar("p", slot.p[token], picture.showsLeftover ? leftover(slot)[token] : 0),
  ];
  if (picture.tally) {
    const { results, replacements } = picture.tally;
    bars.push(bar("results", results[token], replacements[token]));
  }
  const isOthers = token === slot.tokens.length;
  return el(
    "div",
    { class: "lens-column", "aria-current": isMarked },
    el("div", {}, bars),
    el("span", { class: isOthers ? "lens-faint" : null }, isOthers ? "others" : slot.tokens[token]),
  );
}

/**
 * Makes the key to what a picture has.
 * @param {Picture} picture
 */
function key(picture) {
  const entries = [
    { kind: "q", name: "q, drafter" },
    { kind: "p", name: "p, target" },
  ];
  if (picture.surplus) {
    entries.push({ kind: "surplus", name: "rejected" });
  }
  if (picture.showsLeftover) {
    entries.push({ kind: "leftover", name: "leftover" });
  }
  if (picture.tally) {
    entries.push({ kind: "results", name: "accepted" }, { kind: "leftover", name: "replacements" });
  }
  if (picture.roll) {
    entries.push({ kind: "roll", name: "roll" });
  }
  return barKey(entries);
}

/**
 * Makes the chart: a column for each token and one for all others, with a caption and a key.
 * @param {Slot} slot
 * @param {Picture} picture
 */
export function samplerChart(slot, picture) {
  const tallest = Math.max(...slot.p, ...slot.q, ...(picture.tally?.results ?? []));
  const columns = box(
    "columns",
    slot.p.map((_, token) => column(slot, picture, token)),
  );
  columns.style.setProperty("--tallest", String(tallest));
  return [el("p", { class: "lens-faint" }, CAPTION), columns, key(picture)];
}
