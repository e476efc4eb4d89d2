// Plays one step, phase by phase.

import { button, setOptions } from "../common/controls.js";
import { el } from "../common/dom.js";
import { counted, range } from "../common/numbers.js";
import { candidateChances } from "../lattice/chances.js";

/** @typedef {Reveal & { seconds: number }} Frame */

const SPEEDS = ["0.5", "1", "2", "4"];
// How long a frame stays at speed 1: a whole phase, or one slot of the walk or the verify.
const PHASE_SECONDS = 1.5;
const WALK_SECONDS = 0.45;
const VERIFY_SECONDS = 0.7;

/**
 * Returns the sentence that says what happens in a phase.
 * @param {Phase} phase
 * @param {Scene} scene
 */
export function phaseCaption(phase, { step, note, manner }) {
  const choosing = manner.sampled ? "draws a" : "takes the best";
  const picksAlone = manner.draftsInOnePass && !manner.redacted;
  const withoutScores = picksAlone ? "Each slot picks on its own." : "Each slot gets its draft.";
  const slots = counted(step.path.length, "slot");
  const barsMeaning = candidateChances(step, 0) ? " The longer the bar, the likelier." : "";
  const captions = {
    block: manner.draftsInOnePass
      ? `The drafter reads the anchor and fills ${slots} in one pass.`
      : `The step starts from the anchor, with ${slots} to fill.`,
    candidates: `Each slot keeps its best tokens as candidates.${barsMeaning}`,
    scores: "Every pair of candidates in neighbouring slots gets a transition score.",
    walk:
      step.scores && (manner.sampled || takesBestScores(step, note))
        ? `The walk ${choosing} next token, slot by slot.`
        : withoutScores,
    verify: "The target has read the whole path in one pass, and judges each draft in turn.",
    done: "",
  };
  return captions[phase];
}

/**
 * Returns whether each draft has the best score after the one before it. A user's own method may
 * record scores and choose otherwise.
 * @param {Step} step
 * @param {Note} note
 */
function takesBestScores({ path, candidates = [] }, { next }) {
  const columns = path.map((id, slot) => candidates[slot].indexOf(id));
  return columns.every((column, slot) => {
    const before = columns[slot - 1] ?? 0;
    const isOutside = column < 0 || before < 0; // DSpark may draft beyond its candidates
    return isOutside || next?.[slot][before] === column;
  });
}

/**
 * Returns the frames of a phase that goes slot by slot.
 * @param {Phase} phase
 * @param {number} slotCount
 * @param {number} seconds
 * @returns {Frame[]}
 */
function slotFrames(phase, slotCount, seconds) {
  return range(slotCount).map((slot) => ({ phase, upto: slot + 1, seconds }));
}

/**
 * Returns the phases in which a step is drafted. One without drafts has none.
 * @param {Step} step
 * @returns {Phase[]}
 */
export function draftingPhases(step) {
  if (!step.path.length) {
    return [];
  }
  if (step.scores) {
    return ["block", "candidates", "scores", "walk"];
  }
  const hasChoice = (step.candidates?.[0].length ?? 0) > 1;
  return hasChoice ? ["block", "candidates", "walk"] : ["block", "walk"];
}

/**
 * Returns all the frames of a step.
 * @param {Step} step
 * @returns {Frame[]}
 */
function framesOf(step) {
  const wholePhases = draftingPhases(step).filter((phase) => phase !== "walk");
  const judgedCount = Math.min(step.accepted + 1, step.verified);
  return [
    ...wholePhases.map((phase) => ({ phase, seconds: PHASE_SECONDS })),
    ...slotFrames("walk", step.path.length, WALK_SECONDS),
    ...slotFrames("verify", judgedCount, VERIFY_SECONDS),
  ];
}

export class Player {
  button = button("Play", () => this.toggle(), {
    title: "Play this step (Space)",
    class: "lens-button lens-play",
    repeats: true,
  });
  speed = el("select", { "aria-label": "Speed", title: "Speed" });
  /**
   * The frames that are still to come. The last is null, which shows the whole step.
   * @type {(Frame | null)[]}
   */
  frames = [];
  timer = 0;

  /**
   * @param {() => Step | undefined} currentStep
   * @param {(reveal: Reveal | null) => void} onFrame
   */
  constructor(currentStep, onFrame) {
    this.currentStep = currentStep;
    this.onFrame = onFrame;
    const options = SPEEDS.map((speed) => [speed, `${speed}×`]);
    setOptions(this.speed, options, "1");
  }

  /** Pauses, goes on after a pause, or plays from the start. */
  toggle() {
    const step = this.currentStep();
    if (this.timer) {
      this.pause();
    } else if (this.frames.length) {
      this.advance();
    } else if (step) {
      this.frames = [...framesOf(step), null];
      this.advance();
    }
  }

  /** Shows the next frame, and sets the timer for the one after it. */
  advance() {
    const frame = this.frames.shift() ?? null;
    this.pause();
    this.onFrame(frame);
    if (frame) {
      const delayMs = (1000 * frame.seconds) / Number(this.speed.value);
      this.button.textContent = "Pause";
      this.timer = setTimeout(() => this.advance(), delayMs);
    }
  }

  pause() {
    if (this.timer) {
      clearTimeout(this.timer);
      this.timer = 0;
      this.button.textContent = "Play";
    }
  }

  /** Pauses, and forgets the frames that were still to come. */
  stop() {
    this.frames = [];
    this.pause();
  }
}
