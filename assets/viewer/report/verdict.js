// The words of a verdict.

import { el } from "../common/dom.js";
import { explained } from "../common/terms.js";

/**
 * Returns a verdict's lead sentence in bold, and then the rest, whose terms explain themselves.
 * @param {VerdictBlock} block
 */
export function verdictWords({ lead, text }) {
  return [el("b", {}, lead), " ", ...explained(text.replaceAll("`", ""))];
}
