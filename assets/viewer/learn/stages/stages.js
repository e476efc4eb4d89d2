// Where each part of the step's diagram stands in each stage. Nothing in this folder touches the
// page. Coordinates are pixels of a 1280 x 720 slide, and times are seconds.

import { drafterStage } from "./drafter.js";
import { latticeStage } from "./lattice.js";
import { tapsStage, targetStage } from "./target.js";
import { verifyStage } from "./verify.js";

/**
 * Returns the parts and the lines of the stage with this name.
 * @param {Lesson["step"]} step
 * @param {string} name
 */
export function buildStage(step, name) {
  switch (name) {
    case "target":
      return targetStage(step);
    case "taps":
      return tapsStage(step);
    case "block":
    case "layers":
    case "convolution":
      return drafterStage(step, name);
    case "verify":
      return verifyStage(step, false);
    case "verdict":
      return verifyStage(step, true);
    default:
      return latticeStage(step, name);
  }
}
