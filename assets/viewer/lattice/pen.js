// Collects a lattice's boxes, bars, texts and badges as SVG shapes.

import { fixed } from "../common/numbers.js";
import { COLOURS } from "../common/palette.js";
import { fitLabel } from "./layout.js";

/** @import { BoxStyle } from "./boxes.js" */
/** @import { Layout } from "./layout.js" */

// Sizes at scale 1.
const LABEL_SIZE = 12.5;
const RANK_SIZE = 9;
const RANK_WIDTH = 17;
const RANK_INSET = 10;
const FIGURE_SIZE = 10;
const FIGURE_WIDTH = 32;
const FIGURE_INSET = 20;
const CORNER_RADIUS = 5;
const BADGE_RISE = 7;
const BAR_THICKNESS = 2.5;
const BAR_INSET = 3;
const BAR_RISE = 2;
const LABEL_RISE = 1;

/** What a label leaves free in its box, on both sides together. */
const LABEL_PADDING = 8;
/** How far a text's baseline lies under its middle, as a share of its size. */
const BASELINE_DROP = 0.34;
/** The id of a box that cannot be selected. */
const NO_ID = -1;

/** A star, a cross, a diamond and a plus. */
const BADGES = {
  wanted: {
    d: "M0-7 2-2.6 6.7-2.2 3.1 1 4.1 5.7 0 3.3-4.1 5.7-3.1 1-6.7-2.2-2-2.6Z",
    fill: COLOURS.wanted,
  },
  rejected: {
    d: "M-3-5.5 0-2.5 3-5.5 5.5-3 2.5 0 5.5 3 3 5.5 0 2.5-3 5.5-5.5 3-2.5 0-5.5-3Z",
    fill: COLOURS.rejected,
  },
  rescue: { d: "M0-6.5 6.5 0 0 6.5-6.5 0Z", fill: COLOURS.sky },
  bonus: { d: "M-2-6.5H2V-2H6.5V2H2V6.5H-2V2H-6.5V-2H-2Z", fill: COLOURS.bonus },
};

/** Matches a text whose first letter is of a script that is written from right to left. */
const RIGHT_TO_LEFT = /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;

/**
 * Returns the direction in which a text is read, so that a token's leading ␣ comes first.
 * @param {string} text
 */
export function directionOf(text) {
  return RIGHT_TO_LEFT.test(text) ? "rtl" : "ltr";
}

/**
 * Returns the attributes that give a rectangle a box's style.
 * @param {BoxStyle} style
 * @returns {Shape}
 */
export function boxPaint(style) {
  return {
    fill: style.fill,
    stroke: style.outline ?? "none",
    "stroke-width": style.outlineWidth ?? 0,
    "stroke-dasharray": style.dashes ?? "none",
    "data-mark": style.mark,
  };
}

/**
 * Returns the shape of a badge.
 * @param {keyof BADGES} name
 * @param {{ x: number, y: number }} middle
 * @param {Look} look
 * @param {number} scale
 * @returns {Shape}
 */
export function badgeShape(name, { x, y }, look, scale) {
  const transform = `translate(${x} ${y}) scale(${scale})`;
  return { ...BADGES[name], stroke: look.paper, transform };
}

export class Pen {
  /** @type {Shape[]} */
  boxes = [];
  /** @type {Shape[]} */
  bars = [];
  /** @type {Shape[]} */
  texts = [];
  /** @type {Shape[]} */
  badges = [];
  /** The names of the marks that it has drawn, for a legend. @type {Set<string>} */
  marks = new Set();

  /**
   * @param {Layout} layout
   * @param {Look} look
   * @param {(label: string) => number} measure Returns a label's width at font size 1.
   */
  constructor(layout, look, measure) {
    this.layout = layout;
    this.look = look;
    this.measure = measure;
  }

  /**
   * Writes a text around a point.
   * @param {number} x
   * @param {number} y
   * @param {string} text
   * @param {{ size: number, colour?: string, bold?: boolean }} font It is faint by default.
   */
  text(x, y, text, { size, colour = this.look.faint, bold = false }) {
    this.texts.push({
      x,
      y: y + size * BASELINE_DROP,
      text,
      fill: colour,
      "font-size": size,
      "font-weight": bold ? 700 : 400,
      direction: directionOf(text),
    });
  }

  /**
   * Draws a token's box.
   * @param {number} slot
   * @param {number} row
   * @param {string} label
   * @param {BoxStyle} style
   * @param {{ id?: number, rank?: string, chance?: number, figure?: string }} extras With an id it
   *   can be selected. A rank is written before its label and a figure after it. A chance is drawn
   *   as a bar under it.
   */
  box(slot, row, label, style, { id = NO_ID, rank = "", chance, figure = "" } = {}) {
    const { layout, look } = this;
    const { scale } = layout.scene;
    const x = layout.x(slot);
    const y = layout.y(row);
    const left = x - layout.boxWidth / 2;
    this.boxes.push({
      x: left,
      y: y - layout.boxHeight / 2,
      width: layout.boxWidth,
      height: layout.boxHeight,
      rx: CORNER_RADIUS * scale,
      ...boxPaint(style),
      "data-slot": slot,
      "data-id": id,
      "data-label": tooltip(label, chance),
    });
    this.marks.add(style.mark);
    if (style.highlight) {
      this.marks.add(style.highlight);
    }
    if (chance !== undefined) {
      this.marks.add("bar");
      this.bar(slot, row, chance, style.bar ?? COLOURS.bonus);
    }
    this.words(slot, row, { rank, label, figure }, style);
    if (style.badge) {
      const corner = { x: left + layout.boxWidth - 1, y: y - BADGE_RISE * scale };
      this.badges.push(badgeShape(style.badge, corner, look, scale));
    }
  }

  /**
   * Writes a box's label, between its rank and its figure if it has them.
   * @param {number} slot
   * @param {number} row
   * @param {{ rank: string, label: string, figure: string }} words
   * @param {BoxStyle} style
   */
  words(slot, row, { rank, label, figure }, style) {
    const { layout } = this;
    const { scale } = layout.scene;
    const x = layout.x(slot);
    const y = layout.y(row);
    if (rank) {
      const rankX = x - layout.boxWidth / 2 + RANK_INSET * scale;
      this.marks.add(rank.startsWith(">") ? "noRank" : "rank");
      this.text(rankX, y, rank, { size: RANK_SIZE * scale, colour: style.ink });
    }
    const colour = style.ink ?? this.look.ink;
    const indent = rank ? RANK_WIDTH * scale : 0;
    const figureRoom = figure ? FIGURE_WIDTH * scale : 0;
    const room = layout.boxWidth - LABEL_PADDING - indent - figureRoom;
    const { text, size } = fitLabel(label, this.measure(label), room, LABEL_SIZE * scale);
    const textY = y - LABEL_RISE * scale;
    this.text(x + (indent - figureRoom) / 2, textY, text, { size, colour, bold: style.bold });
    if (text !== label) {
      this.marks.add("cut");
    }
    if (figure) {
      const figureX = x + layout.boxWidth / 2 - FIGURE_INSET * scale;
      this.marks.add("figure");
      this.text(figureX, textY, figure, { size: FIGURE_SIZE * scale, colour });
    }
  }

  /**
   * Draws a bar along the foot of a box. A chance of 1 reaches from side to side.
   * @param {number} slot
   * @param {number} row
   * @param {number} chance
   * @param {string} colour
   */
  bar(slot, row, chance, colour) {
    const { layout } = this;
    const { scale } = layout.scene;
    const fullLength = layout.boxWidth - 2 * BAR_INSET * scale;
    const left = layout.x(slot) - fullLength / 2;
    const y = layout.y(row) + layout.boxHeight / 2 - BAR_RISE * scale;
    this.bars.push({
      x1: left,
      x2: left + chance * fullLength,
      y1: y,
      y2: y,
      stroke: colour,
      "stroke-width": BAR_THICKNESS * scale,
    });
  }
}

/**
 * Returns what a box says under the mouse: its whole label, and what its bar stands for.
 * @param {string} label
 * @param {number} [chance]
 */
function tooltip(label, chance) {
  if (chance === undefined) {
    return label;
  }
  const share = `${fixed(100 * chance, 1)}%`;
  return `${label}\n${share} of the drafter's probability for this slot's candidates`;
}
