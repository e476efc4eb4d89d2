// The exercise in which the accept point is guessed.

import { box, button, el, token } from "../common/dom.js";
import { range } from "../common/numbers.js";

export class Guessing {
  /** @type {number | null} */ vote = null;
  /** Whether each step's first vote was right. @type {Map<number, boolean>} */ results = new Map();

  /** @param {() => void} reveal Plays the verify. @param {() => false | (() => void)} next What goes to the next step, if there is one. */
  constructor(reveal, next) {
    this.reveal = reveal;
    this.next = next;
  }

  /** @param {Step} step @param {number} vote */
  submit(step, vote) {
    if (this.vote !== null || vote > step.path.length) return;
    this.vote = vote;
    if (!this.results.has(step.position)) this.results.set(step.position, vote === step.accepted);
    this.reveal();
  }

  /** @param {Scene} scene */
  panel({ step, note, labels, reveal }) {
    const sentence = (/** @type {import("../common/dom.js").Child[]} */ ...words) =>
      el("p", { class: "lens-sentence" }, ...words);
    if (this.vote === null) {
      const votes = range(step.path.length + 1).map((count) =>
        button(`${count}`, () => this.submit(step, count), { "aria-label": `${count} accepted` }),
      );
      return [
        sentence("How many drafts will the target accept?"),
        el(
          "p",
          {},
          step.path.flatMap((id) => [token(labels[id]), " "]),
        ),
        box("choices", votes),
      ];
    }
    if (reveal) return [sentence(`You guessed ${this.vote}…`)];
    const verdict =
      this.vote === step.accepted
        ? `Right: ${step.accepted}.`
        : `You guessed ${this.vote}; it was ${step.accepted}.`;
    const right = [...this.results.values()].filter(Boolean).length;
    const next = this.next();
    return [
      sentence(el("b", {}, verdict), ` ${note.sentence}`),
      box(
        "choices",
        next ? button("Next step", next) : "That was the last step. ",
        `${right} right of ${this.results.size}`,
      ),
    ];
  }
}
