// The exercise in which the accept point is guessed.

import { button } from "../common/controls.js";
import { box, el, remark, token } from "../common/dom.js";
import { range } from "../common/numbers.js";

/** @import { Child } from "../common/dom.js" */

/** @param {Child[]} words */
function sentence(...words) {
  return el("p", { class: "lens-sentence" }, ...words);
}

export class Guessing {
  /**
   * The guess for the step on screen.
   * @type {number | null}
   */
  vote = null;
  /**
   * Whether each step's first vote was right, by the step's position.
   * @type {Map<number, boolean>}
   */
  results = new Map();

  /**
   * @param {object} viewer
   * @param {() => void} viewer.playVerify
   * @param {() => boolean} viewer.hasNextStep
   * @param {() => void} viewer.goToNextStep
   */
  constructor(viewer) {
    this.viewer = viewer;
  }

  /**
   * Takes a guess of how many drafts are accepted, and plays the answer.
   * @param {Step} step
   * @param {number} vote
   */
  submit(step, vote) {
    if (this.vote !== null || vote > step.path.length) {
      return;
    }
    this.vote = vote;
    if (!this.results.has(step.position)) {
      this.results.set(step.position, vote === step.accepted);
    }
    this.viewer.playVerify();
  }

  /**
   * Makes what stands beside the lattice: the question, the guess, or how it turned out.
   * @param {Scene} scene
   */
  panel(scene) {
    if (this.vote === null) {
      return this.question(scene);
    }
    if (scene.reveal) {
      return [sentence(`You guessed ${this.vote}…`)];
    }
    return this.outcome(scene);
  }

  /** @param {Scene} scene */
  question({ step, labels }) {
    const drafts = step.path.flatMap((id) => [token(labels[id]), " "]);
    const votes = range(step.path.length + 1).map((count) =>
      button(`${count}`, () => this.submit(step, count), { "aria-label": `${count} accepted` }),
    );
    return [
      sentence("How many drafts will the target accept?"),
      el("p", {}, drafts),
      box("choices", votes),
      remark("Press G to stop guessing."),
    ];
  }

  /** @param {Scene} scene */
  outcome({ step, note }) {
    const { viewer } = this;
    const verdict =
      this.vote === step.accepted
        ? `Right: ${step.accepted}.`
        : `You guessed ${this.vote}; it was ${step.accepted}.`;
    const next = viewer.hasNextStep()
      ? button("Next step", viewer.goToNextStep)
      : "That was the last step. ";
    const rightCount = [...this.results.values()].filter(Boolean).length;
    return [
      sentence(el("b", {}, verdict), ` ${note.sentence}`),
      box("choices", next, `${rightCount} right of ${this.results.size}`),
    ];
  }
}
