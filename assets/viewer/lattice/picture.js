// Draws one lattice in a browser with no window, and leaves its SVG where the caller reads it.

import { Lattice } from "./lattice.js";

const WIDTH = 900;

/** @param {HTMLElement} parent @param {OneStep} shown */
export function start(
  parent,
  {
    manner,
    page: {
      labels,
      steps: [step],
      notes: [note],
    },
  },
) {
  const lattice = new Lattice();
  lattice.available = WIDTH;
  lattice.draw({ step, note, manner, labels, rows: 6, scale: 1 });
  parent.dataset.picture = btoa(
    Array.from(new TextEncoder().encode(lattice.svg()), (byte) => String.fromCharCode(byte)).join(
      "",
    ),
  );
}
