// A lattice's lines: the transitions, the drafted path, and other paths.

import { range, softmax } from "../common/numbers.js";
import { COLOURS, tint } from "../common/palette.js";
import { POINTED_COLOUR } from "./boxes.js";
import { ANCHOR_SLOT } from "./layout.js";

/** @import { Layout } from "./layout.js" */

/**
 * A transition between two shown tokens. `strength` is its share of its predecessor's transitions,
 * and `weight` the chance that a sampled walk takes it.
 * @typedef {{ fromId: number, toId: number, strength: number, weight: number }} Edge
 */

export const EDGES_A_SLOT = 9;
// An edge of more than this strength is drawn thicker.
const STRONG = 0.45;
const MIDDLING = 0.12;

/** The pointer is on an edge within so many pixels of it. */
const POINTING_REACH = 5;
/** A curve is taken as so many points, to find how near the pointer is. */
const POINTS_A_CURVE = 64;

// The accept point's line starts at this y, and ends so many rows under the final text.
const ACCEPT_LINE_TOP = 4;
const ACCEPT_LINE_OVERHANG = 0.6;

/**
 * Returns the style of each kind of line, from the bottom layer up.
 * @param {Look} look
 * @returns {Record<string, { colour: string, width: number, dashes?: string }>}
 */
function lineStyles(look) {
  return {
    edge0: { colour: tint(COLOURS.grey, 0.25), width: 0.8 },
    edge1: { colour: tint(COLOURS.grey, 0.45), width: 1.2 },
    edge2: { colour: tint(COLOURS.grey, 0.6), width: 1.8 },
    focus0: { colour: tint(COLOURS.sky, 0.4), width: 0.8 },
    focus1: { colour: tint(COLOURS.sky, 0.8), width: 1.6 },
    focus2: { colour: COLOURS.sky, width: 2.4 },
    tree: { colour: COLOURS.bonus, width: 2 },
    onward: { colour: COLOURS.sky, width: 3, dashes: "3 2" },
    other: { colour: COLOURS.other, width: 3.5 },
    point: { colour: look.faint, width: 1.2, dashes: "4 4" },
    lost: { colour: look.faint, width: 2.5, dashes: "2 3" },
    rejected: { colour: COLOURS.rejected, width: 3.5, dashes: "6 3" },
    walked: { colour: look.ink, width: 3 },
    accepted: { colour: COLOURS.accepted, width: 4.5 },
    bonus: { colour: COLOURS.bonus, width: 3 },
    pointed: { colour: POINTED_COLOUR, width: 4.5 },
  };
}

/**
 * Returns the shape of one kind of line.
 * @param {string} kind
 * @param {string} commands Of an SVG path.
 * @param {Look} look
 * @param {number} scale
 * @returns {Shape}
 */
export function lineShape(kind, commands, look, scale) {
  const { colour, width, dashes } = lineStyles(look)[kind];
  return {
    "data-kind": kind,
    d: commands,
    fill: "none",
    stroke: colour,
    "stroke-width": width * scale,
    "stroke-dasharray": dashes ?? "none",
  };
}

/** Collects a lattice's lines, as one SVG path for each kind. */
class Paths {
  /** @type {Record<string, string>} */
  byKind = {};
  /** @type {Curve[]} */
  curves = [];

  /** @param {Layout} layout */
  constructor(layout) {
    this.layout = layout;
  }

  /**
   * Adds SVG path commands to a kind's path.
   * @param {string} kind
   * @param {string} commands
   */
  add(kind, commands) {
    this.byKind[kind] = (this.byKind[kind] ?? "") + commands;
  }

  /**
   * Adds a curve from a token of the slot before to one of this slot, if both are shown.
   * @param {string} kind
   * @param {number} slot
   * @param {number} fromId
   * @param {number} toId
   */
  join(kind, slot, fromId, toId) {
    const { layout } = this;
    const fromRow = layout.rowOf(slot - 1, fromId);
    const toRow = layout.rowOf(slot, toId);
    if (fromRow < 0 || toRow < 0) {
      return;
    }
    const left = layout.x(slot - 1) + layout.boxWidth / 2;
    const right = layout.x(slot) - layout.boxWidth / 2;
    const middle = (left + right) / 2;
    const fromY = layout.y(fromRow);
    const toY = layout.y(toRow);
    const controls = `${point(middle, fromY)} ${point(middle, toY)}`;
    this.add(kind, `M${point(left, fromY)}C${controls} ${point(right, toY)}`);
    this.curves.push({ slot, fromId, toId, left, right, fromY, toY });
  }

  /**
   * Adds the curves along some tokens, one a slot, that follow on from `start`.
   * @param {string} kind
   * @param {TokenAt} start
   * @param {number[]} ids
   */
  trail(kind, start, ids) {
    ids.forEach((id, index) => {
      this.join(kind, start.slot + 1 + index, ids[index - 1] ?? start.id, id);
    });
  }
}

/**
 * Writes a point as an SVG path has it.
 * @param {number} x
 * @param {number} y
 */
function point(x, y) {
  return `${x.toFixed(1)} ${y.toFixed(1)}`;
}

/**
 * Returns a lattice's lines, as one SVG path for each kind, and the curves that they are made of.
 * @param {Layout} layout
 * @param {Look} look
 * @returns {{ lines: Shape[], curves: Curve[] }}
 */
export function lineShapes(layout, look) {
  const { step, note, focus, other, pointed, allEdges, scale } = layout.scene;
  const paths = new Paths(layout);
  if (layout.hasBegun("scores") && (!note.tree || allEdges || focus)) {
    addTransitions(paths);
  }
  for (const [slot, parentId, id] of layout.tree) {
    paths.join("tree", slot, parentId, id);
  }
  addDraftedPath(paths);
  if (other && layout.hasBegun("done")) {
    paths.trail("other", { slot: ANCHOR_SLOT, id: step.anchor }, other.ids);
  }
  if (focus) {
    paths.trail("onward", focus, layout.onward);
  }
  if (pointed?.fromId !== undefined && pointed.toId !== undefined) {
    paths.join("pointed", pointed.slot, pointed.fromId, pointed.toId);
  }
  if (layout.hasBegun("done") && layout.slotCount) {
    const bottom = layout.y(layout.textRow + ACCEPT_LINE_OVERHANG);
    paths.add("point", `M${layout.acceptPointX} ${ACCEPT_LINE_TOP}V${bottom}`);
  }
  const lines = Object.keys(lineStyles(look))
    .filter((kind) => paths.byKind[kind])
    .map((kind) => lineShape(kind, paths.byKind[kind], look, scale));
  return { lines, curves: paths.curves };
}

/**
 * Returns the edge that is nearest to a point, or null if none is within reach. Of edges that lie
 * together, the one that was added last counts, so the drafted path comes before a grey edge.
 * @param {Curve[]} curves
 * @param {number} x
 * @param {number} y
 * @returns {Pointed | null}
 */
export function edgeAt(curves, x, y) {
  let nearest = null;
  let leastDistance = POINTING_REACH;
  for (const curve of curves.filter(({ left, right }) => left <= x && x <= right)) {
    const distance = distanceTo(curve, x, y);
    if (distance <= leastDistance) {
      nearest = { slot: curve.slot, fromId: curve.fromId, toId: curve.toId };
      leastDistance = distance;
    }
  }
  return nearest;
}

/**
 * Returns how far a point is from a curve. Both of a curve's control points are halfway across.
 * @param {Curve} curve
 * @param {number} x
 * @param {number} y
 */
function distanceTo({ left, right, fromY, toY }, x, y) {
  const distances = range(POINTS_A_CURVE + 1).map((index) => {
    const along = index / POINTS_A_CURVE;
    const across = 1.5 * along * (1 - along) + along ** 3;
    const down = along ** 2 * (3 - 2 * along);
    return Math.hypot(left + across * (right - left) - x, fromY + down * (toY - fromY) - y);
  });
  return Math.min(...distances);
}

/**
 * Adds the likeliest few transitions into each slot, and all those of the selected token.
 * @param {Paths} paths
 */
function addTransitions(paths) {
  const { layout } = paths;
  const { step, focus, allEdges } = layout.scene;
  let chances = [1]; // that a sampled walk goes through each token of the slot before
  for (const [slot, scores] of (step.scores ?? []).entries()) {
    const { edges, arriving } = edgesInto(layout, slot, scores, chances);
    chances = arriving;
    edges.sort((first, second) => second.weight - first.weight);
    edges.forEach(({ fromId, toId, strength }, place) => {
      const leavesFocus = focus?.slot === slot - 1 && focus.id === fromId;
      const entersFocus = focus?.slot === slot && focus.id === toId;
      if (leavesFocus || entersFocus) {
        paths.join(`focus${gradeOf(strength)}`, slot, fromId, toId);
      } else if (allEdges || place < EDGES_A_SLOT) {
        paths.join(`edge${gradeOf(strength)}`, slot, fromId, toId);
      }
    });
  }
}

/**
 * Returns the edges between shown tokens that lead into a slot, and the chance that a sampled walk
 * arrives at each of its candidates.
 * @param {Layout} layout
 * @param {number} slot
 * @param {Grid} scores By predecessor and candidate.
 * @param {number[]} chances That the walk goes through each predecessor.
 */
function edgesInto(layout, slot, scores, chances) {
  const predecessors = layout.candidates[slot - 1] ?? [layout.scene.step.anchor];
  const candidates = layout.candidates[slot];
  const isShown = candidates.map((id) => layout.rowOf(slot, id) >= 0);
  const arriving = candidates.map(() => 0);
  /** @type {Edge[]} */
  const edges = [];
  scores.forEach((row, from) => {
    const fromId = predecessors[from];
    const isPredecessorShown = layout.rowOf(slot - 1, fromId) >= 0;
    softmax(row).forEach((strength, to) => {
      const weight = chances[from] * strength;
      arriving[to] += weight;
      if (isPredecessorShown && isShown[to]) {
        edges.push({ fromId, toId: candidates[to], strength, weight });
      }
    });
  });
  return { edges, arriving };
}

/**
 * Returns how thick an edge is drawn, from 0 to 2.
 * @param {number} strength
 */
function gradeOf(strength) {
  if (strength > STRONG) {
    return 2;
  }
  return strength > MIDDLING ? 1 : 0;
}

/**
 * Adds the drafted path, and the edge from its end to the bonus token.
 * @param {Paths} paths
 */
function addDraftedPath(paths) {
  const { layout } = paths;
  const { step, note } = layout.scene;
  step.path.forEach((id, slot) => {
    const kind = draftedEdgeKind(layout, slot);
    if (kind) {
      paths.join(kind, slot, step.path[slot - 1] ?? step.anchor, id);
    }
  });
  if (layout.showsBonus && note.wanted != null) {
    paths.join("bonus", layout.slotCount, step.path[layout.slotCount - 1], note.wanted);
  }
}

/**
 * Returns the kind of the drafted path's edge into a slot, or null if none is drawn.
 * @param {Layout} layout
 * @param {number} slot
 */
function draftedEdgeKind(layout, slot) {
  const { step, note } = layout.scene;
  if (!layout.hasReached("verify", slot)) {
    return layout.hasReached("walk", slot) ? "walked" : null;
  }
  if (slot >= step.verified) {
    return note.tree ? null : "lost";
  }
  if (slot < step.accepted) {
    return "accepted";
  }
  return slot === step.accepted ? "rejected" : "lost";
}
