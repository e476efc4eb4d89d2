// The legend of a saved lattice: one entry for each mark that the picture has, and no other.

import { range, sum } from "../common/numbers.js";
import { COLOURS } from "../common/palette.js";
import { boxStyle } from "./boxes.js";
import { EDGES_A_SLOT, lineShape } from "./edges.js";
import { badgeShape, boxPaint } from "./pen.js";

/** @import { Writer } from "./sheet.js" */

/**
 * Its sample is a kind of box, a kind of line, a bar, or a sign.
 * @typedef {{ meaning: string, box?: string, line?: string, isBar?: boolean, sign?: string }} Entry
 */

const SAMPLE_WIDTH = 30;
const SAMPLE_HEIGHT = 13;
const SAMPLE_ROOM = 42;
const ENTRY_HEIGHT = 20;
const COLUMN_GAP = 14;

/** The signs in a label that stand for something else, each with a sample and its meaning. */
const SIGNS = [
  { pattern: /␣/, sign: "␣", meaning: "a space" },
  { pattern: /↵/, sign: "↵", meaning: "a new line" },
  { pattern: /⇥/, sign: "⇥", meaning: "a tab" },
  { pattern: /␍/, sign: "␍", meaning: "a carriage return" },
  { pattern: /‹[\dA-F]{2}›/, sign: "‹ ›", meaning: "a byte that is part of a character" },
  { pattern: /‹U\+/, sign: "‹U+›", meaning: "an invisible character" },
];

/**
 * Returns what each kind of box means, in the legend's order.
 * @param {Scene} scene
 */
function boxMeanings({ step }) {
  return {
    anchor: "anchor: the last token before the step",
    mask: "a slot that is still to be filled",
    drafted: "draft, not yet judged",
    accepted: "accepted draft",
    rescue: "rescue: accepted, though not ranked first",
    rejected: "rejected draft",
    thrownAway: "draft thrown away after the rejected one",
    unverified: "draft that the target did not check",
    wanted: "correction: the token that the target wanted",
    bonus: step.verified ? "bonus: the target's token after the drafts" : "the target's own token",
    tree: "another draft of the tree",
    candidate: "candidate that was not drafted",
    selected: "the selected token",
    keptText: "final text that was drafted",
    laterText: "final text that later steps wrote",
  };
}

/**
 * Returns what each kind of line means, in the legend's order.
 * @param {Scene} scene
 */
function lineMeanings({ other }) {
  return {
    walked: "drafted path",
    accepted: "path through the accepted drafts",
    rejected: "path to the rejected draft",
    lost: "rest of the drafted path",
    bonus: "path to the target's own token",
    tree: "branch of the tree",
    other: `another path, and its tokens: ${other?.name}`,
    onward: "best scores on from the selected token",
    point: "accept point: where the accepted drafts end",
  };
}

/**
 * Returns an entry for each mark of a picture.
 * @param {Scene} scene
 * @param {Drawing} drawing
 * @param {string} context The text before the anchor, if the picture has it.
 * @returns {Entry[]}
 */
export function legendEntries(scene, drawing, context) {
  const kinds = drawing.lines.map((line) => String(line["data-kind"]));
  const boxes = Object.entries(boxMeanings(scene))
    .filter(([box]) => drawing.marks.has(box))
    .map(([box, meaning]) => ({ box, meaning }));
  const lines = Object.entries(lineMeanings(scene))
    .filter(([line]) => kinds.includes(line))
    .map(([line, meaning]) => ({ line, meaning }));
  const written = context + drawing.texts.map(({ text }) => text).join(" ");
  return [
    ...boxes,
    ...lines,
    ...transitionEntries(scene, kinds),
    ...numberEntries(scene, drawing.marks),
    ...SIGNS.filter(({ pattern }) => pattern.test(written)),
  ];
}

/**
 * @param {Scene} scene
 * @param {string[]} kinds Of the picture's lines.
 * @returns {Entry[]}
 */
function transitionEntries({ allEdges }, kinds) {
  const entries = [];
  if (kinds.some((kind) => kind.startsWith("edge"))) {
    const which = allEdges ? "transitions" : `a slot's ${EDGES_A_SLOT} top transitions`;
    entries.push({ line: "edge2", meaning: `${which}; thicker is likelier` });
  }
  if (kinds.some((kind) => kind.startsWith("focus"))) {
    entries.push({ line: "focus2", meaning: "transitions of the selected token" });
  }
  return entries;
}

/**
 * Returns the entries for the bars, and for what is written round the tokens.
 * @param {Scene} scene
 * @param {Set<string>} marks
 * @returns {Entry[]}
 */
function numberEntries({ step, manner }, marks) {
  const count = step.candidates?.[0]?.length;
  const entries = [];
  if (marks.has("bar")) {
    entries.push({ isBar: true, meaning: `drafter's probability among ${count} candidates` });
  }
  if (marks.has("rowNumber") || marks.has("rank")) {
    entries.push({ sign: "2", meaning: "rank among the slot's candidates" });
  }
  if (marks.has("noRank")) {
    entries.push({ sign: `>${count}`, meaning: "a draft from outside the candidates" });
  }
  if (marks.has("confidence")) {
    entries.push({ sign: "%", meaning: "confident: the drafter's own estimate" });
  }
  if (marks.has("cut")) {
    entries.push({ sign: "…", meaning: "a token cut to fit its box" });
  }
  if (manner.redacted) {
    entries.push({ sign: "t, c", meaning: "redacted: a token's place, a candidate's rank" });
  }
  return entries;
}

/**
 * Draws the entries under what is there, in as many columns as fit.
 * @param {Writer} writer
 * @param {Entry[]} entries
 */
export function drawLegend(writer, entries) {
  const columns = legendColumns(writer, entries);
  const top = writer.take(columns[0].length * ENTRY_HEIGHT);
  let x = 0;
  for (const column of columns) {
    for (const [row, entry] of column.entries()) {
      const y = top + (row + 0.5) * ENTRY_HEIGHT;
      drawSample(writer, entry, x, y);
      writer.text(x + SAMPLE_ROOM, y, entry.meaning);
    }
    x += columnWidth(writer, column);
  }
}

/**
 * Returns the entries in columns, with as few rows as fit the picture's width.
 * @param {Writer} writer
 * @param {Entry[]} entries
 */
function legendColumns(writer, entries) {
  for (let rowCount = 1; rowCount < entries.length; rowCount++) {
    const starts = range(Math.ceil(entries.length / rowCount)).map((index) => index * rowCount);
    const columns = starts.map((start) => entries.slice(start, start + rowCount));
    const width = sum(columns.map((column) => columnWidth(writer, column)));
    if (width - COLUMN_GAP <= writer.width) {
      return columns;
    }
  }
  return [entries];
}

/**
 * @param {Writer} writer
 * @param {Entry[]} column
 */
function columnWidth(writer, column) {
  const widest = Math.max(...column.map(({ meaning }) => writer.widthOf(meaning)));
  return SAMPLE_ROOM + widest + COLUMN_GAP;
}

/**
 * Draws an entry's mark, from this left side and round this middle.
 * @param {Writer} writer
 * @param {Entry} entry
 * @param {number} x
 * @param {number} y
 */
function drawSample(writer, { box, line, isBar, sign }, x, y) {
  const { look } = writer;
  const top = y - SAMPLE_HEIGHT / 2;
  if (box || isBar) {
    const style = boxStyle(box ?? "candidate", look);
    const frame = { x: x + 1, y: top, width: SAMPLE_WIDTH, height: SAMPLE_HEIGHT, rx: 4 };
    writer.add("rect", [{ ...frame, ...boxPaint(style) }]);
    if (style.badge) {
      writer.add("path", [badgeShape(style.badge, { x: x + SAMPLE_WIDTH, y: top + 2 }, look, 1)]);
    }
  }
  if (isBar) {
    const bar = { x: x + 4, y: top + SAMPLE_HEIGHT - 3.5, width: SAMPLE_WIDTH / 2, height: 2.5 };
    writer.add("rect", [{ ...bar, fill: COLOURS.bonus }]);
  }
  if (line) {
    const upright = `M${x + SAMPLE_WIDTH / 2} ${top - 3}v${SAMPLE_HEIGHT + 7}`;
    const commands = line === "point" ? upright : `M${x + 1} ${y}h${SAMPLE_WIDTH}`;
    writer.add("path", [lineShape(line, commands, look, 1)]);
  }
  if (sign) {
    writer.text(x + SAMPLE_WIDTH / 2, y, sign, { "text-anchor": "middle" });
  }
}
