// A table as LaTeX, to be read in with \input. It is laid out to fit the width of the text.

import { sum } from "../common/numbers.js";
import { readFigure, shareOfFigures, shownRows } from "./figures.js";
import { latexText, LONGEST_WORD, UNICODE_COMMAND } from "./latex_text.js";

/** Widths are in characters. Each size has about so many in a line of the article class. */
const FONT_SIZES = [
  { command: String.raw`\small`, lineWidth: 70 },
  { command: String.raw`\footnotesize`, lineWidth: 78 },
  { command: String.raw`\scriptsize`, lineWidth: 88 },
  { command: String.raw`\tiny`, lineWidth: 104 },
];
/** Up to this width, smaller type reads better than wrapped cells. */
const WIDEST_UNWRAPPED = 88;
const COLUMN_GAP = 2;
/** A cell's length counts up to this in sharing out the line, so that one text cannot take all. */
const WIDEST_COLUMN = 60;
/** A table of more lines than this may not fit a page, and so does not float. */
const MOST_FLOATING_LINES = 36;

/**
 * @typedef {object} Column
 * @property {boolean} isFigures
 * @property {number} full Its width with no cell wrapped.
 * @property {number} usual The mean width of its cells.
 * @property {number} least Its width with only words unbroken.
 */

/**
 * Returns about how wide a text is. Capitals, m and w take half as much again as other letters.
 * @param {string} text
 */
function widthOf(text) {
  return text.length + (text.match(/[A-Zmw]/g)?.length ?? 0) / 2;
}

/** @param {string[]} texts */
function longest(texts) {
  return texts.reduce((most, text) => Math.max(most, widthOf(text)), 1);
}

/**
 * @param {SavedTable} table
 * @param {string[][]} rows With the heads first.
 * @returns {Column[]}
 */
function measuredColumns(table, rows) {
  return table.columns.map((_, column) => {
    const texts = rows.map((row) => row[column]);
    const longestWord = longest(texts.flatMap((text) => text.split(" ")));
    const isFigures = shareOfFigures(table, column) === 1;
    return {
      isFigures,
      full: Math.min(WIDEST_COLUMN, longest(texts)) + COLUMN_GAP,
      usual: sum(texts.map(({ length }) => Math.min(WIDEST_COLUMN, length))) / texts.length,
      least: (isFigures ? longestWord : Math.min(LONGEST_WORD, longestWord)) + COLUMN_GAP,
    };
  });
}

/**
 * Returns each column's share of the line: what its words need, and a part of what is left.
 * @param {Column[]} columns
 * @param {number} lineWidth
 */
function sharesOfLine(columns, lineWidth) {
  const spare = Math.max(0, lineWidth - sum(columns.map(({ least }) => least)));
  const wishes = columns.map(({ usual, least }) => Math.max(1, usual + COLUMN_GAP - least));
  const widths = columns.map(({ least }, index) => least + (spare * wishes[index]) / sum(wishes));
  return widths.map((width) => width / sum(widths));
}

/**
 * Returns the specification of a column that wraps its cells.
 * @param {Column} column
 * @param {number} share Of the line.
 */
function wrappingColumn({ isFigures }, share) {
  const ragged = isFigures ? String.raw`\raggedleft` : String.raw`\raggedright`;
  const width = (Math.floor(1000 * share) / 1000).toFixed(3);
  return String.raw`>{${ragged}\arraybackslash}p{\dimexpr${width}\linewidth-2\tabcolsep}`;
}

/**
 * Chooses the size of type and the columns, and estimates how many lines the table then takes.
 * @param {SavedTable} table
 * @param {string[][]} rows With the heads first.
 */
function layOut(table, rows) {
  const columns = measuredColumns(table, rows);
  const full = sum(columns.map((column) => column.full));
  const least = sum(columns.map((column) => column.least));
  const fitsUnwrapped = full <= WIDEST_UNWRAPPED && longest(rows.flat()) <= WIDEST_COLUMN;
  const needed = fitsUnwrapped ? full : least;
  const smallest = FONT_SIZES[FONT_SIZES.length - 1];
  const { command, lineWidth } = FONT_SIZES.find((size) => size.lineWidth >= needed) ?? smallest;
  if (fitsUnwrapped) {
    const letters = columns.map(({ isFigures }) => (isFigures ? "r" : "l"));
    return { size: command, specification: letters.join(""), lineCount: rows.length };
  }
  const shares = sharesOfLine(columns, lineWidth);
  const heights = rows.map((row) =>
    Math.max(...row.map((text, column) => Math.ceil(text.length / (shares[column] * lineWidth)))),
  );
  const wrapping = columns.map((column, index) => wrappingColumn(column, shares[index]));
  return { size: command, specification: `\n${wrapping.join("\n")}`, lineCount: sum(heights) };
}

/**
 * Returns a cell's text, with no-break spaces within its interval if it has one.
 * @param {string} text
 */
function withIntervalUnbroken(text) {
  return readFigure(text)?.low ? text.replace(" to ", "\u00a0to\u00a0") : text;
}

/** @param {string[]} cells */
function tableLine(cells) {
  return String.raw`${cells.map(latexText).join(" & ")} \\`;
}

/**
 * Returns the text of a table's LaTeX file. Its title and its note make the caption.
 * @param {SavedTable} table
 */
export function toLatex(table) {
  const rows = shownRows(table).map((row) => row.map(withIntervalUnbroken));
  const { size, specification, lineCount } = layOut(table, [table.columns, ...rows]);
  const style = String.raw`${size}\setlength{\tabcolsep}{4pt}`;
  const words = latexText([table.title, table.note].filter(Boolean).join(". "));
  const caption = String.raw`\caption[{${latexText(table.title)}}]{${words}}`;
  const head = ["\\toprule", tableLine(table.columns), "\\midrule"].join("\n");
  const body = rows.map(tableLine).join("\n");
  const isLong = lineCount > MOST_FLOATING_LINES;
  const floating = String.raw`\begin{table}[htbp]
\centering
\setlength{\belowcaptionskip}{6pt}
${caption}
${style}
\begin{tabular}{${specification}}
${head}
${body}
\bottomrule
\end{tabular}
\end{table}`;
  const overPages = String.raw`\begingroup
${style}
\begin{longtable}{${specification}}
${caption} \\
${head}
\endfirsthead
${head}
\endhead
${body}
\bottomrule
\end{longtable}
\endgroup`;
  const text = isLong ? overPages : floating;
  const lines = [`% Needs \\usepackage{${isLong ? "array,booktabs,longtable" : "array,booktabs"}}`];
  if (text.includes("\\unichr{")) {
    lines.push(UNICODE_COMMAND);
  }
  return `${[...lines, text].join("\n")}\n`;
}
