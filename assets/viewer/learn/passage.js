// The question and the answer so far, over a scene.

import { box, el } from "../common/dom.js";

/** @import { Child } from "../common/dom.js" */

/**
 * Returns a text with marks in place of its new lines, so that it takes little room.
 * @param {string} text
 */
export function onOneLine(text) {
  return text.replace(/\n+ */g, " ↵ ");
}

/**
 * Returns the last words of a text that fit in so many characters.
 * @param {string} text
 * @param {number} length
 */
export function lastWords(text, length) {
  if (text.length <= length) {
    return text;
  }
  const wholeWords = text.slice(-length).replace(/^\S*/, "");
  return `…${wholeWords}`;
}

/**
 * Makes a passage of lines, each after its name.
 * @param {[name: string, text: Child][]} lines
 */
export function passage(...lines) {
  const paragraphs = lines.map(([name, text]) =>
    el("p", {}, el("span", { class: "lens-faint" }, `${name} `), text),
  );
  return box("passage", paragraphs);
}
