// The question and the answer so far, over a scene.

import { box, el } from "../common/dom.js";

/** With its new lines as marks, so that it takes little room. @param {string} text */
export const runOn = (text) => text.replace(/\n+ */g, " ↵ ");

/** The last words that fit in so many characters. @param {string} text @param {number} most */
export const ending = (text, most) =>
  text.length <= most ? text : `…${text.slice(-most).replace(/^\S*/, "")}`;

/** @param {[string, import("../common/dom.js").Child][]} lines Each a name and its text. */
export const passage = (...lines) =>
  box(
    "passage",
    lines.map(([name, text]) => el("p", {}, el("span", { class: "lens-faint" }, `${name} `), text)),
  );
