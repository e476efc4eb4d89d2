// Two lattices of the same step, side by side.

import { box, el, fill, remark, signButton } from "../common/dom.js";
import { Lattice } from "../lattice/lattice.js";

/** @param {PairBlock} block @param {(() => void)[]} cleanups */
export function pair({ pairs }, cleanups) {
  const lattices = [new Lattice(), new Lattice()];
  const titles = lattices.map(() => remark());
  const [words, counter] = [el("p"), el("span", { class: "lens-counter" })];
  let at = 0;
  const turn = (/** @type {number} */ by) => {
    at = (at + by + pairs.length) % pairs.length;
    const { caption, slot, sides } = pairs[at];
    fill(words, caption);
    fill(counter, `${at + 1} of ${pairs.length}`);
    sides.forEach(
      (
        {
          manner,
          page: {
            labels,
            steps: [step],
            notes: [note],
          },
        },
        side,
      ) => {
        fill(titles[side], el("b", {}, `${"AB"[side]}. `), note.sentence);
        lattices[side].draw({
          step,
          note,
          manner,
          labels,
          rows: 7,
          scale: 0.9,
          focus: { slot, id: step.path[slot] },
        });
      },
    );
  };
  turn(0);
  cleanups.push(...lattices.map((lattice) => lattice.release));
  const arrows = box(
    "group",
    signButton("←", "Previous divergence", () => turn(-1)),
    counter,
    signButton("→", "Next divergence", () => turn(1)),
  );
  return [
    box("row", words, arrows),
    box(
      "sides",
      lattices.map((lattice, side) => el("div", {}, titles[side], lattice.node)),
    ),
  ];
}
