// One bar a step: its height is the tokens gained, and its colour why it ended.

import { box, el } from "../common/dom.js";
import { counted } from "../common/numbers.js";
import { CAUSES } from "../common/palette.js";
import { onLookChange } from "../common/theme.js";
import { emptyOutline } from "./outline.js";

export class Strip {
  canvas = el("canvas", {
    role: "img",
    "aria-label": "One bar a step: its height is the tokens gained, its colour why it ended",
  });
  cursor = el("i", { class: "lens-cursor" });
  node = box("strip", this.canvas, this.cursor);
  outline = emptyOutline();
  slots = 0;
  pitch = 1;
  index = 0;
  /** @type {Set<number> | null} */ lit = null;

  /** @param {(index: number) => void} onPick */
  constructor(onPick) {
    const indexAt = (/** @type {MouseEvent} */ event) =>
      Math.floor((event.clientX - this.node.getBoundingClientRect().left) / this.pitch);
    this.node.onclick = (event) =>
      indexAt(event) < this.outline.lengths.length && onPick(indexAt(event));
    this.node.onmousemove = (event) => {
      const [index, { lengths, causes }] = [indexAt(event), this.outline];
      this.node.title =
        index in lengths
          ? `Step ${index}: ${counted(lengths[index], "token")}, ${causes[index]}`
          : "";
    };
    onLookChange(this.node, () => this.draw());
  }

  /** @param {Outline} outline @param {number} slots @param {number[]} [lit] The steps to pick out. */
  load(outline, slots, lit) {
    Object.assign(this, { outline, slots, lit: lit ? new Set(lit) : null });
    this.draw();
  }

  draw() {
    const { lengths, causes } = this.outline;
    const [width, height] = [this.node.clientWidth, this.node.clientHeight];
    Object.assign(this.canvas, {
      width: width * devicePixelRatio,
      height: height * devicePixelRatio,
    });
    this.pitch = Math.min(60, width / (lengths.length || 1));
    const pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    const gap = this.pitch > 5 ? Math.min(3, this.pitch * 0.18) : 0;
    const tallest = lengths.reduce((most, length) => Math.max(most, length), this.slots + 1);
    lengths.forEach((length, index) => {
      const [tall, lit] = [((height - 4) * length) / tallest, this.lit?.has(index)];
      pen.globalAlpha = lit === false ? 0.18 : 1;
      pen.fillStyle = CAUSES[causes[index]].colour;
      pen.fillRect(
        index * this.pitch + gap / 2,
        height - 2 - tall,
        Math.max(lit ? 1 : 0.3, this.pitch - gap),
        tall,
      );
    });
    this.select(this.index);
  }

  /** @param {number} index */
  select(index) {
    this.index = index;
    this.cursor.hidden = !this.outline.lengths.length;
    Object.assign(this.cursor.style, {
      left: `${index * this.pitch}px`,
      width: `${Math.max(2, this.pitch)}px`,
    });
  }
}
