// How the box of each token in a lattice looks.

import { COLOURS, tint } from "../common/palette.js";

/** @import { Layout } from "./layout.js" */

/**
 * @typedef {object} BoxStyle
 * @property {string} fill
 * @property {string} [ink] The colour of its text.
 * @property {string} [bar] The colour of its bar, where the usual one would not show.
 * @property {string} [outline]
 * @property {number} [outlineWidth]
 * @property {boolean} [bold]
 * @property {"wanted" | "rejected" | "rescue"} [badge]
 */

/** Marks what is pointed at, in the lattice and in the transition matrix alike. */
export const POINTED_COLOUR = COLOURS.penalty;

const CANDIDATE_FILL = tint(COLOURS.grey, 0.14);

/** @type {BoxStyle} */
const ACCEPTED = { fill: COLOURS.accepted, ink: "#ffffff", bar: "#bfe0fa", bold: true };

/** @type {BoxStyle} */
const REJECTED = {
  fill: tint(COLOURS.rejected, 0.16),
  outline: COLOURS.rejected,
  outlineWidth: 2,
  bold: true,
  badge: "rejected",
};

/** @type {BoxStyle} */
const WANTED = {
  fill: tint(COLOURS.wanted, 0.3),
  outline: COLOURS.wanted,
  outlineWidth: 2,
  bold: true,
  badge: "wanted",
};

/** @type {BoxStyle} */
export const BONUS = {
  fill: tint(COLOURS.bonus, 0.25),
  outline: COLOURS.bonus,
  outlineWidth: 2,
  bold: true,
};

/**
 * Returns the style of a candidate: what became of it, and any outline that picks it out.
 * @param {Layout} layout
 * @param {Look} look
 * @param {TokenAt} candidate
 * @returns {BoxStyle}
 */
export function candidateStyle(layout, look, candidate) {
  const { focus, other } = layout.scene;
  const { slot, id } = candidate;
  const style = styleOfFate(layout, look, candidate);
  if (layout.pointedToken(slot) === id) {
    return { ...style, outline: POINTED_COLOUR, outlineWidth: 2.5 };
  }
  if (focus?.slot === slot && focus.id === id) {
    return { ...style, outline: look.ink, outlineWidth: 2.5 };
  }
  if (!isDrafted(layout, candidate) && layout.hasBegun("done") && other?.ids[slot] === id) {
    return { ...style, outline: COLOURS.other, outlineWidth: 2 };
  }
  if (!style.bold && layout.onwardToken(slot) === id) {
    return { ...style, outline: COLOURS.sky, outlineWidth: 2 };
  }
  return style;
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
 * Returns the style that says what became of a candidate, as far as the step has been played.
 * @param {Layout} layout
 * @param {Look} look
 * @param {TokenAt} candidate
 * @returns {BoxStyle}
 */
function styleOfFate(layout, look, candidate) {
  const { step, note } = layout.scene;
  const { slot, id } = candidate;
  const drafted = isDrafted(layout, candidate);
  const judged = layout.hasReached("verify", slot) && slot < step.verified;
  const wanted = slot === step.accepted && id === note.wanted;
  const fill = CANDIDATE_FILL;
  if (drafted && judged && slot <= step.accepted) {
    return judgedDraftStyle(layout.scene, slot);
  }
  if (layout.treeTokens(slot).includes(id) && !wanted) {
    return { fill, outline: COLOURS.bonus, outlineWidth: 1.5, bold: true };
  }
  if (drafted) {
    const outline = layout.hasReached("verify", slot) ? COLOURS.grey : look.ink;
    return { fill, outline, outlineWidth: 1.5, bold: true };
  }
  return judged && wanted ? WANTED : { fill };
}

/**
 * Returns the style of a draft that the target has accepted or rejected.
 * @param {Scene} scene
 * @param {number} slot
 * @returns {BoxStyle}
 */
function judgedDraftStyle({ step, note }, slot) {
  if (slot === step.accepted) {
    return REJECTED;
  }
  return note.rescues.includes(slot) ? { ...ACCEPTED, badge: "rescue" } : ACCEPTED;
}

/**
 * Returns the style of a slot's token in the row of the final text.
 * @param {Step} step
 * @param {Look} look
 * @param {number} slot
 * @returns {BoxStyle}
 */
export function finalTextStyle(step, look, slot) {
  if (slot < step.accepted) {
    return { fill: tint(COLOURS.accepted, 0.2) };
  }
  if (slot > step.accepted) {
    return { fill: look.paper, ink: look.faint, outline: look.grid, outlineWidth: 1 };
  }
  return slot < step.verified ? WANTED : BONUS;
}
