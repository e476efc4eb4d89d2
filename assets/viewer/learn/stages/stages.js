// The stages of the step's diagram, by the names that the beats give them.

import { blockStage, layersStage } from "./drafter.js";
import { candidatesStage, walkStage } from "./lattice.js";
import { scoresStage } from "./scores.js";
import { passesStage, tapsStage } from "./target.js";
import { verdictStage, verifyStage } from "./verify.js";

/** @import { Room, Stage } from "./stage.js" */

/** @type {Record<string, (step: FollowedStep, room: Room) => Stage>} */
export const STAGES = {
  passes: passesStage,
  taps: tapsStage,
  block: blockStage,
  layers: layersStage,
  candidates: candidatesStage,
  scores: (step, room) => scoresStage(step, room, step.rescue.taken),
  "other scores": (step, room) => scoresStage(step, room, step.rescue.other),
  walk: walkStage,
  verify: verifyStage,
  verdict: verdictStage,
};
