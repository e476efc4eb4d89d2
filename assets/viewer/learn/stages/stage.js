// One stage of the step's diagram, and the pieces that several stages have.

import { range } from "../../common/numbers.js";

/**
 * A part or a line that keeps its `key` from one stage to the next glides to its new place, after
 * its `delay`. Each word of its `kind` becomes a class, and `share` shades a token.
 * @typedef {{ x: number, y: number, width: number, height: number }} Rectangle
 * @typedef {{ text?: string, share?: number, delay?: number }} Content
 * @typedef {{ key: string, kind: string } & Rectangle & Content} Part
 * @typedef {{ key: string, kind: string, path: string, width: number, delay?: number }} Line
 */

export const WIDTH = 1216;
export const MARGIN = 12;
export const CELL_WIDTH = 120;
export const CELL_HEIGHT = 44;
export const LINE_WIDTH = 3;
/** The anchor stands to the left of slot 0. */
export const ANCHOR_SLOT = -1;

/** The stage is lower when the whole question stands over it. */
const HEIGHT = 440;
const HEIGHT_UNDER_QUESTION = 340;
const CAPTION_HEIGHT = 32;

// Where the target's bars start in its panel: under its title, or to the right of it.
const UNDER_TITLE = { left: 20, top: 48 };
const BESIDE_TITLE = { left: 132, top: 8 };
const BAR_BOTTOM_MARGIN = 8;
/** The share of a layer's width that its bar fills. */
const BAR_SHARE = 0.7;
const SECONDS_A_LAYER = 0.05;

export class Stage {
  /** @type {Part[]} */
  parts = [];
  /** @type {Line[]} */
  lines = [];

  /**
   * @param {Lesson["step"]} step
   * @param {{ showsQuestion?: boolean }} options Whether the whole question stands over it.
   */
  constructor(step, { showsQuestion = false } = {}) {
    this.step = step;
    this.slots = range(step.path.length);
    this.showsQuestion = showsQuestion;
    this.height = showsQuestion ? HEIGHT_UNDER_QUESTION : HEIGHT;
  }

  /**
   * Returns the left edge of a slot's cells.
   * @param {number} slot
   */
  left(slot) {
    return MARGIN + ((slot + 1) * (WIDTH - 2 * MARGIN - CELL_WIDTH)) / this.slots.length;
  }

  /**
   * Returns the x of the middle of a slot's cells.
   * @param {number} slot
   */
  middle(slot) {
    return this.left(slot) + CELL_WIDTH / 2;
  }

  /**
   * @param {string} key
   * @param {string} kind
   * @param {Rectangle} place
   * @param {Content} content
   */
  addPart(key, kind, place, content) {
    this.parts.push({ key, kind, ...place, ...content });
  }

  /**
   * Adds a part of a token's size, in a slot's column.
   * @param {string} key
   * @param {string} kind
   * @param {number} slot
   * @param {number} y
   * @param {Content} content
   */
  addCell(key, kind, slot, y, content) {
    const place = { x: this.left(slot), y, width: CELL_WIDTH, height: CELL_HEIGHT };
    this.addPart(key, kind, place, content);
  }

  /** @param {number} y */
  addAnchor(y, slot = ANCHOR_SLOT) {
    this.addCell("anchor", "token anchor", slot, y, { text: this.step.anchor });
  }

  /**
   * Adds the caption of each column.
   * @param {number} y
   */
  addCaptions(y) {
    for (const slot of [ANCHOR_SLOT, ...this.slots]) {
      const place = { x: this.left(slot), y, width: CELL_WIDTH, height: CAPTION_HEIGHT };
      const text = slot === ANCHOR_SLOT ? "anchor" : `slot ${slot}`;
      this.addPart(`head ${slot}`, "label", place, { text });
    }
  }

  /**
   * @param {string} key
   * @param {string} kind
   * @param {number} x
   * @param {{ top: number, bottom: number }} span
   */
  addArrowDown(key, kind, x, { top, bottom }) {
    const path = `M${x} ${top}V${bottom}m-8 -10l8 10l8 -10`;
    this.lines.push({ key, kind, path, width: LINE_WIDTH });
  }

  /**
   * Adds the target's panel, with a bar for each layer. Returns the x of the middle of each bar.
   * @param {Rectangle} place
   * @param {object} options
   * @param {boolean} [options.isLarge] Its bars stand under its title, and not beside it.
   * @param {boolean} [options.marksTaps] The layers that the drafter reads are picked out.
   * @param {boolean} [options.isPassing] A pass runs through the bars.
   */
  addTarget(place, { isLarge = false, marksTaps = false, isPassing = false }) {
    const { layers, taps } = this.step;
    const { left, top } = isLarge ? UNDER_TITLE : BESIDE_TITLE;
    const layerWidth = (place.x + place.width - MARGIN - left) / layers;
    this.addPart("target", isLarge ? "panel" : "panel slim", place, { text: "Target" });
    return range(layers).map((layer) => {
      const tapped = marksTaps && taps.includes(layer) ? " tapped" : "";
      const passing = isPassing ? " passing" : "";
      const bar = {
        x: left + layer * layerWidth,
        y: place.y + top,
        width: layerWidth * BAR_SHARE,
        height: place.height - top - BAR_BOTTOM_MARGIN,
      };
      const delay = isPassing ? layer * SECONDS_A_LAYER : 0;
      this.addPart(`bar ${layer}`, `bar${tapped}${passing}`, bar, { delay });
      return left + (layer + BAR_SHARE / 2) * layerWidth;
    });
  }
}
