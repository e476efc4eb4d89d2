// A table as GitHub's Markdown, under its title and over its note.

import { shareOfFigures, shownRows } from "./figures.js";

/** @type {Record<string, string>} */
const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

/**
 * Returns a text so that Markdown shows it as it is, on one line of the file.
 * @param {string} text
 */
function escaped(text) {
  return text
    .replace(/[&<>]/g, (sign) => ENTITIES[sign])
    .replace(/[\\`*_[\]|~$]/g, "\\$&")
    .replace(/\r\n|[\r\n]/g, "<br>")
    .replace(/^\s|\s$/g, (space) => `&#${space.codePointAt(0)};`); // or it would be trimmed
}

/** @param {string[]} cells */
function tableLine(cells) {
  return `| ${cells.join(" | ")} |`;
}

/**
 * Returns the text of a table's Markdown file.
 * @param {SavedTable} table
 */
export function toMarkdown(table) {
  const { title, note, columns } = table;
  const rules = columns.map((_, column) => (shareOfFigures(table, column) === 1 ? "--:" : "---"));
  const rows = shownRows(table).map((row) => row.map(escaped));
  const lines = [columns.map(escaped), rules, ...rows].map(tableLine);
  const paragraphs = [title && `**${escaped(title)}**`, lines.join("\n"), note && escaped(note)];
  return `${paragraphs.filter(Boolean).join("\n\n")}\n`;
}
