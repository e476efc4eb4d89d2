// One bar a step: its height is the tokens gained, and its colour why it ended.

import { box, el } from "../common/dom.js";
import { counted } from "../common/numbers.js";
import { CAUSES } from "../common/palette.js";
import { onLookChange } from "../common/theme.js";
import { emptyOutline } from "./outline.js";

// Sizes in pixels.
const WIDEST_STEP = 60;
const NARROWEST_STEP_WITH_GAP = 5;
const WIDEST_GAP = 3;
const NARROWEST_BAR = 0.3;
const NARROWEST_HIGHLIGHTED_BAR = 1;
const NARROWEST_CURSOR = 2;
const VERTICAL_MARGIN = 2;

/** The share of a step's width that is left as a gap. */
const GAP_SHARE = 0.18;
/** The opacity of a step that a filter leaves out. */
const DIMMED = 0.18;

export const STRIP_MEANING =
  "One bar each. Its height is the tokens it gave, its colour why it ended.";

export class Strip {
  canvas = el("canvas", {
    role: "img",
    "aria-label": STRIP_MEANING,
  });
  cursor = el("i", { class: "lens-cursor" });
  node = box("strip", this.canvas, this.cursor);
  outline = emptyOutline();
  slotCount = 0;
  stepWidth = 1;
  index = 0;
  /** @type {Set<number> | null} */
  highlighted = null;

  /** @param {(index: number) => void} onPick */
  constructor(onPick) {
    this.node.onclick = (event) => {
      const index = this.indexUnder(event);
      if (index < this.outline.lengths.length) {
        onPick(index);
      }
    };
    this.node.onmousemove = (event) => {
      this.node.title = this.describe(this.indexUnder(event));
    };
    onLookChange(this.node, () => this.draw());
  }

  /**
   * Returns the step under the pointer, which may be past the last one.
   * @param {MouseEvent} event
   */
  indexUnder(event) {
    return Math.floor((event.clientX - this.node.getBoundingClientRect().left) / this.stepWidth);
  }

  /**
   * Returns a step's tooltip, which is empty if there is no such step.
   * @param {number} index
   */
  describe(index) {
    const { lengths, causes } = this.outline;
    if (!(index in lengths)) {
      return "";
    }
    return `Step ${index}: ${counted(lengths[index], "token")}, ${causes[index]}`;
  }

  /**
   * Shows the bars of a trace.
   * @param {Outline} outline
   * @param {number} slotCount
   * @param {number[]} [highlighted] The steps to pick out.
   */
  load(outline, slotCount, highlighted) {
    this.outline = outline;
    this.slotCount = slotCount;
    this.highlighted = highlighted ? new Set(highlighted) : null;
    this.draw();
  }

  draw() {
    const { lengths, causes } = this.outline;
    const { clientWidth: width, clientHeight: height } = this.node;
    const stepWidth = Math.min(WIDEST_STEP, width / (lengths.length || 1));
    this.stepWidth = stepWidth;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    const hasGaps = stepWidth > NARROWEST_STEP_WITH_GAP;
    const gap = hasGaps ? Math.min(WIDEST_GAP, stepWidth * GAP_SHARE) : 0;
    const longest = lengths.reduce((most, length) => Math.max(most, length), this.slotCount + 1);
    lengths.forEach((length, index) => {
      const isHighlighted = this.highlighted?.has(index);
      const narrowest = isHighlighted ? NARROWEST_HIGHLIGHTED_BAR : NARROWEST_BAR;
      const barWidth = Math.max(narrowest, stepWidth - gap);
      const barHeight = ((height - 2 * VERTICAL_MARGIN) * length) / longest;
      const top = height - VERTICAL_MARGIN - barHeight;
      context.globalAlpha = this.highlighted && !isHighlighted ? DIMMED : 1;
      context.fillStyle = CAUSES[causes[index]].colour;
      context.fillRect(index * stepWidth + gap / 2, top, barWidth, barHeight);
    });
    this.select(this.index);
  }

  /**
   * Puts the cursor on a step.
   * @param {number} index
   */
  select(index) {
    this.index = index;
    this.cursor.hidden = !this.outline.lengths.length;
    this.cursor.style.left = `${index * this.stepWidth}px`;
    this.cursor.style.width = `${Math.max(NARROWEST_CURSOR, this.stepWidth)}px`;
  }
}
