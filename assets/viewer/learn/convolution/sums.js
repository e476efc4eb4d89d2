// The convolution's sum, written out for a few channels of one slot.

import { el } from "../../common/dom.js";
import { fixed } from "../../common/numbers.js";

/**
 * Makes the table. The neighbour's term comes first, as the neighbour stands to the left.
 * @param {MixedChannel[]} channels
 * @param {number} slot
 * @param {string} caption
 */
export function channelSums(channels, slot, caption) {
  const terms = el(
    "tr",
    {},
    el("td"),
    el("th", { colspan: 3, "data-role": "neighbour" }, `Neighbour, slot ${slot - 1}`),
    el("td"),
    el("th", { colspan: 3, "data-role": "own" }, `Slot ${slot} itself`),
    el("td", { colspan: 2 }),
  );
  const names = sumRow("channel", ["value", "", "weight"], "", ["value", "", "weight"], "", "sum");
  const sums = channels.map((channel) =>
    sumRow(
      String(channel.number),
      [fixed(channel.neighbour_value), "×", fixed(channel.neighbour_weight)],
      "+",
      [fixed(channel.own_value), "×", fixed(channel.own_weight)],
      "=",
      fixed(channel.mixed),
    ),
  );
  const table = el("table", {}, el("thead", {}, terms, names), el("tbody", {}, sums));
  return el("div", { class: "lens-channel-sums", "data-subject": "" }, el("p", {}, caption), table);
}

/**
 * Returns the same sums as a table for a file.
 * @param {MixedChannel[]} channels
 * @param {string} title
 * @returns {SavedTable}
 */
export function savedSums(channels, title) {
  const columns = [
    "Channel",
    "Neighbour's value",
    "Neighbour's weight",
    "Own value",
    "Own weight",
    "Sum",
  ];
  const rows = channels.map((channel) => [
    channel.number,
    channel.neighbour_value,
    channel.neighbour_weight,
    channel.own_value,
    channel.own_weight,
    channel.mixed,
  ]);
  const shown = rows.map(([number, ...figures]) => [
    String(number),
    ...figures.map((figure) => fixed(figure)),
  ]);
  return {
    title,
    note: "The sum is of the two values, each times its weight.",
    columns,
    rows,
    shown,
  };
}

/**
 * Makes a row from the texts of its cells, left to right.
 * @param {string} channel
 * @param {string[]} neighbourTerm
 * @param {string} plus
 * @param {string[]} ownTerm
 * @param {string} equals
 * @param {string} sum
 */
function sumRow(channel, neighbourTerm, plus, ownTerm, equals, sum) {
  return el(
    "tr",
    {},
    el("th", { scope: "row" }, channel),
    neighbourTerm.map((text) => el("td", { "data-role": "neighbour" }, text)),
    el("td", {}, plus),
    ownTerm.map((text) => el("td", { "data-role": "own" }, text)),
    el("td", {}, equals),
    el("td", {}, sum),
  );
}
