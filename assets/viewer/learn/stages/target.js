// The stages that introduce the target: one plain pass, and the layers that the drafter reads.

import { CELL_HEIGHT, MARGIN, Stage, WIDTH } from "./stage.js";

const LONE_TARGET = { x: 0, y: 0, width: WIDTH, height: 240 };
const OUTPUT_ARROW = { top: 244, bottom: 286 };
const OUTPUT_Y = 292;
const OUTPUT_LABEL_LEFT = 400;
const OUTPUT_LABEL_GAP = 16;

const TAPPED_TARGET = { x: 0, y: 0, width: WIDTH, height: 170 };
const DRAFTER = { x: 0, y: 260, width: WIDTH, height: 80 };
const TAP_ARROW = { top: 166, bottom: 256 };
const TAP_LABEL = { y: 196, width: 120, height: 36 };

/**
 * Returns the stage in which one pass of the target gives one token.
 * @param {Lesson["step"]} step
 */
export function targetStage(step) {
  const stage = new Stage(step, { showsQuestion: true });
  const barMiddles = stage.addTarget(LONE_TARGET, { isLarge: true, isPassing: true });
  const lastSlot = stage.slots.length - 1;
  const label = {
    x: OUTPUT_LABEL_LEFT,
    y: OUTPUT_Y,
    width: stage.left(lastSlot) - (OUTPUT_LABEL_LEFT + OUTPUT_LABEL_GAP),
    height: CELL_HEIGHT,
  };
  // The last bar but one stands over the token.
  stage.addArrowDown("out", "flow", barMiddles[barMiddles.length - 2], OUTPUT_ARROW);
  stage.addPart("next", "label right", label, {
    text: "One pass, from left to right, gives one token",
  });
  stage.addAnchor(OUTPUT_Y, lastSlot);
  return stage;
}

/**
 * Returns the stage in which some of the target's layers feed the drafter.
 * @param {Lesson["step"]} step
 */
export function tapsStage(step) {
  const stage = new Stage(step, { showsQuestion: true });
  const barMiddles = stage.addTarget(TAPPED_TARGET, { isLarge: true, marksTaps: true });
  stage.addPart("drafter", "panel slim drafter", DRAFTER, {
    text: `Drafter: ${step.predictions.length} layers`,
  });
  for (const layer of step.taps) {
    const arrowX = barMiddles[layer];
    // A label stands on the side of its arrow that is towards the middle.
    const isInRightHalf = layer > step.layers / 2;
    const x = isInRightHalf ? arrowX - (TAP_LABEL.width + MARGIN) : arrowX + MARGIN;
    const kind = isInRightHalf ? "label right" : "label left";
    stage.addArrowDown(`tap ${layer}`, "tap", arrowX, TAP_ARROW);
    stage.addPart(`tap ${layer}`, kind, { ...TAP_LABEL, x }, { text: `layer ${layer}` });
  }
  return stage;
}
