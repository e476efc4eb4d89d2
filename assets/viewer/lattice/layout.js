// Where each token of a step goes. Coordinates are pixels. Nothing here touches the page.

/** @type {Phase[]} */
export const PHASES = ["block", "candidates", "scores", "walk", "verify", "done"];
export const ROW_HEIGHT = 23;
/** A lattice's height, less that of its rows of candidates. */
export const MARGINS = 84;
const NARROWEST_COLUMN = 80;

/** Where a greedy walk would go on from a candidate, as token ids. @param {ShownStep} shown @param {TokenAt} from */
export function onwardFrom({ step, note }, { slot, id }) {
  const candidates = step.candidates ?? [];
  let column = candidates[slot]?.indexOf(id) ?? -1;
  if (column < 0 || !note.next || id === step.path[slot]) return [];
  return note.next.slice(slot + 1).map((pointers, index) => {
    column = pointers[column];
    return candidates[slot + 1 + index][column];
  });
}

export class Layout {
  /** @param {Scene} scene @param {number} available The width on the page. A long block takes more. */
  constructor(scene, available) {
    const { step, note, scale, manner } = scene;
    this.scene = scene;
    this.slots = step.path.length;
    this.candidates = step.candidates ?? step.path.map((id) => [id]);
    const k = this.candidates[0]?.length ?? 0;
    /** Each slot shows so many tokens: those that matter, and then its best. */
    this.top = Math.min(k, scene.rows);
    this.onward = scene.focus && this.past("scores") ? onwardFrom(scene, scene.focus) : [];
    this.columns = this.candidates.map((_, slot) => this.column(slot));
    this.rows = Math.max(this.top, ...this.columns.map((ids) => ids.length));
    /** Whether the target's own token follows the path. */
    this.ends = this.past("done") && step.accepted === this.slots && note.wanted != null;

    const across = Math.max(this.slots + Number(this.ends), manner.slots, 5) + 1;
    this.width = Math.max(available, across * NARROWEST_COLUMN * scale);
    this.pitch = this.width / (across - 0.14);
    this.box = Math.min(this.pitch * 0.76, 150 * scale);
    this.boxHeight = 19 * scale;
    this.head = (step.confidence ? 48 : 34) * scale;
    this.textRow = this.slots ? this.rows + 0.4 : 0;
    this.height = this.y(this.textRow) + 36 * scale;
  }

  /** @param {Phase} phase */
  past(phase) {
    return PHASES.indexOf(this.scene.reveal?.phase ?? "done") >= PHASES.indexOf(phase);
  }

  /** Has the playing got as far as this slot in this phase? @param {Phase} phase @param {number} slot */
  reached(phase, slot) {
    const { reveal } = this.scene;
    return reveal?.phase === phase ? slot < (reveal.upto ?? Infinity) : this.past(phase);
  }

  /** A token's place among its slot's candidates, from 1; Infinity if it is none. @param {number} slot @param {number} id */
  rank(slot, id) {
    return this.candidates[slot].indexOf(id) + 1 || Infinity;
  }

  /** A slot's tokens, best first. @param {number} slot */
  column(slot) {
    const { step, note, focus, other } = this.scene;
    const candidates = [
      slot === step.accepted && this.reached("verify", slot) ? note.wanted : null,
      focus?.slot === slot ? focus.id : null,
      focus ? this.onward[slot - focus.slot - 1] : null,
      this.past("done") ? other?.ids[slot] : null,
      ...this.treeNodes(slot),
    ];
    const ids = new Set(this.candidates[slot].filter((id) => candidates.includes(id)));
    if (this.reached("walk", slot)) ids.add(step.path[slot]);
    const all = this.top === this.candidates[slot].length;
    for (const id of this.candidates[slot]) if (all || ids.size < this.top) ids.add(id);
    return [...ids].sort((a, b) => this.rank(slot, a) - this.rank(slot, b));
  }

  /** The slot's tokens that a policy's tree holds. @param {number} slot */
  treeNodes(slot) {
    return (this.past("walk") ? (this.scene.note.tree ?? []) : [])
      .filter(([own]) => own === slot)
      .map(([, , id]) => id);
  }

  /** -1 if it is not shown. Slot -1 is the anchor's. @param {number} slot @param {number} id */
  rowOf(slot, id) {
    return this.columns[slot]?.indexOf(id) ?? 0;
  }

  /** @param {number} slot */
  x(slot) {
    return (slot + 1) * this.pitch + this.box / 2 + 2;
  }

  /** @param {number} row */
  y(row) {
    return this.head + row * ROW_HEIGHT * this.scene.scale;
  }

  /** The x that a narrow window should show: the selection, the slot in play, or the accept point. */
  get centre() {
    const { step, focus, reveal } = this.scene;
    return this.x(
      focus?.slot ?? (reveal ? (reveal.upto ?? 0) - 1 : Math.min(step.accepted, this.slots)),
    );
  }
}

/**
 * The label and font size that fit: shrink a little first, and cut only then.
 * @param {string} label @param {number} width Its width at font size 1. @param {number} room @param {number} size
 */
export function fitted(label, width, room, size) {
  const small = Math.max(size * 0.78, Math.min(size, room / width));
  if (width * small <= room + 1) return { text: label, size: small };
  const letters = [...label];
  const kept = Math.max(1, Math.floor((letters.length * room) / (width * small)) - 1);
  return { text: `${letters.slice(0, kept).join("")}…`, size: small };
}
