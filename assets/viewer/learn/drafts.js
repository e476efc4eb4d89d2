// The drafts of the step that the lesson follows.

/**
 * Returns the token that the walk picked in each slot.
 * @param {FollowedStep} step
 */
export function draftsOf({ candidates, path }) {
  return path.map((rank, slot) => candidates[slot][rank].token);
}
