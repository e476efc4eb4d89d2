// The drafter's workings in one step, as a table with a column for each slot.

import { box, el, remark } from "../common/dom.js";
import { fixed, sum } from "../common/numbers.js";
import { COLOURS, tint } from "../common/palette.js";

const percent = (/** @type {Figure} */ share) =>
  typeof share === "number" ? `${fixed(100 * share, 0)}%` : share;
const PLACES = [
  ["the earlier context", COLOURS.grey],
  ["its last 8 tokens", COLOURS.wanted],
  ["the block", COLOURS.accepted],
];

/** A band for each channel group. @param {Figure[]} groups */
function taken(groups) {
  const shares = groups.map(Number);
  const stops = shares.map(
    (share, index) =>
      `${tint(COLOURS.other, Math.min(1, 2 * share) || 0)} 0 ${(100 * (index + 1)) / shares.length}%`,
  );
  const title = `${shares.length} channel groups, from ${percent(Math.min(...shares))} to ${percent(Math.max(...shares))}`;
  return el(
    "td",
    { title },
    el("i", { style: `background:linear-gradient(to right,${stops})` }),
    percent(sum(shares) / shares.length),
  );
}

/** @param {Inside["predictions"][number][number]} prediction */
function predicted({ tokens, p, right }) {
  const title = tokens.map((token, rank) => `${token} ${percent(p[rank])}`).join("\n");
  return el(
    "td",
    { title, class: right ? "lens-draft" : null },
    el("span", {}, tokens[0]),
    el("small", {}, percent(p[0])),
  );
}

/** @param {Figure[]} shares */
function attended(shares) {
  const title = PLACES.map(([name], place) => `${percent(shares[place])} on ${name}`).join("\n");
  const parts = PLACES.map(([, colour], place) =>
    el("b", { style: `flex:${Number(shares[place]) || 0};background:${colour}` }),
  );
  return el("td", { title }, el("i", {}, parts), percent(shares[2]));
}

/** @param {Inside} inside */
export function insideTable({ text, predictions, attention, neighbour, notice }) {
  /** @param {string} title @param {import("../common/dom.js").Child} note @param {HTMLElement[][]} layers */
  const group = (title, note, layers) =>
    el(
      "tbody",
      { "aria-label": title },
      el("tr", {}, el("td", { colspan: text.length + 1 }, el("h4", {}, title), remark(note))),
      layers.map((cells, layer) =>
        el("tr", {}, el("th", { scope: "row" }, `layer ${layer}`), cells),
      ),
    );
  const key = PLACES.flatMap(([name, colour]) => [
    el("span", { class: "lens-dot", style: `--colour:${colour}` }, name),
    " ",
  ]);
  return [
    box(
      "sideways",
      el(
        "table",
        { class: "lens-insides", style: `min-width:${7 * text.length + 5}em` },
        el(
          "thead",
          {},
          el(
            "tr",
            {},
            el("th", {}, "final text"),
            text.map((token, slot) =>
              el("th", { scope: "col" }, el("small", {}, `slot ${slot}`), token || "–"),
            ),
          ),
        ),
        neighbour &&
          group(
            "What each slot takes from its neighbour",
            "The share of the convolution's output. Each band is a group of channels, in full pink from 50%.",
            neighbour.map((row) => row.map(taken)),
          ),
        group(
          "What each slot would predict after each layer",
          "The drafter's own head on that layer's output. Blue matches the final text.",
          predictions.map((row) => row.map(predicted)),
        ),
        group(
          "Where its attention goes",
          [...key, "The figure is the block's share, as the mean of the heads."],
          attention.map((row) => row.map(attended)),
        ),
      ),
    ),
    box("notices", notice && el("p", {}, notice)),
  ];
}
