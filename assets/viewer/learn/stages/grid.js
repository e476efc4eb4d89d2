// A stage with a column for each place in the text, and three lanes that cross the columns.
//
// On a projector the text runs from left to right, and the lanes lie one under another. On a phone
// the same picture is turned: the text runs down. So a place is given as `along` the text and
// `across` it, and only `point` and `rectangle` know which of those is x.

import { range } from "../../common/numbers.js";
import { pathThrough, Stage } from "./stage.js";

/** @import { Content, Room } from "./stage.js" */

/** The anchor has the first column, so slot 0 has the second. */
export const ANCHOR_COLUMN = 0;
const LAST_LANE = 2;

// A cell's size, and the room that the columns' captions take before the first lane.
const WIDE = { cellAlong: 132, cellAcross: 52, captions: 38 };
const NARROW = { cellAlong: 44, cellAcross: 128, captions: 92 };
/** The share of the room for a layer that its line fills. */
const LAYER_SHARE = 0.55;
const THICKEST_LAYER = 10;
/** From the edge of a model's panel to its layers. */
const PANEL_PADDING = 8;
/** An arrow ends this far from what it points at. */
const ARROW_GAP = 4;
const NO_GAP = { before: 0, size: 0 };

/**
 * Returns the captions of the anchor's column and of each slot's.
 * @param {FollowedStep} step
 */
export function slotCaptions(step) {
  return ["anchor", ...step.path.map((_, slot) => `slot ${slot}`)];
}

export class Grid extends Stage {
  /**
   * @param {Room} room
   * @param {string[]} captions One for each column.
   * @param {object} options
   * @param {number} [options.margin] The room to leave after the last lane on a projector.
   * @param {{ before: number, size: number }} [options.gap] More room before one column.
   */
  constructor({ width, height, isNarrow }, captions, { margin = 0, gap = NO_GAP } = {}) {
    super(width, height);
    this.isNarrow = isNarrow;
    this.sizes = isNarrow ? NARROW : WIDE;
    this.gap = gap;
    this.columnCount = captions.length;
    this.length = isNarrow ? this.height : width;
    this.depth = isNarrow ? width : this.height - margin;
    for (const [column, text] of captions.entries()) {
      const place = this.rectangle(this.columnSpan(column), [0, this.sizes.captions - ARROW_GAP]);
      this.addPart(`caption ${column}`, "label", place, { text });
    }
  }

  /**
   * @param {number} along
   * @param {number} across
   */
  point(along, across) {
    return this.isNarrow ? { x: across, y: along } : { x: along, y: across };
  }

  /**
   * @param {number[]} along Where it starts and ends.
   * @param {number[]} across
   */
  rectangle(along, across) {
    const start = this.point(along[0], across[0]);
    const end = this.point(along[1], across[1]);
    return { ...start, width: end.x - start.x, height: end.y - start.y };
  }

  /**
   * Returns where a column's cells start and end, along the text.
   * @param {number} column
   */
  columnSpan(column) {
    const { cellAlong } = this.sizes;
    const pitch = (this.length - cellAlong - this.gap.size) / (this.columnCount - 1);
    const start = column * pitch + (column >= this.gap.before ? this.gap.size : 0);
    return [start, start + cellAlong];
  }

  /**
   * Returns where a lane's cells start and end, across the text.
   * @param {number} lane
   */
  laneSpan(lane) {
    const { cellAcross, captions } = this.sizes;
    const start = captions + (lane * (this.depth - captions - cellAcross)) / LAST_LANE;
    return [start, start + cellAcross];
  }

  /** @param {number} column */
  columnMiddle(column) {
    return this.columnSpan(column)[0] + this.sizes.cellAlong / 2;
  }

  /** @param {number} lane */
  laneMiddle(lane) {
    return this.laneSpan(lane)[0] + this.sizes.cellAcross / 2;
  }

  /**
   * Returns where a model's panel starts and ends, between the first lane and the last.
   * @param {number} before The room for the arrows that lead into it.
   * @param {number} after
   */
  panelSpan(before, after) {
    return [this.laneSpan(0)[1] + before, this.laneSpan(LAST_LANE)[0] - after];
  }

  /**
   * Adds a part of a token's size.
   * @param {string} key
   * @param {string} kind
   * @param {{ column: number, lane: number }} cell
   * @param {Content} content
   */
  addCell(key, kind, { column, lane }, content) {
    this.addPart(key, kind, this.rectangle(this.columnSpan(column), this.laneSpan(lane)), content);
  }

  /** @param {FollowedStep} step */
  addAnchor(step) {
    const cell = { column: ANCHOR_COLUMN, lane: 0 };
    this.addCell("anchor", "token anchor", cell, { text: step.anchor });
  }

  /**
   * Adds an arrow across the text, which may end in another column than it starts in.
   * @param {string} key
   * @param {number[]} columns Where it starts and ends.
   * @param {number[]} across
   * @param {number} delay
   */
  addFlow(key, columns, across, delay = 0) {
    const from = this.point(this.columnMiddle(columns[0]), across[0] + ARROW_GAP);
    const to = this.point(this.columnMiddle(columns[1]), across[1] - ARROW_GAP);
    this.addArrow(key, "flow", [from, to], { delay });
  }

  /**
   * Adds a model's panel. Each layer is a line through all of its columns, and lights up in turn.
   * @param {string} key
   * @param {"target" | "drafter"} model
   * @param {{ along: number[], across: number[] }} spans
   * @param {{ layers: number, start: number, seconds: number }} pass
   */
  addModel(key, model, { along, across }, { layers, start, seconds }) {
    this.addPart(key, `panel ${model}`, this.rectangle(along, across));
    const pitch = (across[1] - across[0] - 2 * PANEL_PADDING) / layers;
    const width = Math.min(THICKEST_LAYER, pitch * LAYER_SHARE);
    const inset = PANEL_PADDING + width / 2;
    for (const layer of range(layers)) {
      const depth = across[0] + PANEL_PADDING + (layer + 0.5) * pitch;
      const ends = [this.point(along[0] + inset, depth), this.point(along[1] - inset, depth)];
      this.lines.push({
        key: `${key} layer ${layer}`,
        kind: `layer ${model} passing`,
        path: pathThrough(ends),
        width,
        delay: start + (seconds * layer) / layers,
      });
    }
  }

  /**
   * Adds a model that all the columns pass through at once, with its name on it.
   * @param {"target" | "drafter"} model
   * @param {number[]} across
   * @param {{ name: string, layers: number, seconds: number }} pass
   */
  addWholeModel(model, across, { name, layers, seconds }) {
    const along = [0, this.length];
    this.addModel(model, model, { along, across }, { layers, start: 0, seconds });
    const text = this.isNarrow ? name : `${name}: one pass through ${layers} layers`;
    this.addPart(`${model} name`, `name ${model}`, this.rectangle(along, across), { text });
  }
}
