// A lattice's lines: the transitions, the drafted path, and other paths.

import { softmax } from "../common/numbers.js";
import { COLOURS, tint } from "../common/palette.js";

/** @typedef {import("./layout.js").Layout} Layout */
/** @typedef {(kind: string, slot: number, from: number, to: number) => void} Join */

const STRONG_EDGES = 9; // for each slot

/** From the bottom layer up: colour, width and dashes. @param {Look} look @returns {Record<string, [string, number, string?]>} */
const styles = (look) => ({
  edge0: [tint(COLOURS.grey, 0.25), 0.8],
  edge1: [tint(COLOURS.grey, 0.45), 1.2],
  edge2: [tint(COLOURS.grey, 0.6), 1.8],
  focus0: [tint(COLOURS.sky, 0.4), 0.8],
  focus1: [tint(COLOURS.sky, 0.8), 1.6],
  focus2: [COLOURS.sky, 2.4],
  tree: [COLOURS.bonus, 2],
  onward: [COLOURS.sky, 3, "3 2"],
  other: [COLOURS.other, 3.5],
  point: [look.faint, 1.2, "4 4"],
  lost: [look.faint, 2.5, "2 3"],
  rejected: [COLOURS.rejected, 3.5, "6 3"],
  walked: [look.ink, 3],
  accepted: [COLOURS.accepted, 4.5],
  bonus: [COLOURS.bonus, 3],
});

/** One SVG path for each kind of line. @param {Layout} at @param {Look} look @returns {Shape[]} */
export function lines(at, look) {
  /** @type {Record<string, string>} */
  const paths = {};
  const add = (/** @type {string} */ kind, /** @type {string} */ path) =>
    (paths[kind] = (paths[kind] ?? "") + path);
  /** @type {Join} */
  const join = (kind, slot, from, to) => {
    if (from < 0 || to < 0) return;
    const [left, right] = [at.x(slot - 1) + at.box / 2, at.x(slot) - at.box / 2];
    const [x0, x1, middle, y0, y1] = [left, right, (left + right) / 2, at.y(from), at.y(to)].map(
      (value) => value.toFixed(1),
    );
    add(kind, `M${x0} ${y0}C${middle} ${y0} ${middle} ${y1} ${x1} ${y1}`);
  };
  const { tree } = at.scene.note;
  if (at.past("scores") && (!tree || at.scene.allEdges || at.scene.focus)) transitions(at, join);
  for (const [slot, from, to] of at.past("walk") ? (tree ?? []) : [])
    join("tree", slot, at.rowOf(slot - 1, from), at.rowOf(slot, to));
  trails(at, join);
  if (at.past("done") && at.slots) add("point", `M${acceptPoint(at)} 4V${at.y(at.textRow + 0.6)}`);
  return Object.entries(styles(look))
    .filter(([kind]) => paths[kind])
    .map(([kind, [stroke, width, dashes]]) => ({
      "data-kind": kind,
      d: paths[kind],
      fill: "none",
      stroke,
      "stroke-width": width * at.scene.scale,
      "stroke-dasharray": dashes ?? "none",
    }));
}

/** Its x. @param {Layout} at */
export const acceptPoint = (at) =>
  Math.min(at.x(at.scene.step.accepted) - at.pitch / 2, at.width - 2);

/** An edge's strength is its share of its predecessor's row; the likeliest few are drawn. @param {Layout} at @param {Join} join */
function transitions(at, join) {
  const { step, focus, allEdges } = at.scene;
  let mass = [1];
  step.scores?.forEach((grid, slot) => {
    const [before, after] = [at.candidates[slot - 1] ?? [step.anchor], at.candidates[slot]];
    const rows = after.map((id) => at.rowOf(slot, id));
    const arriving = after.map(() => 0);
    const edges = grid.flatMap((scores, from) => {
      const row = at.rowOf(slot - 1, before[from]);
      return softmax(scores).flatMap((strength, to) => {
        arriving[to] += mass[from] * strength;
        return row >= 0 && rows[to] >= 0
          ? { from, to, row, strength, weight: mass[from] * strength }
          : [];
      });
    });
    mass = arriving;
    edges
      .sort((a, b) => b.weight - a.weight)
      .forEach(({ from, to, row, strength }, place) => {
        const touches =
          focus?.id ===
          (focus?.slot === slot ? after[to] : focus?.slot === slot - 1 ? before[from] : NaN);
        const grade = strength > 0.45 ? 2 : strength > 0.12 ? 1 : 0;
        if (touches || allEdges || place < STRONG_EDGES)
          join(`${touches ? "focus" : "edge"}${grade}`, slot, row, rows[to]);
      });
  });
}

/** @param {Layout} at @param {Join} join */
function trails(at, join) {
  const { step, focus, other } = at.scene;
  /** @param {(slot: number) => string | false} kindAt @param {number[]} ids */
  const trail = (kindAt, ids, start = 0, before = step.anchor) =>
    ids.forEach((id, index) => {
      const [slot, kind] = [start + index, kindAt(start + index)];
      if (kind) join(kind, slot, at.rowOf(slot - 1, ids[index - 1] ?? before), at.rowOf(slot, id));
    });
  trail((slot) => {
    if (!at.reached("verify", slot)) return at.reached("walk", slot) && "walked";
    if (slot >= step.verified) return !at.scene.note.tree && "lost";
    return slot < step.accepted ? "accepted" : slot === step.accepted ? "rejected" : "lost";
  }, step.path);
  if (at.ends) join("bonus", at.slots, at.rowOf(at.slots - 1, step.path[at.slots - 1]), 0);
  if (other && at.past("done")) trail(() => "other", other.ids);
  if (focus) trail(() => "onward", at.onward, focus.slot + 1, focus.id);
}
