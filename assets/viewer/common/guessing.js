// The game in which a class guesses how many drafts are accepted, in the lesson and on a trace.

import { button } from "./controls.js";
import { box, el, fill } from "./dom.js";
import { counted, range } from "./numbers.js";
import { Stored } from "./storage.js";

/**
 * @typedef {object} Round
 * @property {number} number Tells it from the game's other rounds.
 * @property {string[]} drafts The labels of the drafts that the target judged.
 * @property {number} accepted
 */

/**
 * How a round was played. Only the guess that came before its answer is scored.
 * @typedef {object} Played
 * @property {number | null} first That guess, or null if the answer was told without one.
 * @property {number | null} latest
 * @property {boolean} isRight
 */

const QUESTION =
  "How many drafts will the target accept, counting from the left? " +
  "Choose a number, or take a show of hands and go on.";

const SIGNS = { accepted: "✓", rejected: "✕", dropped: "" };

/**
 * Returns whether a slot's draft was accepted, rejected, or dropped after the rejection.
 * @param {{ accepted: number }} step
 * @param {number} slot
 */
export function fateOf({ accepted }, slot) {
  if (slot < accepted) {
    return "accepted";
  }
  return slot === accepted ? "rejected" : "dropped";
}

/**
 * Makes the list of a round's drafts, each under its slot.
 * @param {Round} round
 * @param {boolean} isTold
 */
function draftList(round, isTold) {
  const items = round.drafts.map((label, slot) => {
    const fate = isTold ? fateOf(round, slot) : null;
    const sign = fate && SIGNS[fate] && el("b", { role: "img", "aria-label": fate }, SIGNS[fate]);
    return el(
      "li",
      { "data-fate": fate },
      el("span", { class: "lens-draft-slot" }, `slot ${slot}`, sign),
      el("span", { class: "lens-draft-label" }, label),
    );
  });
  return el("ol", { class: "lens-drafts" }, items);
}

/**
 * Returns in words how a round was guessed, or nothing if it was not.
 * @param {Played} played
 */
function guessWords({ first, latest, isRight }) {
  if (latest === null) {
    return "";
  }
  if (first === null) {
    return `You guessed ${latest} after the answer, so it is not scored.`;
  }
  if (latest !== first) {
    return `You changed your guess from ${first} to ${latest}; only the first is scored.`;
  }
  return isRight ? "Right!" : `You guessed ${first}.`;
}

export class GuessingGame {
  node = box("game");
  /**
   * The round whose question is on screen.
   * @type {Round | null}
   */
  asked = null;

  /**
   * @param {string} name Under which the tab keeps the votes, so that a reload loses none.
   * @param {object} host
   * @param {() => void} host.goToAnswer Leads to `tell` for the round that is asked.
   * @param {() => void} host.goToFirstRound
   */
  constructor(name, host) {
    /** @type {Stored<Record<number, Played>>} */
    this.stored = new Stored(name, {}, "sessionStorage");
    /** The rounds that have been told, by their numbers. */
    this.played = this.stored.get();
    this.host = host;
  }

  /**
   * Shows a round to be voted on, and returns the question.
   * @param {Round} round
   */
  ask(round) {
    this.asked = round;
    this.draw(round, false);
    return QUESTION;
  }

  /**
   * Shows a round's answer, and returns in words how it was guessed, and what it is.
   * @param {Round} round
   */
  tell(round) {
    const { number, drafts, accepted } = round;
    this.asked = null;
    if (!this.played[number]) {
      this.keep(number, { first: null, latest: null, isRight: false });
    }
    this.draw(round, true);
    return {
      guess: guessWords(this.played[number]),
      answer: `The target accepted ${accepted} of ${counted(drafts.length, "draft")}.`,
    };
  }

  /**
   * Returns the nearest round before this one that has been told, or null if none has.
   * @param {number} number
   */
  roundToldBefore(number) {
    const told = Object.keys(this.played).map(Number); // whole numbers come in rising order
    return told.findLast((other) => other < number) ?? null;
  }

  /** Shows only the score, where there is nothing to guess. */
  pass() {
    this.asked = null;
    fill(this.node, this.scoreLine());
  }

  /**
   * Takes a vote on the round that is asked, and goes on to its answer.
   * @param {number} count
   */
  vote(count) {
    const round = this.asked;
    if (!round || count > round.drafts.length) {
      return;
    }
    const scored = this.played[round.number] ?? { first: count, isRight: count === round.accepted };
    this.keep(round.number, { ...scored, latest: count });
    this.host.goToAnswer();
  }

  /**
   * Acts on a digit or on R, and returns whether the key was one of these.
   * @param {string} key
   */
  takeKey(key) {
    if (/^\d$/.test(key)) {
      this.vote(Number(key));
      return true;
    }
    if (key.toLowerCase() === "r") {
      this.restart();
      return true;
    }
    return false;
  }

  restart() {
    this.forgetVotes();
    this.host.goToFirstRound();
  }

  forgetVotes() {
    this.asked = null;
    this.played = {};
    this.stored.set(this.played);
  }

  /**
   * @param {number} number
   * @param {Played} played
   */
  keep(number, played) {
    this.played[number] = played;
    this.stored.set(this.played);
  }

  /**
   * @param {Round} round
   * @param {boolean} isTold
   */
  draw(round, isTold) {
    fill(
      this.node,
      draftList(round, isTold),
      box("votes", el("span", {}, "Drafts accepted"), this.voteButtons(round, isTold)),
      this.scoreLine(),
    );
  }

  /**
   * Makes a button for each number of drafts that a round may have accepted.
   * @param {Round} round
   * @param {boolean} isTold
   */
  voteButtons({ number, drafts, accepted }, isTold) {
    const { first, latest } = this.played[number] ?? {};
    return range(drafts.length + 1).map((count) =>
      button(`${count}`, () => this.vote(count), {
        "aria-label": `${count} accepted`,
        "aria-pressed": count === latest,
        "aria-disabled": isTold,
        "data-replaced": count === first && count !== latest,
        "data-right": isTold && count === accepted,
      }),
    );
  }

  /** Makes the line with the score and the way to start again. It is empty in a new game. */
  scoreLine() {
    const told = Object.values(this.played);
    const scored = told.filter(({ first }) => first !== null);
    const rightCount = scored.filter(({ isRight }) => isRight).length;
    const score = `Your guesses: ${rightCount} right of ${scored.length}`;
    const restartButton = button("Start again", () => this.restart(), {
      title: "Forget the guesses, and go to the first question (R)",
    });
    return box(
      "score",
      scored.length > 0 && el("span", {}, score),
      told.length > 0 && restartButton,
    );
  }
}
