// How the box of each token in a lattice looks.

import { COLOURS, tint } from "../common/palette.js";

/** @import { Layout } from "./layout.js" */

/**
 * @typedef {object} BoxStyle
 * @property {string} mark Its name in `boxStyles`.
 * @property {string} fill
 * @property {string} [ink] The colour of its text.
 * @property {string} [bar] The colour of its bar, where the usual one would not show.
 * @property {string} [outline]
 * @property {number} [outlineWidth]
 * @property {string} [dashes] Of its outline.
 * @property {boolean} [bold]
 * @property {"wanted" | "rejected" | "rescue" | "bonus"} [badge]
 * @property {string} [highlight] The name of the style whose outline it has in place of its own.
 */

/** Marks what is pointed at, in the lattice and in the transition matrix alike. */
export const POINTED_COLOUR = COLOURS.penalty;

const CANDIDATE_FILL = tint(COLOURS.grey, 0.14);

/**
 * Returns the style of each kind of box. Those that say what became of a token differ in their
 * fill's darkness, their dashes or their badge, so that they can be told apart without colour.
 * @param {Look} look
 * @returns {Record<string, Omit<BoxStyle, "mark">>}
 */
function boxStyles(look) {
  const fill = CANDIDATE_FILL;
  const accepted = { fill: COLOURS.accepted, ink: "#ffffff", bar: "#bfe0fa", bold: true };
  const drafted = { fill, outline: look.ink, outlineWidth: 1.5, bold: true };

  /**
   * @param {"wanted" | "rejected" | "bonus"} badge
   * @param {number} opacity
   */
  function badged(badge, opacity) {
    const outline = COLOURS[badge];
    return { fill: tint(outline, opacity), outline, outlineWidth: 2, bold: true, badge };
  }

  return {
    anchor: { fill: look.ink, ink: look.paper, bold: true },
    mask: { fill, ink: look.faint },
    candidate: { fill },
    drafted,
    accepted,
    rescue: { ...accepted, badge: "rescue" },
    rejected: badged("rejected", 0.16),
    wanted: badged("wanted", 0.3),
    bonus: badged("bonus", 0.25),
    thrownAway: { ...drafted, outline: look.faint, dashes: "4 3" },
    unverified: { ...drafted, outline: look.faint, dashes: "1.5 2.5" },
    tree: { ...drafted, outline: COLOURS.bonus },
    keptText: { fill: tint(COLOURS.accepted, 0.35) },
    laterText: { fill: look.paper, ink: look.faint, outline: look.grid, outlineWidth: 1 },
    pointed: { fill, outline: POINTED_COLOUR, outlineWidth: 2.5 },
    selected: { fill, outline: look.ink, outlineWidth: 2.5 },
    other: { fill, outline: COLOURS.other, outlineWidth: 2 },
    onward: { fill, outline: COLOURS.sky, outlineWidth: 2 },
  };
}

/**
 * Returns the style of one kind of box.
 * @param {string} mark
 * @param {Look} look
 * @returns {BoxStyle}
 */
export function boxStyle(mark, look) {
  return { ...boxStyles(look)[mark], mark };
}

/**
 * Returns the style of a candidate: what became of it, and any outline that picks it out.
 * @param {Layout} layout
 * @param {Look} look
 * @param {TokenAt} candidate
 * @returns {BoxStyle}
 */
export function candidateStyle(layout, look, candidate) {
  const style = boxStyle(fateOf(layout, candidate), look);
  const highlight = highlightOf(layout, candidate, style);
  if (!highlight) {
    return style;
  }
  const { outline, outlineWidth } = boxStyle(highlight, look);
  return { ...style, outline, outlineWidth, highlight };
}

/**
 * Returns the name of the style whose outline picks a candidate out, or null.
 * @param {Layout} layout
 * @param {TokenAt} candidate
 * @param {BoxStyle} style Its own.
 */
function highlightOf(layout, candidate, style) {
  const { focus, other } = layout.scene;
  const { slot, id } = candidate;
  if (layout.pointedToken(slot) === id) {
    return "pointed";
  }
  if (focus?.slot === slot && focus.id === id) {
    return "selected";
  }
  if (!isDrafted(layout, candidate) && layout.hasBegun("done") && other?.ids[slot] === id) {
    return "other";
  }
  return !style.bold && layout.onwardToken(slot) === id ? "onward" : null;
}

/**
 * Returns whether a candidate is shown as the draft of its slot.
 * @param {Layout} layout
 * @param {TokenAt} candidate
 */
function isDrafted(layout, { slot, id }) {
  const { step, note } = layout.scene;
  const isOffTree = Boolean(note.tree) && slot >= step.verified;
  return id === step.path[slot] && layout.hasReached("walk", slot) && !isOffTree;
}

/**
 * Returns the mark that says what became of a candidate, as far as the step has been played.
 * @param {Layout} layout
 * @param {TokenAt} candidate
 */
function fateOf(layout, candidate) {
  const { step, note } = layout.scene;
  const { slot, id } = candidate;
  const drafted = isDrafted(layout, candidate);
  const judged = layout.hasReached("verify", slot) && slot < step.verified;
  const wanted = slot === step.accepted && id === note.wanted;
  if (drafted && judged && slot <= step.accepted) {
    return judgedDraftMark(layout.scene, slot);
  }
  if (layout.treeTokens(slot).includes(id) && !wanted) {
    return "tree";
  }
  if (!drafted) {
    return judged && wanted ? "wanted" : "candidate";
  }
  if (!layout.hasReached("verify", slot)) {
    return "drafted";
  }
  return slot < step.verified ? "thrownAway" : "unverified";
}

/**
 * Returns the mark of a draft that the target has accepted or rejected.
 * @param {Scene} scene
 * @param {number} slot
 */
function judgedDraftMark({ step, note }, slot) {
  if (slot === step.accepted) {
    return "rejected";
  }
  return note.rescues.includes(slot) ? "rescue" : "accepted";
}

/**
 * Returns the mark of a slot's token in the row of the final text.
 * @param {Step} step
 * @param {number} slot
 */
export function finalTextMark(step, slot) {
  if (slot < step.accepted) {
    return "keptText";
  }
  if (slot > step.accepted) {
    return "laterText";
  }
  return slot < step.verified ? "wanted" : "bonus";
}
