// Plays one step, phase by phase.

import { button, el, setOptions } from "../common/dom.js";
import { range } from "../common/numbers.js";
import { PHASES } from "../lattice/layout.js";

/** @typedef {Reveal & { beats: number }} Frame */

/** @param {Phase} phase @param {Scene} scene */
export function caption(phase, { step, manner }) {
  return {
    block: `The drafter reads the anchor and fills ${step.path.length} slots in one pass.`,
    candidates: "Each slot keeps its best tokens; the darker, the likelier.",
    scores: "Every pair of candidates in neighbouring slots gets a transition score.",
    walk: step.scores
      ? `The walk ${manner.sampled ? "draws a" : "takes the best"} next token, slot by slot.`
      : "Each slot picks on its own.",
    verify: "The target has read the whole path in one pass, and judges each draft in turn.",
    done: "",
  }[phase];
}

/** @param {Step} step @returns {Frame[]} */
function framesOf(step) {
  /** @type {(phase: Phase, count: number, beats: number) => Frame[]} */
  const stages = (phase, count, beats) =>
    range(count).map((index) => ({ phase, upto: index + 1, beats }));
  /** @type {Phase[]} */
  const whole = step.scores ? ["block", "candidates", "scores"] : ["block", "candidates"];
  if (!step.path.length) return [];
  return [
    ...whole.map((phase) => ({ phase, beats: 1.5 })),
    ...stages("walk", step.path.length, 0.45),
    ...stages("verify", Math.min(step.accepted + 1, step.verified), 0.7),
  ];
}

export class Player {
  button = button("Play", () => this.toggle(), {
    title: "Play this step (Space)",
    class: "lens-button lens-play",
    repeats: true,
  });
  speed = el("select", { "aria-label": "Speed", title: "Speed" });
  /** @type {(Frame | null)[]} */ frames = [];
  timer = 0;

  /** @param {() => Step | undefined} step The one on screen. @param {(reveal: Reveal | null) => void} show */
  constructor(step, show) {
    this.step = step;
    this.show = show;
    setOptions(
      this.speed,
      ["0.5", "1", "2", "4"].map((speed) => [speed, `${speed}×`]),
      "1",
    );
  }

  toggle() {
    if (this.timer) this.pause();
    else if (this.frames.length) this.advance();
    else this.play("block");
  }

  /** @param {Phase} from */
  play(from) {
    const step = this.step();
    if (!step) return;
    this.frames = [
      ...framesOf(step).filter(({ phase }) => PHASES.indexOf(phase) >= PHASES.indexOf(from)),
      null,
    ];
    this.advance();
  }

  advance() {
    const frame = this.frames.shift() ?? null;
    this.pause();
    this.show(frame);
    if (!frame) return;
    this.button.textContent = "Pause";
    this.timer = setTimeout(() => this.advance(), (1000 * frame.beats) / Number(this.speed.value));
  }

  pause() {
    clearTimeout(this.timer);
    if (this.timer) this.button.textContent = "Play";
    this.timer = 0;
  }

  stop() {
    this.frames = [];
    this.pause();
  }
}
