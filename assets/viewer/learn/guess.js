// The exercise in which the class guesses the accept point. A round holds only its own step.

import { button } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { range } from "../common/numbers.js";
import { lastWords, onOneLine, passage } from "./passage.js";

/** @import { Slide } from "./lesson.js" */

/** @typedef {Lesson["rounds"][number]} Round */

/** So many characters of the answer so far are shown. */
const CONTEXT_LENGTH = 130;

/**
 * Returns how a slot's draft looks once the answer is told.
 * @param {Round} round
 * @param {number} slot
 */
function fateOf({ accepted }, slot) {
  if (slot < accepted) {
    return "accepted";
  }
  return slot === accepted ? "rejected" : "mask";
}

/**
 * Makes the numbered list of a round's drafts.
 * @param {Round} round
 * @param {boolean} isTold
 */
function draftList(round, isTold) {
  const items = round.drafts.map((token, slot) => {
    const fate = isTold ? fateOf(round, slot) : "picked";
    return el(
      "li",
      {},
      el("span", { class: "lens-faint" }, slot + 1),
      el("span", { class: `lens-is-token lens-is-${fate}` }, token),
    );
  });
  return el("ol", { class: "lens-drafts" }, items);
}

/**
 * Returns the words that tell a round's answer.
 * @param {Round} round
 * @param {number | null | undefined} vote
 */
function answerWords({ drafts, accepted, wanted }, vote) {
  const sentences = [];
  if (vote != null) {
    sentences.push(vote === accepted ? "Right!" : `You guessed ${vote}.`);
  }
  sentences.push(`The target accepted ${accepted} of the ${drafts.length} drafts.`);
  if (accepted < drafts.length) {
    sentences.push(
      `It wanted “${wanted}” in place of “${drafts[accepted]}”, ` +
        "so the drafts from there on are dropped.",
    );
  } else {
    sentences.push(`Then it added “${wanted}”, from the same pass.`);
  }
  return sentences.join(" ");
}

export class GuessScene {
  node = box("guessing");
  /**
   * Each round's first vote, which is the one that counts, or null if it was told without one.
   * @type {Map<number, number | null>}
   */
  votes = new Map();
  /**
   * The round that can be voted on, if one is on screen.
   * @type {number | null}
   */
  openRound = null;

  /**
   * @param {Round[]} rounds
   * @param {Slide} slide
   */
  constructor(rounds, slide) {
    this.rounds = rounds;
    this.slide = slide;
  }

  /**
   * Shows a round: to be voted on, or with its answer told.
   * @param {Beat} beat
   */
  show({ stage, round: index = 0 }) {
    const round = this.rounds[index];
    const isTold = stage === "tell";
    this.openRound = isTold ? null : index;
    if (isTold && !this.votes.has(index)) {
      this.votes.set(index, null);
    }
    fill(
      this.node,
      passage(
        [`Question ${index + 1} of ${this.rounds.length}`, round.question],
        ["Answer so far", lastWords(onOneLine(round.before), CONTEXT_LENGTH)],
      ),
      draftList(round, isTold),
      box("votes", this.voteButtons(index, isTold)),
      el("p", { class: "lens-faint lens-score" }, this.score()),
    );
    if (isTold) {
      this.slide.say(answerWords(round, this.votes.get(index)));
    }
  }

  /**
   * Makes a button for each number of drafts that a round may have accepted.
   * @param {number} index
   * @param {boolean} isTold
   */
  voteButtons(index, isTold) {
    const { drafts, accepted } = this.rounds[index];
    return range(drafts.length + 1).map((count) =>
      button(`${count}`, () => this.vote(count), {
        "aria-label": `${count} accepted`,
        "aria-pressed": count === this.votes.get(index),
        "aria-disabled": isTold && count !== accepted,
        "data-right": isTold && count === accepted,
      }),
    );
  }

  /** Returns in words how many votes were right, or nothing before the first. */
  score() {
    const cast = [...this.votes].filter(([, vote]) => vote !== null);
    if (!cast.length) {
      return "";
    }
    const right = cast.filter(([index, vote]) => vote === this.rounds[index].accepted);
    return `Your guesses: ${right.length} right of ${cast.length}`;
  }

  /**
   * Takes a vote on the open round, and goes on to its answer.
   * @param {number} count
   */
  vote(count) {
    const index = this.openRound;
    if (index === null || count > this.rounds[index].drafts.length) {
      return;
    }
    if (!this.votes.has(index)) {
      this.votes.set(index, count);
    }
    this.slide.next();
  }
}
