// Where each token of a step goes. Coordinates are pixels. Nothing here touches the page.

/**
 * The phases in which a step is played, in order.
 * @type {Phase[]}
 */
export const PHASES = ["block", "candidates", "scores", "walk", "verify", "done"];

/** The anchor stands to the left of slot 0. */
export const ANCHOR_SLOT = -1;

// Sizes at scale 1.
export const ROW_HEIGHT = 23;
/** A lattice's height, less that of its rows of candidates. */
export const MARGINS = 84;
/** What the line of the drafter's confidences adds to that. */
export const CONFIDENCE_HEIGHT = 14;
const CAPTIONS_HEIGHT = 34;
const BOTTOM_MARGIN = 36;
const SIDE_MARGIN = 2;
const NARROWEST_COLUMN = 80;
const WIDEST_BOX = 150;
const BOX_HEIGHT = 20;

/** There is room for so many slots at least, so that a short draft is not stretched. */
const FEWEST_SLOTS = 5;
/** The share of a column that its boxes fill. The rest is for the edges. */
const BOX_SHARE = 0.76;
/** The share of a column that the last one does without, since no edges leave it. */
const LAST_COLUMN_TRIM = 0.14;
/** The gap, in rows, between the candidates and the final text. */
const TEXT_ROW_GAP = 0.4;
/** A label shrinks to this share of its size before it is cut. */
const SMALLEST_LABEL_SHARE = 0.78;

/**
 * Returns the ids of the tokens with which a greedy walk would go on from a candidate.
 * @param {ShownStep} shown
 * @param {TokenAt} start
 */
export function onwardFrom({ step, note }, { slot, id }) {
  const candidates = step.candidates ?? [];
  let column = candidates[slot]?.indexOf(id) ?? -1;
  if (column < 0 || !note.next || id === step.path[slot]) {
    return [];
  }
  const ids = [];
  for (let later = slot + 1; later < note.next.length; later++) {
    column = note.next[later][column];
    ids.push(candidates[later][column]);
  }
  return ids;
}

/**
 * Returns how many columns a lattice has room for, with the anchor's.
 * @param {number} shownSlots
 * @param {Manner} manner
 */
function columnCountFor(shownSlots, manner) {
  return Math.max(shownSlots, manner.slots, FEWEST_SLOTS) + 1;
}

/**
 * Returns the least width of a finished step's lattice at scale 1.
 * @param {{ step: Step, manner: Manner }} shown
 */
export function leastWidth({ step, manner }) {
  const hasBonus = step.accepted === step.path.length;
  return columnCountFor(step.path.length + Number(hasBonus), manner) * NARROWEST_COLUMN;
}

/** Which tokens of a step are shown, and where. */
export class Layout {
  /**
   * @param {Scene} scene
   * @param {number} availableWidth The width on the page. A long block takes more.
   */
  constructor(scene, availableWidth) {
    const { step, note, scale, manner, focus } = scene;
    this.scene = scene;
    this.slotCount = step.path.length;
    this.candidates = step.candidates ?? step.path.map((id) => [id]);
    /** Each slot shows so many tokens: those that matter, and then its best. */
    this.topRows = Math.min(this.candidates[0]?.length ?? 0, scene.rows);
    /** The greedy walk from the selected candidate on. */
    this.onward = focus && this.hasBegun("scores") ? onwardFrom(scene, focus) : [];
    /** The ids of the tokens that each slot shows, from the top down. */
    this.columns = this.candidates.map((_, slot) => this.shownTokens(slot));
    /** Whether the target's own token follows the path. */
    this.showsBonus =
      this.hasBegun("done") && step.accepted === this.slotCount && note.wanted != null;

    const shownSlots = this.slotCount + Number(this.showsBonus);
    const columnCount = columnCountFor(shownSlots, manner);
    this.width = Math.max(availableWidth, columnCount * NARROWEST_COLUMN * scale);
    this.columnWidth = this.width / (columnCount - LAST_COLUMN_TRIM);
    this.boxWidth = Math.min(this.columnWidth * BOX_SHARE, WIDEST_BOX * scale);
    this.boxHeight = BOX_HEIGHT * scale;

    const rowCount = Math.max(this.topRows, ...this.columns.map((ids) => ids.length));
    this.firstRowY = (CAPTIONS_HEIGHT + (step.confidence ? CONFIDENCE_HEIGHT : 0)) * scale;
    /** The row of the text that was finally committed. */
    this.textRow = this.slotCount ? rowCount + TEXT_ROW_GAP : 0;
    this.height = this.y(this.textRow) + BOTTOM_MARGIN * scale;
  }

  /**
   * Returns whether the playing has come to this phase. A step that is not in play shows them all.
   * @param {Phase} phase
   */
  hasBegun(phase) {
    const current = this.scene.reveal?.phase ?? "done";
    return PHASES.indexOf(current) >= PHASES.indexOf(phase);
  }

  /**
   * Returns whether the playing has got as far as this slot in this phase.
   * @param {Phase} phase
   * @param {number} slot
   */
  hasReached(phase, slot) {
    const { reveal } = this.scene;
    if (reveal?.phase === phase) {
      return slot < (reveal.upto ?? Infinity);
    }
    return this.hasBegun(phase);
  }

  /**
   * Returns a token's place among its slot's candidates, from 1, or Infinity if it is none of them.
   * @param {number} slot
   * @param {number} id
   */
  rank(slot, id) {
    const index = this.candidates[slot].indexOf(id);
    return index < 0 ? Infinity : index + 1;
  }

  /**
   * Returns the ids of the tokens that a slot shows, best first.
   * @param {number} slot
   */
  shownTokens(slot) {
    const candidates = this.candidates[slot];
    const notable = this.notableTokens(slot);
    const ids = new Set(candidates.filter((id) => notable.includes(id)));
    if (this.hasReached("walk", slot)) {
      ids.add(this.scene.step.path[slot]);
    }
    const showsAll = this.topRows === candidates.length;
    for (const id of candidates) {
      if (showsAll || ids.size < this.topRows) {
        ids.add(id);
      }
    }
    return [...ids].sort((first, second) => this.rank(slot, first) - this.rank(slot, second));
  }

  /**
   * Returns the ids of the candidates that a slot must show, however low they rank.
   * @param {number} slot
   */
  notableTokens(slot) {
    const { step, note, focus, other } = this.scene;
    /** @type {(number | null | undefined)[]} */
    const ids = [...this.treeTokens(slot), this.onwardToken(slot), this.pointedToken(slot)];
    if (slot === step.accepted && this.hasReached("verify", slot)) {
      ids.push(note.wanted);
    }
    if (focus?.slot === slot) {
      ids.push(focus.id);
    }
    if (other && this.hasBegun("done")) {
      ids.push(other.ids[slot]);
    }
    return ids;
  }

  /**
   * Returns the id that the greedy walk from the selected candidate takes in a slot, if any.
   * @param {number} slot
   */
  onwardToken(slot) {
    const { focus } = this.scene;
    return focus ? this.onward[slot - focus.slot - 1] : undefined;
  }

  /**
   * Returns the id of the token that is pointed at in a slot, alone or as an end of an edge.
   * @param {number} slot
   */
  pointedToken(slot) {
    const { pointed } = this.scene;
    if (pointed?.slot === slot) {
      return pointed.toId;
    }
    return pointed?.slot === slot + 1 ? pointed.fromId : undefined;
  }

  /** The nodes of a policy's tree, once the walk has begun: each a slot, a parent and a token. */
  get tree() {
    return this.hasBegun("walk") ? (this.scene.note.tree ?? []) : [];
  }

  /**
   * Returns the ids of a slot's tokens that a policy's tree holds.
   * @param {number} slot
   */
  treeTokens(slot) {
    return this.tree.filter(([nodeSlot]) => nodeSlot === slot).map(([, , id]) => id);
  }

  /**
   * Returns a token's row, or -1 if it is not shown. The anchor is in row 0.
   * @param {number} slot
   * @param {number} id
   */
  rowOf(slot, id) {
    return this.columns[slot]?.indexOf(id) ?? 0;
  }

  /**
   * Returns the middle of a slot's column.
   * @param {number} slot
   */
  x(slot) {
    return (slot + 1) * this.columnWidth + this.boxWidth / 2 + SIDE_MARGIN;
  }

  /**
   * Returns the middle of a row.
   * @param {number} row
   */
  y(row) {
    return this.firstRowY + row * ROW_HEIGHT * this.scene.scale;
  }

  /** The x between the last accepted draft and the next. */
  get acceptPointX() {
    const between = this.x(this.scene.step.accepted) - this.columnWidth / 2;
    return Math.min(between, this.width - SIDE_MARGIN);
  }

  /**
   * The x to show in a narrow window: what is pointed at in the matrix, the selection, the slot in
   * play, or the accept point.
   */
  get centre() {
    const { step, focus, pointed, reveal } = this.scene;
    if (pointed?.isInMatrix) {
      return this.x(pointed.slot) - this.columnWidth / 2;
    }
    if (focus) {
      return this.x(focus.slot);
    }
    if (reveal) {
      return this.x((reveal.upto ?? 0) - 1);
    }
    return this.x(Math.min(step.accepted, this.slotCount));
  }
}

/**
 * Returns the text and the font size with which a label fits its room. It shrinks a little first,
 * and is cut only then.
 * @param {string} label
 * @param {number} unitWidth The label's width at font size 1.
 * @param {number} room
 * @param {number} fullSize
 */
export function fitLabel(label, unitWidth, room, fullSize) {
  const size = Math.max(fullSize * SMALLEST_LABEL_SHARE, Math.min(fullSize, room / unitWidth));
  const width = unitWidth * size;
  if (width <= room + 1) {
    return { text: label, size };
  }
  const letters = [...label];
  const fitting = Math.floor((letters.length * room) / width);
  const kept = Math.max(1, fitting - 1); // the ellipsis takes the place of one
  return { text: `${letters.slice(0, kept).join("")}…`, size };
}
