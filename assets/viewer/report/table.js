// A table that sorts by any column, and whose rows may lead somewhere.

import { box, button, el, fill } from "../common/dom.js";
import { compareCells, figureIn, fixed, signed } from "../common/numbers.js";

/** `tail` is an element for the row's end, and a `key` keeps its focus through a redraw. @typedef {{ cells: Cell[], act?: (() => unknown) | false, open?: boolean, key?: string, tail?: HTMLElement | false, links?: ((() => unknown) | null)[] }} Row */

/** @param {string[]} columns @param {Row[]} rows @param {boolean} fractions Whether whole numbers get decimals too. */
export function table(columns, rows, fractions = false) {
  const cellsOf = (/** @type {number} */ column) =>
    rows.map(({ cells }) => cells[column]).filter((cell) => cell != null && cell !== "–");
  const numeric = columns.map(
    (name, column) =>
      name !== "Value" &&
      cellsOf(column).length > 0 &&
      cellsOf(column).every((cell) => !Number.isNaN(figureIn(cell))),
  );
  const fractional = columns.map(
    (name, column) =>
      fractions ||
      /a step|length/.test(name) ||
      cellsOf(column).some((cell) => typeof cell === "number" && cell % 1),
  );
  const leads = rows.some((row) => row.act);
  const lines = rows.map(({ cells, act, open, key: name, tail, links }) => {
    const shown = cells.map((cell, column) => {
      const text =
        typeof cell === "number"
          ? fixed(cell, fractional[column] ? 2 : 0)
          : numeric[column]
            ? signed(cell ?? "–")
            : (cell ?? "–");
      const link = links?.[column];
      return el(
        "td",
        { class: numeric[column] ? "lens-number" : String(cell).length > 24 ? "lens-words" : null },
        link
          ? button(text, link, {
              class: "lens-cell-link",
              "aria-label": `${cells[0]}, ${columns[column]}: ${text}`,
            })
          : text,
      );
    });
    const node = el(
      "tr",
      { "aria-current": open ? "true" : null, "data-key": name },
      shown,
      leads && el("td", { class: "lens-tail" }, tail, act && el("i", { "aria-hidden": true }, "›")),
    );
    if (act) {
      node.tabIndex = 0;
      node.onclick = ({ target }) =>
        void (/** @type {Element} */ (target).closest("button") || act());
      node.onkeydown = ({ key, target }) => void (key === "Enter" && target === node && act());
    }
    return { cells, node };
  });
  const body = el(
    "tbody",
    {},
    lines.map((line) => line.node),
  );
  const sort = (/** @type {number} */ column) => {
    const sign = heads[column].ariaSort === "ascending" ? -1 : 1;
    heads.forEach(
      (head, other) =>
        (head.ariaSort = other !== column ? null : sign > 0 ? "ascending" : "descending"),
    );
    fill(
      body,
      lines
        .sort((a, b) => compareCells(a.cells[column], b.cells[column], sign))
        .map((line) => line.node),
    );
  };
  const heads = columns.map((name, column) =>
    el(
      "th",
      { class: numeric[column] ? "lens-number" : null, scope: "col" },
      rows.length > 2 || leads
        ? el("button", { type: "button", onclick: () => sort(column) }, name)
        : name,
    ),
  );
  return box(
    "scroll",
    el(
      "table",
      { class: "lens-table" },
      el("thead", {}, el("tr", {}, heads, leads && el("th"))),
      body,
    ),
  );
}
