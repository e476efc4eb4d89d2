// The words of a verdict.

import { el } from "../common/dom.js";

/**
 * Returns a verdict's text, with its kind and the colon after it in bold.
 * @param {VerdictBlock} block
 */
export function verdictWords({ kind, text }) {
  const leadLength = kind.length + ":".length;
  return [el("b", {}, text.slice(0, leadLength)), text.slice(leadLength).replaceAll("`", "")];
}
