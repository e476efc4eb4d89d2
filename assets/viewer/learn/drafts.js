// The drafts of the step that the lesson follows, and what became of them.

/**
 * Returns the token that the walk picked in each slot.
 * @param {FollowedStep} step
 */
export function draftsOf({ candidates, path }) {
  return path.map((rank, slot) => candidates[slot][rank].token);
}

/**
 * Returns whether a slot's draft was accepted, rejected, or thrown away after the rejection.
 * @param {{ accepted: number }} step
 * @param {number} slot
 */
export function fateOf({ accepted }, slot) {
  if (slot < accepted) {
    return "accepted";
  }
  return slot === accepted ? "rejected" : "dropped";
}
