// The probabilities that a saved picture writes in its boxes. Nothing here touches the page.

import { candidateChances } from "./chances.js";

/**
 * Returns the probability to write in a token's box, or "" if none is asked for or recorded.
 * @param {Scene} scene
 * @param {TokenAt} token
 */
export function writtenProbability(scene, token) {
  if (scene.probabilities === "drafter") {
    return asPercentage(draftersProbability(scene, token));
  }
  // While a step is played, the target's figures would give the verdict away.
  if (scene.probabilities === "target" && !scene.reveal) {
    return asPercentage(Math.exp(Number(targetsLogprob(scene, token))));
  }
  return "";
}

/**
 * Returns the sentence that says which probability is written.
 * @param {Scene} scene
 */
export function probabilitiesMeaning({ step, probabilities }) {
  if (probabilities === "target") {
    return (
      "In each box: the target's probability of the token after the drafts to its left, " +
      "before any penalty or sampling setting."
    );
  }
  if (step.unary) {
    return (
      "In each box: the drafter's probability among the slot's candidates " +
      "(the softmax of their unary scores)."
    );
  }
  return "In each box: q, the chance with which the drafter would draft the token.";
}

/**
 * Returns what a token's bar shows. A method that gives no scores may still give q, which tells
 * nothing if it is only ever 0 or 1.
 * @param {Scene} scene
 * @param {TokenAt} token
 */
function draftersProbability({ step }, { slot, id }) {
  const column = step.candidates?.[slot]?.indexOf(id) ?? -1;
  if (step.unary) {
    return candidateChances(step, slot)?.[column];
  }
  const wasDrawn = step.q?.flat().some((chance) => Number(chance) > 0 && Number(chance) < 1);
  return wasDrawn ? step.q?.[slot]?.[column] : undefined;
}

/**
 * Returns the target's raw log-probability of a token, from wherever the step has recorded it.
 * @param {Scene} scene
 * @param {TokenAt} token
 */
function targetsLogprob({ step, note }, { slot, id }) {
  const column = step.candidates?.[slot]?.indexOf(id) ?? -1;
  const top = step.target_top?.[slot];
  const isDraft = id === step.path[slot];
  const isFinal = slot === step.accepted && id === note.wanted;
  const recorded = [
    step.logprobs?.[slot]?.[column],
    top?.logprobs[top.ids.indexOf(id)],
    isDraft ? step.picks?.[slot]?.logprob : undefined,
    isFinal ? step.final?.logprob : undefined,
  ];
  return recorded.find((logprob) => logprob != null);
}

/**
 * Writes a probability so that rounding makes it neither impossible nor certain.
 * @param {Figure | undefined} probability
 */
function asPercentage(probability) {
  if (typeof probability !== "number" || !Number.isFinite(probability)) {
    return "";
  }
  if (probability > 0 && probability < 0.01) {
    return "<1%";
  }
  if (probability > 0.99 && probability < 1) {
    return ">99%";
  }
  return `${Math.round(100 * probability)}%`;
}
