// The drafter's workings in one step, as a table with a column for each slot.

import { box, el, remark } from "../common/dom.js";
import { sum } from "../common/numbers.js";
import { explained } from "../common/terms.js";
import { neighbourColour, PARTS, percentage, PLACES } from "./inside_parts.js";

/** @import { Child } from "../common/dom.js" */

// The least widths of the columns, in em.
const SLOT_COLUMN_WIDTH = 7;
const NAME_COLUMN_WIDTH = 5;

/**
 * Makes the cell of what a slot takes from its neighbour, with a band for each group of channels.
 * @param {Figure[]} groups
 */
function neighbourCell(groups) {
  const shares = groups.map(Number);
  const bands = shares.map((share, index) => {
    const colour = neighbourColour(share);
    return `${colour} 0 ${(100 * (index + 1)) / shares.length}%`;
  });
  const least = percentage(Math.min(...shares));
  const most = percentage(Math.max(...shares));
  return el(
    "td",
    { title: `${shares.length} channel groups, from ${least} to ${most}` },
    el("i", { style: `background:linear-gradient(to right,${bands.join(",")})` }),
    percentage(sum(shares) / shares.length),
  );
}

/**
 * Makes the cell of what a slot would predict after a layer.
 * @param {Inside["predictions"][number][number]} prediction
 */
function predictionCell({ tokens, p, right }) {
  const title = tokens.map((token, rank) => `${token} ${percentage(p[rank])}`).join("\n");
  return el(
    "td",
    { title, class: right ? "lens-draft" : null },
    el("span", {}, tokens[0]),
    el("small", {}, percentage(p[0])),
  );
}

/**
 * Makes the cell of where a slot's attention goes.
 * @param {Figure[]} shares One for each of PLACES.
 */
function attentionCell(shares) {
  const [, , onBlock] = shares;
  const lines = PLACES.map(({ name }, index) => `${percentage(shares[index])} on ${name}`);
  const bands = PLACES.map(({ colour }, index) =>
    el("b", { style: `flex:${Number(shares[index]) || 0};background:${colour}` }),
  );
  return el("td", { title: lines.join("\n") }, el("i", {}, bands), percentage(onBlock));
}

/**
 * Makes a titled part of the table, with a row for each layer.
 * @param {string} title
 * @param {Child} note
 * @param {HTMLElement[][]} cells By layer and slot.
 * @param {number} slotCount
 */
function tablePart(title, note, cells, slotCount) {
  const heading = el("td", { colspan: slotCount + 1 }, el("h4", {}, title), remark(note));
  const rows = cells.map((row, layer) =>
    el("tr", {}, el("th", { scope: "row" }, `layer ${layer}`), row),
  );
  return el("tbody", { "aria-label": title }, el("tr", {}, heading), rows);
}

/**
 * Makes the table's head, which has each slot's final token.
 * @param {string[]} text
 */
function tableHead(text) {
  const slots = text.map((token, slot) =>
    el("th", { scope: "col" }, el("small", {}, `slot ${slot}`), token || "–"),
  );
  return el("thead", {}, el("tr", {}, el("th", {}, "final text"), slots));
}

/**
 * Makes the table of a step's insides, and the notice under it.
 * @param {Inside} inside
 */
export function insideTable({ text, predictions, attention, neighbour, notice }) {
  const slotCount = text.length;
  const width = SLOT_COLUMN_WIDTH * slotCount + NAME_COLUMN_WIDTH;
  const placesKey = PLACES.flatMap(({ name, colour }) => [
    el("span", { class: "lens-dot", style: `--colour:${colour}` }, name),
    " ",
  ]);
  const table = el(
    "table",
    { class: "lens-insides", style: `min-width:${width}em` },
    tableHead(text),
    neighbour &&
      tablePart(
        PARTS.neighbour.title,
        explained(PARTS.neighbour.note),
        neighbour.map((row) => row.map(neighbourCell)),
        slotCount,
      ),
    tablePart(
      PARTS.predictions.title,
      PARTS.predictions.note,
      predictions.map((row) => row.map(predictionCell)),
      slotCount,
    ),
    tablePart(
      PARTS.attention.title,
      [...placesKey, PARTS.attention.note],
      attention.map((row) => row.map(attentionCell)),
      slotCount,
    ),
  );
  return [box("sideways", table), box("notices", notice && el("p", {}, notice))];
}
