// The slots of one block side by side, with a row for each thing that is told of them.

import { box, el } from "../../common/dom.js";
import { percent, range } from "../../common/numbers.js";

/** @import { Child } from "../../common/dom.js" */

/**
 * A row's cells are the anchor's, and then each slot's.
 * @typedef {{ name: string, cells: HTMLElement[] }} Row
 */

/**
 * Makes the grid. The style sheet lays a slot out as a column, or on a phone as a line.
 * @param {Row[]} rows
 * @param {object} options
 * @param {number} [options.slot] A slot to pick out, with its neighbour.
 * @param {boolean} [options.isSubject] Whether the slide's words are about the grid.
 */
export function slotGrid(rows, { slot: chosen = NaN, isSubject = false }) {
  const names = rows.map(({ name }) => box("row-name", name));
  const columns = range(rows[0].cells.length).map((column) => {
    const slot = column - 1;
    const role = { [chosen]: "own", [chosen - 1]: "neighbour" }[slot];
    const caption = box("slot-name", slot < 0 ? "anchor" : `slot ${slot}`);
    const cells = rows.map((row) => row.cells[column]);
    return el("div", { "data-slot": slot, "data-role": role }, caption, cells);
  });
  const grid = box("slot-grid", el("div", {}, el("div"), names), columns);
  grid.style.setProperty("--rows", String(rows.length));
  grid.toggleAttribute("data-subject", isSubject);
  return grid;
}

/**
 * Returns the row of hidden states, each with a bar for each of its first channels.
 * @param {ConvolutionPass} pass
 * @returns {Row}
 */
export function stateRow({ states }) {
  const largest = Math.max(...states.flat().map(Math.abs));
  const cells = states.map((state, column) => {
    const bars = state.map((value) => el("i", { style: `--value: ${value / largest}` }));
    const arrow = column > 0 && box("mix-arrow");
    return box("state-cell", arrow, box("state", bars));
  });
  return { name: "Hidden state", cells };
}

/**
 * Returns the row of each slot's likeliest token.
 * @param {ConvolutionStep} step
 * @param {"on" | "off"} setting
 * @param {object} options
 * @param {boolean} [options.notesChanges] Says which guesses the switch has changed.
 * @param {number[]} [options.withChance] The slots that say how sure they are.
 * @returns {Row}
 */
export function guessRow(step, setting, { notesChanges = false, withChance = [] }) {
  const pass = step[setting];
  const cells = pass.guesses.map(([{ token, p }], slot) => {
    const changes = step.on.guesses[slot][0].token !== step.off.guesses[slot][0].token;
    /** @type {Child} */
    let note = null;
    if (withChance.includes(slot)) {
      note = percent(p);
    } else if (pass.repeats.includes(slot)) {
      note = el("b", {}, "repeat");
    } else if (notesChanges && changes) {
      note = el("span", { class: "lens-changed" }, "changed");
    }
    const cell = tokenCell(token, guessKind(pass, slot), note);
    cell.toggleAttribute("data-changes", changes);
    return cell;
  });
  return { name: "Guess", cells: [el("div"), ...cells] };
}

/**
 * @param {ConvolutionPass} pass
 * @param {number} slot
 */
function guessKind(pass, slot) {
  if (slot < pass.right) {
    return "is-accepted";
  }
  return pass.repeats.includes(slot) ? "is-rejected" : "";
}

/**
 * Returns a row with the second likeliest token of the step's `slot`, with the convolution on.
 * @param {ConvolutionStep} step
 * @returns {Row}
 */
export function secondGuessRow(step) {
  const cells = step.on.guesses.map(([, { token, p }], slot) =>
    slot === step.slot ? tokenCell(token, "", percent(p)) : el("div"),
  );
  return { name: "Second guess", cells: [el("div"), ...cells] };
}

/**
 * Returns the row of the tokens that the target goes on to write.
 * @param {ConvolutionStep} step
 * @param {ConvolutionPass} pass
 * @returns {Row}
 */
export function wantedRow({ anchor, wanted }, { skips }) {
  const cells = wanted.map((token, slot) =>
    skips.includes(slot)
      ? tokenCell(token, "is-wanted", el("b", {}, "skipped"))
      : tokenCell(token, "is-text"),
  );
  return { name: "Target writes", cells: [tokenCell(anchor, "is-anchor"), ...cells] };
}

/**
 * @param {string} token
 * @param {string} kind
 * @param {Child} note
 */
function tokenCell(token, kind, note = null) {
  return box("token-cell", box(`is-token ${kind}`, token), box("token-note", note));
}
