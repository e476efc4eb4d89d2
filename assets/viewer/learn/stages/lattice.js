// The stages of the lattice: its candidates, one token's transitions, all of them, and the walk.

import { CELL_HEIGHT, CELL_WIDTH, LINE_WIDTH, Stage, WIDTH } from "./stage.js";

const TARGET = { x: 0, y: 0, width: 760, height: CELL_HEIGHT };
const DRAFTER_LEFT = 830;
const DRAFTER = { x: DRAFTER_LEFT, y: 0, width: WIDTH - DRAFTER_LEFT, height: CELL_HEIGHT };
const ARROW_TO_DRAFTER = "M764 22H826m-10 -8l10 8l-10 8";
const CAPTIONS_Y = 66;
const FIRST_ROW_Y = 104;
const ROW_HEIGHT = 73;

/** A transition with less than this probability is not drawn among the others. */
const FAINTEST_TRANSITION = 0.12;
const THINNEST_EDGE = 0.7;
const WIDEST_EDGE = 7;
const SECONDS_A_SLOT = 0.45;
/** The walk's edge into a slot starts this long before its pick lights up. */
const EDGE_LEAD_SECONDS = 0.3;

/**
 * Returns a stage that shows each slot's candidates.
 * @param {Lesson["step"]} step
 * @param {string} name "candidates" has no edges, "transition" those of one token, and "walk" the
 *   path as well. Any other has all the likely edges.
 */
export function latticeStage(step, name) {
  const stage = new Stage(step);
  stage.addTarget(TARGET, { marksTaps: true });
  stage.lines.push({ key: "features", kind: "tap", path: ARROW_TO_DRAFTER, width: LINE_WIDTH });
  stage.addPart("drafter", "panel slim drafter", DRAFTER, { text: "Drafter" });
  stage.addCaptions(CAPTIONS_Y);
  stage.addAnchor(rowY(0));
  for (const slot of stage.slots) {
    addCandidates(stage, name, slot);
    if (name !== "candidates") {
      addTransitions(stage, name, slot);
    }
    if (name === "walk") {
      addWalkEdge(stage, slot);
    }
  }
  return stage;
}

/** @param {number} rank */
function rowY(rank) {
  return FIRST_ROW_Y + rank * ROW_HEIGHT;
}

/**
 * Returns when the walk picks a slot's token.
 * @param {number} slot
 */
function pickTime(slot) {
  return (slot + 1) * SECONDS_A_SLOT;
}

/**
 * Returns the slot in which the walk first leaves the top row.
 * @param {Lesson["step"]} step
 */
function turningSlot(step) {
  return step.path.findIndex((rank) => rank > 0);
}

/**
 * Returns whether a candidate is the one whose transitions are explained: the pick before the turn.
 * @param {Lesson["step"]} step
 * @param {number} slot
 * @param {number} rank
 */
function isExplained(step, slot, rank) {
  return slot === turningSlot(step) - 1 && rank === step.path[slot];
}

/**
 * Returns how a stage marks a candidate: as picked, as passed over, or not at all.
 * @param {Lesson["step"]} step
 * @param {string} name
 * @param {number} slot
 * @param {number} rank
 */
function candidateMark(step, name, slot, rank) {
  if (name === "walk") {
    return rank === step.path[slot] ? "picked" : "";
  }
  if (name !== "transition" || slot === turningSlot(step)) {
    return "";
  }
  return isExplained(step, slot, rank) ? "picked" : "passed";
}

/**
 * @param {Stage} stage
 * @param {string} name
 * @param {number} slot
 */
function addCandidates(stage, name, slot) {
  const { step } = stage;
  step.candidates[slot].forEach(({ token, p }, rank) => {
    const kind = `token ${candidateMark(step, name, slot, rank)}`;
    const isWalked = name === "walk" && rank === step.path[slot];
    const content = { text: token, share: p, delay: isWalked ? pickTime(slot) : 0 };
    stage.addCell(`candidate ${slot} ${rank}`, kind, slot, rowY(rank), content);
  });
}

/**
 * Returns the SVG path from a candidate of the slot before to one of this slot.
 * @param {Stage} stage
 * @param {number} slot
 * @param {number} fromRank
 * @param {number} toRank
 */
function curve(stage, slot, fromRank, toRank) {
  const left = stage.left(slot - 1) + CELL_WIDTH;
  const right = stage.left(slot);
  const middle = (left + right) / 2;
  const fromY = rowY(fromRank) + CELL_HEIGHT / 2;
  const toY = rowY(toRank) + CELL_HEIGHT / 2;
  return `M${left} ${fromY}C${middle} ${fromY} ${middle} ${toY} ${right} ${toY}`;
}

/**
 * Adds the edges into a slot, each as wide as it is likely.
 * @param {Stage} stage
 * @param {string} name
 * @param {number} slot
 */
function addTransitions(stage, name, slot) {
  const { step } = stage;
  for (const [fromRank, chances] of step.transitions[slot].entries()) {
    for (const [toRank, chance] of chances.entries()) {
      const isShown =
        name === "transition"
          ? isExplained(step, slot - 1, fromRank)
          : chance >= FAINTEST_TRANSITION;
      if (isShown) {
        stage.lines.push({
          key: `edge ${slot} ${fromRank} ${toRank}`,
          kind: name === "walk" ? "edge passed" : "edge",
          path: curve(stage, slot, fromRank, toRank),
          width: Math.max(THINNEST_EDGE, WIDEST_EDGE * chance),
        });
      }
    }
  }
}

/**
 * Adds the edge that the walk takes into a slot.
 * @param {Stage} stage
 * @param {number} slot
 */
function addWalkEdge(stage, slot) {
  const ranks = stage.step.path;
  stage.lines.push({
    key: `walk ${slot}`,
    kind: "walk",
    path: curve(stage, slot, ranks[slot - 1] ?? 0, ranks[slot]),
    width: WIDEST_EDGE,
    delay: pickTime(slot) - EDGE_LEAD_SECONDS,
  });
}
