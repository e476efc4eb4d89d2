// What is selected or pointed at, and which slot's matrix is shown. Nothing here touches the page.

import { clamp } from "../common/numbers.js";
import { slotInQuestion } from "./detail.js";

/**
 * Returns the slot whose matrix is shown while nothing is pointed at, or null if none may be told
 * yet. In a step that accepted every draft, it is the last.
 * @param {Scene} scene
 */
function restingSlot(scene) {
  const slot = slotInQuestion(scene);
  return slot === null ? null : Math.min(slot, scene.step.path.length - 1);
}

/**
 * Returns the slot whose matrix is shown, if any.
 * @param {Scene} scene
 */
export function matrixSlot(scene) {
  return scene.pointed?.slot ?? restingSlot(scene);
}

/**
 * Returns what is to be lit for what the pointer is on, or null if the matrix has nothing of it.
 * A candidate is a row of the matrix if it is of the slot before, and else a column of its own.
 * @param {Scene} scene
 * @param {Pointed | null} under
 * @returns {Pointed | null}
 */
export function toLight(scene, under) {
  const { step, reveal } = scene;
  if (!under || reveal || !step.scores?.[under.slot]) {
    return null;
  }
  const isInSlotBefore = under.fromId === undefined && under.slot + 1 === restingSlot(scene);
  return isInSlotBefore ? { slot: under.slot + 1, fromId: under.toId } : under;
}

/**
 * Returns the selection after a move to another slot's draft, or to another candidate of its own
 * slot. In a step without candidates it stays as it is.
 * @param {Scene} scene
 * @param {number} bySlots
 * @param {number} byRanks
 * @returns {TokenAt | null}
 */
export function movedFocus({ step, focus = null, reveal }, bySlots, byRanks) {
  if (!step.candidates?.length) {
    return focus;
  }
  const startSlot = focus?.slot ?? (reveal ? 0 : step.accepted);
  const slot = clamp(startSlot + bySlots, 0, step.path.length - 1);
  const candidates = step.candidates[slot];
  const startRank = candidates.indexOf(focus?.slot === slot ? focus.id : step.path[slot]);
  const rank = clamp(startRank + byRanks, 0, candidates.length - 1);
  return { slot, id: bySlots ? step.path[slot] : candidates[rank] };
}
