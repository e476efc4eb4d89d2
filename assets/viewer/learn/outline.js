// A whole step on one slide, with DFlash2's two ideas in their places. It opens and ends the story.

import { box, el, fill } from "../common/dom.js";
import { fateOf } from "../common/guessing.js";
import { draftsOf } from "./drafts.js";

/**
 * What is said of each phase: in plain words at the opening, and in the lesson's terms at its end.
 * @type {Record<string, Record<"draft" | "select" | "verify", string>>}
 */
const NOTES = {
  opening: {
    draft: "While the guesses form, each draws on the one before it.",
    select: "It swaps in runners-up that fit better (shaded).",
    verify: "The model checks them, and stops at the first wrong one.",
  },
  closing: {
    draft: "It mixes hidden states, before any token is picked.",
    select: "It scores pairs of tokens, and the walk picks the drafts.",
    verify: "The target accepts drafts until one differs.",
  },
};

/**
 * Makes a token's box.
 * @param {string} text
 * @param {string[]} kinds
 */
function tokenBox(text, ...kinds) {
  const classes = ["token", ...kinds].map((kind) => `lens-is-${kind}`).join(" ");
  return el("span", { class: classes }, text);
}

/**
 * Makes one phase of the step: its name, DFlash2's idea in it if any, a note, and its tokens.
 * @param {{ name: string, idea?: string, note: string }} words
 * @param {HTMLElement[]} tokens
 */
function phase({ name, idea, note }, tokens) {
  return el(
    "li",
    { "data-phase": name },
    el("h3", {}, name),
    el("p", {}, idea && el("b", {}, `${idea} `), note),
    box("phase-tokens", tokens),
  );
}

export class OutlineScene {
  node = el("ol", { class: "lens-phases", "data-subject": "" });

  /** @param {FollowedStep} step */
  constructor(step) {
    this.step = step;
  }

  /** @param {Beat} beat */
  show({ stage }) {
    const { step } = this;
    const notes = NOTES[stage];
    const drafts = draftsOf(step);
    const guesses = step.candidates.map(([first]) => tokenBox(first.token));
    const picks = drafts.map((token, slot) =>
      step.path[slot] > 0 ? tokenBox(token, "picked", "turn") : tokenBox(token, "picked"),
    );
    const judged = drafts.map((token, slot) => tokenBox(token, fateOf(step, slot)));
    const correction = `There it writes “${step.wanted[step.accepted]}”.`;
    fill(
      this.node,
      phase({ name: "Draft", idea: "First idea: a convolution.", note: notes.draft }, guesses),
      phase({ name: "Select", idea: "Second idea: a selector.", note: notes.select }, picks),
      phase({ name: "Verify", note: `${notes.verify} ${correction}` }, judged),
    );
  }
}
