// Two lattices of the same step, side by side.

import { signButton } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { Lattice, unpackStep } from "../lattice/lattice.js";

const ROWS = 7;
const SCALE = 0.9;

/** Shows the steps in which two runs diverge, one at a time. */
export class LatticePair {
  sides = ["A", "B"].map((letter) => ({ letter, title: remark(), lattice: new Lattice() }));
  caption = el("p");
  counter = el("span", { class: "lens-counter" });
  index = 0;

  /** @param {PairBlock} block */
  constructor({ pairs }) {
    this.pairs = pairs;
    this.draw();
    const arrows = box(
      "group",
      signButton("←", "Previous step that differs", () => this.move(-1)),
      this.counter,
      signButton("→", "Next step that differs", () => this.move(1)),
    );
    const sides = this.sides.map(({ title, lattice }) => el("div", {}, title, lattice.node));
    this.nodes = [box("row", this.caption, arrows), box("sides", sides)];
  }

  /**
   * Goes to the next or the previous pair, and round again at either end.
   * @param {number} by
   */
  move(by) {
    this.index = (this.index + by + this.pairs.length) % this.pairs.length;
    this.draw();
  }

  draw() {
    const { caption, slot, sides } = this.pairs[this.index];
    fill(this.caption, caption);
    fill(this.counter, `${this.index + 1} of ${this.pairs.length}`);
    sides.forEach((oneStep, place) => {
      const { letter, title, lattice } = this.sides[place];
      const shown = unpackStep(oneStep);
      const focus = { slot, id: shown.step.path[slot] };
      fill(title, el("b", {}, `${letter}. `), shown.note.sentence);
      lattice.draw({ ...shown, rows: ROWS, scale: SCALE, focus });
    });
  }

  /** Frees what the lattices hold, before they leave the page. */
  release() {
    for (const { lattice } of this.sides) {
      lattice.release();
    }
  }
}
