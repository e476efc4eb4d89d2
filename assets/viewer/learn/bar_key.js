// The key to the colours of a scene's bars.

import { box, el } from "../common/dom.js";

/**
 * Makes a key with a swatch and a name for each kind of bar.
 * @param {{ kind: string, name: string }[]} bars
 */
export function barKey(bars) {
  const entries = bars.map(({ kind, name }) =>
    el("span", {}, el("i", { class: `lens-bar-${kind}` }), name),
  );
  return box("key", entries);
}
