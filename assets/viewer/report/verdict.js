// The words of a verdict.

import { el } from "../common/dom.js";
import { explained } from "../common/terms.js";

/**
 * Returns a verdict's lead sentence in bold, and then the rest.
 * @param {VerdictBlock} block
 * @param {{ explains?: boolean }} [options] A term that explains itself is a Tab stop, which a
 *   button must not hold.
 */
export function verdictWords({ lead, text }, { explains = true } = {}) {
  const rest = text.replaceAll("`", "");
  return [el("b", {}, lead), " ", ...(explains ? explained(rest) : [rest])];
}
