// The stages in which the target reads the drafts, and then judges them.

import { ANCHOR_SLOT, CELL_WIDTH, LINE_WIDTH, MARGIN, Stage, WIDTH } from "./stage.js";

// From the top down.
const CAPTIONS_Y = 8;
const DRAFTS_Y = 42;
const ARROW_IN = { top: 90, bottom: 126 };
const TARGET = { x: 0, y: 130, width: WIDTH, height: 130 };
const ARROW_OUT = { top: 264, bottom: 300 };
const WANTED_Y = 304;
const MARK = { y: 356, width: CELL_WIDTH, height: 60 };
const ACCEPT_LABEL = { y: 406, width: 240, height: 34 };

/** The accept point lies this far to the left of the first draft that was not accepted. */
const ACCEPT_POINT_GAP = 17;
const SECONDS_A_SLOT = 0.25;

/**
 * Returns the stage in which the target writes its own token under each draft.
 * @param {Lesson["step"]} step
 * @param {boolean} isJudged Whether the drafts are marked as accepted or rejected.
 */
export function verifyStage(step, isJudged) {
  const stage = new Stage(step);
  stage.addCaptions(CAPTIONS_Y);
  stage.addAnchor(DRAFTS_Y);
  stage.addTarget(TARGET, { isPassing: !isJudged });
  stage.addCell("own", "label", ANCHOR_SLOT, WANTED_Y, { text: "its own" });
  for (const slot of stage.slots) {
    addSlot(stage, slot, isJudged);
  }
  if (isJudged) {
    addAcceptPoint(stage);
  }
  return stage;
}

/**
 * Returns what became of a slot's draft. One after the rejection stays as it was picked.
 * @param {Lesson["step"]} step
 * @param {number} slot
 */
function fateOf(step, slot) {
  if (slot < step.accepted) {
    return "accepted";
  }
  return slot === step.accepted ? "rejected" : "picked";
}

/**
 * Adds a slot's draft, the target's own token, and the mark that says whether they agree.
 * @param {Stage} stage
 * @param {number} slot
 * @param {boolean} isJudged
 */
function addSlot(stage, slot, isJudged) {
  const { step } = stage;
  const delay = isJudged ? slot * SECONDS_A_SLOT : 0;
  const fate = isJudged ? fateOf(step, slot) : "picked";
  const rank = step.path[slot];
  const draft = { text: step.candidates[slot][rank].token, delay };
  const wantedKind = fate === "rejected" ? "token wanted" : "token";
  stage.addCell(`candidate ${slot} ${rank}`, `token ${fate}`, slot, DRAFTS_Y, draft);
  stage.addArrowDown(`read ${slot}`, "flow", stage.middle(slot), ARROW_IN);
  stage.addArrowDown(`write ${slot}`, "flow", stage.middle(slot), ARROW_OUT);
  stage.addCell(`own ${slot}`, wantedKind, slot, WANTED_Y, { text: step.wanted[slot], delay });
  if (fate !== "picked") {
    const place = { ...MARK, x: stage.left(slot) };
    const text = fate === "accepted" ? "✓" : "✕";
    stage.addPart(`mark ${slot}`, `mark ${fate}`, place, { text, delay });
  }
}

/**
 * Adds the accept point's line, which passes behind the target, and its label.
 * @param {Stage} stage
 */
function addAcceptPoint(stage) {
  const { accepted } = stage.step;
  const x = stage.left(accepted) - ACCEPT_POINT_GAP;
  const delay = accepted * SECONDS_A_SLOT;
  const path = `M${x} ${CAPTIONS_Y}V${ARROW_IN.bottom}M${x} ${ARROW_OUT.top}V${stage.height}`;
  const label = { ...ACCEPT_LABEL, x: x - (ACCEPT_LABEL.width + MARGIN) };
  stage.lines.push({ key: "point", kind: "point", path, width: LINE_WIDTH, delay });
  stage.addPart("point", "label right strong", label, { text: "accept point", delay });
}
